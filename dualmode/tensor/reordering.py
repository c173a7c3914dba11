"""Reordering axes, and the entries along them."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.annotations import Axes, IntLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.ops import shaping
from dualmode.tensor.argument_types import Sizes
from dualmode.tensor.binding import alias, bind, in_place, method
from dualmode.tensor.manipulation import spread_sizes

__all__ = [
    "diagonal",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "permute",
    "reverse",
    "roll",
    "rot90",
    "swapaxes",
    "swapdims",
    "t",
    "t_",
    "transpose",
    "transpose_",
]


@method
def transpose(x: Tensor, perm: Axes, *more: IntLike | str | None, name: str | None = None) -> Tensor:
    """A view with the axes in the order `perm`. Two axes given one by one, as in `x.transpose(0, 2)`, are swapped.

    Args:
        x: The tensor to view.
        perm: For each axis of the result, the axis of `x` that it is.
        *more: The other axes, if they are given one by one.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> images = paddle.zeros([8, 32, 24, 3])
        >>> paddle.transpose(images, [0, 3, 1, 2]).shape
        [8, 3, 32, 24]
    """
    axes = spread_sizes(perm, more)
    if isinstance(perm, int) and len(axes) == 2:
        return swapaxes(x, *axes)
    return apply(shaping.transpose, x, perm=axes)


@method
def permute(input: Tensor, dims: Axes, *more: int) -> Tensor:
    """A view with the axes in the order `dims`."""
    return apply(shaping.transpose, input, perm=spread_sizes(dims, more))


@method
def moveaxis(x: Tensor, source: Axes, destination: Axes, name: str | None = None) -> Tensor:
    """A view with the axes `source` at `destination`, and the others in their old order."""
    return apply(shaping.move_axes, x, source=sizes_attr(source), destination=sizes_attr(destination))


@method
def swapaxes(x: Tensor, axis1: int, axis2: int, name: str | None = None) -> Tensor:
    """A view with two axes exchanged."""
    if axis1 == axis2 or abs(axis1 - axis2) == x.ndim:
        return moveaxis(x, axis1, axis2)
    return moveaxis(x, (axis1, axis2), (axis2, axis1))


@method
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """A view with the last two axes exchanged."""
    return moveaxis(x, -1, -2)


def _axes_reversed(x: Tensor) -> Tensor:
    """A view with all the axes in reverse order."""
    return permute(x, range(x.ndim)[::-1])


@method
def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix. A vector or a 0-d tensor stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"t takes at most 2 axes, not {input.ndim}. Use transpose.")
    return _axes_reversed(input)


bind("T", property(_axes_reversed))
bind("mT", property(matrix_transpose))
t_ = in_place(t, may_reshape=True)
transpose_ = in_place(transpose, may_reshape=True)


@method
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None) -> Tensor:
    """A view of the diagonals of two axes, as a new last axis. A positive `offset` is above the main diagonal."""
    return apply(shaping.diagonal, x, offset=offset, axes=(axis1, axis2))


@method
def flip(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """Reverse the order of the entries along one axis or several."""
    return apply(shaping.flip, x, axes=sizes_attr(axis))


reverse = flip
bind("reverse", flip)


@method
def roll(x: Tensor, shifts: Sizes, axis: Axes | None = None, name: str | None = None) -> Tensor:
    """Shift entries along axes, or along the flattened tensor. What leaves at one end comes back at the other."""
    return apply(shaping.roll, x, shifts=sizes_attr(shifts), axes=None if axis is None else sizes_attr(axis) or None)


@method
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: str | None = None) -> Tensor:
    """Turn by `k` right angles, from the first of `axes` towards the second."""
    if len(axes) != 2 or not all(-x.ndim <= axis < x.ndim for axis in axes) or (axes[0] - axes[1]) % x.ndim == 0:
        raise ValueError(f"rot90 needs two different axes of the {x.ndim} that the tensor has, not {list(axes)}.")
    if k % 4 == 0:
        return x[...]
    flipped = flip(x, (axes[1], axes, axes[0])[k % 4 - 1])
    return swapaxes(flipped, axes[0], axes[1]) if k % 2 else flipped


swapdims = alias("swapdims", swapaxes)
