"""Counting values into bins."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, floating, number_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.ops import counting
from dualmode.tensor.binding import method
from dualmode.tensor.creation import full, ones_like
from dualmode.tensor.grids import arange
from dualmode.tensor.manipulation import concat
from dualmode.tensor.sorting import searchsorted

__all__ = ["bincount", "histogram", "histogram_bin_edges", "histogramdd"]


@method
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int | Tensor = 0, name: str | None = None) -> Tensor:
    """How often each integer from 0 up occurs, or the sum of its weights."""
    if not x.is_integer():
        raise TypeError(f"bincount counts integers, not {dtype_of(x)}. For other values, use histogram.")
    if is_fixed(minlength) and minlength < 0:
        raise ValueError(f"minlength cannot be negative, but it is {minlength}.")
    if weights is None:
        weights = ones_like(x, "int64")
    elif not weights.is_floating_point():
        weights = weights.astype("float64")
    bins = x.astype("int64")
    length = concat([bins.flatten() + 1, full([1], minlength, "int64")]).max()
    return apply(counting.bin_sums, bins, weights, length=length)


def _span(values: Tensor, bins: int, bounds: Sequence[float] | None, margin: float) -> tuple[Tensor, Tensor]:
    """The given range or that of the values, as float64. An empty range grows by `margin` on each side."""
    if is_fixed(bins) and bins < 1:
        raise ValueError(f"A histogram needs at least one bin, not {bins}.")
    if bounds is None:
        # The extra element lets a tensor be empty.
        wide, beyond = values.detach().astype("float64"), full([1], math.inf, "float64")
        low, high = concat([wide, beyond]).min(), concat([wide, -beyond]).max()
        low, high = ((low > high).where(0, each) for each in (low, high))
    else:
        if is_fixed(*bounds) and not -math.inf < bounds[0] <= bounds[1] < math.inf:
            raise ValueError(f"A histogram's range must be finite and ascending, not {tuple(bounds)}.")
        low, high = (full([], each, "float64") for each in bounds)
    spread = (low == high).astype("float64") * margin
    return low - spread, high + spread


def _edges(values: Tensor, bins: int, bounds: Sequence[float] | None) -> Tensor:
    low, high = _span(values, bins, bounds, margin=0.5)
    share = arange(bins + 1, dtype="float64") / bins
    return (low * (1 - share) + high * share).astype(floating(values).dtype)


def _bounds(low: float, high: float) -> tuple[float, float] | None:
    return None if is_fixed(low, high) and low == high else (low, high)


@method
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """The edges of equal bins from `min` to `max`, or over the values if those are equal."""
    return _edges(input.flatten(), bins, _bounds(min, max))


@method
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the values if those are equal. Values outside are left out."""
    values = input.detach().flatten()
    if not values.is_floating_point() or dtype_of(values).itemsize < 4:
        values = values.astype("float64")
    low, high = (each.astype(values.dtype) for each in _span(values, bins, _bounds(min, max), margin=1))
    inside = (values >= low) & (values <= high)
    index = inside.where((values - low) * bins / (high - low), 0).astype("int64").clip(max=bins - 1)
    shares = inside.astype("int64") if weight is None else inside.where(weight.flatten(), 0).astype("float32")
    counts = apply(counting.bin_sums, index, shares, length=number_attr(bins))
    return (counts / counts.sum() * bins / (high - low)).astype("float32") if density else counts


@method
def histogramdd(
    x: Tensor,
    bins: int | Sequence[int | Tensor] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Counts of the points on the last axis of `x` in a grid of bins, and the edges along each coordinate.

    `bins` is a count, or a count or a tensor of edges for each coordinate. `ranges` holds a pair for each in turn.
    """
    if x.ndim < 2:
        raise ValueError(f"histogramdd takes points along the last of two or more axes, but x has {x.ndim}.")
    columns = floating(x).detach().flatten(0, -2).unbind(1)
    bins = [bins] * len(columns) if isinstance(bins, int) else list(bins)
    if len(bins) != len(columns) or (ranges is not None and len(ranges) != 2 * len(columns)):
        raise ValueError(f"Each of the {len(columns)} coordinates needs one entry of bins, and two of ranges.")
    edges = [
        each if isinstance(each, Tensor) else _edges(column, each, ranges[2 * at : 2 * at + 2] if ranges else None)
        for at, (column, each) in enumerate(zip(columns, bins, strict=True))
    ]
    shape = [each.shape[0] - 1 for each in edges]
    shares = ones_like(columns[0]) if weights is None else weights.flatten()
    index: Any = 0
    for column, edge, count in zip(columns, edges, shape, strict=True):
        shares = ((column >= edge[0]) & (column <= edge[-1])).where(shares, 0)
        index = index * count + searchsorted(edge[1:-1], column, right=True)
    counts = apply(counting.bin_sums, index, shares, length=math.prod(shape)).reshape(shape)
    if density:
        volumes = functools.reduce(lambda left, right: left.unsqueeze(-1) * right, [each.diff() for each in edges])
        counts = counts / counts.sum() / volumes
    return counts, edges
