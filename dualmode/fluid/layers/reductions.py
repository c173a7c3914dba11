"""Reductions and rankings. A result with no axes left has shape [1]."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import at_least_1d, written
from dualmode.foundation.annotations import Ints

__all__ = [
    "argmax",
    "argmin",
    "argsort",
    "cumsum",
    "has_inf",
    "has_nan",
    "isfinite",
    "logsumexp",
    "mean",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "topk",
]


_REDUCTION_DOC = """`{kind}` over the axes `dim`, or over all.

Args:
    input: The values.
    dim: One axis or several. None or an empty list means all.
    keep_dim: Whether the reduced axes stay, with size 1.
    name: Ignored.
"""
_REDUCTION_EXAMPLE = """
Examples:
    >>> import dualmode as paddle
    >>> from dualmode import fluid
    >>> x = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> fluid.layers.reduce_{kind}(x).tolist(), fluid.layers.reduce_{kind}(x, dim=1).tolist()
    {shown}
"""


def _reduction(kind: str, function: Callable[..., Tensor], shown: str = "") -> Callable[..., Tensor]:
    def reduce(
        input: Tensor, dim: int | Sequence[int] | None = None, keep_dim: bool = False, name: str | None = None
    ) -> Tensor:
        result = function(input, axis=None if dim in ([], ()) else dim, keepdim=keep_dim)
        return at_least_1d(
            result if result.dtype == input.dtype or input.dtype == "bool" else result.astype(input.dtype)
        )

    reduce.__name__ = reduce.__qualname__ = f"reduce_{kind}"
    reduce.__doc__ = (_REDUCTION_DOC + (_REDUCTION_EXAMPLE if shown else "")).format(kind=kind, shown=shown)
    return reduce


reduce_sum = _reduction("sum", T.sum, shown="([10.0], [3.0, 7.0])")
reduce_mean = _reduction("mean", T.mean, shown="([2.5], [1.5, 3.5])")
reduce_prod = _reduction("prod", T.prod)
reduce_max, reduce_min = _reduction("max", T.max), _reduction("min", T.min)
reduce_all, reduce_any = _reduction("all", T.all), _reduction("any", T.any)


def mean(x: Tensor, name: str | None = None) -> Tensor:
    """The mean of all elements.

    Args:
        x: The values.
        name: Ignored.

    Returns:
        A variable of shape [1].

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.mean(paddle.to_tensor([[1.0, 2.0], [3.0, 6.0]])).tolist()
        [3.0]
    """
    return at_least_1d(T.mean(x))


def logsumexp(
    x: Tensor, dim: Ints | None = None, keepdim: bool = False, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of the sum of exponentials."""
    return written(at_least_1d(T.logsumexp(x, dim, keepdim)), out)


def cumsum(x: Tensor, axis: int | None = None, exclusive: bool | None = None, reverse: bool | None = None) -> Tensor:
    """Running sums, along the last axis by default. An `exclusive` sum leaves out the element at its own place."""
    axis = -1 if axis is None else axis
    if reverse:
        return T.flip(cumsum(T.flip(x, axis), axis, exclusive), axis)
    if exclusive:
        x = T.concat([T.zeros_like(T.slice(x, [axis], [0], [1])), T.slice(x, [axis], [0], [-1])], axis)
    return T.cumsum(x, axis, x.dtype)


def argmax(x: Tensor, axis: int = 0) -> Tensor:
    """The index of the largest element along `axis`."""
    return at_least_1d(T.argmax(x, axis))


def argmin(x: Tensor, axis: int = 0) -> Tensor:
    """The index of the smallest element along `axis`."""
    return at_least_1d(T.argmin(x, axis))


def argsort(input: Tensor, axis: int = -1, descending: bool = False, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The sorted values, and their indices."""
    order = T.argsort(input, axis, descending)
    return T.take_along_axis(input, order, axis), order


def topk(input: Tensor, k: int | Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The `k` largest values along the last axis, and their indices."""
    values, indices = T.topk(input, k)
    return values, indices


def has_inf(x: Tensor) -> Tensor:
    """Whether any element is infinite."""
    return reduce_any(T.isinf(x))


def has_nan(x: Tensor) -> Tensor:
    """Whether any element is NaN."""
    return reduce_any(T.isnan(x))


def isfinite(x: Tensor) -> Tensor:
    """Whether all elements are finite."""
    return reduce_all(T.isfinite(x))
