"""`jit.save`."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from dualmode.capture import signatures, stand_ins
from dualmode.capture.annotations import Example, SpecLike
from dualmode.capture.capturing import capture, in_mode, or_with_squeezes
from dualmode.capture.conversion import converter
from dualmode.capture.results import ordered_by_key
from dualmode.capture.signatures import Export
from dualmode.capture.variants import Variant
from dualmode.core.context import eagerly
from dualmode.core.function import FunctionFrame
from dualmode.formats.native import model_file
from dualmode.formats.saved_model import Method, SavedModel
from dualmode.formats.saving import Format, is_paddle, wants_twin, write_for_paddle, write_twin
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io.paths import PathLike
from dualmode.jit import self_check, sublayers
from dualmode.jit.hinted import opened_specs
from dualmode.jit.spare_inputs import allowing_spares
from dualmode.jit.static_function import StaticFunction
from dualmode.jit.translated_layer import TranslatedLayer
from dualmode.nn.layer.layers import Layer

_Capturing = Callable[[dict[str, Export], Layer | None], tuple[bytes, SavedModel]]
#: Paddle's options for its own file layout and op set, which change no result.
_LAYOUT_OPTIONS = {
    "clip_extra",
    "combine_params",
    "input_names_after_prune",
    "separate_parameters",
    "skip_prune_program",
}


def save(
    layer: Layer | Callable[..., object],
    path: PathLike,
    input_spec: Sequence[SpecLike] | None = None,
    *,
    format: Format | None = None,
    example_inputs: Sequence[Example] | None = None,
    check: bool = True,
    metadata: object = None,
    output_spec: Sequence[int] | None = None,
    skip_forward: bool = False,
    with_hook: bool = True,
    **configs: object,
) -> None:
    """Capture a layer or a function, and write it with its weights to the one file `<path>.dualmode`.

    Methods decorated with `to_static` are saved too, and both train and eval behaviour are kept.

    Args:
        layer: The Layer or the function.
        path: The file's name, without its suffix.
        input_spec: An InputSpec, or an example, for each argument. After `to_static` it may be left out.
        format: With "paddle", the eval mode of `forward` goes to `<path>.pdmodel` and `<path>.pdiparams`, which
            Paddle 2.6 and later run. An op that Paddle cannot hold raises `ExportError`. Under `dualmode run`, the
            default is both formats.
        example_inputs: A real value for each argument, on which to check the file.
        check: First compare the file with eager, on made-up inputs and on `example_inputs`. If they differ, or the
            code cannot be captured, nothing is written.
        metadata: Any nest of plain data, which the loaded model has as its `metadata`.
        output_spec: The positions of the results to keep.
        skip_forward: Save only the other methods.
        with_hook: Capture the layer's own hooks along with `forward`.
        **configs: Paddle's options for its file layout, such as `combine_params`. They change nothing.

    Examples:
        >>> import dualmode as paddle
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     paddle.jit.save(paddle.nn.Linear(3, 2), f"{folder}/net", [paddle.static.InputSpec([None, 3])])
        ...     loaded = paddle.jit.load(f"{folder}/net")
        >>> loaded(paddle.ones([5, 3])).shape
        [5, 2]
    """
    file = model_file.file_for_prefix(path)
    if unknown := sorted(configs.keys() - _LAYOUT_OPTIONS):
        raise ValueError(f"jit.save has no option {', '.join(unknown)}.")
    if is_paddle(format):
        _require_only_forward(layer, metadata, skip_forward)
        model = forward_alone(layer, input_spec, example_inputs, output_spec, check, with_hook)
        with eagerly():
            return write_for_paddle(model, path, check, example_inputs)
    with eagerly():
        exports = {} if skip_forward else _forward(layer, input_spec, example_inputs, output_spec, with_hook)
        exports.update(_other_exports(layer) if isinstance(layer, Layer) else {})
        if metadata is None and isinstance(layer, TranslatedLayer):
            metadata = layer.metadata
        capturing = functools.partial(_captured, metadata=metadata, trains=True)
        data, model = _checked(capturing, exports, _layer_of(layer), example_inputs, check)
        model_file.write_bytes(data, file)
        if wants_twin(format) and not skip_forward:
            write_twin(model, file, check, example_inputs)


def _require_only_forward(layer: Callable[..., object], metadata: object, skip_forward: bool) -> None:
    if metadata is not None or skip_forward:
        raise ValueError("Paddle's format holds only `forward`, so it takes neither metadata nor skip_forward.")
    if isinstance(layer, Layer) and (others := list(_other_exports(layer))):
        warn_at_user_line(
            f"Paddle's format holds only `forward`, so {', '.join(others)} is left out. "
            f"Save it under a prefix of its own, as in jit.save(layer.{others[0]}, ...)."
        )


def forward_alone(
    layer: Any,
    input_spec: Sequence[SpecLike] | None,
    examples: Sequence[Example] | None,
    output_spec: Sequence[int] | None,
    check: bool,
    with_hook: bool = True,
) -> SavedModel:
    """The eval mode of `forward`, compared with eager as for `save`."""
    is_loaded = isinstance(layer, TranslatedLayer) and type(layer).forward is TranslatedLayer.forward
    with eagerly():
        if is_loaded and isinstance(input_spec, (list, tuple, type(None))):
            with in_mode(layer, training=False):
                input_spec = opened_specs(layer, list(input_spec or layer._input_specs("forward").values()))
        exports = _forward(layer, input_spec, examples, output_spec, with_hook)
        capturing = functools.partial(_captured, metadata=None, trains=False)
        return _checked(capturing, exports, _layer_of(layer), examples, check and not is_loaded)[1]


def _forward(
    layer: Callable[..., object],
    input_spec: Sequence[SpecLike] | None,
    examples: Sequence[Example] | None,
    output_spec: Sequence[int] | None,
    with_hook: bool,
) -> dict[str, Export]:
    if not callable(layer):
        raise TypeError(f"jit.save takes a Layer or a function, not a {type(layer).__name__}.")
    if input_spec is not None and not isinstance(input_spec, (list, tuple)):
        raise TypeError("input_spec must be a list with an InputSpec or an example for each argument.")
    export = _main_export(layer, input_spec, examples, with_hook)
    return {"forward": export if output_spec is None else export.keeping(output_spec)}


def _captured(
    exports: dict[str, Export], layer: Layer | None, metadata: object, trains: bool
) -> tuple[bytes, SavedModel]:
    methods = {name: _capture_method(export, layer, trains) for name, export in exports.items()}
    model = SavedModel(methods, {} if layer is None else dict(layer.state_dict()), metadata)
    return model_file.to_bytes(model), model


def _checked(
    capturing: _Capturing,
    exports: dict[str, Export],
    layer: Layer | None,
    examples: Sequence[Example] | None,
    check: bool,
) -> tuple[bytes, SavedModel]:
    if check and (opened := _with_open_batch(capturing, exports, layer, examples)) is not None:
        return opened
    data, model = capturing(exports, layer)
    unchecked = self_check.check(data, exports, model.methods, layer, examples) if check else {}
    for name, reason in unchecked.items():
        warn_at_user_line(
            f"jit.save could not check {name}, because eager rejects every made-up input ({reason}). "
            "Pass example_inputs to have it checked."
        )
    return data, model


def _with_open_batch(
    capturing: _Capturing, exports: dict[str, Export], layer: Layer | None, examples: Sequence[Example] | None
) -> tuple[bytes, SavedModel] | None:
    """The model for any batch size, if its specs come from examples and it proves right at their size and others."""
    opened = {name: export.with_open_batch() for name, export in exports.items()}
    if all(opened[name] is export for name, export in exports.items()):
        return None
    with contextlib.suppress(Exception):  # the model is then saved for the examples' size, or fails again there
        data, model = capturing(opened, layer)
        if not self_check.check(data, opened, model.methods, layer, None):
            return None if self_check.check(data, exports, model.methods, layer, examples) else (data, model)
    return None


def _layer_of(function: Callable[..., object]) -> Layer | None:
    if isinstance(function, Layer):
        return function
    owner = getattr(getattr(function, "dygraph_function", function), "__self__", None)
    return owner if isinstance(owner, Layer) else None


def _main_export(
    target: Callable[..., object],
    input_spec: Sequence[SpecLike] | None,
    examples: Sequence[Example] | None,
    with_hook: bool,
) -> Export:
    function = target.forward if isinstance(target, Layer) else target
    call = target if with_hook else function
    if isinstance(target, TranslatedLayer) and type(target).forward is TranslatedLayer.forward:
        saved = target._input_specs("forward")
        return Export(
            call, saved if input_spec is None else dict(zip(saved, signatures.as_specs(input_spec), strict=False))
        )
    if input_spec is None and (export := _declared_export(function, call)) is not None:
        return export
    specs = examples if input_spec is None else input_spec
    if specs is None:
        raise ValueError("jit.save needs input_spec: a list with an InputSpec or an example for each argument.")
    export = Export.positional(call, function, list(specs))
    return allowing_spares(export, function)


def _declared_export(function: Callable[..., object], call: Callable[..., object]) -> Export | None:
    """By the spec that `to_static` was given, or else by the latest call."""
    if not isinstance(function, StaticFunction):
        return None
    if function._input_spec is not None:
        return Export.positional(call, function, function._input_spec)
    if function._latest_specs is None:
        return None
    args, kwargs = function._latest_specs
    export = Export.positional(call, function, args)
    return Export(call, {**export.specs, **kwargs}, frozenset(kwargs))


def _other_exports(layer: Layer) -> dict[str, Export]:
    if isinstance(layer, TranslatedLayer):
        names = [name for name in layer._model.methods if name != "forward"]
        return {name: Export(getattr(layer, name), layer._input_specs(name)) for name in names}
    names = [name for name in dir(layer) if isinstance(inspect.getattr_static(layer, name, None), StaticFunction)]
    found = {name: _declared_export(getattr(layer, name), getattr(layer, name)) for name in names if name != "forward"}
    return {name: export for name, export in found.items() if export is not None}


def _capture_method(export: Export, layer: Layer | None, trains: bool) -> Method:
    def variant(training: bool) -> Variant:
        frame = FunctionFrame()
        convert = sublayers.CallLog(frame, converter())
        arguments = stand_ins.for_specs(frame, export.specs)
        with in_mode(layer, training):
            made = capture(frame, lambda: export.run(arguments), layer, export.function, convert=convert)
        return ordered_by_key(Variant(made.function, made.results, convert.calls))

    method = Method(signatures.with_slots(export.specs), {"eval": or_with_squeezes(lambda: variant(training=False))})
    if layer is not None and trains:
        try:
            method.variants["train"] = variant(training=True)
        except Exception as error:
            method.train_refusal = f"{type(error).__name__}: {error}"
    return method
