"""Medians and quantiles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.core.annotations import Axes
from dualmode.core.dispatch import apply_many
from dualmode.core.operands import cast_to, dtype_of, floating, operand
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.ops import sorting
from dualmode.tensor.binding import method

__all__ = ["median", "nanmedian", "nanquantile", "quantile"]

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def _as_rows(x: Tensor, axis: Any) -> tuple[Tensor, list[int]]:
    """`x` with the reduced axes merged into a last one, and those axes."""
    chosen = [axis] if hasattr(axis, "__index__") else list(axis or range(x.ndim))
    rank = max(x.ndim, 1)
    axes = sorted({each % rank for each in chosen if -rank <= each < rank})
    if len(axes) != len(chosen):
        raise ValueError(f"The axes must be distinct ones among the input's {x.ndim}, not {axis}.")
    if not x.ndim:
        return x.reshape([1]), []
    kept = [each for each in range(rank) if each not in axes]
    return x.transpose(kept + axes).flatten(len(kept)), axes


def _quantiles(
    x: Tensor,
    q: Any,
    axis: Axes | None,
    keepdim: bool,
    interpolation: str,
    skip_nan: bool,
) -> Tensor:
    if interpolation not in _INTERPOLATIONS:
        raise ValueError(f"interpolation must be one of {_INTERPOLATIONS}, not {interpolation!r}.")
    if isinstance(q, Tensor):
        several = q._value.aval.shape not in ((), (1,))
    else:
        q = list(q) if hasattr(q, "__len__") else [q]
        if not q or not all(0 <= each <= 1 for each in q):
            raise ValueError(f"q must be one or more numbers from 0 to 1, not {q}.")
        several = len(q) > 1
    rows, axes = _as_rows(floating(x), axis)
    missing = rows.isnan()
    last = ((~missing).sum(-1, keepdim=True) - 1).clip(min=0)
    position = operand(q, dtypes.FLOAT64).flatten() * last
    if interpolation == "nearest":
        position = position.round()
    elif interpolation in ("lower", "higher"):
        position = position.floor() if interpolation == "lower" else position.ceil()
    ordered = rows.sort()
    low, high = (ordered.take_along_axis(at.astype("int64"), -1) for at in (position.floor(), position.ceil()))
    share = 0.5 if interpolation == "midpoint" else cast_to(position.frac(), dtype_of(rows))
    # Weighing each side, rather than their difference, keeps an infinity from becoming NaN.
    result = (position.frac() == 0).where(low, low * (1 - share) + high * share)
    if not skip_nan:
        result = missing.any(-1, keepdim=True).where(math.nan, result)
    result = result.moveaxis(-1, 0)
    if keepdim and axes:
        result = result.unsqueeze([each + 1 for each in axes])
    return result if several else result.squeeze(0)


def _median(x: Tensor, axis: Axes | None, keepdim: bool, mode: str, skip_nan: bool) -> Any:
    if mode == "avg":
        return _quantiles(x, 0.5, axis, keepdim, "midpoint", skip_nan)
    if mode != "min":
        raise ValueError(f'mode must be "avg" or "min", not {mode!r}.')
    rows, axes = _as_rows(x, axis)
    found = apply_many(sorting.lower_median, rows, axis=-1, keepdim=False, skip_nan=skip_nan)
    values, positions = (each.unsqueeze(axes) if keepdim and axes else each for each in found)
    return (values, positions) if hasattr(axis, "__index__") else values


@method
def median(
    x: Tensor, axis: Axes | None = None, keepdim: bool = False, mode: str = "avg", name: str | None = None
) -> Any:
    """The mean of the two middle values, or with `mode="min"` the lower one, and along one axis its position too."""
    return _median(x, axis, keepdim, mode, skip_nan=False)


@method
def nanmedian(
    x: Tensor, axis: Axes | None = None, keepdim: bool = False, mode: str = "avg", name: str | None = None
) -> Any:
    """The `median` of the elements that are not NaN."""
    return _median(x, axis, keepdim, mode, skip_nan=True)


@method
def quantile(
    x: Tensor,
    q: float | Sequence[float] | np.ndarray | Tensor,
    axis: Axes | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """The value that a share `q` of the elements lie below. Several shares give a new first axis."""
    return _quantiles(x, q, axis, keepdim, interpolation, skip_nan=False)


@method
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | np.ndarray | Tensor,
    axis: Axes | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """The `quantile` of the elements that are not NaN."""
    return _quantiles(x, q, axis, keepdim, interpolation, skip_nan=True)
