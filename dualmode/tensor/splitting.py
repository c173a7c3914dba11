"""Cutting a tensor into pieces."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import Any

from dualmode.core.aliasing import as_view
from dualmode.core.annotations import IntLike, ShapeLike
from dualmode.core.dispatch import apply_many
from dualmode.core.operands import number_attr, sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.ops import shaping, splitting
from dualmode.tensor.argument_types import Sizes
from dualmode.tensor.binding import method
from dualmode.tensor.manipulation import axis_of

__all__ = ["chunk", "dsplit", "hsplit", "split", "tensor_split", "unbind", "unstack", "vsplit"]


def _count_or_sizes(value: Any) -> Any:
    is_list = isinstance(value, (list, tuple)) or (not isinstance(value, int) and value.ndim > 0)
    return sizes_attr(value) if is_list else operator.index(value)


def _as_views(pieces: list[Tensor], x: Tensor, axis: int, items: Iterable[object]) -> list[Tensor]:
    before = ((None, None, None),) * axis_of(x, axis)
    return [
        as_view(each, x, shaping.subscript, index=(*before, item)) for each, item in zip(pieces, items, strict=True)
    ]


@method
def split(x: Tensor, num_or_sections: Sizes, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut into a number of equal pieces, or into pieces of the listed sizes, where -1 takes what is left.

    Args:
        x: The tensor to cut.
        num_or_sections: A count that divides the size of the axis, or the size of each piece.
        axis: The axis to cut along.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> [piece.tolist() for piece in paddle.split(paddle.arange(4), 2)]
        [[0, 1], [2, 3]]
        >>> [piece.tolist() for piece in paddle.split(paddle.arange(4), [1, -1])]
        [[0], [1, 2, 3]]
    """
    return apply_many(splitting.split, x, sections=_count_or_sizes(num_or_sections), axis=number_attr(axis))


@method
def split_with_sizes(x: Tensor, split_sizes: ShapeLike, dim: int = 0) -> list[Tensor]:
    """Cut into pieces of the listed sizes."""
    return split(x, list(split_sizes), dim)


@method
def chunk(x: Tensor, chunks: int, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut into `chunks` equal pieces."""
    return split(x, chunks, axis)


@method
def tensor_split(x: Tensor, num_or_indices: Sizes, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut into a number of nearly equal pieces, or into views at the listed positions."""
    cuts, axis = _count_or_sizes(num_or_indices), number_attr(axis)
    pieces = apply_many(splitting.split_at, x, cuts=cuts, axis=axis)
    if not isinstance(cuts, tuple) or not is_fixed(axis):
        return pieces
    return _as_views(pieces, x, axis, [(*span, None) for span in itertools.pairwise((None, *cuts, None))])


@method
def hsplit(x: Tensor, num_or_indices: Sizes, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 1, or along the only axis of a vector."""
    return tensor_split(x, num_or_indices, 1 if x.ndim > 1 else 0)


@method
def vsplit(x: Tensor, num_or_indices: Sizes, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 0."""
    if x.ndim < 2:
        raise ValueError(f"vsplit needs at least 2 axes, not {x.ndim}. For a vector, use tensor_split.")
    return tensor_split(x, num_or_indices, 0)


@method
def dsplit(x: Tensor, num_or_indices: Sizes, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 2."""
    return tensor_split(x, num_or_indices, 2)


@method
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """The slices along an axis, each without that axis. `num` says how many there are if the size is open."""
    axis = axis_of(x, axis)
    count = int(x.shape[axis] if num is None else num)
    if count < 0:
        raise ValueError(f"The size of axis {axis} is open, so the number of slices is unknown. Use unstack with num.")
    return apply_many(splitting.unstack, x, axis=axis, count=count) if count or num is not None else []


@method
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Views of the slices along an axis, each without that axis."""
    pieces = unstack(input, axis)
    return _as_views(pieces, input, axis, range(len(pieces)))
