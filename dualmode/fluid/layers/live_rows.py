"""Showing a DynamicRNN's step only the sequences that have not ended, when it could tell the difference.

A step is recorded with a row for every sequence, so that the whole loop compiles once.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from dualmode import tensor as T
from dualmode.capture.lod.batches import unpadded
from dualmode.core.tensor import Tensor
from dualmode.ir.graph import Atom, Graph, Var
from dualmode.ir.row_independence import follow_rows
from dualmode.ops import ragged


def looks_across_sequences(step: Graph, batched: Collection[Var]) -> bool:
    """False only if every op's facts say that no sequence depends on another, nor on their number."""
    # These move rows between [rows, ...] and [sequences, steps, ...], and each row stays with its sequence.
    regrouping = {node for node in step.nodes if node.op.regroups_rows or node.op is ragged.with_lengths}
    others = Graph(step.inputs, [node for node in step.nodes if node not in regrouping], step.outputs)
    found = follow_rows(others, [*batched, *(var for node in regrouping for var in node.outputs)])
    return bool(found.mixing) or not found.mixed.isdisjoint(step.outputs)


def counts_turns(step: Graph, written: Collection[Atom]) -> bool:
    """Whether it writes more than the random state, so that the spare steps of a padded batch would leave a trace."""
    drawn = {node.outputs[-1] for node in step.nodes if node.op.random}
    return not drawn.issuperset(written)


class LiveRows(NamedTuple):
    """The sequences of one step that have not ended, longest first as in Paddle."""

    #: The row of the batch for each of them.
    chosen: Tensor
    #: For each row of the batch, its place among them. One that has ended takes the last.
    places: Tensor

    @classmethod
    def of(cls, lengths: Tensor, is_live: Tensor) -> LiveRows:
        order, count = T.argsort(lengths, descending=True, stable=True), is_live.astype("int64").sum()
        return cls(order[:count], T.minimum(T.argsort(order), count - 1))

    def shrunk(self, x: Tensor) -> Tensor:
        return T.gather(x, self.chosen)

    def shrunk_sequences(self, padded: Tensor, lengths: Tensor) -> Tensor:
        return unpadded(self.shrunk(padded), self.shrunk(lengths))

    def restored(self, x: Tensor) -> Tensor:
        return T.gather(x, self.places)
