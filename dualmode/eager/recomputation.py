"""A stretch of the tape that keeps only what came into it, and calls its ops again for the backward pass.

No Python runs twice. The ops get the operands that they had, so random draws repeat and state is not written again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.context import state, using
from dualmode.core.tape import Edge, Recomputed
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import Contents, Value
from dualmode.ir.graph import Attrs
from dualmode.ops.barriers import after
from dualmode.ops.registry import Op

#: A value from outside the stretch, or the number of one of its results.
_Source = Contents | int
_Call = tuple[Op, Attrs, Sequence[Edge | None], Sequence[Value]]


class Stretch:
    def __init__(self) -> None:
        self.calls: list[tuple[Op, Attrs, list[_Source]]] = []
        #: The numbers of the results, until the forward pass leaves the stretch.
        self.numbers: dict[Contents, int] = {}
        #: What came from outside and is not a parameter.
        self.entered: dict[Value, None] = {}
        self.again: dict[_Source, Any] | None = None

    def keep(self, values: Sequence[Contents], call: _Call | None = None) -> Recomputed | Sequence[Contents]:
        """What the tape holds in place of an op's inputs. What a PyLayer saves stays as it is."""
        if call is None:
            return values
        op, attrs, edges, results = call
        sources = [self.numbers.get(value, value) for value in values]
        if op.on_host or op.ranks_attr:  # it may have effects, so its results count as coming from outside
            return _Inputs(self, sources)
        for source, edge in zip(sources, edges, strict=True):
            if type(source) is Value and (edge is None or edge.parameter is None):
                self.entered[source] = None
        self.calls.append((op, attrs, sources))
        self.numbers.update({result: number for number, result in enumerate(results, len(self.numbers))})
        return _Inputs(self, sources)

    def close(self) -> None:
        self.numbers = {}

    def replayed(self, cotangent: Tensor) -> dict[_Source, Any]:
        if self.again is None:
            with using(grad_enabled=False, autocast=None, pack=None):
                *delayed, _ = state.mode.apply(after, [*map(wrap, self.entered), wrap(cotangent._value)], {})
                again: dict[_Source, Any] = dict(zip(self.entered, (each._value for each in delayed), strict=True))
                for op, attrs, sources in self.calls:
                    results = state.mode.apply(op, [wrap(again.get(each, each)) for each in sources], dict(attrs))
                    again.update(enumerate((each._value for each in results), len(again) - len(delayed)))
            self.again = again
        return self.again


class _Inputs(Recomputed):
    def __init__(self, stretch: Stretch, sources: list[_Source]) -> None:
        self.stretch, self.sources = stretch, sources

    def values(self, cotangent: Tensor) -> list[Contents]:
        if self.stretch.numbers:  # a gradient is being taken inside the stretch, whose results are still held
            held: dict[_Source, Any] = {number: value for value, number in self.stretch.numbers.items()}
            return [held.get(each, each) for each in self.sources]
        again = self.stretch.replayed(cotangent)
        return [again.get(each, each) for each in self.sources]
