"""The basic ops that move elements, in Paddle's ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.values import Dim, Dims, Margins, Value, building, constant
from dualmode.formats.paddle.writing.builder import may_be_empty, spells
from dualmode.formats.paddle.writing.steps import (
    EIGEN_RANK,
    add,
    as_attribute,
    dims_of,
    filling,
    fixed,
    made_by,
    op,
    size_list,
    unary,
)

_MOVERS = ("assign", "reshape2", "squeeze2", "unsqueeze2", "transpose2", "slice", "expand_v2", "index_select", "cast")


@spells("Shape")
def _shape(kind: str, result: Value, x: Value) -> Value:
    return ops.cast(op("shape", {"Input": x}, Value(result.shape, np.int32)), np.int64)


@spells("Reshape")
def _reshape(kind: str, result: Value, x: Value, shape: Value) -> Value:
    return _reshaped(result, x, dims_of(shape))


def _reshaped(result: Value, x: Value, dims: list[Dim]) -> Value:
    """A 0 copies the input's size on that axis."""
    if any(type(each) is int and each == 0 for each in dims):
        return ops.full([1 if type(each) is int and each < 0 else each for each in dims], 0, x.dtype)
    dims = [
        0 if isinstance(each, Value) and at < x.ndim and each is ops.size(x, at) else each
        for at, each in enumerate(dims)
    ]
    computed = size_list("ShapeTensor", dims)
    # The passes that fuse a reshape with its neighbours misread copied and computed sizes, so copies keep it apart.
    x = unary("assign", x) if made_by(x, "transpose2") and (computed or 0 in dims[1:]) else x
    if not computed:
        return op("reshape2", {"X": x}, result, spare="XShape", shape=dims)
    return unary("assign", op("reshape2", {"X": x, **computed}, result, spare="XShape", shape=fixed(dims)))


@spells("Expand")
def _expand(kind: str, result: Value, x: Value, shape: Value) -> Value:
    dims = dims_of(shape)
    if (number := as_attribute(x)) is not None and x.dtype.name in ("bool", "int32", "int64", "float32", "float64"):
        add("fill_constant", size_list("ShapeTensorList", dims), {"Out": result}, **filling(number, x.dtype, dims))
        return result
    if result.ndim > EIGEN_RANK or may_be_empty(result):
        return x & ops.full(dims, True, bool) if x.dtype == bool else x * ops.cast(ops.full(dims, 1, np.int32), x.dtype)
    x = ops.unsqueeze(x, range(result.ndim - x.ndim))
    dims = [-1 if isinstance(each, Value) and each is ops.size(x, at) else each for at, each in enumerate(dims)]
    return op("expand_v2", {"X": x, **size_list("expand_shapes_tensor", dims)}, result, shape=fixed(dims))


@spells("Squeeze Unsqueeze")
def _with_axes(kind: str, result: Value, x: Value, *, axes: Sequence[int]) -> Value:
    if max(x.ndim, result.ndim) <= EIGEN_RANK:
        return op(f"{kind.lower()}2", {"X": x}, result, spare="XShape", axes=axes)
    old = iter(size for at, size in enumerate(ops.sizes(x)) if kind == "Unsqueeze" or at not in axes)
    return _reshaped(result, x, [1 if kind == "Unsqueeze" and at in axes else next(old) for at in range(result.ndim)])


@spells("Transpose")
def _transpose(kind: str, result: Value, x: Value, *, perm: Sequence[int]) -> Value:
    return op("transpose2", {"X": x}, result, spare="XShape", axis=perm)


@spells("Flip")
def _flip(kind: str, result: Value, x: Value, *, axes: Sequence[int]) -> Value:
    return op("flip", {"X": x}, result, axis=axes)


@spells("Concat")
def _concat(kind: str, result: Value, *xs: Value, axis: int) -> Value:
    return op("concat", {"X": xs}, result, axis=axis)


def _is_natural(x: Dim, reach: int = 10) -> bool:
    """Whether no element can be negative, as far as the `reach` steps before it show."""
    if not isinstance(x, Value):
        return x >= 0
    if x.known is not None:
        return bool((x.known >= 0).all())
    if x.dtype == bool or made_by(x, "shape", "range", "where_index", "arg_max", "arg_min"):
        return True
    if x.maker is None or x.is_float or not reach:
        return False
    if x.maker.kind == "fill_constant":
        return x.maker.attrs["value"] >= 0
    if (moved := made_by(x, *_MOVERS)) and moved[0].dtype.itemsize <= x.dtype.itemsize:
        return not moved[0].is_float and _is_natural(moved[0], reach - 1)
    if pair := made_by(x, "elementwise_max"):
        return any(_is_natural(each, reach - 1) for each in pair)
    parts = made_by(x, "elementwise_mod")[1:] or made_by(x, "concat", "elementwise_min", "elementwise_mul")
    return bool(parts) and all(_is_natural(each, reach - 1) for each in parts)


