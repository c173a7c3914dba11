"""Running totals and differences along an axis. An `axis` of None runs over the flattened tensor."""

from __future__ import annotations

from dualmode.core.annotations import IntLike, TensorOrNumber
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import cast_to, dtype_of, floating, number_attr, promoted
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.dtypes import DTypeLike
from dualmode.ops import scans, shaping
from dualmode.tensor.binding import in_place, method

__all__ = [
    "cummax",
    "cummin",
    "cumprod",
    "cumprod_",
    "cumsum",
    "cumsum_",
    "cumulative_trapezoid",
    "diff",
    "logcumsumexp",
    "trapezoid",
]


def _in_dtype(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else cast_to(x, dtypes.numpy_dtype(dtype))


@method
def cumsum(x: Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The running sum. Integers and booleans are summed as int64.

    Args:
        x: The tensor to sum.
        axis: The axis to run along. None runs over the flattened tensor.
        dtype: The dtype that the elements are cast to first.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.cumsum(x, axis=1).tolist(), paddle.cumsum(x).tolist()
        ([[1, 3, 6], [4, 9, 15]], [1, 3, 6, 10, 15, 21])
    """
    if dtype is None and not dtypes.is_inexact(dtype_of(x)):
        dtype = dtypes.INT64
    return apply(scans.cumsum, _in_dtype(x, dtype), axis=number_attr(axis))


@method
def cumprod(x: Tensor, dim: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The running product."""
    return apply(scans.cumprod, _in_dtype(x, dtype), axis=number_attr(dim))


@method
def logcumsumexp(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    return apply(scans.logcumsumexp, floating(_in_dtype(x, dtype)), axis=number_attr(axis))


def _running_extreme(x: Tensor, axis: IntLike | None, dtype: DTypeLike, largest: bool) -> tuple[Tensor, Tensor]:
    values, positions = apply_many(scans.running_extreme, x, axis=number_attr(axis), largest=largest)
    return values, _in_dtype(positions, dtype)


@method
def cummax(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The largest value so far, and its latest position as `dtype`."""
    return _running_extreme(x, axis, dtype, largest=True)


@method
def cummin(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The smallest value so far, and its latest position as `dtype`."""
    return _running_extreme(x, axis, dtype, largest=False)


@method
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Differences of neighbours, taken `n` times, after `prepend` and `append` are joined on."""
    parts = [part for part in (prepend, x, append) if part is not None]
    if len(parts) > 1:
        x = apply(shaping.concat, *promoted(*parts), axis=axis)
    return apply(scans.difference, x, order=n, axis=axis)


def _trapezoids(y: Tensor, x: Tensor | None, dx: TensorOrNumber | None, axis: int) -> Tensor:
    if x is not None and dx is not None:
        raise ValueError("Pass either the sample points x or their spacing dx, not both.")
    if x is None:
        widths = 1.0 if dx is None else dx
    elif x.ndim == 1:
        widths = diff(x).reshape([-1] + [1] * (y.ndim - 1 - axis % y.ndim))
    else:
        widths = diff(x, axis=axis)
    leading = (slice(None),) * (axis % y.ndim)
    return (y[(*leading, slice(1, None))] + y[(*leading, slice(None, -1))]) * widths / 2


@method
def trapezoid(
    y: Tensor, x: Tensor | None = None, dx: TensorOrNumber | None = None, axis: int = -1, name: str | None = None
) -> Tensor:
    """The integral of samples `y`, taken at points `x` or `dx` apart, by the trapezoid rule."""
    return _trapezoids(y, x, dx, axis).sum(axis)


@method
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, dx: TensorOrNumber | None = None, axis: int = -1, name: str | None = None
) -> Tensor:
    """The running form of `trapezoid`."""
    return cumsum(_trapezoids(y, x, dx, axis), axis)


cumsum_ = in_place(cumsum, may_reshape=True)
cumprod_ = in_place(cumprod, may_reshape=True)
