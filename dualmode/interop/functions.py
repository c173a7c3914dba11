"""A Layer as a pure JAX function."""

from __future__ import annotations

import copy
import dataclasses
import functools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeGuard, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from dualmode.capture import results
from dualmode.capture.capturing import capture, in_mode
from dualmode.capture.conversion import converter
from dualmode.capture.stand_ins import StandIn, with_stand_ins
from dualmode.capture.variants import Slot, Variant
from dualmode.core.context import Mode, eagerly
from dualmode.core.dispatch import random_state
from dualmode.core.function import FunctionFrame
from dualmode.core.spec import InputSpec, open_aval
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, nests, sizes
from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.errors import CaptureError
from dualmode.ir.blocks import custom_gradient
from dualmode.ir.graph import Aval, Graph
from dualmode.ir.lowering import NotStageable, Stage
from dualmode.jit.translated_layer import TranslatedLayer
from dualmode.nn.layer.layers import Layer

#: `{"params": {...}, "buffers": {...}}`, by `state_dict` key. Frozen parameters and statistics are buffers.
State = dict[str, dict[str, jax.Array]]
_Result = TypeVar("_Result")


def _is_array(leaf: object) -> TypeGuard[AnyArray]:
    return isinstance(leaf, (jax.Array, np.ndarray))


def _map(function: Callable[[object], object], nest: object) -> Any:
    """Like `map_leaves`, and also inside dataclasses and the other objects in which a capture has put Slots."""

    def visit(leaf: object) -> object:
        if isinstance(leaf, (Slot, Tensor, type)):
            return function(leaf)
        if dataclasses.is_dataclass(leaf):
            names = [field.name for field in dataclasses.fields(leaf) if hasattr(leaf, field.name)]
        elif isinstance(leaf, types.SimpleNamespace) or results.holds_slots(leaf):
            names = []
        else:
            return function(leaf)
        twin = copy.copy(leaf)
        for name in dict.fromkeys([*names, *getattr(leaf, "__dict__", ())]):
            object.__setattr__(twin, name, _map(function, getattr(leaf, name)))  # a dataclass may be frozen
        return twin

    return nests.map_leaves(visit, nest)


def _leaves(nest: object) -> list[object]:
    found: list[object] = []
    _map(found.append, nest)
    return found


class PureLayer:
    """`(state, *inputs, training=False, key=None) -> (outputs, new state)`. `key` is needed for random draws."""

    def __init__(self, layer: Layer) -> None:
        self._layer, self._variants = layer, BoundedCache[Hashable, Variant](32)
        named = [*layer.named_parameters(), *layer.named_buffers()]
        self._keys = {
            tensor: ("params" if getattr(tensor, "trainable", False) else "buffers", key) for key, tensor in named
        }

    def _state(self) -> State:
        state: State = {"params": {}, "buffers": {}}
        for tensor, (kind, key) in self._keys.items():
            state[kind][key] = _narrowed(np.array(Mode.eager.read(tensor)))
        return state

    def assign(self, state: State) -> None:
        """Write a state back to the layer."""
        for tensor, (kind, key) in self._keys.items():
            tensor.set_value(np.asarray(state[kind][key], tensor._value.aval.dtype))

    def _variant(self, inputs: object, training: bool) -> Variant:
        def capture_now() -> Variant:
            frame, declared = FunctionFrame(), _declared_dtypes(self._layer)

            def declare(leaf: object) -> StandIn | None:
                if not _is_array(leaf):
                    return None
                aval = avals[at := len(frame.arguments)]
                wanted = declared[at] if at < len(declared) else aval.dtype
                # Without x64, JAX has only the narrow form of the dtype that a loaded model declares.
                dtype = wanted if jax.dtypes.canonicalize_dtype(wanted) == aval.dtype else aval.dtype
                return StandIn(Aval(aval.shape, dtype), stop_gradient=False)

            given = with_stand_ins(frame, inputs, declare, map_leaves=_map)
            with in_mode(self._layer, training):
                return capture(frame, lambda: self._layer(*given), self._layer, convert=converter(), autocast=None)

        arrays = [leaf for leaf in _leaves(inputs) if _is_array(leaf)]
        avals = [open_aval([size if type(size) is int else None for size in each.shape], each.dtype) for each in arrays]
        outline = repr(_map(lambda leaf: ... if _is_array(leaf) else leaf, inputs))
        with eagerly():
            return self._variants.obtain((outline, repr(avals), training), capture_now)

    def __call__(
        self, state: State, *inputs: object, training: bool = False, key: jax.Array | None = None
    ) -> tuple[Any, State]:
        inputs = _map(lambda leaf: np.array(Mode.eager.read(leaf)) if isinstance(leaf, Tensor) else leaf, inputs)
        variant = self._variant(inputs, training)
        function = variant.function
        arrays = [leaf for leaf in _leaves(inputs) if _is_array(leaf)]
        outputs = _run(function.graph, [*arrays, *(self._held(tensor, state, key) for tensor in function.state)])
        updated = {kind: dict(entries) for kind, entries in state.items()}
        for position, value in zip(function.writes, outputs[len(outputs) - len(function.writes) :], strict=True):
            if position >= len(arrays) and (place := self._keys.get(function.state[position - len(arrays)])):
                updated[place[0]][place[1]] = value

        def fill(leaf: object) -> object:
            if isinstance(leaf, Slot) and leaf.kind in ("tensor", "number"):
                return outputs[leaf.index]
            if isinstance(leaf, Slot) or results.holds_captured(leaf):
                raise CaptureError(
                    "This layer cannot be a JAX function, because it returns a list that grows, or tensors deep inside "
                    "an object. Return them in tuples, dicts or one dataclass."
                )
            return leaf

        return _map(fill, variant.results), updated

    def _held(self, tensor: Tensor, state: State, key: jax.Array | None) -> AnyArray:
        if tensor in self._keys:
            kind, name = self._keys[tensor]
            return state[kind][name]
        if tensor is not random_state:
            return np.array(Mode.eager.read(tensor))
        if key is None:
            raise ValueError("The layer draws random numbers in this mode. Pass key=jax.random.key(...).")
        return jax.random.bits(key, (2,), jnp.uint32)


