"""Functions of sequences that are laid end to end, and whose lengths are their LoD."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, as_sequences, size_of, spread, unpadded
from dualmode.capture.lod.levels import Level, levels_of, require_levels, with_levels
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, number_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.annotations import Ints, Number
from dualmode.nn import functional as F
from dualmode.ops import framework_ops, ragged


def _lowest(x: Tensor) -> float:
    return float(np.finfo(np.float16 if dtype_of(x).itemsize == 2 else dtype_of(x)).min)


def sequence_pool(input: Tensor, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Tensor:
    """One row for each sequence: its "sum", "average", "sqrt" (sum over the root of the length), "max", "first" or
    "last". An empty sequence gives `pad_value`."""
    batch, kind = Batch.of(input, "sequence_pool"), pool_type.lower()
    if kind in ("sum", "average", "sqrt"):
        pooled = batch.filled(0).sum(1)
        count = spread(T.clip(batch.lengths, min=1), pooled).astype(pooled.dtype)
        pooled = pooled if kind == "sum" else pooled / (count if kind == "average" else T.sqrt(count))
    elif kind == "max":  # spare steps repeat the last one, and the first of equals wins
        pooled = T.take_along_axis(batch.values, T.argmax(batch.values, 1, keepdim=True), 1).squeeze(1)
    elif kind in ("first", "last"):
        pooled = batch.values[:, 0 if kind == "first" else -1]
    else:
        raise ValueError(f"pool_type must be sum, average, sqrt, max, first or last, not {pool_type!r}.")
    pooled = T.where(spread(batch.lengths > 0, pooled), pooled, T.full([], pad_value, pooled.dtype))
    return with_levels(pooled, batch.levels[:-1]) if batch.levels[:-1] else pooled


def sequence_first_step(input: Tensor) -> Tensor:
    """The first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Tensor) -> Tensor:
    """The last row of each sequence."""
    return sequence_pool(input, "last")


def sequence_softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None) -> Tensor:
    """The softmax over each sequence of scores, which are [N] or [N, 1]."""
    if input.ndim > 2 or (input.ndim == 2 and int(input.shape[1]) != 1):
        raise ValueError(f"sequence_softmax takes one score for each step, as [N] or [N, 1], not {input.shape}.")
    batch = Batch.of(input, "sequence_softmax")
    return batch.packed(F.softmax(batch.filled(_lowest(input)), 1))


def sequence_reverse(x: Tensor, name: str | None = None) -> Tensor:
    """Each sequence backwards."""
    batch = Batch.of(x, "sequence_reverse")
    return batch.packed(batch.reversed())


