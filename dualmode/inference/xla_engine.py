"""Running one function on arrays with dualmode's own runtime."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from dualmode.core.context import using
from dualmode.core.function import Function
from dualmode.core.tensor import Tensor
from dualmode.eager.mode import eager
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.targets import Target
from dualmode.inference import padding
from dualmode.ir.blocks import run_program
from dualmode.ir.graph import Aval
from dualmode.runtime.calls import Call, find_call
from dualmode.runtime.executable import Executable, Urgency
from dualmode.runtime.forking import xla
from dualmode.runtime.steps import Runner, Wanted

_MAX_SHAPES = 128

Shapes = tuple[tuple[int, ...], ...]


class XlaEngine:
    """The function is one `run_program` op. The host drives it until a shape has earned a compile."""

    def __init__(self, function: Function, pads_batches: bool, target: Target | None) -> None:
        self.function, self.target = function, target
        self.batched = padding.Batched(function) if pads_batches and not function.writes else None
        self.compiled: BoundedCache[Shapes, Runner] = BoundedCache(_MAX_SHAPES)
        # Two locks, so that requests of known shapes go on while a new one compiles.
        self.compiling, self.writing = threading.Lock(), threading.Lock()
        self.weights: list[Any] = []

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if xla.is_lost and not self.function.writes:
            return self._run_eagerly(arrays)
        if self.function.writes:  # such as the random generator: calls take turns, as they would in eager code
            with self.writing:
                return self._run_eagerly(arrays)
        shapes = tuple(array.shape for array in arrays)
        if (runner := self.compiled.get(shapes)) is not None:
            return self._execute(runner, arrays)
        plan = None if self.batched is None else self.batched.plan(shapes)
        if plan is not None:
            shapes = plan.shapes
        if (runner := self.compiled.get(shapes)) is None:
            call = self._call(shapes)
            with using(target=self.target):
                is_staged = eager.stages(call)
            if not is_staged:  # the real rows are run, and the padded shape gets the credit
                return self._run_eagerly(arrays, call)
            runner = self._compile(shapes, call)
        return plan.trimmed(self._execute(runner, plan.padded(arrays))) if plan else self._execute(runner, arrays)

    def warm_up(self, shapes: Shapes) -> None:
        """Compile for these very shapes, and for the padded ones that batches near them use."""
        if self.compile(shapes) and (plan := self.batched and self.batched.plan(shapes)):
            self.compile(plan.shapes)

    def compile(self, shapes: Shapes) -> bool:
        """False if XLA cannot hold the function."""
        if self.function.writes or xla.is_lost or not (call := self._call(shapes)).stage():
            return False
        self._compile(shapes, call)
        return True

    def _call(self, shapes: Shapes) -> Call:
        avals = [Aval(shape, var.aval.dtype) for shape, var in zip(shapes, self.function.arguments, strict=True)]
        avals += [tensor._value.aval for tensor in self.function.state]
        return find_call(run_program, avals, (("program", self.function.graph),))

    def _compile(self, shapes: Shapes, call: Call) -> Runner:
        executable = Executable(((call, tuple(~at for at in range(len(call.inputs))), 0),))
        wanted = Wanted(tuple(range(len(call.outputs))), target=self.target)
        with self.compiling, jax.enable_x64(True):
            self.weights = self.weights or [self._on_device(tensor) for tensor in self.function.state]
            return self.compiled.obtain(shapes, lambda: executable.prepare(call.inputs, wanted, Urgency.AT_ONCE))

    def _on_device(self, tensor: Tensor) -> Any:
        value = tensor._value
        value.array = (jax.device_put if self.target is None else self.target.put)(value.resolved())
        value.is_shared, value.target = True, self.target
        return value.array

    def _execute(self, runner: Runner, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        with jax.enable_x64(True):
            outputs, failures = runner.run([*arrays, *self.weights])
        for failure in failures().values() if failures else ():
            raise failure.error()
        return [np.array(output) for output in outputs.values()]

    def _run_eagerly(self, arrays: Sequence[np.ndarray], call: Call | None = None) -> list[np.ndarray]:
        eager.flush()
        with using(mode=eager, grad_enabled=False, autocast=None, target=self.target):
            try:
                inputs = [eager.constant(np.array(array)) for array in arrays]
                outputs = self.function(inputs) if call is None else eager.drive(call, [*inputs, *self.function.state])
                return [np.array(eager.read(each)) for each in outputs]
            finally:
                eager.flush()  # nothing of this request, a failed check least of all, is left for the next
