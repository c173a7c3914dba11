"""Norms and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dualmode.core.annotations import Axes
from dualmode.core.dispatch import apply
from dualmode.core.operands import floating, sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.ops import contractions, linalg
from dualmode.tensor.binding import in_place, method
from dualmode.tensor.grids import arange

__all__ = ["cdist", "dist", "norm", "pdist", "renorm", "renorm_"]


def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Axes | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The p-norm of the elements along `axis`, by default all of them."""
    x = x if dtype is None else x.astype(dtype)
    axes = None if axis is None else sizes_attr(axis) or None
    return apply(contractions.vector_norm, floating(x), p=float(p), axes=axes, keepdim=bool(keepdim))


def matrix_norm(
    x: Tensor, p: float | str = "fro", axis: Sequence[int] = (-2, -1), keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The norm of the matrices on two axes: "fro", "nuc", or the one induced by p = ±1, ±2 or ±inf."""
    if len(axis) != 2 or not all(-x.ndim <= each < x.ndim for each in axis):
        raise ValueError(f"A matrix norm needs two of the input's {x.ndim} axes, not {axis}.")
    if p == "fro":
        return vector_norm(x, 2, axis, keepdim)
    if p not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"A matrix norm's p is 'fro', 'nuc', ±1, ±2 or ±inf, not {p!r}. See vector_norm.")
    rows, columns = (each % x.ndim for each in axis)
    matrices = floating(x).transpose([*(at for at in range(x.ndim) if at not in (rows, columns)), rows, columns])
    if p in ("nuc", 2, -2):
        sizes = apply(linalg.svdvals, matrices)
    else:
        sizes = vector_norm(matrices, 1, -2 if p in (1, -1) else -1)
    result = vector_norm(sizes, 1 if isinstance(p, str) else math.copysign(math.inf, p), -1)
    return result.unsqueeze(sorted((rows, columns))) if keepdim else result


@method
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Axes | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """A matrix norm over two axes, and otherwise a vector norm. Without `axis`, all elements form one vector."""
    x = x if dtype is None else x.astype(dtype)
    if p == "nuc" or (isinstance(axis, (list, tuple)) and len(axis) == 2):
        return matrix_norm(x, "fro" if p is None else p, (-2, -1) if axis is None else sizes_attr(axis), keepdim)
    return vector_norm(x, 2 if p is None or p == "fro" else float(p), axis, keepdim)


@method
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """The p-norm of `x - y`."""
    return vector_norm(x - y, p)


@method
def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """The distance from each row of `x` to each row of `y`. Every `compute_mode` takes exact differences."""
    if p < 0:
        raise ValueError(f"cdist needs p >= 0, not {p}.")
    return vector_norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """The distance between each pair of rows, in the order of the upper triangle."""
    if x.ndim != 2:
        raise ValueError(f"pdist takes a matrix, not a tensor with {x.ndim} axes.")
    rows = arange(x.shape[0])
    first, second = (rows.unsqueeze(1) < rows).nonzero().unbind(1)
    return vector_norm(x.gather(first) - x.gather(second), p, -1)


@method
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice along `axis` whose p-norm exceeds `max_norm`."""
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"The input has {x.ndim} axes, so it has no axis {axis}.")
    others = [each for each in range(x.ndim) if each != axis % x.ndim]
    norms = vector_norm(x, p, others, keepdim=True) if others else abs(x)
    too_long = norms > max_norm
    return x * too_long.where(max_norm / too_long.where(norms, 1), 1)


renorm_ = in_place(renorm)
