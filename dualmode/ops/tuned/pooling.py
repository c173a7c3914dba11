"""Pooling on the CPU: with channels last, and without XLA's gradient of a maximum, which is several times slower."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.ops import pooling, resizing
from dualmode.ops.extremes import settled
from dualmode.ops.tuned.layouts import with_channels_last
from dualmode.ops.tuned.shifts import shifts, suits_rewrites, unshifted
from dualmode.ops.windows import Geometry

_MOST_POOLED_SHIFTS = 25


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def largest_in_windows(x: Array, window: tuple[int, ...], geometry: Geometry) -> Array:
    return pooling.reduce_windows(x, -np.inf, lax.max, window, geometry.strides, geometry.padding, channels_last=True)


def _with_choices(x: Array, window: tuple[int, ...], geometry: Geometry) -> tuple[Array, tuple[Array, Array]]:
    x = settled(x)
    largest = largest_in_windows(x, window, geometry)
    chosen = jnp.zeros(largest.shape, jnp.int8)
    for element, shifted in reversed(list(enumerate(shifts(x, window, geometry, -np.inf)))):
        chosen = jnp.where(shifted == largest, np.int8(element), chosen)  # the first of a tie wins, as in Paddle
    return largest, (x, lax.optimization_barrier(chosen))


def _pull_back(window: tuple[int, ...], geometry: Geometry, saved: tuple[Array, Array], seeds: Array) -> tuple[Array]:
    (x, chosen), seeds = saved, lax.optimization_barrier(seeds)
    if geometry.strides == window and not np.any(geometry.padding):
        return (_in_tiles(window, chosen, seeds, x),)
    return (
        unshifted(lambda element, at, each: jnp.where(at == element, each, 0), [chosen, seeds], window, geometry, x),
    )


def _in_tiles(window: tuple[int, ...], chosen: Array, seeds: Array, like: Array) -> Array:
    """Windows that lie side by side need no sum."""
    counts, inner = seeds.shape[1:-1], range(2, 2 * len(window) + 1, 2)
    elements = np.expand_dims(
        np.arange(math.prod(window), dtype=np.int8).reshape(window), [0, *(at - 1 for at in inner), -1]
    )
    tiles = jnp.where(jnp.expand_dims(chosen, inner) == elements, jnp.expand_dims(seeds, inner), 0)
    covered = tiles.reshape(len(seeds), *map(operator.mul, counts, window), -1)
    return jnp.pad(covered, [(0, whole - part) for whole, part in zip(like.shape, covered.shape, strict=True)])


largest_in_windows.defvjp(_with_choices, _pull_back)


@pooling.max_pool.tunes("cpu")
@with_channels_last
def _max_pool(
    x: Array, *, window: tuple[int, ...], strides: tuple[int, ...], channels_last: bool, **attrs: Any
) -> Array:
    if not suits_rewrites(x) or math.prod(window) > _MOST_POOLED_SHIFTS:
        return pooling.max_pool.kernel(x, window=window, strides=strides, channels_last=channels_last, **attrs)
    margins, ones = pooling.margins(x.shape[1:-1], window, strides, **attrs), (1,) * len(window)
    return largest_in_windows(x, window, Geometry(strides, margins, ones, ones))


pooling.avg_pool.tunes("cpu")(with_channels_last(pooling.avg_pool.kernel))
pooling.adaptive_avg_pool.tunes("cpu")(with_channels_last(pooling.adaptive_avg_pool.kernel))


@resizing.resize.tunes("cpu")
def _resize(x: Array, *, mode: str, **attrs: object) -> Array:
    plain = resizing.resize.kernel
    return (with_channels_last(plain) if mode == "area" else plain)(x, mode=mode, **attrs)
