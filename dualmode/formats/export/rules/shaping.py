"""Ops that make, rearrange and repeat elements."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, running
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Dims, Margins, Unwritable, Value
from dualmode.foundation.dtypes import numpy_dtype


@writes("full")
def _full(value: Value, *, shape: Dims) -> Value:
    return ops.expand(ops.reshape(value, ()), shape)


@writes("fill_like")
def _fill_like(x: Value, value: Value) -> Value:
    return _full(value, shape=ops.sizes(x))


@writes("arange")
def _arange(start: Value, step: Value, *, count: Dim, dtype: str) -> Value:
    numbers = ops.arange(count, start.dtype)
    if step.known != 1 or start.known != 0:
        numbers = ops.reshape(start, ()) + ops.reshape(step, ()) * numbers
    return ops.cast(numbers, numpy_dtype(dtype))


@writes("linspace")
def _linspace(start: Value, stop: Value, *, count: Dim) -> Value:
    start, stop, index = ops.reshape(start, ()), ops.reshape(stop, ()), ops.arange(count)
    step = (stop - start) / ops.as_value(ops.maximum(count - 1, 1), start.dtype)
    rising, falling = (ops.cast(each, start.dtype) * step for each in (index, count - 1 - index))
    return ops.where(index < ops.maximum(count // 2, 1), start + rising, stop - falling)


def _offsets(rows: Dim, columns: Dim) -> Value:
    """Of each element of a matrix, from the diagonal."""
    return ops.arange(columns) - ops.unsqueeze(ops.arange(rows), [1])


@writes("eye")
def _eye(*, rows: Dim, columns: Dim, dtype: str) -> Value:
    return ops.cast(ops.equal(_offsets(rows, columns), 0), numpy_dtype(dtype))


@writes("triangle")
def _triangle(x: Value, *, diagonal: Dim, upper: bool) -> Value:
    offsets = _offsets(*ops.sizes(x)[-2:])
    return ops.where(offsets >= diagonal if upper else offsets <= diagonal, x, 0)


@writes("reshape")
def _reshape(x: Value, *, shape: Dims) -> Value:
    is_empty = 0 in x.shape
    return ops.reshape(x, [ops.size(x, at) if each == 0 and not is_empty else each for at, each in enumerate(shape)])


@writes("flatten")
def _flatten(x: Value, *, start: int, stop: int) -> Value:
    dims, (start, stop) = ops.sizes(x) or [1], ops.from_start((start, stop), x.ndim)
    if start == stop and x.ndim:
        return x
    return ops.reshape(x, [*dims[:start], ops.product(dims[start : stop + 1]), *dims[stop + 1 :]])


@writes("squeeze")
def _squeeze(x: Value, *, axes: Sequence[int] | None) -> Value:
    chosen = range(x.ndim) if axes is None or not x.ndim else set(ops.from_start(axes, x.ndim))
    for axis in chosen:
        if x.shape[axis] is None:
            meaning = "squeeze met an open axis of size 1, which it was exported to keep. Name the axes to squeeze"
            control.require(~ops.equal(ops.size(x, axis), 1), meaning)
    return ops.squeeze(x, [axis for axis in chosen if x.shape[axis] == 1])


@writes("unsqueeze")
def _unsqueeze(x: Value, *, axes: Sequence[int]) -> Value:
    is_new = [False] * x.ndim
    for axis in axes:
        is_new.insert(operator.index(axis) % (len(is_new) + 1), True)
    return ops.unsqueeze(x, np.flatnonzero(is_new).tolist())


@writes("transpose")
def _transpose(x: Value, *, perm: Sequence[int]) -> Value:
    return ops.transpose(x, perm)


@writes("move_axes")
def _move_axes(x: Value, *, source: Sequence[int], destination: Sequence[int]) -> Value:
    return ops.move_axes(x, source, destination)


@writes("flip")
def _flip(x: Value, *, axes: Sequence[int]) -> Value:
    return ops.flip(x, axes)


@writes("roll")
def _roll(x: Value, *, shifts: Dims, axes: Sequence[int] | None) -> Value:
    if axes is None:
        return ops.reshape(_roll(ops.ravel(x), shifts=shifts, axes=[0]), ops.sizes(x))
    for shift, axis in zip(shifts, ops.from_start(axes, x.ndim), strict=True):
        cut, shape = -shift % ops.maximum(ops.size(x, axis), 1), x.shape
        if cut != 0:
            x = ops.concat([ops.sliced(x, {axis: (cut, ops.END, 1)}), ops.sliced(x, {axis: (0, cut, 1)})], axis)
            x.shape = shape
    return x


def _alike(xs: Sequence[Value]) -> list[Value]:
    dtype = functools.reduce(np.promote_types, (x.dtype for x in xs))
    return [ops.cast(x, dtype) for x in xs]


@writes("concat")
def _concat(*xs: Value, axis: int) -> Value:
    return ops.concat(_alike(xs), operator.index(axis))


@writes("stack")
def _stack(*xs: Value, axis: int) -> Value:
    return ops.stack(_alike(xs), operator.index(axis))


@writes("subscript")
def subscript(x: Value, *, index: tuple[Any, ...]) -> Value:
    spare = x.ndim - sum(item is not None and not isinstance(item, str) for item in index)
    items = [each for item in index for each in ([(None, None, None)] * spare if isinstance(item, str) else [item])]
    spans, picks, flipped = {}, {}, []
    for axis, item in enumerate(item for item in items if item is not None):
        if not isinstance(item, tuple):
            picks[axis] = item
            continue
        start, stop, step = *item[:2], 1 if item[2] is None else operator.index(item[2])
        if step < 0:  # the same elements as a forward slice of the reversed axis
            start, stop = (None if each is None else -1 - each for each in (start, stop))
            flipped.append(axis)
        spans[axis] = 0 if start is None else start, ops.END if stop is None else stop, abs(step)
    x = ops.sliced(ops.flip(x, flipped), spans)
    for axis, position in reversed(picks.items()):
        x = ops.gather(x, position, axis)
    kept = [item for item in items if item is None or isinstance(item, tuple)]
    return ops.unsqueeze(x, [at for at, item in enumerate(kept) if item is None])


@writes("window")
def window(x: Value, *starts: Value, axes: Sequence[int], lengths: Sequence[Dim | None]) -> Value:
    parts = zip(ops.from_start(axes, x.ndim), map(ops.as_dim, starts), lengths, strict=True)
    for axis, start, length in sorted(parts, key=lambda part: -part[0]):
        x = ops.gather(x, start, axis) if length is None else ops.span(x, axis, start, length)
    return x


def piece_sizes(total: Dim, sections: Dim | tuple[Dim, ...]) -> list[Dim]:
    if not isinstance(sections, tuple):
        return [total // sections] * operator.index(sections)
    rest = total - sum(each for each in sections if each != -1)
    return [rest if each == -1 else each for each in sections]


@writes("split")
def _split(x: Value, *, sections: Dim | tuple[Dim, ...], axis: int) -> list[Value]:
    total = ops.size(x, axis := operator.index(axis))
    lengths = piece_sizes(total, sections)
    starts = list(itertools.accumulate(lengths, initial=0))
    if -1 not in (sections if isinstance(sections, tuple) else ()):
        control.require_equal(starts[-1], total, "the pieces of a split do not add up to the axis")
    return [ops.span(x, axis, *pair) for pair in zip(starts, lengths, strict=False)]


@writes("split_at")
def _split_at(x: Value, *, cuts: int | tuple[Dim, ...], axis: int) -> list[Value]:
    if not isinstance(cuts, tuple):
        total = ops.size(x, axis)
        cuts = tuple(total // cuts * piece + ops.minimum(piece, total % cuts) for piece in range(1, cuts))
    return [ops.sliced(x, {axis: (*pair, 1)}) for pair in itertools.pairwise((0, *cuts, ops.END))]


@writes("unstack")
def _unstack(x: Value, *, axis: int, count: int) -> list[Value]:
    control.require_equal(ops.size(x, axis), count, f"an axis was exported to unstack into {count} pieces")
    return [ops.gather(x, at, axis) for at in range(count)]


def _with_rank(x: Value, ndim: int) -> Value:
    return ops.unsqueeze(x, range(ndim - x.ndim))


def repeated(x: Value, axis: int, times: Dim, is_whole: bool) -> Value:
    """The whole axis several times over, or else each element several times in a row."""
    if times == 1:
        return x
    dims, added = ops.sizes(x), axis + (not is_whole)
    grown = ops.expand(ops.unsqueeze(x, [added]), [*dims[:added], times, *dims[added:]])
    return ops.reshape(grown, [*dims[:axis], dims[axis] * times, *dims[axis + 1 :]])


@writes("tile")
def tile(x: Value, *, times: Dims) -> Value:
    x = _with_rank(x, len(times))
    for axis, count in enumerate(times, x.ndim - len(times)):
        x = repeated(x, axis, count, is_whole=True)
    return x


@writes("repeat_each")
def _repeat_each(x: Value, *, times: Dim, axis: int) -> Value:
    return repeated(x, axis % x.ndim, times, is_whole=False)


@writes("repeated_positions")
def _repeated_positions(counts: Value, *, size: Dim) -> Value:
    control.require(counts >= 0, "a repeat count is negative")
    return running.owners(ops.expand(ops.cast(counts, np.int64), [size]))


@writes("expand")
def _expand(x: Value, *, shape: Dims) -> Value:
    def resolved(axis: int, wanted: Dim) -> Dim:
        if axis < -x.ndim or not (isinstance(wanted, Value) or wanted == -1):
            return wanted
        size = ops.size(x, axis)
        return size if x.shape[axis] not in (1, None) or wanted == -1 else ops.where(wanted < 0, size, wanted)

    return ops.expand(x, [resolved(axis, each) for axis, each in enumerate(shape, -len(shape))])


@writes("broadcast_together")
def _broadcast_together(*xs: Value) -> list[Value]:
    return [ops.expand(x, ops.broadcast_sizes(*xs)) for x in xs]


@writes("meshgrid")
def _meshgrid(*vectors: Value, indexing: str) -> list[Value]:
    axes = [1, 0, *range(2, len(vectors))] if indexing == "xy" and vectors[1:] else range(len(vectors))
    return _broadcast_together(
        *(ops.along(ops.ravel(x), at, len(vectors)) for x, at in zip(vectors, axes, strict=True))
    )


@writes("pad")
def _pad(x: Value, value: Value, *, amounts: Margins, mode: str) -> Value:
    if mode == "constant":
        return ops.pad(x, amounts, ops.reshape(value, ()))
    if mode not in ("reflect", "replicate", "circular"):
        raise Unwritable(f"it has no padding of the mode {mode!r}")
    for axis, (before, after) in enumerate(amounts):
        if (before, after) != (0, 0):
            size = ops.size(x, axis)
            places, last = ops.arange(size + before + after) - before, size - 1
            if mode == "reflect":
                places = last - abs(last - abs(places))
            x = ops.gather(x, places % size if mode == "circular" else ops.clamp(places, 0, last), axis)
    return x
