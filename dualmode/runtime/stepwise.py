"""Steps run one at a time, each on NumPy or by its own XLA kernel, with any stretches that are compiled already."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dualmode.foundation.annotations import AnyArray
from dualmode.ir.graph import Literal
from dualmode.runtime.calls import Call, compile_kernels
from dualmode.runtime.forking import require_xla
from dualmode.runtime.fused import Fused
from dualmode.runtime.interpreter import threads
from dualmode.runtime.interpreter.primitives import NoNumpyForm
from dualmode.runtime.steps import Failure, Given, Outcome, Step, Wanted, as_argument


class Stretch(NamedTuple):
    """Steps up to `stop` as one compiled call, with the slots that it reads and fills."""

    stop: int
    fused: Fused
    inputs: Sequence[int]
    outputs: Sequence[int]


class _Failed(Exception):
    """A check has failed, for the reason in its argument. A stretch gives none."""


class _Unit(NamedTuple):
    step: int
    run: Callable[..., Sequence[AnyArray]]
    inputs: Sequence[int]
    outputs: Sequence[int]
    #: Slots that nothing reads afterwards.
    spent: Sequence[int]


class Stepwise:
    donates = False

    def __init__(
        self, steps: Sequence[Step], wanted: Wanted, interprets: bool, stretches: Mapping[int, Stretch] | None = None
    ) -> None:
        """`stretches` are by their first step."""
        self.steps, self.wanted, self.interprets = steps, wanted, interprets
        self.slot_count = steps[-1][2] + len(steps[-1][0].outputs)
        self.on_device = set[int]()
        self.uncompiled: list[Call] = []
        self.units = self._needed(stretches or {})

    def _needed(self, stretches: Mapping[int, Stretch]) -> list[_Unit]:
        wanted, units, index = self.wanted, [], len(self.steps)
        live = {*wanted.results, *(earlier for _, earlier in wanted.state)}
        starts = {stretch.stop: start for start, stretch in stretches.items()}
        run: Callable[..., Sequence[AnyArray]] | None
        while index:
            if index in starts:
                index = starts[index]
                _, fused, inputs, outputs = stretches[index]
                run, uses_xla = functools.partial(self._run_stretch, fused), True
            else:
                index -= 1
                call, inputs, first = self.steps[index]
                outputs, run = range(first, first + len(call.outputs)), call.traced.run if self.interprets else None
                if uses_xla := run is None:
                    self.uncompiled.append(call)
                    run = functools.partial(self._run_kernel, call)
                elif call.traced.is_checked:
                    run = functools.partial(_checked, call)
                elif live.isdisjoint(outputs):
                    continue
            assert run is not None
            units.append(_Unit(index, run, inputs, outputs, [slot for slot in (*inputs, *outputs) if slot not in live]))
            live.update(inputs)
            if uses_xla:
                self.on_device.update(~slot for slot in inputs if slot < 0)
        return units[::-1]

    def _on_engine(self, arrays: Sequence[AnyArray]) -> Sequence[AnyArray]:
        return list(map(np.asarray, arrays)) if self.interprets else arrays

    def _run_kernel(self, call: Call, *arrays: AnyArray) -> Sequence[AnyArray]:
        require_xla()
        if self.wanted.target not in call.kernels:
            compile_kernels([call], self.wanted.target)
        kernel, notes = call.kernels[self.wanted.target]
        outputs, fault = kernel(*arrays)
        if fault is not None and (code := np.asarray(fault).tolist())[0]:
            raise _Failed(Failure.of(code, notes))
        return self._on_engine(outputs)

    def _run_stretch(self, fused: Fused, *arrays: AnyArray) -> Sequence[AnyArray]:
        outcome = fused.run(arrays)
        if outcome.failures and outcome.failures():
            raise _Failed(None)
        return self._on_engine(list(outcome.arrays.values()))

    def run(self, operands: Sequence[Given]) -> Outcome:
        compile_kernels(self.uncompiled, self.wanted.target)
        self.uncompiled = []
        convert = _as_host_array if self.interprets else as_argument
        arrays: list[Any] = [None] * self.slot_count + [convert(operand) for operand in reversed(operands)]
        failures: dict[int, Failure] = {}
        with np.errstate(all="ignore"), threads.in_place_of_blas:
            for step, run, inputs, outputs, spent in self.units:
                arguments = [arrays[slot] for slot in inputs]
                if failures and any(each is None for each in arguments):
                    continue
                try:
                    try:
                        results = run(*arguments)
                    except NoNumpyForm:
                        results = self._run_kernel(self.steps[step][0], *arguments)
                except _Failed as failed:
                    if failed.args[0] is None:  # what depends on the fault is found step by step
                        return Stepwise(self.steps, self.wanted, self.interprets).run(operands)
                    failures[step] = failed.args[0]
                    continue
                for slot, result in zip(outputs, results, strict=False):
                    arrays[slot] = result
                for slot in spent:
                    arrays[slot] = None
        found = {slot: arrays[slot] for slot in self.wanted.results}
        if failures:
            found.update({result: arrays[earlier] for result, earlier in self.wanted.state})
        return Outcome(found, failures.copy if failures else None)


def _checked(call: Call, *arrays: AnyArray) -> Sequence[AnyArray]:
    results = call.traced.run(*arrays)  # type: ignore[misc]
    if results[-1][0]:
        raise _Failed(Failure.of(results[-1].tolist(), call.notes))
    return results


def _as_host_array(operand: Given) -> np.ndarray:
    return operand.array if type(operand) is Literal else np.asarray(operand)
