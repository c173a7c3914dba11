"""Running one function on arrays: what a Predictor and its clones share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from dualmode.core.context import Mode, using
from dualmode.core.function import Function
from dualmode.foundation import memory
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.targets import Target, platform_of
from dualmode.inference import padding
from dualmode.ir.compiler import compile_function
from dualmode.ir.lowering import FaultNote, NotStageable, Stage

_MAX_SHAPES = 128

Shapes = tuple[tuple[int, ...], ...]


class _Compiled(NamedTuple):
    #: None if the host must drive the function at these shapes.
    executable: Callable[..., Any] | None
    notes: Sequence[FaultNote] = ()


class Engine:
    def __init__(self, function: Function, pads_batches: bool, target: Target | None) -> None:
        self.function, self.target = function, target
        self.batched = padding.Batched(function) if pads_batches and not function.writes else None
        self.compiled: BoundedCache[Shapes, _Compiled] = BoundedCache(_MAX_SHAPES)
        # Two locks, so that requests of known shapes go on while a new one compiles.
        self.compiling, self.writing = threading.Lock(), threading.Lock()
        self.weights = []
        memory.keep_freed_memory()
        with jax.enable_x64(True):
            for tensor in () if function.writes else function.state:
                value = tensor._value
                value.array = jax.device_put(value.resolved()) if target is None else target.put(value.resolved())
                value.is_shared, value.target = True, target
                self.weights.append(value.array)

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self.function.writes:  # such as the random generator: calls take turns, as they would in eager code
            with self.writing:
                return self._drive(arrays)
        shapes = tuple(array.shape for array in arrays)
        compiled = self.compiled.get(shapes)
        if compiled is None and self.batched is not None and (plan := self.batched.plan(shapes)) is not None:
            return plan.trimmed(self._execute(self.prepare(plan.shapes), plan.padded(arrays)))
        return self._execute(compiled or self.prepare(shapes), arrays)

    def prepare(self, shapes: Shapes) -> _Compiled:
        compiled = self.compiled.get(shapes)
        if compiled is not None:
            return compiled
        with self.compiling:
            return self.compiled.obtain(shapes, lambda: self._compile(shapes))

    def warm_up(self, shapes: Shapes) -> None:
        """Compile for these very shapes, and for the padded ones that batches near them use."""
        if not self.function.writes:
            plan = self.batched and self.batched.plan(shapes)
            for each in (shapes, *([plan.shapes] if plan else ())):
                self.prepare(each)

    def _compile(self, shapes: Shapes) -> _Compiled:
        stage, declared = Stage(platform=platform_of(self.target)), self.function.arguments
        inputs = [jax.ShapeDtypeStruct(shape, var.aval.dtype) for shape, var in zip(shapes, declared, strict=True)]
        try:
            with jax.enable_x64(True):
                executable = compile_function(
                    lambda *arrays: stage.run(self.function.graph, arrays),
                    [*inputs, *self.weights],
                    "predictor",
                    f"new input shapes {[list(each) for each in shapes]}",
                    target=self.target,
                )
        except NotStageable:
            return _Compiled(None)
        return _Compiled(executable, stage.notes)

    def _execute(self, compiled: _Compiled, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if compiled.executable is None:
            return self._drive(arrays)
        with jax.enable_x64(True):
            outputs, fault = compiled.executable(*arrays, *self.weights)
        if fault is not None:
            note, value = np.asarray(fault).tolist()
            if note:
                raise compiled.notes[note - 1].error(value, None)
        return [np.array(output) for output in outputs]

    def _drive(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        eager = Mode.eager
        eager.flush()
        with using(mode=eager, grad_enabled=False, autocast=None, target=self.target):
            try:
                return [
                    np.array(eager.read(each)) for each in self.function([eager.constant(np.array(a)) for a in arrays])
                ]
            finally:
                eager.flush()  # nothing of this request, a failed check least of all, is left for the next
