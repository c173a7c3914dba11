"""Ops that reduce axes. `axes` of None means all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.foundation.dtypes import numpy_dtype
from dualmode.foundation.sizes import are_equal
from dualmode.ops.extremes import settled
from dualmode.ops.registry import register

Axes = tuple[int, ...] | None


def checked_axes(x: Any, axes: Axes) -> Axes:
    """A 0-d tensor accepts the axes 0 and -1."""
    chosen = None if axes is None else tuple(normalize_axis_index(axis, max(x.ndim, 1)) for axis in axes)
    return chosen if x.ndim else None


@register("sum", precision="full")
def reduce_sum(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.sum(x, checked_axes(x, axes), keepdims=keepdim, promote_integers=False)


@register("mean", precision="full")
def reduce_mean(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.mean(x, checked_axes(x, axes), keepdims=keepdim)


@register("prod", precision="full")
def reduce_prod(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.prod(x, checked_axes(x, axes), keepdims=keepdim, promote_integers=False)


@register("amax")
def reduce_amax(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.max(settled(x), checked_axes(x, axes), keepdims=keepdim)


@register("amin")
def reduce_amin(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.min(settled(x), checked_axes(x, axes), keepdims=keepdim)


@register("all", differentiable=False)
def reduce_all(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.all(x, checked_axes(x, axes), keepdims=keepdim)


@register("any", differentiable=False)
def reduce_any(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.any(x, checked_axes(x, axes), keepdims=keepdim)


@register("logsumexp", precision="full")
def logsumexp(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jax.nn.logsumexp(x, checked_axes(x, axes), keepdims=keepdim)


@register("variance", precision="full")
def variance(x: Array, *, axes: Axes, keepdim: bool, correction: float) -> Array:
    return jnp.var(x, checked_axes(x, axes), ddof=correction, keepdims=keepdim)  # type: ignore[arg-type]


def _position(find: Callable[..., Array], x: Array, axis: int | None, keepdim: bool, dtype: str) -> Array:
    axes = checked_axes(x, None if axis is None else (axis,))
    # An int32 index, since XLA's argmax is built after tracing, when a caller's jit may have x64 off again.
    found = find(x.ravel() if axes is None else x, 0 if axes is None else axes[0], jnp.int32)
    found = found.astype(numpy_dtype(dtype))
    return jnp.expand_dims(found, axes or range(x.ndim)) if keepdim else found


@register("argmax", differentiable=False)
def argmax(x: Array, *, axis: int | None, keepdim: bool, dtype: str) -> Array:
    return _position(lax.argmax, x, axis, keepdim, dtype)


@register("argmin", differentiable=False)
def argmin(x: Array, *, axis: int | None, keepdim: bool, dtype: str) -> Array:
    return _position(lax.argmin, x, axis, keepdim, dtype)


@register("equal_all", differentiable=False)
def equal_all(x: Array, y: Array) -> Array:
    return jnp.array_equal(x, y) if are_equal(x.shape, y.shape) else jnp.array(False)


@register("sum_like", precision="full")
def sum_like(x: Array, target: Array) -> Array:
    if jnp.broadcast_shapes(x.shape, target.shape) != x.shape:
        raise ValueError("the target's shape must broadcast to that of the input.")
    padded = (1,) * (x.ndim - target.ndim) + target.shape
    return jnp.sum(x, [axis for axis, size in enumerate(padded) if size == 1], x.dtype).reshape(target.shape)
