"""Ordering and searching. NaN is the largest value, and equal elements always keep their order."""

from __future__ import annotations

from typing import Any

from dualmode.core.annotations import IntLike
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import cast_to, number_attr, promoted
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.ops import sorting
from dualmode.tensor.binding import method

__all__ = ["argsort", "bucketize", "isin", "kthvalue", "mode", "msort", "searchsorted", "sort", "topk"]


def _last_by_default(axis: IntLike | None) -> Any:
    return -1 if axis is None else number_attr(axis)


@method
def sort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None) -> Tensor:
    """The values in order along `axis`."""
    return apply(sorting.sort, x, axis=_last_by_default(axis), descending=bool(descending))


@method
def argsort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None
) -> Tensor:
    """The positions that put the values in order along `axis`."""
    return apply(sorting.argsort, x, axis=_last_by_default(axis), descending=bool(descending))


@method
def topk(
    x: Tensor, k: IntLike, axis: int | None = None, largest: bool = True, sorted: bool = True, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values along `axis`, always in order, and their positions."""
    values, positions = apply_many(
        sorting.topk, x, k=number_attr(k), axis=_last_by_default(axis), largest=bool(largest)
    )
    return values, positions


@method
def kthvalue(
    x: Tensor, k: IntLike, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k`-th smallest value along `axis`, counting from 1, and its position."""
    values, positions = apply_many(
        sorting.kthvalue, x, k=number_attr(k), axis=_last_by_default(axis), keepdim=bool(keepdim)
    )
    return values, positions


@method
def mode(x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The commonest value along `axis`, the smallest if there are several, and its last position."""
    values, positions = apply_many(sorting.mode, x, axis=_last_by_default(axis), keepdim=bool(keepdim))
    return values, positions


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in the last axis of `sorted_sequence`: before its equals, or after if `right`.

    `sorter` holds the positions that put an unsorted sequence in order.
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise ValueError(f'side must be "left" or "right" and agree with right={right}, but it is {side!r}.')
    right = right or side == "right"
    if sorter is not None:
        sorted_sequence = sorted_sequence.take_along_axis(sorter, -1)
    positions = apply(sorting.searchsorted, *promoted(sorted_sequence, values), right=bool(right))
    return cast_to(positions, dtypes.INT32) if out_int32 else positions


@method
def bucketize(
    x: Tensor, sorted_sequence: Tensor, out_int32: bool = False, right: bool = False, name: str | None = None
) -> Tensor:
    """The bucket of each element, given the boundaries between buckets."""
    if sorted_sequence.ndim != 1:
        raise ValueError(f"The boundaries must be 1-D, but they have {sorted_sequence.ndim} axes.")
    return searchsorted(sorted_sequence, x, out_int32, right)


@method
def isin(
    x: Tensor, test_x: Tensor, assume_unique: bool = False, invert: bool = False, name: str | None = None
) -> Tensor:
    """Whether each element occurs in `test_x`."""
    found = apply(sorting.isin, *promoted(x, test_x))
    return ~found if invert else found


@method
def msort(input: Tensor) -> Tensor:
    """The values in order along the first axis."""
    return sort(input, 0)