def sequence_pad(
    x: Tensor, pad_value: Tensor, maxlen: int | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """[sequences, maxlen, ...] and the lengths. `pad_value` is one number or one step. By default the longest fits."""
    lengths = require_levels(x, "sequence_pad")[-1].lengths
    steps = lengths.max() if maxlen is None or (isinstance(maxlen, int) and maxlen < 0) else number_attr(maxlen)
    batch = Batch(apply(ragged.pad_sequences, x, lengths, steps=steps), lengths)
    return batch.filled(pad_value.detach().astype(x.dtype)), T.assign(lengths)


def sequence_unpad(x: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """The first `length[n]` steps of each `x[n]`, end to end."""
    return as_sequences(x.unsqueeze(2) if x.ndim == 2 else x, length.reshape([-1]).astype("int64"))


def sequence_concat(input: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The n-th sequences of all inputs, joined into one."""
    total, *others = (Batch.of(each, "sequence_concat") for each in input)
    outer = total.levels[:-1]
    for batch in others:
        both = Batch(T.concat([total.values, batch.values], 1), total.lengths + batch.lengths)
        positions, ends = both.positions(), total.lengths.unsqueeze(1)
        skipping = T.where(positions < ends, positions, positions - ends + size_of(total.values, 1))
        total = Batch(both.at(skipping), both.lengths)
    return as_sequences(total.values, total.lengths, outer)


def sequence_slice(input: Tensor, offset: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """From each sequence, `length[n]` steps from step `offset[n]` on."""
    batch = Batch.of(input, "sequence_slice")
    offset, length = (each.reshape([-1]).astype("int64") for each in (offset, length))
    fits = (offset >= 0) & (offset + length <= batch.lengths)
    apply(framework_ops.expect, fits, message="sequence_slice takes steps from outside a sequence.")
    return as_sequences(batch.at(batch.positions() + offset.unsqueeze(1)), length)


def _repeated(x: Tensor, level: Level, rows: Tensor | None) -> Tensor:
    values = T.tile(x.unsqueeze(1), [1, level.steps, *[1] * (x.ndim - 1)])
    return unpadded(values, level.lengths, rows)


def sequence_expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Row n of `x`, once for each step of sequence n of `y`."""
    levels = require_levels(y, "sequence_expand_as")
    return with_levels(_repeated(x, levels[-1], size_of(y)), levels)


def sequence_expand(x: Tensor, y: Tensor, ref_level: int = -1, name: str | None = None) -> Tensor:
    """Sequence n of `x`, or its row n if it has no LoD, as often as length n at level `ref_level` of `y` says."""
    levels = require_levels(y, "sequence_expand")
    if not -1 <= ref_level < len(levels):
        raise ValueError(f"ref_level must be -1 or one of the {len(levels)} levels of y, not {ref_level}.")
    level = levels[ref_level]
    if not levels_of(x):
        return _repeated(x, level, size_of(y) if level is levels[-1] else None)
    batch = Batch.of(x, "sequence_expand")
    values, lengths = (T.repeat_interleave(each, level.lengths, 0) for each in batch[:2])
    return as_sequences(values, lengths)


def sequence_reshape(input: Tensor, new_dim: int) -> Tensor:
    """Each sequence's elements in rows of `new_dim`."""
    batch, width = Batch.of(input, "sequence_reshape"), size_of(input, 1)
    elements = batch.lengths * width
    message = f"sequence_reshape cannot cut a sequence into whole rows of {new_dim}."
    apply(framework_ops.expect, elements % new_dim == 0, message=message)
    flat = batch.values.flatten(1)
    flat = F.pad(flat, [0, 0, 0, new_dim - size_of(flat, 1) % new_dim])
    return as_sequences(flat.reshape([0, -1, new_dim]), elements // new_dim)


def sequence_scatter(input: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`input`, with sequence n of `updates` added to its row n at the columns in sequence n of `index`."""
    columns = Batch.of(index, "sequence_scatter")
    amounts = Batch.of(with_levels(updates, columns.levels), "sequence_scatter")
    return T.put_along_axis(
        input, columns.filled(0).flatten(1), amounts.filled(0).flatten(1), 1, "add", broadcast=False
    )


def _windows(batch: Batch, start: int, count: int, fill: Tensor | Number) -> list[Tensor]:
    """For each offset from `start` on, the step that far ahead, or `fill` where that is outside the sequence."""
    positions, ends = batch.positions(), batch.lengths.unsqueeze(1)
    shifted = [positions + offset for offset in range(start, start + count)]
    return [T.where(spread((each >= 0) & (each < ends), batch.values), batch.at(each), fill) for each in shifted]


def sequence_enumerate(input: Tensor, win_size: int, pad_value: int = 0, name: str | None = None) -> Tensor:
    """For each id, the `win_size` ids from it on, with `pad_value` past the end of its sequence."""
    batch = Batch.of(input, "sequence_enumerate")
    return batch.packed(T.stack(_windows(batch, 0, win_size, pad_value), 2).flatten(2))


def contexts(batch: Batch, start: int, count: int) -> Tensor:
    """For each step, the `count` steps from `start` ahead of it on, side by side. Outside its sequence they are 0."""
    return batch.packed(T.concat(_windows(batch, start, count, 0), 2))


def looking_ahead(x: Tensor, weight: Tensor) -> Tensor:
    """`row_conv`, for a weight that exists."""
    lengths = T.full([size_of(x)], size_of(x, 1), "int64") if x.ndim == 3 else None
    batch = Batch.of(x, "row_conv", lengths)
    mixed = (T.stack(_windows(batch, 0, int(weight.shape[0]), 0), 2) * weight).sum(2)
    return mixed if x.ndim == 3 else batch.packed(mixed)


def _level(offsets: Tensor | Sequence[int]) -> Level:
    if isinstance(offsets, Tensor):
        lengths = T.diff(offsets.reshape([-1]).astype("int64"))
        return Level(lengths, T.clip(lengths.max(), min=1))
    steps = np.diff(np.array(offsets, np.int64))
    if not steps.size or offsets[0] != 0 or (steps < 0).any():
        raise ValueError(f"A level is given as offsets, which start at 0 and never fall, unlike {list(offsets)}.")
    return Level(T.to_tensor(steps), T.to_tensor(np.int64(max(steps.max(), 1))))


def lod_reset(x: Tensor, y: Tensor | None = None, target_lod: Sequence[int] | None = None) -> Tensor:
    """`x` with the LoD of `y`. If `y` has none, it holds the offsets, as `target_lod` does."""
    if y is not None:
        return with_levels(x, levels_of(y) or [_level(y)])
    if target_lod is None:
        raise ValueError("lod_reset needs y or target_lod.")
    return with_levels(x, [_level(target_lod)])


def lod_append(x: Tensor, level: Tensor | Sequence[int]) -> Tensor:
    """`x` with one more, innermost level, given as offsets."""
    return with_levels(x, [*levels_of(x), _level(level)])


def im2sequence(
    input: Tensor,
    filter_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    input_image_size: Tensor | None = None,
    out_stride: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Each image as a sequence of its windows, row by row. Four paddings are top, left, bottom, right."""
    if input_image_size is not None:
        raise NotImplementedError("im2sequence does not take input_image_size. Cut the result with sequence_slice.")
    sides = nests.listed(padding)
    windows = F.unfold(input, filter_size, stride, sides * (4 // len(sides))).transpose([0, 2, 1])
    steps = size_of(windows, 1)
    return with_levels(windows.flatten(0, 1), [Level(T.full([size_of(windows)], steps, "int64"), steps)])
