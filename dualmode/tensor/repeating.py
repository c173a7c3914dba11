"""Repeating and broadcasting."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.core.annotations import IntLike
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import number_attr, operand, sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.ops import gathering, repeating
from dualmode.tensor.argument_types import Sizes
from dualmode.tensor.binding import method
from dualmode.tensor.manipulation import flatten, spread_sizes

__all__ = [
    "broadcast_shape",
    "broadcast_shapes",
    "broadcast_tensors",
    "broadcast_to",
    "expand",
    "expand_as",
    "repeat_interleave",
    "tile",
]


@method
def tile(x: Tensor, repeat_times: Sizes, *more: IntLike | str | None, name: str | None = None) -> Tensor:
    """Copies of `x` side by side, `repeat_times[i]` of them along axis i. The last axes line up.

    Args:
        x: The tensor to repeat.
        repeat_times: The counts, as a list or a tensor. More counts than axes add leading axes.
        *more: The other counts, if they are given one by one.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.tile(paddle.to_tensor([1, 2]), [2, 2]).tolist()
        [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    return apply(repeating.tile, x, times=spread_sizes(repeat_times, more))


@method
def repeat(input: Tensor, repeats: Sizes, *more: IntLike | str | None) -> Tensor:
    """`tile`."""
    return tile(input, repeats, *more)


@method
def expand(x: Tensor, shape: Sizes, *more: IntLike | str | None, name: str | None = None) -> Tensor:
    """Broadcast to `shape`, in which -1 keeps a size.

    Args:
        x: The tensor to broadcast. Only its axes of size 1 can grow.
        shape: The sizes of the result, which may have more leading axes.
        *more: The other sizes, if they are given one by one.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.to_tensor([[1], [2]]).expand([-1, 3]).tolist()
        [[1, 1, 1], [2, 2, 2]]
    """
    return apply(repeating.expand, x, shape=spread_sizes(shape, more))


@method
def broadcast_to(x: Tensor, shape: Sizes, name: str | None = None) -> Tensor:
    """Broadcast to `shape`, in which -1 keeps a size."""
    return expand(x, shape)


@method
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Broadcast to the shape of `y`."""
    return expand(x, y.shape)


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Broadcast all the tensors to one shape."""
    return apply_many(repeating.broadcast_together, *input)


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape that an element-wise op on these two shapes gives."""

    def merge(a: Any, b: Any) -> Any:
        if not is_fixed(a, b):
            return a + (a == 1) * (b - a)
        if a != b and not {a, b} & {1, -1}:
            raise ValueError(f"The shapes {list(x_shape)} and {list(y_shape)} do not broadcast together.")
        return b if a == 1 or (a == -1 and b != 1) else a

    pairs = itertools.zip_longest(sizes_attr(x_shape)[::-1], sizes_attr(y_shape)[::-1], fillvalue=1)
    return [merge(a, b) for a, b in pairs][::-1]


def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """`broadcast_shape` of any number of shapes."""
    return functools.reduce(broadcast_shape, shapes, [])


@method
def repeat_interleave(x: Tensor, repeats: Sizes, axis: int | None = None, name: str | None = None) -> Tensor:
    """Repeat each entry along an axis, or of the flattened tensor. `repeats` is one count, or one for each entry."""
    if axis is None:
        x, axis = flatten(x), 0
    if not isinstance(repeats, (Tensor, np.ndarray, list, tuple)):
        return apply(repeating.repeat_each, x, times=number_attr(repeats), axis=axis)
    positions = apply(repeating.repeated_positions, operand(repeats), size=x.shape[axis])
    return apply(gathering.gather, x, positions, axis=axis)