def _declared_dtypes(layer: Layer) -> list[np.dtype]:
    if not isinstance(layer, TranslatedLayer):
        return []
    return [var.aval.dtype for var in layer._model.require_method("forward").variants["eval"].function.arguments]


def _narrowed(array: AnyArray) -> jax.Array:
    return jnp.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))


def _in_x64(function: Callable[..., _Result], is_wide_inside: bool) -> Callable[..., _Result]:
    """A function whose derivatives, which JAX traces later, are traced with x64 on too.

    JAX transposes a forward derivative under the caller's setting, so work in 64-bit floats gets a reverse one only.
    """
    in_x64 = jax.enable_x64(True)
    if not is_wide_inside:
        with_slope = jax.custom_jvp(in_x64(function))
        with_slope.defjvp(in_x64(functools.partial(jax.jvp, function)))
        return with_slope
    call = jax.custom_vjp(in_x64(function))
    call.defvjp(in_x64(functools.partial(jax.vjp, function)), in_x64(lambda pullback, seeds: pullback(seeds)))
    return call


def _needs_own_pullback(graph: Graph) -> bool:
    dtypes_inside = {var.aval.dtype.name for node in graph.walk() for var in node.outputs}
    return not dtypes_inside.isdisjoint(("float64", "complex128")) or any(
        node.op is custom_gradient for node in graph.walk()
    )


def _run(graph: Graph, arrays: Sequence[AnyArray]) -> list[jax.Array]:
    stage, is_wide = Stage(), jax.config.values["jax_enable_x64"]

    def lowered(*given: jax.Array) -> tuple[list[jax.Array], jax.Array | None]:
        with sizes.assuming():  # an export with open sizes is for those that fit the model
            outputs, fault = stage.run(
                graph, [each.astype(var.aval.dtype) for each, var in zip(given, graph.inputs, strict=True)]
            )
        found = [jnp.asarray(each) if is_wide else _as_32_bits(jnp.asarray(each)) for each in outputs]
        if fault is None:
            return found, None
        return [jnp.where(fault[0] != 0, _poison(each.dtype), each) for each in found], fault.astype(jnp.int32)

    try:
        outputs, fault = (lowered if is_wide else _in_x64(lowered, _needs_own_pullback(graph)))(*map(_narrowed, arrays))
    except NotStageable as error:
        raise CaptureError(f"This layer cannot be a JAX function, because {error}. Call the layer itself.") from error
    if fault is not None and not isinstance(fault, jax.core.Tracer) and fault[0]:
        raise stage.notes[int(fault[0]) - 1].error(int(fault[1]), None)
    return outputs


def _as_32_bits(x: jax.Array) -> jax.Array:
    return x.astype({"float64": "float32", "int64": "int32", "complex128": "complex64"}.get(x.dtype.name, x.dtype))


def _poison(dtype: np.dtype) -> np.ndarray:
    """Traced code cannot raise, so after a failed check its results are NaN, or the lowest integer."""
    return np.array(np.nan if dtypes.is_inexact(dtype) else np.iinfo(dtype).min if dtype.kind in "iu" else False, dtype)


def as_function(layer: Layer) -> tuple[PureLayer, State]:
    """The layer as a pure function, on which JAX's transformations work, and a copy of its present state."""
    if not isinstance(layer, Layer):
        raise TypeError(f"as_function takes a Layer, not a {type(layer).__name__}.")
    function = PureLayer(layer)
    return function, function._state()


def export_stablehlo(
    layer: Layer, input_spec: Sequence[InputSpec], platforms: Sequence[str] | None = None
) -> jax.export.Exported:
    """The layer in eval mode, with its weights, as a `jax.export.Exported`. An open first axis is one shared batch."""
    function, state = as_function(layer)
    scope = jax.export.SymbolicScope()

    def struct(number: int, spec: InputSpec) -> jax.ShapeDtypeStruct:
        text = ",".join(
            str(size) if size >= 0 else f"x{number}_{axis}" if axis else "batch" for axis, size in enumerate(spec.shape)
        )
        dtype = jax.dtypes.canonicalize_dtype(dtypes.numpy_dtype(spec.dtype))
        return jax.ShapeDtypeStruct(jax.export.symbolic_shape(text, scope=scope) if text else (), dtype)

    traced = jax.jit(lambda *inputs: function(state, *inputs)[0])
    try:
        return jax.export.export(traced, platforms=platforms)(*(struct(*pair) for pair in enumerate(input_spec)))
    except Exception as error:
        if not any(-1 in spec.shape for spec in input_spec):
            raise
        raise CaptureError(f"This layer cannot be exported with open sizes ({error}). Give fixed ones.") from error
