"""A finished run of deferred ops, and the two ways of executing it: op by op, or fused."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from dualmode.core import context
from dualmode.eager.calls import compile_kernels
from dualmode.eager.history import History, Step, history_of
from dualmode.foundation import memory
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.targets import Target, on_processes, platform_of
from dualmode.ir.compiler import compile_function, workspace_bytes
from dualmode.ir.graph import Atom, Aval, Graph, Literal, Node, Var
from dualmode.ir.lowering import FaultNote, Stage, lower_graph

_LARGE_WORKSPACE, _SETTLING_RUNS = 2**27, 4


class Wanted(NamedTuple):
    """What a run must produce."""

    results: tuple[int, ...]
    #: (result, earlier value) for results that are state, and so must keep the earlier value after a fault.
    state: tuple[tuple[int, int], ...]
    #: Inputs that nothing refers to any more.
    donated: tuple[int, ...]
    target: Target | None


class Outcome(NamedTuple):
    arrays: dict[int, Any]
    #: By step, the note and the value of each check that failed.
    faults: dict[int, tuple[FaultNote, int]]


def _as_argument(operand: Any) -> Any:
    return operand.array if type(operand) is Literal else operand


def run_op_by_op(steps: Sequence[Step], operands: Sequence[Any], wanted: Wanted) -> Outcome:
    arrays = {~position: _as_argument(operand) for position, operand in enumerate(operands)}
    kept = {*wanted.results, *(earlier for _, earlier in wanted.state)}
    last_use = {slot: index for index, (_, slots, _) in enumerate(steps) for slot in slots}
    faults = {}
    compile_kernels((call for call, _, _ in steps), wanted.target)
    for index, (call, slots, first) in enumerate(steps):
        results = range(first, first + len(call.outputs))
        if all(slot in arrays for slot in slots):  # else it depends on a fault
            outputs, fault = call.kernels[wanted.target](*[arrays[slot] for slot in slots])
            note, value = (0, 0) if fault is None else np.asarray(fault).tolist()
            if note:
                faults[index] = call.notes[note - 1], value
            else:
                arrays.update(zip(results, outputs, strict=True))
        for slot in (*slots, *results):
            if last_use.get(slot, index) == index and slot not in kept:
                arrays.pop(slot, None)
    if faults:
        arrays.update({result: arrays.get(earlier) for result, earlier in wanted.state})
    return Outcome(arrays, faults)


@dataclasses.dataclass
class Fused:
    """A sequence compiled as one function."""

    executable: Callable[..., Any]
    #: Positions of the inputs that it takes, and slots of the results that it gives.
    inputs: list[int]
    outputs: list[int]
    checked_steps: list[int]
    notes: list[FaultNote]
    #: A large workspace moves about the heap in the first runs, and would leave a resident copy at each place.
    unsettled_runs: int

    def run(self, operands: Sequence[Any]) -> Outcome:
        if self.unsettled_runs:
            self.unsettled_runs -= 1
            memory.release_freed_memory()
        arrays, codes = self.executable(*[_as_argument(operands[position]) for position in self.inputs])
        faults = {}
        if codes is not None:
            for step, (note, value) in zip(self.checked_steps, np.asarray(codes).tolist(), strict=True):
                if note:
                    faults[step] = self.notes[note - 1], value
        return Outcome(dict(zip(self.outputs, arrays, strict=True)), faults)


_fused: BoundedCache[tuple[History, int, Wanted], Fused] = BoundedCache(256)


def fused_form(steps: Sequence[Step], operands: Sequence[Any], wanted: Wanted, at_once: bool) -> Fused | None:
    """The compiled sequence, or None if it has not yet earned one."""
    if len(steps) == 1 and not at_once:  # the op's own kernel is the same code
        return None
    history = history_of(steps, operands)
    is_whole = at_once and (len(steps) == 1 or (wanted.target is not None and wanted.target.is_spread))
    if len(history.groups) > 1 or not (
        is_whole or context.state.fuses_at_once or history.sightings >= history.fuses_at
    ):
        return None
    key = history, history.revisions, wanted
    return _fused.obtain(key, lambda: _compile(steps, operands, wanted, history))


def _compile(steps: Sequence[Step], operands: Sequence[Any], wanted: Wanted, history: History) -> Fused:
    # XLA gives a donated buffer to the first output of its shape, so state goes first and in the same order.
    earlier = dict(wanted.state)
    outputs = [*earlier, *(slot for slot in wanted.results if slot not in earlier)]
    others = (at for at in range(len(operands)) if at not in history.constants and at not in wanted.donated)
    inputs = [*wanted.donated, *others]
    graph = _as_graph(steps, operands, inputs, [*outputs, *earlier.values()])
    stage = Stage(platform=platform_of(wanted.target))
    checked_steps: list[int] = []

    def sequence(*arguments: Any) -> Any:
        arrays, faults = lower_graph(graph, arguments, stage)
        checked_steps[:] = faults
        if not faults:
            return arrays[: len(outputs)], None
        codes = jnp.stack(list(faults.values()))
        failed = jnp.any(codes[:, 0] != 0)
        for position, old in enumerate(arrays[len(outputs) :]):
            if not stage.is_spared(arrays[position], old):
                arrays[position] = jnp.where(failed, old, arrays[position])
        return arrays[: len(outputs)], codes

    arguments = [_as_argument(operands[position]) for position in inputs]
    target = on_processes(*history.groups) if history.groups else wanted.target
    executable = compile_function(
        sequence, arguments, "sequence", history.reason_to_compile(steps), len(wanted.donated), target
    )
    return Fused(
        executable,
        inputs,
        outputs,
        checked_steps,
        stage.notes,
        _SETTLING_RUNS * (workspace_bytes(executable) > _LARGE_WORKSPACE),
    )


def _as_graph(steps: Sequence[Step], operands: Sequence[Any], inputs: Sequence[int], outputs: Sequence[int]) -> Graph:
    atoms: dict[int, Atom] = {~at: operand for at, operand in enumerate(operands) if type(operand) is Literal}
    variables = [Var(Aval(array.shape, array.dtype)) for array in (_as_argument(operands[at]) for at in inputs)]
    atoms.update(zip([~at for at in inputs], variables, strict=True))
    nodes = []
    for call, slots, first in steps:
        results = tuple(map(Var, call.outputs))
        nodes.append(Node(call.op, tuple(atoms[slot] for slot in slots), call.attrs, results))
        atoms.update(enumerate(results, first))
    return Graph(variables, nodes, [atoms[slot] for slot in outputs])
