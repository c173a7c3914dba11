"""Inputs and results whose rows are sequences (LoD). The engines see their lengths as further arguments and results."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dualmode.core.function import Function
from dualmode.core.tensor import wrap
from dualmode.foundation.errors import SpecError
from dualmode.ir import passes
from dualmode.ir.graph import Atom, Graph
from dualmode.static import lod
from dualmode.static.inference_io import inference_model
from dualmode.static.inlining import record_function
from dualmode.static.program import Program
from dualmode.static.scope import DenseTensor

Lengths = list[list[int]]


class Sequences:
    """`function` has the arguments of the given one, and after its results the lengths that it computes for them."""

    def __init__(self, function: Function) -> None:
        program = Program()
        recorder, (names, results) = program._recorder, record_function(program, function)
        self.arguments = [var.name for var in function.arguments]
        self.inputs = {var.name: var for var in function.arguments if var.name in names}
        self.hidden = {name: lod.hidden_inputs(recorder, name) for name in self.inputs}
        fed: dict[Atom, str] = {var: name for name, var in recorder.feeds.items()}
        levels = [lod.length_vars(recorder, recorder.peek(each)._value) for each in results]
        computed = [var for var in dict.fromkeys(itertools.chain(*levels)) if var not in fed]
        #: For each level of each result, the name of an argument or the position of a result.
        self.sources: list[list[Any]] = [
            [fed[var] if var in fed else len(results) + computed.index(var) for var in each] for each in levels
        ]
        if computed:
            function = inference_model(program, names, [*results, *map(wrap, computed)]).exportable()
            function = _with_arguments_in_order(function, self.arguments)
        self.function, graph = function, function.graph
        needed = passes.needed_nodes(graph.nodes, graph.outputs, graph.inputs, keep_guards=True)
        self.read = {var.name for var in passes.free_vars(needed, graph.outputs) if var in function.arguments}

    def compute(
        self, run: Callable[[list[Any]], list[np.ndarray]], values: Mapping[str, Any], lengths: Mapping[str, Lengths]
    ) -> tuple[list[np.ndarray], list[Lengths]]:
        """The results and their lengths. An input's are in `lengths`, or in its value if that is a LoDTensor."""
        complete = self._with_hidden(values, lengths)
        outputs = run([complete[name] for name in self.arguments])
        found = [
            [np.ravel(complete[at] if isinstance(at, str) else outputs[at]).tolist() for at in each]
            for each in self.sources
        ]
        return outputs[: len(found)], list(map(_describing, outputs, found))

    def as_one(self, arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The arguments for inputs that are each a single sequence."""
        lengths = {
            name: [*[[1]] * (len(levels) - 1), [len(arrays[name])]] for name, levels in self.hidden.items() if levels
        }
        return list(map(self._with_hidden(arrays, lengths).__getitem__, self.arguments))

    def _with_hidden(self, values: Mapping[str, Any], lengths: Mapping[str, Lengths]) -> dict[str, Any]:
        complete: dict[str, Any] = {}
        for name, pairs in self.hidden.items():
            value, levels = values[name], lengths.get(name, [])
            if isinstance(value, DenseTensor):
                levels = value.recursive_sequence_lengths()
                value = np.asarray(value)
            if levels and np.shape(value)[:1] != (sum(levels[-1]),):
                raise SpecError(
                    f"Input {name!r} has shape {list(np.shape(value))}, but its LoD covers {sum(levels[-1])} rows. "
                    "Call set_lod with offsets that end at its number of rows."
                )
            complete[name] = value
            for depth, (counts, steps) in enumerate(pairs[::-1], 1):
                if depth > len(levels) and {counts, steps} & self.read - values.keys():
                    raise SpecError(
                        f"Input {name!r} holds sequences at {len(pairs)} level(s), but its LoD has {len(levels)}. "
                        "Call set_lod on its handle, or pass a LoDTensor."
                    )
                level = levels[-depth] if depth <= len(levels) else []
                complete[counts] = values.get(counts, np.array(level, np.int64))
                complete[steps] = values.get(steps, np.zeros((lod.bucket(max(level, default=0)), 0), np.int64))
        return complete


def _with_arguments_in_order(function: Function, names: list[str]) -> Function:
    graph, ordered = function.graph, sorted(function.arguments, key=lambda var: names.index(var.name))
    return dataclasses.replace(
        function, graph=Graph([*ordered, *graph.inputs[len(names) :]], graph.nodes, graph.outputs)
    )


def _describing(result: np.ndarray, levels: Lengths) -> Lengths:
    """Those of the levels that were fed, if they do add up to the result's rows."""
    known = list(itertools.dropwhile(lambda level: not level, levels))
    return known if known and result.shape[:1] == (sum(known[-1]),) else []
