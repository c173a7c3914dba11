"""What the sequence functions share: rows laid end to end become a padded batch, and go back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dualmode import tensor as T
from dualmode.capture.lod.levels import Level, require_levels, with_levels
from dualmode.core.blocks import BlockFrame, emit_scan
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.annotations import Number
from dualmode.ir.graph import Aval
from dualmode.nn.layer.rnn import stack_steps
from dualmode.ops import embedding, framework_ops, ragged


def size_of(x: Tensor, axis: int = 0) -> Tensor:
    return apply(framework_ops.size, x, axis=axis)


def spread(flags: Tensor, like: Tensor) -> Tensor:
    """`flags` with axes added at the end, to broadcast against `like`."""
    extra = like.ndim - flags.ndim
    return flags.unsqueeze([-1] * extra) if extra else flags


def unpadded(values: Tensor, lengths: Tensor, rows: Tensor | None = None) -> Tensor:
    return apply(ragged.unpad_sequences, values, lengths, rows=lengths.sum() if rows is None else rows)


def as_sequences(values: Tensor, lengths: Tensor, outer: Sequence[Level] = ()) -> Tensor:
    """The real steps of [sequences, steps, ...], end to end and with their lengths."""
    return with_levels(unpadded(values, lengths), [*outer, Level(lengths, size_of(values, 1))])


class Batch(NamedTuple):
    """Sequences as [sequences, steps, ...]. Spare steps hold anything."""

    values: Tensor
    lengths: Tensor
    #: The rows that they came from, and those rows' levels, unless they came padded.
    source: Tensor | None = None
    levels: Sequence[Level] = ()

    @classmethod
    def of(cls, x: Tensor, caller: str, lengths: Tensor | None = None) -> Batch:
        """From rows with a LoD, or from a padded tensor if its `lengths` are given."""
        if lengths is not None:
            return cls(x, lengths.reshape([-1]).astype("int64"))
        levels = require_levels(x, caller)
        lengths, steps = levels[-1]
        return cls(apply(ragged.pad_sequences, x, lengths, steps=steps), lengths, x, levels)

    def valid(self) -> Tensor:
        """A boolean [sequences, steps] that is True within each sequence."""
        return apply(embedding.sequence_mask, self.lengths, width=size_of(self.values, 1), dtype="bool")

    def positions(self) -> Tensor:
        """Each step's number, as [sequences, steps]."""
        return T.cumsum(T.ones_like(self.valid(), "int64"), 1) - 1

    def filled(self, value: Tensor | Number) -> Tensor:
        return T.where(spread(self.valid(), self.values), self.values, value)

    def at(self, positions: Tensor) -> Tensor:
        """Each sequence's steps at its own row of `positions`, which are clipped to the steps there are."""
        positions = T.minimum(T.clip(positions, min=0), size_of(self.values, 1) - 1)
        return T.take_along_axis(self.values, spread(positions, self.values), 1)

    def reversed(self) -> Tensor:
        return self.at(self.lengths.unsqueeze(1) - 1 - self.positions())

    def only(self, kept: Tensor) -> Batch:
        """Each sequence's steps where `kept` holds, moved to the front."""
        kept = kept & self.valid()
        order = T.argsort(self.positions() + (~kept).astype("int64") * size_of(kept, 1), 1)
        return Batch(self.at(order), kept.astype("int64").sum(1))

    def packed(self, values: Tensor) -> Tensor:
        """New values for the same steps, as rows with the source's LoD."""
        assert self.source is not None
        return with_levels(unpadded(values, self.lengths, size_of(self.source)), self.levels)


def step_argument(frame: BlockFrame, source: Tensor, first_axis: int) -> Tensor:
    """An argument of a scan's body: like `source` for a memory, and like one item of it for a step input."""
    outside = frame.outer.peek(source)._value
    aval = Aval(outside.aval.shape[first_axis:], outside.aval.dtype)
    argument = frame.argument(aval, frame.name_op("step" if first_axis else "memory"), not aval.inexact)
    argument._value.is_hint = getattr(outside, "is_hint", False)
    return argument


def scan(step: Callable[[Any, Any], tuple[Any, Any]], inputs: Any, states: Any) -> tuple[Any, Any]:
    """Walk nests of tensors along their first axis. `step` maps an item and the states to outputs and new states."""
    sources, first = nests.leaves(inputs), nests.leaves(states)
    if not isinstance(state.mode, Frame):
        turns = []
        for parts in zip(*map(T.unstack, sources), strict=True):
            outputs, states = step(nests.refill(inputs, parts), states)
            turns.append(outputs)
        return stack_steps(turns), states
    frame = BlockFrame(repeats=True)
    items, memories = [step_argument(frame, x, 1) for x in sources], [step_argument(frame, x, 0) for x in first]
    item_vars, memory_vars = [each._value for each in items], [each._value for each in memories]
    with using(mode=frame):
        outputs, new = step(nests.refill(inputs, items), nests.refill(states, memories))
    last, stacked = emit_scan(
        frame,
        list(zip(first, memory_vars, nests.leaves(new), strict=True)),
        list(zip(sources, item_vars, strict=True)),
        nests.leaves(outputs),
    )
    return nests.refill(outputs, stacked), nests.refill(new, last)
