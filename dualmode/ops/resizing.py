"""Resizing over any number of spatial axes, one axis at a time.

Positions and weights are computed by `xp`: NumPy, or for symbolic sizes JAX, in the same precision.
"""

from __future__ import annotations

import functools
import math
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.sizes import is_unknown
from dualmode.ops.layouts import check_rank, spatial_axes, spatial_sizes
from dualmode.ops.pooling import adaptive_avg_pool
from dualmode.ops.registry import register


def _cubic(xp: ModuleType, distance: AnyArray, sharpness: float) -> AnyArray:
    """Keys's cubic convolution kernel."""
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance**2 + 1
    far = sharpness * (distance - 1) * (distance - 2) ** 2
    return xp.where(distance <= 1, near, xp.where(distance < 2, far, 0))


def _taps(
    xp: ModuleType, size: int, count: int, step: AnyArray | float, mode: str, half_pixel: bool
) -> tuple[AnyArray, AnyArray]:
    """The positions that each of `count` results reads, and their weights, both as `[count, taps]`."""
    numbers = xp.arange(count).astype(np.float64)
    centres = (numbers + 0.5) * step - 0.5 if half_pixel else numbers * step
    positions = xp.floor(centres)[:, None] + (np.arange(2) if mode == "linear" else np.arange(-1, 3))
    distances = xp.abs(positions - centres[:, None])
    return positions.clip(0, size - 1), 1 - distances if mode == "linear" else _cubic(xp, distances, -0.75)


def _smoothing_taps(size: int, count: int, step: float, mode: str) -> tuple[np.ndarray, AnyArray]:
    """Like `_taps`, with the filter stretched to cover all that shrinking would skip."""
    stretch = max(step, 1.0)
    centres, reach = (np.arange(count) + 0.5) * step - 0.5, math.ceil(stretch * (1 if mode == "linear" else 2))
    positions = np.floor(centres)[:, None] + np.arange(1 - reach, reach + 1)
    distances = np.abs(positions - centres[:, None]) / stretch
    weights = np.maximum(1 - distances, 0) if mode == "linear" else _cubic(np, distances, -0.5)
    weights = weights * ((positions >= 0) & (positions < size))
    return positions.clip(0, size - 1), weights / weights.sum(1, keepdims=True)


def _take(x: Array, positions: AnyArray, axis: int) -> Array:
    if isinstance(positions, np.ndarray):
        times = max(1, len(positions) // x.shape[axis])
        if np.array_equal(positions, np.arange(x.shape[axis]).repeat(times)):
            return jnp.repeat(x, times, axis)  # whose gradient is a sum, not a scatter
    return jnp.take(x, positions.astype(np.int32), axis, mode="clip")


def _scaled(size: int, scale: float) -> int:
    if is_unknown(size) and scale == int(scale):
        return size * int(scale)
    return int(int(size) * scale)


def _step(xp: ModuleType, size: int, count: int, scale: float | None, align_corners: bool) -> Any:
    """The distance in the input between two neighbours of the result."""
    if scale and not align_corners:
        return 1 / scale
    above, below = (xp.asarray(each - align_corners).astype(np.float64) for each in (size, count))
    return above / xp.maximum(below, 1)


@register("resize")
def resize(
    x: Array,
    *,
    sizes: tuple[int, ...] | None,
    scales: tuple[float, ...] | None,
    mode: str,
    align_corners: bool,
    half_pixel: bool,
    channels_last: bool,
    recompute_scales: bool = False,
    antialias: bool = False,
    lone_at_start: bool = False,
) -> Array:
    """`mode` is "nearest", "linear", "cubic" or "area". Exactly one of `sizes` and `scales` is given.

    With `lone_at_start`, an axis that shrinks to 1 is read at its start and not at its centre, as in Paddle.
    """
    check_rank(x.ndim, len(sizes or scales or ()))
    old = spatial_sizes(x, channels_last)
    if sizes:
        new = [size if is_unknown(size) else int(size) for size in sizes]
    else:
        new = [_scaled(*pair) for pair in zip(old, scales or (), strict=True)]
    if any(size < 1 for size in (*old, *new)):
        raise ValueError(f"cannot resize {list(old)} to {new}: every size must be positive.")
    if mode == "area":
        return adaptive_avg_pool.kernel(x, sizes=tuple(new), channels_last=channels_last)
    if old == tuple(new):
        return x
    exact_scales = scales if scales and not recompute_scales else [None] * len(new)

    def resampled(mode: str) -> Array:
        y = x if mode == "nearest" else x.astype(jnp.promote_types(x.dtype, jnp.float32))
        # The innermost axis is the dearest to gather from, so it goes first, while an enlarged image is still small.
        for axis, count, scale in reversed(list(zip(spatial_axes(x, channels_last), new, exact_scales, strict=True))):
            y = _resampled_axis(y, axis, count, scale, mode, align_corners, half_pixel, antialias, lone_at_start)
        return y.astype(x.dtype)

    if mode == "nearest" or scales or not all(is_unknown(a - b) or a == b for a, b in zip(old, new, strict=True)):
        return resampled(mode)
    # Symbolic sizes may turn out equal. Then an infinite pixel must not reach its neighbours through a weight of 0.
    is_same = functools.reduce(jnp.logical_and, (jnp.equal(a - b, 0) for a, b in zip(old, new, strict=True)))
    return lax.cond(is_same, lambda: resampled("nearest"), lambda: resampled(mode))


def _resampled_axis(
    x: Array,
    axis: int,
    count: int,
    scale: float | None,
    mode: str,
    align_corners: bool,
    half_pixel: bool,
    antialias: bool,
    lone_at_start: bool,
) -> Array:
    size = x.shape[axis]
    xp: ModuleType = jnp if is_unknown(size) or is_unknown(count) else np
    step = _step(xp, size, count, scale, align_corners)
    if lone_at_start:
        step = xp.where(xp.asarray(count) > 1, step, 0.0)
    if mode == "nearest":  # in float32, whose rounding decides ties as it does in Paddle
        places = xp.arange(count).astype(np.float32) * xp.asarray(step, np.float32)
        return _take(x, xp.floor(places + 0.5 * align_corners).clip(0, size - 1), axis)
    positions, weights = (
        _smoothing_taps(int(size), int(count), float(step), mode)
        if antialias
        else _taps(xp, size, count, step, mode, half_pixel)
    )
    weights = weights.T.astype(x.dtype).reshape(-1, count, *[1] * (x.ndim - axis - 1))
    terms = (_take(x, column, axis) * weight for column, weight in zip(positions.T, weights, strict=True))
    return sum(terms)  # type: ignore[return-value]
