"""Slices given as arguments, and sliding windows."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

from dualmode.core.aliasing import as_view
from dualmode.core.annotations import Axes, IntLike, ShapeLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import number_attr, operand, sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import BOOL, INT64
from dualmode.ops import framework_ops, gathering
from dualmode.tensor.argument_types import Key, Sizes
from dualmode.tensor.binding import method
from dualmode.tensor.gathering import take
from dualmode.tensor.grids import arange
from dualmode.tensor.indexing import with_item
from dualmode.tensor.manipulation import axis_of, flatten
from dualmode.tensor.reordering import moveaxis

__all__ = ["as_strided", "crop", "narrow", "select_scatter", "slice", "slice_scatter", "strided_slice", "unfold"]


def _key(x: Tensor, axes: Sequence[int], items: Sequence[Key]) -> tuple[Key, ...]:
    chosen = {axis_of(x, axis): item for axis, item in zip(axes, items, strict=True)}
    if len(chosen) != len(items):
        raise ValueError(f"Each axis may be sliced once, unlike in {list(axes)}.")
    return tuple(chosen.get(axis, builtins.slice(None)) for axis in range(x.ndim))


def _slices(x: Tensor, axes: Axes, *bounds: Sizes) -> tuple[Key, ...]:
    axes, columns = sizes_attr(axes), [sizes_attr(each) for each in bounds]
    if any(len(column) != len(axes) for column in columns):
        raise ValueError(f"There must be one start, end and stride for each of the {len(axes)} axes.")
    return _key(x, axes, [builtins.slice(*row) for row in zip(*columns, strict=True)])


def _require(condition: bool | Tensor, message: str) -> None:
    """Raise now if the answer is known, and else when it is."""
    if not is_fixed(condition):
        apply(framework_ops.expect, operand(condition, BOOL), message=message)
    elif not condition:
        raise ValueError(message)


def _exactly(size: Any, start: Any, length: Any) -> builtins.slice:
    """A slice that is refused, and not cut short, if it leaves its axis."""
    if not is_fixed(size, start, length):
        size, start, length = (operand(each, INT64) for each in (size, start, length))
    _require((start >= 0) & (length >= 0) & (start + length <= size), "The slice must lie within the tensor.")
    return builtins.slice(start, start + length)


@method
def slice(input: Tensor, axes: Axes, starts: Sizes, ends: Sizes) -> Tensor:
    """A view of `starts[i]:ends[i]` along each `axes[i]`.

    Args:
        input: The tensor to view.
        axes: The axes to cut, each at most once.
        starts: The first position along each. A negative one counts from the end.
        ends: The position after the last. One beyond the axis is its end.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.slice(x, axes=[1], starts=[1], ends=[100]).tolist()
        [[2, 3], [5, 6]]
    """
    return input[_slices(input, axes, starts, ends)]


@method
def strided_slice(x: Tensor, axes: Axes, starts: Sizes, ends: Sizes, strides: Sizes, name: str | None = None) -> Tensor:
    """A view of `starts[i]:ends[i]:strides[i]` along each `axes[i]`."""
    return x[_slices(x, axes, starts, ends, strides)]


@method
def narrow(input: Tensor, dim: int, start: IntLike, length: IntLike) -> Tensor:
    """A view of `length` entries along an axis."""
    size, start = input.shape[axis_of(input, dim)], number_attr(start)
    start = start if is_fixed(start) else operand(start, INT64)
    return input[_key(input, [dim], [_exactly(size, start + (start < 0) * size, length)])]


def crop(x: Tensor, shape: Sizes | None = None, offsets: Sizes | None = None, name: str | None = None) -> Tensor:
    """A copy of the block of this `shape` that begins at `offsets`. A size of -1 runs to the end."""
    lengths = (-1,) * x.ndim if shape is None else sizes_attr(shape)
    starts = (0,) * x.ndim if offsets is None else sizes_attr(offsets)
    if not len(lengths) == len(starts) == x.ndim:
        raise ValueError(f"crop needs a size and an offset for each of the {x.ndim} axes.")
    key = []
    for size, start, length in zip(x.shape, starts, lengths, strict=True):
        length = length if is_fixed(length) else operand(length, INT64)
        key.append(_exactly(size, start, length + (length == -1) * (size - start + 1)))
    return apply(framework_ops.assign, x[tuple(key)])


@method
def slice_scatter(
    x: Tensor, value: Tensor, axes: Axes, starts: Sizes, ends: Sizes, strides: Sizes, name: str | None = None
) -> Tensor:
    """A copy of `x` with `value` in place of a `strided_slice`."""
    return with_item(x, _slices(x, axes, starts, ends, strides), value)


@method
def select_scatter(x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None) -> Tensor:
    """A copy of `x` with `values` in place of one entry along an axis."""
    return with_item(x, _key(x, [axis], [index]), values)


@method
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """A view of every `step`-th run of `size` entries along an axis. The runs lie along a new last axis."""
    axis = axis_of(x, axis)
    if size < 0 or step <= 0:
        raise ValueError(f"unfold needs a size of 0 or more and a positive step, not {size} and {step}.")
    count = x.shape[axis] - size + 1
    _require(count > 0 if is_fixed(count) else operand(count) > 0, "The size to unfold must not exceed the axis.")
    index = arange(0, count, step, "int64")[:, None] + arange(size, dtype="int64")
    runs = as_view(x[_key(x, [axis], [index])], x, gathering.read_at, index, axes=(axis,))
    return moveaxis(runs, axis + 1, -1)


@method
def as_strided(x: Tensor, shape: ShapeLike, stride: ShapeLike, offset: int = 0, name: str | None = None) -> Tensor:
    """A view of the flattened `x`, read with these strides in elements, from `offset` in bytes."""
    first, spare = divmod(offset, x._value.aval.dtype.itemsize)
    if spare or first < 0 or len(shape) != len(stride):
        raise ValueError("as_strided needs one stride for each size, and an offset of a whole number of elements.")
    index = operand(first, INT64)
    for size, step in zip(sizes_attr(shape), sizes_attr(stride), strict=True):
        index = index[..., None] + arange(size, dtype="int64") * step
    return as_view(take(x, index), flatten(x), gathering.read_at, index, axes=(0,))
