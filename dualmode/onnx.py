"""Writing a model for ONNX Runtime, TensorRT, OpenVINO and the other tools that read ONNX."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from dualmode.capture.annotations import Example, SpecLike
from dualmode.core.context import eagerly
from dualmode.core.tensor import Tensor
from dualmode.io.paths import PathLike
from dualmode.jit.exporting import Exportable, function_to_export, model_to_export

if TYPE_CHECKING:
    from dualmode.formats.onnx.quantizing import QuantizationReport

__all__ = ["export", "quantize"]


def export(
    layer: Exportable,
    path: PathLike,
    input_spec: Sequence[SpecLike] | None = None,
    opset_version: int | None = None,
    *,
    example_inputs: Sequence[Example] | None = None,
    check: bool = True,
    output_spec: Sequence[int | Tensor] | None = None,
    enable_onnx_checker: bool = True,
) -> None:
    """Write the eval mode of a Layer, a function, a Program or the saved model at a path to `<path>.onnx`.

    `input_spec` and `output_spec` are as for `jit.save`. For a Program they are the variables to feed and to fetch.
    `opset_version` is 11 or later: by default 17, or the first after it that holds the model. Weights of over 2 GB
    go to `<path>.onnx.data`.

    ONNX's checker always runs. Unless `check` is False, ONNX Runtime must also answer as eager does, on made-up
    inputs and on `example_inputs`. Otherwise, or if ONNX cannot hold an op, nothing is written.
    """
    from dualmode.formats.onnx import writer  # onnx and its runtime are slow to import

    file = writer.file_for_prefix(path)
    opset_version = writer.chosen_opset(opset_version)
    function, examples = function_to_export(layer, input_spec, example_inputs, output_spec, check)
    with eagerly():
        writer.write(function, file, opset_version, check, examples)


def quantize(
    layer: Exportable,
    path: PathLike,
    calibration: Iterable[Example],
    input_spec: Sequence[SpecLike] | None = None,
    opset_version: int | None = None,
    *,
    output_spec: Sequence[int | Tensor] | None = None,
) -> QuantizationReport:
    """Like `export`, with convolutions, dense layers and embeddings in int8. Returns the size, speed and gap to float.

    `calibration` has real inputs, from which the activations' ranges are taken. Each is a batch: an array, or for
    several arguments a list of them or a dict by name. Without an `input_spec`, the first gives it.
    """
    from dualmode.formats.onnx import quantizing, writer

    file = writer.file_for_prefix(path)
    opset_version = writer.chosen_opset(opset_version)
    if hasattr(calibration, "shape"):
        raise TypeError("calibration takes several batches. For a single array, pass [array].")
    calls = [each if isinstance(each, (list, tuple, Mapping)) else [each] for each in calibration]
    examples = calls[0] if calls and not isinstance(calls[0], Mapping) else None
    model = model_to_export(layer, input_spec, examples, output_spec, check=True)
    with eagerly():
        return quantizing.write(model.exportable(), file, [model.arrays_of(each) for each in calls], opset_version)
