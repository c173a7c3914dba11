"""Reading and writing at computed positions. A read fails by itself on an index that is out of range."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, formulas, running
from dualmode.formats.export.rules import shaping
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Unwritable, Value, constant
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.ops.gathering import place_of


@writes("gather", checks=True)
def _gather(x: Value, index: Value, *, axis: int) -> Value:
    return ops.gather(x, ops.squeeze(index, [1]) if index.ndim == 2 else index, operator.index(axis))


@writes("read_at", "pick", checks=True)
def _read_at(x: Value, *indices: Value, axes: tuple[int, ...]) -> Value:
    if len(axes) < 2:
        return ops.gather(x, indices[0], axes[0]) if axes else x
    dims = ops.broadcast_sizes(*indices)
    coordinates = ops.stack([ops.expand(ops.cast(each, np.int64), dims) for each in indices], -1)
    found, place = ops.gather_nd(ops.move_axes(x, axes, range(len(axes))), coordinates), place_of(axes)
    return ops.move_axes(found, range(len(dims)), range(place, place + len(dims)))


@writes("gather_nd", checks=True)
def _gather_nd(x: Value, index: Value) -> Value:
    if index.shape[-1] is None:
        raise Unwritable("the last axis of its index is open. Give it a number in the input spec")
    if index.shape[-1]:
        return ops.gather_nd(x, index)
    return ops.expand(x, [*ops.sizes(index)[:-1], *ops.sizes(x)])


@writes("take_along_axis", checks=True)
def _take_along_axis(x: Value, index: Value, *, axis: int, broadcast: bool) -> Value:
    if not x.ndim:
        return ops.gather(ops.ravel(x), index, 0)
    axis %= x.ndim
    if not broadcast:
        x = ops.sliced(x, {at: (0, size, 1) for at, size in enumerate(ops.sizes(index)) if at != axis})
        return ops.take_along(x, index, axis)
    dims = ops.broadcast_sizes(*(ops.span(each, axis, 0, 1) for each in (x, index)))
    x, index = (ops.expand(each, [*dims[:axis], ops.size(each, axis), *dims[axis + 1 :]]) for each in (x, index))
    return ops.take_along(x, index, axis)


@writes("take", checks=True)
def _take(x: Value, index: Value, *, mode: str) -> Value:
    flat, index = ops.ravel(x), ops.cast(index, np.int64)
    size = ops.size(flat, 0)
    if mode != "raise":
        index = index % ops.maximum(size, 1) if mode == "wrap" else ops.clamp(index, 0, size - 1)
    return ops.gather(flat, index, 0)


@writes("embedding", checks=True)
def _embedding(table: Value, ids: Value, *, padding_idx: int | None, **attrs: object) -> Value:
    ids = ops.cast(ids, np.int64)
    rows = ops.gather(table, ops.where(ids < 0, ops.size(table, 0), ids), 0)  # a negative id must fail too
    return rows if padding_idx is None else ops.where(ops.unsqueeze(ops.equal(ids, padding_idx), [-1]), 0, rows)


@writes("one_hot", checks=True)
def _one_hot(ids: Value, *, classes: Dim) -> Value:
    ids = ops.cast(ids, np.int64)
    control.require((ids >= 0) & (ids < classes), "one_hot was given an id that is not one of its classes")
    return ops.cast(ops.equal(ops.unsqueeze(ids, [-1]), ops.arange(classes)), np.float32)


@writes("negative_pick", checks=True)
def _negative_pick(
    scores: Value, labels: Value, *, axis: int, ignore_index: int, mean: bool, count_ignored: bool = False
) -> Value:
    chosen = ops.cast(labels if labels.ndim == scores.ndim else ops.unsqueeze(labels, [axis]), np.int64)
    is_ignored = ops.equal(chosen, ignore_index)
    chosen = ops.where(is_ignored, 0, ops.where(chosen < 0, ops.size(scores, axis), chosen))
    losses = ops.where(is_ignored, 0, -ops.take_along(scores, chosen, axis))
    if not mean:
        return losses if labels.ndim == scores.ndim else ops.squeeze(losses, [axis])
    count = ops.product(ops.sizes(chosen)) if count_ignored else ops.reduced("Sum", ops.cast(~is_ignored, np.int64))
    return ops.reduced("Sum", losses) / ops.as_value(ops.maximum(count, 1), losses.dtype)


@writes("sequence_mask")
def _sequence_mask(lengths: Value, *, width: Dim, dtype: str) -> Value:
    lengths = lengths if lengths.is_float else ops.cast(lengths, np.int64)
    return ops.cast(ops.arange(width, lengths.dtype) < ops.unsqueeze(lengths, [-1]), numpy_dtype(dtype))


@writes("positions")
def positions(x: Value) -> Value:
    return ops.reshape(ops.arange(ops.product(ops.sizes(x))), ops.sizes(x))


def _fitted(values: Value, where: Value) -> Value:
    """Flat, and broadcast as an assignment does."""
    return ops.ravel(ops.expand(ops.squeeze(values, range(values.ndim - where.ndim)), ops.sizes(where)))


@writes("put_positions")
def put(x: Value, where: Value, values: Value) -> Value:
    """`x`, with `values` at the flat positions `where`."""
    return ops.reshape(ops.scatter(ops.ravel(x), ops.ravel(where), _fitted(values, where)), ops.sizes(x))


@writes("put_subscript")
def _put_subscript(x: Value, values: Value, *, index: tuple[object, ...]) -> Value:
    return put(x, shaping.subscript(positions(x), index=index), values)


@writes("put_window")
def _put_window(x: Value, values: Value, *starts: Value, axes: Sequence[int], lengths: Sequence[Dim | None]) -> Value:
    return put(x, shaping.window(positions(x), *starts, axes=axes, lengths=lengths), values)


@writes("put_at", checks=True)
def _put_at(x: Value, values: Value, *indices: Value, axes: tuple[int, ...], reduce: str, include_self: bool) -> Value:
    chosen = _read_at(positions(x), *indices, axes=axes)
    flat, where, updates = ops.ravel(x), ops.ravel(chosen), _fitted(values, chosen)
    if reduce != "assign" and not include_self:
        neutral = {"mul": 1, "amax": formulas.lowest(x.dtype), "amin": formulas.highest(x.dtype)}.get(reduce, 0)
        flat = ops.scatter(flat, where, ops.full(ops.sizes(where), neutral, x.dtype))
    flat = ops.scatter(flat, where, updates, {"mean": "add", "amax": "max", "amin": "min"}.get(reduce, reduce))
    if reduce == "mean":
        counts = ops.cast(ops.maximum(tally(where, ops.size(flat, 0)) + int(include_self), 1), x.dtype)
        flat = flat / counts if x.is_float else flat // counts
    return ops.reshape(flat, ops.sizes(x))


def tally(numbers: Value, length: Dim) -> Value:
    """How often each of `range(length)` is in the vector."""
    return ops.scatter(ops.full([length], 0, np.int64), numbers, ops.full(ops.sizes(numbers), 1, np.int64), "add")


def true_places(mask: Value) -> Value:
    """Of a vector."""
    return ops.ravel(ops.nonzero(mask))


@writes("nonzero")
def _nonzero(x: Value) -> Value:
    return ops.nonzero(x) if x.ndim else ops.sliced(ops.nonzero(ops.ravel(x)), {1: (0, 0, 1)})


@writes("distinct")
def _distinct(x: Value, *, axis: int, consecutive: bool) -> Sequence[Value]:
    x = ops.move_axes(x, [axis], [0])
    count, width = ops.size(x, 0), ops.product(ops.sizes(x)[1:])
    rows = ops.reshape(x, [count, width])
    order = ops.arange(count)
    if not consecutive:
        order = control.repeat(width, [order], lambda at, so_far: [_sorted_by(rows, width - 1 - at, so_far)])[0]
    rows = ops.gather(rows, order, 0)
    earlier = ops.gather(rows, ops.maximum(ops.arange(count) - 1, 0), 0)
    starts_group = ops.any_of(~ops.equal(rows, earlier), [1]) | (ops.arange(count) < 1)
    groups = ops.scatter(order, order, ops.cumsum(ops.cast(starts_group, np.int64), 0) - 1)
    starts = true_places(starts_group)
    ends = ops.sliced(ops.concat([starts, ops.pack([count])], 0), {0: (1, ops.END, 1)})
    return ops.gather(order, starts, 0), groups, ends - starts


def _sorted_by(rows: Value, column: Dim, order: Value) -> Value:
    return ops.gather(order, running.order_by([ops.gather(ops.gather(rows, column, 1), order, 0)], 0), 0)


@writes("searchsorted")
def _searchsorted(sequence: Value, values: Value, *, right: bool) -> Value:
    """By bisection, with the sequences as the rows of a matrix."""
    rows, length = ops.product(ops.sizes(sequence)[:-1]), ops.size(sequence, -1)
    dtype = np.promote_types(sequence.dtype, values.dtype)
    table = ops.pad(ops.reshape(ops.cast(sequence, dtype), [rows, length]), [(0, 0), (0, 1)])
    wanted = ops.reshape(ops.cast(values, dtype), [rows, -1])

    def halve(low: Value, high: Value) -> list[Value]:
        middle = (low + high) / 2
        found = ops.take_along(table, middle, 1)
        is_after = found <= wanted if right else found < wanted
        if wanted.is_float:
            is_after |= formulas.isnan(wanted) if right else formulas.isnan(wanted) & ~formulas.isnan(found)
        is_after &= low < high
        low, high = ops.where(is_after, middle + 1, low), ops.where(is_after, high, middle)
        return [ops.any_of(low < high), low, high]

    bounds = [ops.full(ops.sizes(wanted), each, np.int64) for each in (0, length)]
    return ops.reshape(control.loop(constant(True), bounds, halve)[0], ops.sizes(values))


@writes("isin")
def _isin(x: Value, candidates: Value) -> Value:
    flat = ops.cast(ops.ravel(candidates), dtype := np.promote_types(x.dtype, candidates.dtype))
    ordered, x = ops.gather(flat, ops.order(flat, 0), 0), ops.cast(x, dtype)
    places = _searchsorted(ordered, x, right=False)
    return ops.equal(ops.gather(ops.pad(ordered, [(0, 1)]), places, 0), x) & (places < ops.size(flat, 0))


@writes("unpad_sequences", checks=True)
def _unpad_sequences(x: Value, lengths: Value, *, rows: Dim | None) -> Value:
    if rows is None:
        raise Unwritable("its number of rows is not given")
    lengths, (count, steps, *rest) = ops.cast(lengths, np.int64), ops.sizes(x)
    control.require_equal(ops.size(lengths, 0), count, "there is not one length for each sequence")
    control.require((lengths >= 0) & (lengths <= steps), "a sequence's length does not fit in the time steps")
    owners = running.owners(ops.clamp(lengths, 0, steps))
    control.require_equal(ops.size(owners, 0), rows, "the lengths do not add up to the number of rows")
    offsets = ops.arange(ops.size(owners, 0)) - ops.gather(ops.cumsum(lengths, 0) - lengths, owners, 0)
    return ops.gather(ops.reshape(x, [count * steps, *rest]), owners * steps + offsets, 0)
