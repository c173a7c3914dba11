"""Running totals along an axis. An `axis` of None runs over the flattened input."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.ops.extremes import settled
from dualmode.ops.registry import register
from dualmode.ops.row_rules import along_axis


def _scanned(x: Array, axis: int | None) -> tuple[Array, int, tuple[int, ...]]:
    """The array to scan, its axis, and the shape of the result."""
    if axis is None:
        return x.ravel(), 0, (x.size,)
    return jnp.atleast_1d(x), normalize_axis_index(axis, max(x.ndim, 1)), x.shape


@register("cumsum", precision="full", rows_independent=along_axis)
def cumsum(x: Array, *, axis: int | None) -> Array:
    x, axis, shape = _scanned(x, axis)
    return lax.cumsum(x, axis).reshape(shape)


@register("cumprod", precision="full", rows_independent=along_axis)
def cumprod(x: Array, *, axis: int | None) -> Array:
    x, axis, shape = _scanned(x, axis)
    return lax.cumprod(x, axis).reshape(shape)


@register("logcumsumexp", precision="full")
def logcumsumexp(x: Array, *, axis: int | None) -> Array:
    x, axis, shape = _scanned(x, axis)
    return lax.cumlogsumexp(x, axis).reshape(shape)


@register("running_extreme")
def running_extreme(x: Array, *, axis: int | None, largest: bool) -> tuple[Array, Array]:
    """The extreme so far, and the last position that held it."""
    x, axis, shape = _scanned(settled(x), axis)
    best = (lax.cummax if largest else lax.cummin)(lax.stop_gradient(x), axis)
    records = jnp.where((x == best) | jnp.isnan(x), lax.broadcasted_iota(jnp.int32, x.shape, axis), 0)
    positions = lax.cummax(records, axis)
    return jnp.take_along_axis(x, positions, axis).reshape(shape), positions.astype(jnp.int64).reshape(shape)


@register("difference")
def difference(x: Array, *, order: int, axis: int) -> Array:
    return jnp.diff(x, order, axis)
