"""Products beyond the plain matrix product, and norms."""

from __future__ import annotations

import math

import jax.numpy as jnp
from jax import Array

from dualmode.foundation.sizes import are_equal
from dualmode.ops.extremes import settled
from dualmode.ops.registry import register


@register("bmm", precision="low")
def bmm(x: Array, y: Array) -> Array:
    if x.ndim != 3 or y.ndim != 3 or x.shape[0] != y.shape[0]:
        raise ValueError("both inputs must have three axes, and one batch size. To broadcast, use matmul.")
    return jnp.matmul(x, y)


@register("dot")
def dot(x: Array, y: Array) -> Array:
    if x.shape != y.shape or x.ndim not in (1, 2):
        raise ValueError("the inputs must be vectors, or batches of vectors, of one shape.")
    return jnp.sum(x * y, -1, dtype=x.dtype)


@register("einsum", precision="low")
def einsum(*operands: Array, equation: str) -> Array:
    return jnp.einsum(equation, *operands)


@register("tensordot", precision="low")
def tensordot(x: Array, y: Array, *, x_axes: tuple[int, ...], y_axes: tuple[int, ...]) -> Array:
    """A contracted axis of size 1 is broadcast."""
    for x_axis, y_axis in zip(x_axes, y_axes, strict=True):
        if x.shape[x_axis] == 1:
            y = y.sum(y_axis, y.dtype, keepdims=True)
        elif y.shape[y_axis] == 1:
            x = x.sum(x_axis, x.dtype, keepdims=True)
    return jnp.tensordot(x, y, (x_axes, y_axes))


@register("kron")
def kron(x: Array, y: Array) -> Array:
    return jnp.kron(x, y)


@register("cross")
def cross(x: Array, y: Array, *, axis: int | None) -> Array:
    """Without an axis, along the first of size 3."""
    if axis is None:
        axis = next((at for at, size in enumerate(x.shape) if are_equal([size], [3])), None)
    if axis is None or x.shape[axis] != 3 or y.shape[axis] != 3:
        raise ValueError("both inputs must have size 3 along the axis.")
    return jnp.cross(x, y, axis=axis)


@register("vector_norm", precision="full")
def vector_norm(x: Array, *, p: float, axes: tuple[int, ...] | None, keepdim: bool) -> Array:
    """The gradient at zero is zero."""
    # A square needs no magnitude, whose kink would hide the second derivative of an element that is 0.
    sizes = x if p == 2 and x.dtype.kind != "c" else jnp.where(x == 0, 0, jnp.abs(x))
    if p == 0:
        return jnp.sum(sizes != 0, axes, sizes.dtype, keepdims=keepdim)
    if math.isinf(p):
        return (jnp.max if p > 0 else jnp.min)(settled(sizes), axes, keepdims=keepdim)
    wide = sizes.astype(jnp.promote_types(sizes.dtype, jnp.float32))
    powers = wide if p == 1 else wide * wide if p == 2 else _power(wide, p)
    total = jnp.sum(powers, axes, keepdims=keepdim)
    return (total if p == 1 else _power(total, 1 / p)).astype(sizes.dtype)


def _power(x: Array, p: float) -> Array:
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0 if p > 0 else jnp.inf, jnp.sqrt(safe) if p == 0.5 else safe**p)