def _bounds(start: Dim, stop: Dim, size: Dim) -> tuple[Dim, Dim]:
    """Paddle rejects a stop before the start, and reads only 32 bits of a bound."""
    is_plain = isinstance(size, Value) and not isinstance(start, Value) and not isinstance(stop, Value)
    if is_plain and (start == 0 or stop == ops.END or (start <= stop and (start < 0) == (stop < 0))):
        return start, stop
    start, stop = (
        ops.minimum(each, size) if _is_natural(each) else ops.clamp(ops.where(each < 0, each + size, each), 0, size)
        for each in (start, stop)
    )
    return start, stop if isinstance(start, int) and start == 0 else ops.maximum(start, stop)


@spells("Slice")
def _slice(
    kind: str, result: Value, x: Value, starts: Value, stops: Value, *, axes: Sequence[int], steps: Sequence[int]
) -> Value:
    given = zip(dims_of(starts), dims_of(stops), axes, strict=True)
    begins, ends = zip(*(_bounds(start, stop, ops.size(x, axis)) for start, stop, axis in given), strict=True)
    if x.ndim > EIGEN_RANK:
        for axis, begin, end, step in zip(axes, begins, ends, steps, strict=True):
            x = ops.gather(x, ops.sliced(ops.arange(ops.size(x, axis)), {0: (begin, end, step)}), axis)
        return x
    is_strided = any(step != 1 for step in steps)
    if is_strided and all(type(each) is int for each in (*begins, *ends, *(x.shape[axis] for axis in axes))):
        return _strided(result, x, axes, begins, ends, steps)
    if not all(
        type(begin) is type(end) is int and (begin, end) == (0, ops.END)
        for begin, end in zip(begins, ends, strict=True)
    ):
        cut = (
            Value([None if at in axes else size for at, size in enumerate(x.shape)], x.dtype) if is_strided else result
        )
        x = _cut(cut, x, axes, begins, ends)
    return _strided(result, x, axes, [0] * len(axes), [ops.END] * len(axes), steps) if is_strided else x


def _cut(result: Value, x: Value, axes: Sequence[int], starts: Dims, ends: Dims, dropped: Sequence[int] = ()) -> Value:
    lists = {**size_list("StartsTensorList", starts), **size_list("EndsTensorList", ends)}
    flags = [-1 if isinstance(a, Value) or isinstance(b, Value) else 1 for a, b in zip(starts, ends, strict=True)]
    bounds: dict[str, Any] = {"starts": fixed(starts), "ends": fixed(ends), "infer_flags": flags}
    return op("slice", {"Input": x, **lists}, result, axes=axes, decrease_axis=dropped, **bounds)


def _strided(result: Value, x: Value, axes: Sequence[int], starts: Dims, ends: Dims, steps: Sequence[int]) -> Value:
    bounds: dict[str, Any] = {"starts": starts, "ends": ends, "strides": steps, "infer_flags": [1] * len(axes)}
    return op("strided_slice", {"Input": x}, result, axes=axes, decrease_axis=[], **bounds)


@spells("Pad")
def _pad(kind: str, result: Value, x: Value, widths: Value, filler: Value) -> Value:
    dims = dims_of(widths)
    pairs = list(zip(dims[: x.ndim], dims[x.ndim :], strict=True))
    number, is_spatial = as_attribute(filler), 3 <= x.ndim <= 5 and pairs[:2] == [(0, 0)] * 2
    if widths.known is not None and number is not None and is_spatial and 0 not in x.shape:
        return padded_in_space(x, pairs, "constant", number)
    # oneDNN's kernel for the op `pad` overruns its memory.
    for axis, pair in enumerate(pairs):
        sizes = ops.sizes(x)
        before, after = (ops.expand(filler, [*sizes[:axis], each, *sizes[axis + 1 :]]) for each in pair)
        x = ops.concat([before, x, after], axis)
    return x


