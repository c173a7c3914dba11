"""Activation functions."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.ops.reductions import checked_axes
from dualmode.ops.registry import register
from dualmode.ops.row_rules import along_axis, on_features


@register("relu", is_opaque=True, is_elementwise=True)
def relu(x: Array) -> Array:
    return jax.nn.relu(x).astype(x.dtype)


@register("leaky_relu", is_elementwise=True)
def leaky_relu(x: Array, *, slope: float) -> Array:
    return jnp.where(x > 0, x, slope * x)


@register("gelu", is_elementwise=True)
def gelu(x: Array, *, approximate: bool) -> Array:
    if approximate:
        # The tanh is flat beyond 10. Farther out the cube overflows, at 41 in float16, and the slope would be NaN.
        near = jnp.clip(x, -10, 10)
        return x * (0.5 + 0.5 * jnp.tanh((2 / math.pi) ** 0.5 * (near + 0.044715 * near**3)))
    if x.dtype != jnp.float32:
        return jax.nn.gelu(x, approximate=False)
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))  # JAX's form, with erfc, is several times slower


@register("softmax", precision="full", rows_independent=along_axis)
def softmax(x: Array, *, axis: int) -> Array:
    return jax.nn.softmax(x, checked_axes(x, (axis,)))


@register("log_softmax", precision="full", rows_independent=along_axis)
def log_softmax(x: Array, *, axis: int) -> Array:
    return jax.nn.log_softmax(x, checked_axes(x, (axis,)))


@register("hardtanh", is_opaque=True, is_elementwise=True)
def hardtanh(x: Array, *, low: float, high: float) -> Array:
    # Unlike a clip, this has slope 0 at both corners, as in Paddle.
    raised = jnp.where(x <= low, low, x)
    return jnp.where(raised >= high, high, raised).astype(x.dtype)


@register("hardswish", is_elementwise=True)
def hardswish(x: Array) -> Array:
    raised = jnp.where(x <= -3, -3, x)
    return raised * ((jnp.where(raised >= 3, 3, raised) + 3) / 6)


@register("silu", is_elementwise=True)
def silu(x: Array) -> Array:
    return jax.nn.silu(x)


@register("elu", is_elementwise=True)
def elu(x: Array, *, alpha: float) -> Array:
    return jax.nn.elu(x, alpha)


@register("softplus", precision="full", is_elementwise=True)
def softplus(x: Array, *, beta: float, threshold: float | None) -> Array:
    smooth = jax.nn.softplus(beta * x) / beta
    return smooth if threshold is None else jnp.where(beta * x > threshold, x, smooth)


@register("prelu", rows_independent=on_features)
def prelu(x: Array, slopes: Array, *, channels_last: bool) -> Array:
    """One slope, or one for each channel."""
    if slopes.size == 1:
        slopes = slopes.reshape(())
    elif x.ndim < 2 or slopes.shape != (x.shape[-1 if channels_last else 1],):
        raise ValueError("the weight must hold one slope, or one for each channel.")
    elif not channels_last:
        slopes = slopes.reshape(-1, *[1] * (x.ndim - 2))
    return jnp.where(x > 0, x, slopes.astype(x.dtype) * x)


@register("rrelu", random=True, training_attr="training")
def rrelu(key: Array, x: Array, *, lower: float, upper: float, training: bool) -> Array:
    share = jax.random.uniform(key, x.shape, jnp.float32).astype(x.dtype) if training else 0.5
    return jnp.where(x >= 0, x, (lower + (upper - lower) * share) * x)


@register("glu", rows_independent=along_axis)
def glu(x: Array, *, axis: int, swish: bool) -> Array:
    """The first half times the sigmoid of the second, or with `swish`, the SiLU of the first times the second."""
    if x.shape[normalize_axis_index(axis, x.ndim)] % 2:
        raise ValueError(f"axis {axis} must have an even size.")
    first, second = jnp.split(x, 2, axis)
    return jax.nn.silu(first) * second if swish else first * jax.nn.sigmoid(second)


def _first_largest(x: Array, axis: int) -> Array:
    """A mask with one element set along `axis`."""
    return lax.broadcasted_iota(jnp.int32, x.shape, axis) == jnp.expand_dims(lax.argmax(x, axis, jnp.int32), axis)


@register("maxout", rows_independent=along_axis)
def maxout(x: Array, *, groups: int, axis: int) -> Array:
    axis = normalize_axis_index(axis, x.ndim)
    if groups < 1 or x.shape[axis] % groups:
        raise ValueError(f"groups must divide the {x.shape[axis]} channels, but it is {groups}.")
    grouped = x.reshape(*x.shape[:axis], x.shape[axis] // groups, groups, *x.shape[axis + 1 :])
    return jnp.where(_first_largest(grouped, axis + 1), grouped, 0).sum(axis + 1)


@register("gumbel_softmax", random=True, precision="full")
def gumbel_softmax(key: Array, x: Array, temperature: Array, *, hard: bool, axis: int) -> Array:
    axis = normalize_axis_index(axis, x.ndim)
    soft = jax.nn.softmax((x + jax.random.gumbel(key, x.shape, jnp.float32).astype(x.dtype)) / temperature, axis)
    return _first_largest(soft, axis) + (soft - lax.stop_gradient(soft)) if hard else soft
