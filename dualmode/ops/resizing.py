"""Resizing over any number of spatial axes, one axis at a time."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from dualmode.ops.layouts import check_rank
from dualmode.ops.pooling import adaptive_avg_pool
from dualmode.ops.registry import register


def _cubic(distance: np.ndarray, sharpness: float) -> np.ndarray:
    """Keys's cubic convolution kernel."""
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance**2 + 1
    far = sharpness * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _taps(size: int, count: int, step: float, mode: str, half_pixel: bool) -> tuple[np.ndarray, np.ndarray]:
    """The positions that each of `count` results reads, and their weights, both as `[count, taps]`."""
    centres = (np.arange(count) + 0.5) * step - 0.5 if half_pixel else np.arange(count) * step
    positions = np.floor(centres)[:, None] + (np.arange(2) if mode == "linear" else np.arange(-1, 3))
    distances = np.abs(positions - centres[:, None])
    return positions.clip(0, size - 1), 1 - distances if mode == "linear" else _cubic(distances, -0.75)


def _smoothing_taps(size: int, count: int, step: float, mode: str) -> tuple[np.ndarray, np.ndarray]:
    """Like `_taps`, with the filter stretched to cover all that shrinking would skip."""
    stretch = max(step, 1.0)
    centres, reach = (np.arange(count) + 0.5) * step - 0.5, math.ceil(stretch * (1 if mode == "linear" else 2))
    positions = np.floor(centres)[:, None] + np.arange(1 - reach, reach + 1)
    distances = np.abs(positions - centres[:, None]) / stretch
    weights = np.maximum(1 - distances, 0) if mode == "linear" else _cubic(distances, -0.5)
    weights = weights * ((positions >= 0) & (positions < size))
    return positions.clip(0, size - 1), weights / weights.sum(1, keepdims=True)


def _take(x: Array, positions: np.ndarray, axis: int) -> Array:
    times = max(1, len(positions) // x.shape[axis])
    if np.array_equal(positions, np.arange(x.shape[axis]).repeat(times)):
        return jnp.repeat(x, times, axis)  # whose gradient is a sum, not a scatter
    return jnp.take(x, positions.astype(np.int32), axis, mode="clip")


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
) -> Array:
    """`mode` is "nearest", "linear", "cubic" or "area". Exactly one of `sizes` and `scales` is given."""
    check_rank(x.ndim, len(sizes or scales or ()))
    first = 1 if channels_last else 2
    old = x.shape[first : first + x.ndim - 2]
    new = [int(size) for size in sizes] if sizes else [int(a * b) for a, b in zip(old, scales or (), strict=True)]
    if min(*old, *new) < 1:
        raise ValueError(f"cannot resize {list(old)} to {new}: every size must be positive.")
    if mode == "area":
        return adaptive_avg_pool.kernel(x, sizes=tuple(new), channels_last=channels_last)
    if old == tuple(new):
        return x
    y: Any = x if mode == "nearest" else x.astype(jnp.promote_types(x.dtype, jnp.float32))
    # The innermost axis is the dearest to gather from, so it goes first, while an enlarged image is still small.
    for at, (size, count) in reversed(list(enumerate(zip(old, new, strict=True)))):
        axis = first + at
        if align_corners:
            step = (size - 1) / (count - 1) if count > 1 else 0.0
        else:
            step = 1 / scales[at] if scales and not recompute_scales else size / count
        if mode == "nearest":  # in float32, whose rounding decides ties as it does in Paddle
            places = np.arange(count, dtype=np.float32) * np.float32(step)
            y = _take(y, np.floor(places + 0.5 * align_corners).clip(0, size - 1), axis)
            continue
        positions, weights = (
            _smoothing_taps(size, count, step, mode) if antialias else _taps(size, count, step, mode, half_pixel)
        )
        weights = weights.T.astype(y.dtype).reshape(-1, count, *[1] * (x.ndim - axis - 1))
        y = sum(_take(y, column, axis) * weight for column, weight in zip(positions.T, weights, strict=True))
    return y.astype(x.dtype)