def padded_in_space(x: Value, pairs: Margins, mode: str, number: float = 0.0) -> Value:
    """`pairs` has the fixed amounts for every axis, which are 0 for the first two."""
    added, widths = range(2, 7 - x.ndim), [each for pair in pairs[:1:-1] for each in pair]
    shape = [size and size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    result = Value([*shape[:2], *[1] * len(added), *shape[2:]], x.dtype)
    settings: dict[str, Any] = {
        "paddings": widths + [0, 0] * len(added),
        "mode": mode,
        "value": number,
        "data_format": "NCDHW",
    }
    return ops.squeeze(op("pad3d", {"X": ops.unsqueeze(x, added)}, result, **settings), added)


@spells("Range")
def _range(kind: str, result: Value, count: Value) -> Value:
    end = ops.unsqueeze(count if _is_natural(count) else ops.maximum(count, 0), [0])
    return op("range", {"Start": constant([0], np.int64), "End": end, "Step": constant([1], np.int64)}, result)


def _from_start(index: Value, size: Dim) -> Value:
    """2.6 takes no negative index. One that is out of range is sent past the end, where every release fails."""
    if _is_natural(index):
        return index
    if index.known is not None and isinstance(size, int):
        return constant(np.where(index.known < -size, size, index.known + size * (index.known < 0)))
    shifted = index + ops.cast(index < 0, np.int64) * size
    return shifted + ops.cast(shifted < 0, np.int64) * (size - shifted)


@spells("Gather")
def _gather(kind: str, result: Value, x: Value, index: Value, *, axis: int) -> Value:
    size = ops.size(x, axis)
    if index.known is not None and not index.ndim and isinstance(size, int) and -size <= index.known < size:
        at = int(index.known) % size
        if (source := made_by(x, "cast")) and made_by(source[0], "shape"):
            return building.get().once((x, "item", at), lambda: ops.cast(ops.gather(source[0], at, 0), x.dtype))
        if x.ndim == 1 and x.dtype != np.int32:  # oneDNN would keep the last axis
            return ops.squeeze(ops.span(x, 0, at, 1), [0])
        if x.ndim <= EIGEN_RANK:
            return _cut(result, x, [axis], [at], [at + 1], [axis])
    flat = ops.ravel(_from_start(index, size))
    rows = Value([*x.shape[:axis], *flat.shape, *x.shape[axis + 1 :]], x.dtype)
    if may_be_empty(flat):
        front = ops.move_axes(x, [axis], [0])
        inputs = {"X": front, "Index": ops.unsqueeze(flat, [1])}
        rows = ops.move_axes(op("gather_nd", inputs, Value((None, *front.shape[1:]), x.dtype)), [0], [axis])
    else:
        rows = op("index_select", {"X": x, "Index": flat}, rows, dim=axis)  # `gather` in 2.6 reads past the end
    if index.ndim < 2:
        return rows if index.ndim else ops.squeeze(rows, [axis])
    return ops.reshape(rows, [*ops.sizes(x)[:axis], *ops.sizes(index), *ops.sizes(x)[axis + 1 :]])


@spells("GatherND")
def _gather_nd(kind: str, result: Value, x: Value, index: Value) -> Value:
    index = _from_start(index, ops.pack(ops.sizes(x)[: index.shape[-1]]))
    return op("gather_nd", {"X": x, "Index": index}, result)


def _in_range(index: Value, size: Dim) -> Value:
    """For the kernels that use an index unchecked."""
    return ops.gather(ops.arange(size), index, 0)


@spells("GatherElements")
def _take_along(kind: str, result: Value, x: Value, index: Value, *, axis: int) -> Value:
    return op(
        "take_along_axis", {"Input": x, "Index": _in_range(index, ops.size(x, axis))}, result, "Result", Axis=axis
    )


@spells("Scatter")
def _scatter(kind: str, result: Value, x: Value, positions: Value, updates: Value, *, reduce: str) -> Value:
    if positions.shape == (0,):
        return x
    positions = _in_range(positions, ops.size(x, 0))
    if reduce == "assign":
        return op("scatter", {"X": x, "Ids": positions, "Updates": updates}, result, overwrite=True)
    if reduce == "add":
        return op("scatter_nd_add", {"X": x, "Index": ops.unsqueeze(positions, [1]), "Updates": updates}, result)
    settings: dict[str, Any] = {"Axis": 0, "Reduce": reduce if reduce == "mul" else f"a{reduce}", "Include_self": True}
    return op("put_along_axis", {"Input": x, "Index": positions, "Value": updates}, result, "Result", **settings)


@spells("NonZero")
def _nonzero(kind: str, result: Value, x: Value) -> Value:
    return op("where_index", {"Condition": x}, result)
