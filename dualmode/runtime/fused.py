"""Steps compiled by XLA as one function."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dualmode.foundation import memory
from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.targets import on_processes, platform_of
from dualmode.ir.graph import Atom, Aval, Graph, Literal, Node, Var
from dualmode.ir.lowering import Stage, lower_graph
from dualmode.runtime.compiler import compile_function, workspace_bytes
from dualmode.runtime.forking import require_xla
from dualmode.runtime.steps import Failure, Given, Outcome, Step, Wanted, as_argument

_HUGE_PAGE_WORTHY, _LARGE_WORKSPACE, _SETTLING_RUNS = 2**22, 2**27, 4


class Fused:
    def __init__(
        self,
        steps: Sequence[Step],
        avals: Sequence[Aval],
        constants: Mapping[int, complex],
        wanted: Wanted,
        reason: str,
    ) -> None:
        """`avals` are the operands', of which those at the positions of `constants` are compiled in."""
        # XLA gives a donated buffer to the first output of its shape, so state goes first and in the same order.
        earlier = dict(wanted.state)
        self.outputs = [*earlier, *(slot for slot in wanted.results if slot not in earlier)]
        others = (at for at in range(len(avals)) if at not in constants and at not in wanted.donated)
        self.on_device = dict.fromkeys([*wanted.donated, *others])
        self.donates = bool(wanted.donated)
        self.checked_steps: list[int] = []
        atoms: dict[int, Atom] = {~at: Literal(value, avals[at].dtype) for at, value in constants.items()}
        inputs = {~at: Var(avals[at]) for at in self.on_device}
        graph = _as_graph(steps, atoms | inputs, list(inputs.values()), [*self.outputs, *earlier.values()])
        stage, count = Stage(platform=platform_of(wanted.target)), len(self.outputs)

        def sequence(*arguments: jax.Array) -> tuple[list[AnyArray], jax.Array | None]:
            arrays, faults = lower_graph(graph, arguments, stage)
            self.checked_steps = list(faults)
            if not faults:
                return arrays[:count], None
            codes = jnp.stack(list(faults.values()))
            failed = jnp.any(codes[:, 0] != 0)
            for position, old in enumerate(arrays[count:]):
                if not stage.is_spared(arrays[position], old):
                    arrays[position] = jnp.where(failed, old, arrays[position])
            return arrays[:count], codes

        groups = {group for call, _, _ in steps for group in call.groups}
        target = on_processes(*groups) if groups else wanted.target
        arguments = [var.aval for var in graph.inputs]
        donated, shardings = len(wanted.donated), self._shardings(wanted)
        self.executable = compile_function(sequence, arguments, "sequence", reason, donated, target, shardings)
        self.notes = stage.notes
        self.workspace = workspace_bytes(self.executable)
        #: A workspace moves about the heap in the first runs.
        self.unsettled_runs = _SETTLING_RUNS * (stage.platform == "cpu")
        self.large_state = [at for at in wanted.donated if avals[at].nbytes > _HUGE_PAGE_WORTHY and target is None]

    def _shardings(self, wanted: Wanted) -> tuple[object, object] | None:
        """State stays sharded as it came. XLA chooses for the other results."""
        if wanted.target is None or not wanted.target.is_sharded:
            return None
        kept = {new: wanted.shardings[~old] for new, old in wanted.state if old < 0}
        results = [kept.get(slot) for slot in self.outputs]
        return tuple(wanted.shardings[at] for at in self.on_device), (results, wanted.target.whole)

    def run(self, operands: Sequence[Given]) -> Outcome:
        require_xla()
        if self.unsettled_runs:
            self._settle(operands)
        arrays, codes = self.executable(*[as_argument(operands[position]) for position in self.on_device])
        failures = None if codes is None else functools.partial(self._failures, codes)
        return Outcome(dict(zip(self.outputs, arrays, strict=True)), failures)

    def _failures(self, codes: jax.Array) -> dict[int, Failure]:
        checks = zip(self.checked_steps, np.asarray(codes).tolist(), strict=True)
        return {step: Failure.of(code, self.notes) for step, code in checks if code[0]}

    def _settle(self, operands: Sequence[Any]) -> None:
        self.unsettled_runs -= 1
        if self.workspace > _LARGE_WORKSPACE:  # or it would leave a resident copy at each place
            memory.release_freed_memory()
        if self.workspace > _HUGE_PAGE_WORTHY:
            memory.prefer_huge_pages(self.workspace)
        for at in () if self.unsettled_runs else self.large_state:
            if isinstance(operands[at], jax.Array):
                memory.move_to_huge_pages(operands[at].unsafe_buffer_pointer(), operands[at].nbytes)


def _as_graph(steps: Sequence[Step], atoms: dict[int, Atom], inputs: Sequence[Var], outputs: Sequence[int]) -> Graph:
    nodes = []
    for call, slots, first in steps:
        results = tuple(map(Var, call.outputs))
        nodes.append(Node(call.op, tuple(atoms[slot] for slot in slots), call.attrs, results))
        atoms.update(enumerate(results, first))
    return Graph(inputs, nodes, [atoms[slot] for slot in outputs])
