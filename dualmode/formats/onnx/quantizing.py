"""Post-training int8 quantisation, by ONNX Runtime's quantiser."""

from __future__ import annotations

import dataclasses
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from dualmode.core.function import Function
from dualmode.formats.onnx import writer
from dualmode.formats.onnx.running import Session
from dualmode.foundation.errors import ExportError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io.paths import replacing

Inputs = Sequence[Sequence[np.ndarray]]

#: The first with a scale for each channel.
_LEAST_OPSET = 13
#: These are quantised only between convolutions. Elsewhere they may carry a mask or a residual stream,
#: which 8 bits ruin.
_BETWEEN_CONVOLUTIONS = ("Relu", "Clip", "Add", "Concat", "MaxPool", "AveragePool", "GlobalAveragePool")
_LEAST_TABLE_ELEMENTS = 2**16
_TIMING_SECONDS = 1.0
_NOTABLE_GAP = 0.05


@dataclasses.dataclass(frozen=True)
class QuantizationReport:
    """Times are medians for the first calibration input on this machine. Gaps are over all of those inputs."""

    float_bytes: int
    int8_bytes: int
    float_seconds: float
    int8_seconds: float
    #: The largest difference of one element of the results. Infinite if their shapes differ.
    largest_gap: float
    #: The norm of the differences over that of the float results, for the result in which that is highest.
    relative_gap: float

    def __str__(self) -> str:
        return (
            f"size   {self.float_bytes / 1e6:.2f} MB -> {self.int8_bytes / 1e6:.2f} MB "
            f"({self.float_bytes / self.int8_bytes:.1f}x)\n"
            f"speed  {self.float_seconds * 1e3:.2f} ms -> {self.int8_seconds * 1e3:.2f} ms "
            f"({self.float_seconds / self.int8_seconds:.1f}x)\n"
            f"gap    {self.relative_gap:.2%} of the float results, and at most {self.largest_gap:.3g} in one element"
        )


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, names: Sequence[str], inputs: Inputs) -> None:
        self._feeds = (dict(zip(names, arrays, strict=True)) for arrays in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _chosen_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    weights = {each.name: each for each in graph.initializer if each.data_type == onnx.TensorProto.FLOAT}
    constants, images, chosen = {each.name for each in graph.initializer}, set[str](), []
    for node in graph.node:
        is_weighted = node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in weights
        if is_weighted and node.op_type == "Conv" and weights[node.input[1]].dims[1] == 1:
            is_weighted = False  # a depthwise one has few weights, and channels whose ranges lie far apart
        is_table = node.op_type == "Gather" and node.input[0] in weights
        is_between = node.op_type in _BETWEEN_CONVOLUTIONS and images.issuperset(set(node.input) - constants)
        if is_weighted or is_between or (is_table and np.prod(weights[node.input[0]].dims) >= _LEAST_TABLE_ELEMENTS):
            chosen.append(node)
            images.update(node.output if is_between or node.op_type == "Conv" else ())
    return chosen


def write(function: Function, file: Path, inputs: Inputs, opset: int | None = None) -> QuantizationReport:
    """`inputs` has an array for each argument, for each call on which the activations' ranges are measured."""
    if not inputs:
        raise ValueError("Quantisation needs calibration inputs. A hundred real ones are usually enough.")
    if not all(np.isfinite(array).all() for arrays in inputs for array in arrays):
        raise ValueError("A calibration input holds NaN or infinity, so it gives no range. Leave it out.")
    if opset is not None and opset < _LEAST_OPSET:
        raise ValueError(f"Quantisation needs opset_version={_LEAST_OPSET} or later.")
    with tempfile.TemporaryDirectory() as folder:
        plain, folded, small = (Path(folder, f"{name}.onnx") for name in ("plain", "folded", "small"))
        writer.write(function, plain, opset, examples=inputs[0])
        if len(list(Path(folder).iterdir())) > 1:
            raise ExportError("Weights of over 2 GB cannot be quantised. Export the model as it is.")
        quantization.quant_pre_process(plain, folded, skip_symbolic_shape=True)
        model = onnx.load(folded)
        for number, node in enumerate(model.graph.node):  # folding leaves some without a name
            node.name = node.name or f"folded_{number}"
        if not (nodes := _chosen_nodes(model.graph)):
            raise ExportError("The model has no float32 convolution, dense layer or embedding to quantise.")
        quantization.quantize_static(
            model,
            small,
            _Reader([each.name for each in model.graph.input], inputs),
            op_types_to_quantize=sorted({node.op_type for node in nodes}),
            nodes_to_quantize=[node.name for node in nodes],
            per_channel=True,
            reduce_range=True,  # weights of 8 bits overflow on x86 processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        onnx.checker.check_model(small, full_check=True)
        sessions = Session(plain), Session(small)
        sizes = plain.stat().st_size, small.stat().st_size
        report = QuantizationReport(*sizes, *_seconds(sessions, inputs[0]), *_gaps(sessions, inputs))
        with replacing(file) as stream:
            stream.write(small.read_bytes())
    if report.relative_gap > _NOTABLE_GAP:
        warn_at_user_line(
            f"The int8 model's results differ from the float model's by {report.relative_gap:.0%}. "
            "Measure its accuracy on your task before you serve it."
        )
    return report


def _seconds(sessions: Sequence[Session], arrays: Sequence[np.ndarray]) -> tuple[float, float]:
    medians = []
    for session in sessions:
        times: list[float] = []
        while len(times) < 3 or (sum(times) < _TIMING_SECONDS and len(times) < 50):
            start = time.perf_counter()
            session(arrays)
            times.append(time.perf_counter() - start)
        medians.append(statistics.median(times))
    return medians[0], medians[1]


def _gaps(sessions: Sequence[Session], inputs: Inputs) -> tuple[float, float]:
    rows = []
    for arrays in inputs:
        pairs = [(a.astype(np.float64), b) for a, b in zip(sessions[0](arrays), sessions[1](arrays), strict=True)]
        if any(a.shape != b.shape for a, b in pairs):
            return np.inf, np.inf
        gaps = [(np.where(a == b, 0, a - b), np.where(np.isfinite(a), a, 0)) for a, b in pairs]
        rows.append([(np.abs(gap).max(initial=0), np.sum(gap**2), np.sum(a**2)) for gap, a in gaps])
    largest, squares, wholes = np.moveaxis(np.array(rows), 2, 0)
    return float(largest.max()), float(np.sqrt(squares.sum(0) / np.maximum(wholes.sum(0), 1e-300)).max())
