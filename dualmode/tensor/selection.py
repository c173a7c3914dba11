"""Selecting elements by their values. Where the result's shape depends on the data, the host finds the positions."""

from __future__ import annotations

from typing import Any, Literal, overload

from dualmode.core.aliasing import overwrite
from dualmode.core.annotations import Axes, TensorLike
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import cast_to, dtype_of, operand, promoted, sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import BOOL, DTypeLike, numpy_dtype
from dualmode.ops import arithmetic, selection
from dualmode.tensor.binding import in_place, method
from dualmode.tensor.gathering import gather
from dualmode.tensor.manipulation import flatten, reshape
from dualmode.tensor.repeating import broadcast_tensors, expand_as
from dualmode.tensor.splitting import unstack

__all__ = [
    "argwhere",
    "masked_fill",
    "masked_fill_",
    "masked_select",
    "nonzero",
    "unique",
    "unique_consecutive",
    "where",
    "where_",
]


@overload
def where(condition: Tensor, x: None = None, y: None = None, name: str | None = None) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor: ...
@method
def where(
    condition: Tensor, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Tensor | tuple[Tensor, ...]:
    """`x` where `condition` holds, and `y` elsewhere. With neither, `nonzero(condition, as_tuple=True)`.

    Args:
        condition: Booleans. It is broadcast together with `x` and `y`.
        x: A tensor or a number.
        y: The same. The two are promoted to one dtype.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([3, -1, 4])
        >>> paddle.where(x > 0, x, 0).tolist()
        [3, 0, 4]
    """
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("where takes both x and y, or neither.")
    return apply(arithmetic.where, operand(condition, BOOL), *promoted(x, y))


@method
def where_(condition: Tensor, x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """`where`, written into `x`."""
    return overwrite(x, expand_as(where(condition, x, operand(y, dtype_of(x))), x))


@method
def masked_fill(x: Tensor, mask: Tensor, value: TensorLike, name: str | None = None) -> Tensor:
    """`x`, with `value` wherever `mask` holds."""
    return apply(arithmetic.where, operand(mask, BOOL), operand(value, dtype_of(x)), x)


masked_fill_ = in_place(masked_fill)


@overload
def nonzero(x: Tensor, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(x: Tensor, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@overload
def nonzero(x: Tensor, as_tuple: bool) -> Tensor | tuple[Tensor, ...]: ...
@method
def nonzero(x: Tensor, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The coordinates of the elements that are not zero: one row for each element, or one vector for each axis."""
    found = apply(selection.nonzero, x)
    return tuple(unstack(found, 1)) if as_tuple else found


@method
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """A vector of the elements where `mask` holds. The two broadcast together."""
    mask = operand(mask)
    if dtype_of(mask) != BOOL:
        raise TypeError(f"The mask must be a bool tensor, not {dtype_of(mask)}. Compare or cast it first.")
    x, mask = broadcast_tensors([x, mask])
    return gather(flatten(x), nonzero(flatten(mask)))


def _distinct(
    x: Tensor, axis: Axes | None, consecutive: bool, wanted: tuple[bool, bool, bool], dtype: DTypeLike
) -> Any:
    axes = () if axis is None else sizes_attr(axis)
    x, axis = (x, axes[0]) if axes else (reshape(x, [-1]), 0)
    found = apply_many(selection.distinct, x, axis=axis, consecutive=consecutive)
    values = gather(x, found[0], axis)
    extras = [cast_to(each, numpy_dtype(dtype)) for each, is_wanted in zip(found, wanted, strict=True) if is_wanted]
    return (values, *extras) if extras else values


@method
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements, or slices along `axis`, in ascending order, which `sorted=False` allows as well.

    On request also where each first occurs, which of them each entry of `x` is, and how often each occurs.
    """
    return _distinct(x, axis, False, (return_index, return_inverse, return_counts), dtype)


@method
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """One element, or slice along `axis`, for each run of equal ones; on request each entry's run, and the lengths."""
    return _distinct(x, axis, True, (False, return_inverse, return_counts), dtype)


@method
def argwhere(input: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, one row each."""
    return nonzero(input)
