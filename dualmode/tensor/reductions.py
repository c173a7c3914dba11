"""Reductions over axes. An `axis` of None, or an empty list, means all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dualmode.core.annotations import Axes, IntLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, floating, number_attr, sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.dtypes import DTypeLike
from dualmode.ops import reductions
from dualmode.ops.registry import Op
from dualmode.tensor.binding import method, named_method

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanmean",
    "nansum",
    "prod",
    "reduce_as",
    "std",
    "sum",
    "var",
]


def axes_attr(axis: Axes | None) -> Any:
    return None if axis is None else sizes_attr(axis) or None


@method
def sum(
    x: Tensor, axis: Axes | None = None, dtype: DTypeLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The sum. Integers and booleans are summed as int64.

    Args:
        x: The tensor to reduce.
        axis: One axis or several. None is all of them.
        dtype: The dtype that the elements are cast to first.
        keepdim: Whether the reduced axes stay, with size 1.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.sum(x).item(), x.sum(axis=1, keepdim=True).tolist()
        (21, [[6], [15]])
    """
    if isinstance(dtype, bool):  # PyTorch's order of arguments
        dtype, keepdim = None, dtype
    if dtype is not None or not dtypes.is_inexact(dtype_of(x)):
        x = cast_to(x, dtypes.INT64 if dtype is None else dtypes.numpy_dtype(dtype))
    return apply(reductions.reduce_sum, x, axes=axes_attr(axis), keepdim=bool(keepdim))


@method
def mean(
    x: Tensor,
    axis: Axes | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The arithmetic mean.

    Args:
        x: The tensor to reduce.
        axis: One axis or several. None is all of them.
        keepdim: Whether the reduced axes stay, with size 1.
        name: Ignored.
        dtype: The dtype that the elements are cast to first. Integers then become the default float type.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1.0, 2.0], [3.0, 6.0]])
        >>> paddle.mean(x).item(), x.mean(axis=0).tolist()
        (3.0, [2.0, 4.0])
    """
    x = x if dtype is None else cast_to(x, dtypes.numpy_dtype(dtype))
    return apply(reductions.reduce_mean, floating(x), axes=axes_attr(axis), keepdim=bool(keepdim))


@method
def argmax(
    x: Tensor, axis: IntLike | None = None, keepdim: bool = False, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """The position of the first largest element along `axis`, or in the flattened tensor.

    Args:
        x: The tensor to search.
        axis: One axis, or None.
        keepdim: Whether that axis stays, with size 1.
        dtype: The integer dtype of the result.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> scores = paddle.to_tensor([[0.1, 0.7, 0.2], [0.9, 0.0, 0.1]])
        >>> paddle.argmax(scores, axis=1).tolist(), paddle.argmax(scores).item()
        ([1, 0], 3)
    """
    return apply(reductions.argmax, x, axis=number_attr(axis), keepdim=bool(keepdim), dtype=dtypes.dtype_name(dtype))


@method
def argmin(
    x: Tensor, axis: IntLike | None = None, keepdim: bool = False, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """The position of the first smallest element along `axis`, or in the flattened tensor."""
    return apply(reductions.argmin, x, axis=number_attr(axis), keepdim=bool(keepdim), dtype=dtypes.dtype_name(dtype))


def _reduction(name: str, op: Op, summary: str, details: str = "") -> Callable[..., Tensor]:
    def function(x: Tensor, axis: Axes | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
        return apply(op, x, axes=axes_attr(axis), keepdim=bool(keepdim))

    return named_method(function, name, summary, details)


max = _reduction(
    "max",
    reductions.reduce_amax,
    "The largest value. Ties share its gradient.",
    details="""
    Args:
        x: The tensor to reduce.
        axis: One axis or several. None is all of them.
        keepdim: Whether the reduced axes stay, with size 1.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.max(x).item(), x.max(axis=1).tolist()
        (6, [3, 6])
    """,
)
min = _reduction("min", reductions.reduce_amin, "The smallest value. Ties share its gradient.")
amax = _reduction("amax", reductions.reduce_amax, "The largest value. Ties share its gradient.")
amin = _reduction("amin", reductions.reduce_amin, "The smallest value. Ties share its gradient.")
all = _reduction("all", reductions.reduce_all, "Whether every element is true, or not zero.")
any = _reduction("any", reductions.reduce_any, "Whether some element is true, or not zero.")


@method
def prod(
    x: Tensor, axis: Axes | None = None, keepdim: bool = False, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The product, in `dtype` or that of `x`."""
    x = x if dtype is None else cast_to(x, dtypes.numpy_dtype(dtype))
    return apply(reductions.reduce_prod, x, axes=axes_attr(axis), keepdim=bool(keepdim))


@method
def logsumexp(x: Tensor, axis: Axes | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""
    return apply(reductions.logsumexp, floating(x), axes=axes_attr(axis), keepdim=bool(keepdim))


@method
def var(
    x: Tensor,
    axis: Axes | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    """The variance, with the count less `correction` as its divisor. `unbiased=False` is a correction of 0."""
    if unbiased is not None:
        if correction != 1:
            raise ValueError("Pass either unbiased or correction, not both.")
        correction = int(bool(unbiased))
    return apply(reductions.variance, floating(x), axes=axes_attr(axis), keepdim=bool(keepdim), correction=correction)


@method
def std(
    x: Tensor, axis: Axes | None = None, unbiased: bool = True, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The standard deviation. Where it is zero, so is its gradient."""
    variance = var(x, axis, unbiased, keepdim)
    is_flat = variance == 0
    return is_flat.where(0, is_flat.where(1, variance).sqrt())


@method
def count_nonzero(x: Tensor, axis: Axes | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """How many elements are not zero."""
    return sum(x != 0, axis, keepdim=keepdim)


@method
def nansum(
    x: Tensor, axis: Axes | None = None, dtype: DTypeLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The sum of the elements that are not NaN."""
    return sum(x.isnan().where(0, x), axis, dtype, keepdim)


@method
def nanmean(x: Tensor, axis: Axes | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The mean of the elements that are not NaN."""
    return nansum(x, axis, keepdim=keepdim) / sum(~x.isnan(), axis, keepdim=keepdim)


@method
def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """Sum `x` down to the shape of `target`, which must broadcast to it."""
    return apply(reductions.sum_like, sum(x.unsqueeze(0), 0), target)
