"""A function that is captured on its first call with each signature, and replayed on later ones."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from dualmode.capture import signatures, stand_ins
from dualmode.capture.annotations import Arguments, SpecLike
from dualmode.capture.capturing import capture, or_with_squeezes
from dualmode.capture.conversion import converter
from dualmode.capture.recorded_call import RecordedCall
from dualmode.capture.variants import Variant
from dualmode.core.context import Mode, eagerly, state, using
from dualmode.core.feeds import checked_input
from dualmode.core.function import Function, FunctionFrame
from dualmode.core.operands import host_array
from dualmode.core.spec import ExampleSpec, InputSpec, open_aval
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, nests
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.ir.graph import Var
from dualmode.nn.layer.layers import Layer
from dualmode.static.inlining import record_function
from dualmode.static.program import Program

_MAX_SIGNATURES = 128
#: Captures of one signature that differ in the Python state they saw, such as train and eval mode.
_MAX_STATES = 6


@dataclasses.dataclass
class _Signature:
    #: The arguments as `jit.save` would declare them.
    specs: Arguments
    calls: list[RecordedCall] = dataclasses.field(default_factory=list)
    misses_in_a_row: int = 0
    has_failed: bool = False


class StaticFunction:
    """What `to_static` makes of a function or a method."""

    #: `enable_to_static` switches all of them off.
    _is_enabled = True
    #: The one that was called last, which `ProgramTranslator` saves.
    _last_called: ClassVar[Callable[[], StaticFunction | None]] = staticmethod(lambda: None)

    def __init__(
        self, function: Callable[..., object], input_spec: Sequence[SpecLike] | None, full_graph: bool
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._full_graph = function, full_graph
        self._input_spec = None if input_spec is None else signatures.as_specs(list(input_spec))
        self._cache: BoundedCache[Hashable, _Signature] = BoundedCache(_MAX_SIGNATURES)
        self._latest: RecordedCall | None = None
        self._latest_specs: Arguments | None = None
        self._has_warned = False
        self._declared_functions: dict[bool, Function] = {}
        self._shown: tuple[Function, types.SimpleNamespace] | None = None

    def __get__(self, instance: object, owner: type | None = None) -> StaticFunction | types.MethodType:
        if instance is None:
            return self
        if not hasattr(instance, "__dict__"):
            return types.MethodType(self, instance)
        # Kept on the instance, so that its captures go when it does.
        bound = vars(instance).setdefault("_static_functions", _Bound())
        if self not in bound.methods:
            method = types.MethodType(self._function, instance)
            bound.methods[self] = StaticFunction(method, self._input_spec, self._full_graph)
        return bound.methods[self]

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        return StaticFunction(copy.deepcopy(self._function, memo), self._input_spec, self._full_graph)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return StaticFunction, (self._function, self._input_spec, self._full_graph)

    @property
    def dygraph_function(self) -> Callable[..., Any]:
        """The function as it was written."""
        return self._function

    @property
    def code(self) -> str:
        """The function's source."""
        return inspect.getsource(self._function)

    @property
    def main_program(self) -> Program:
        """The ops of the latest capture or, before the first call, of one for `input_spec`."""
        return self.concrete_program.main_program

    @property
    def inputs(self) -> list[Tensor]:
        """The variables of `main_program` that stand for the arguments."""
        return self.concrete_program.inputs

    @property
    def outputs(self) -> list[Tensor]:
        """The variables of `main_program` that hold the results."""
        return self.concrete_program.outputs

    @property
    def concrete_program(self) -> types.SimpleNamespace:
        """`main_program` with its `inputs`, `outputs` and `parameters`."""
        function = self._declared_function() if self._latest is None else self._latest.function
        if self._shown is None or self._shown[0] is not function:
            program = Program()
            feeds, outputs = record_function(program, function)
            inputs, parameters = list(map(program.global_block().var, feeds)), program.all_parameters()
            shown = types.SimpleNamespace(main_program=program, inputs=inputs, outputs=outputs, parameters=parameters)
            self._shown = function, shown
        return self._shown[1]

    def _declared_function(self) -> Function:
        """A capture for `input_spec`, in the layer's present mode."""
        if self._input_spec is None:
            raise RuntimeError("This function has not been captured yet. Call it first, or give to_static input_spec.")
        training = self._layer is not None and self._layer.training
        if training not in self._declared_functions:
            export = signatures.Export.positional(self._function, self._function, self._input_spec)

            def attempt() -> Variant:
                frame = FunctionFrame()
                arguments = stand_ins.for_specs(frame, export.specs)
                return capture(frame, lambda: export.run(arguments), self._layer, self._function, convert=converter())

            with eagerly():
                self._declared_functions[training] = or_with_squeezes(attempt).function
        return self._declared_functions[training]

    def _captured_for(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Function:
        """Capture a call without running it, for any batch size if the code allows that."""
        arguments = nests.map_leaves(_as_tensor, (args, kwargs))
        self._latest_specs, StaticFunction._last_called = _specs(arguments), weakref.ref(self)
        batches = [each for each in nests.leaves(arguments) if isinstance(each, Tensor) and each.ndim]
        opened = {id(each): InputSpec([-1, *each.shape[1:]], each.dtype) for each in batches}
        with contextlib.suppress(Exception):  # an error of the code's own is raised again below
            declared = self._declared(*arguments) if self._input_spec else opened
            return RecordedCall(self._function, self._layer, arguments, declared, False).function
        return RecordedCall(self._function, self._layer, arguments, {}, False).function

    def rollback(self) -> Callable[..., Any]:
        """Undo `to_static` on the layer that owns this method, and return the original function."""
        if self._layer is not None:
            vars(self._layer)[self._function.__name__] = self._function
        return self._function

    @property
    def _layer(self) -> Layer | None:
        owner = getattr(self._function, "__self__", None)
        return owner if isinstance(owner, Layer) else None

    def __call__(self, *args: object, **kwargs: object) -> Any:
        if not (self._is_enabled and state.converts):
            return self._function(*args, **kwargs)
        if state.mode is not Mode.eager:
            convert = state.convert or converter()
            with using(convert=convert):
                return convert(self._function)(*args, **kwargs)
        arguments = nests.map_leaves(_as_tensor, (args, kwargs))
        return self._call(arguments, self._declared(*arguments), (args, kwargs))

    def _call(self, arguments: Arguments, declared: dict[int, InputSpec], as_given: Arguments) -> object:
        key = _describe(arguments, declared, {}), state.grad_enabled, state.autocast, dtypes.get_default_dtype()
        signature = self._cache.obtain(key, lambda: _Signature(_specs(arguments)))
        self._latest_specs = signature.specs
        if StaticFunction._last_called() is not self:
            StaticFunction._last_called = weakref.ref(self)
        for call in signature.calls:
            if (function := call.match(arguments)) is not None:
                signature.misses_in_a_row, self._latest = 0, call
                return call.run(function, arguments, as_given)
        if not signature.has_failed and (new := self._capture(signature, arguments, declared)) is not None:
            signature.calls[:], self._latest = [new, *signature.calls[: _MAX_STATES - 1]], new
            return new.run(new.function, arguments, as_given)
        signature.has_failed = True
        if declared:  # Python may need the open sizes as real integers
            return self._call(arguments, {}, as_given)
        return self._function(*arguments[0], **arguments[1])

    def _declared(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[int, InputSpec]:
        """Check the arguments against the specs, and return those specs that have an open axis, by tensor id."""
        if self._input_spec is None:
            return {}
        names = signatures.positional_names(self._function, len(self._input_spec))
        given, declared = {**dict(zip(names, args, strict=False)), **kwargs}, {}
        for name, specs in zip(names, self._input_spec, strict=True):
            for spec, value in signatures.paired(specs, given.get(name)):
                if isinstance(spec, InputSpec) and isinstance(value, Tensor):
                    if not _fits(spec, value):
                        checked_input(value, spec.name or name, Var(open_aval(spec.shape, spec.dtype)))
                    if -1 in spec.shape:
                        declared[id(value)] = spec
        return declared

    def _capture(
        self, signature: _Signature, arguments: Arguments, declared: dict[int, InputSpec]
    ) -> RecordedCall | None:
        signature.misses_in_a_row += 1
        if signature.misses_in_a_row > _MAX_STATES:
            if not declared:
                self._warn(f"Python state that it can reach changes between calls ({signature.calls[0].last_change})")
            return None
        try:
            return RecordedCall(self._function, self._layer, arguments, declared, not self._full_graph)
        except Exception as error:
            if declared:
                return None
            if self._full_graph:
                raise
            # Any other error may be the code's own, and then running it eagerly raises it again.
            self._warn(str(error) if isinstance(error, CaptureError) else f"{type(error).__name__}: {error}")
            return None

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            name = getattr(self._function, "__qualname__", "The function")
            warn_at_user_line(f"{name} runs eagerly, because it cannot be captured: {reason}")


class _Bound:
    """An instance's converted methods. A copy of the instance starts with none."""

    def __init__(self) -> None:
        self.methods: dict[StaticFunction, StaticFunction] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _Bound, ()


def _as_tensor(leaf: object) -> object:
    is_numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"
    return Mode.eager.constant(host_array(leaf)) if is_numeric else leaf


def _specs(arguments: Arguments) -> Arguments:
    def unnamed(leaf: object) -> object:
        return ExampleSpec(leaf.shape, leaf.dtype, None, leaf._stop) if isinstance(leaf, Tensor) else leaf

    return nests.map_leaves(unnamed, arguments)


def _fits(spec: InputSpec, tensor: Tensor) -> bool:
    shape = tensor._value.aval.shape
    is_alike = tensor.dtype == spec.dtype and len(shape) == len(spec.shape)
    return is_alike and all(want in (-1, size) for want, size in zip(spec.shape, shape, strict=True))


def _describe(value: object, declared: dict[int, InputSpec], seen: dict[int, int]) -> object:
    """Everything about the arguments that a capture may depend on, apart from what other objects hold."""
    if isinstance(value, Tensor):
        form = declared[id(value)].shape if id(value) in declared else None
        return seen.setdefault(id(value), len(seen)), form or value._value.aval, value.dtype, value._stop
    if isinstance(value, dict):
        return type(value), *((key, _describe(item, declared, seen)) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return type(value), *(_describe(item, declared, seen) for item in value)
    return (type(value), repr(value)) if signatures.is_plain(value) else type(value)
