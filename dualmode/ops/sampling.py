"""Random draws."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.dtypes import is_floating, numpy_dtype
from dualmode.ops.loops import with_jit
from dualmode.ops.registry import Fault, register


def _draw_type(dtype: NumpyDType) -> NumpyDType:
    """Half precision has too few bits to draw in."""
    if not is_floating(dtype):
        raise TypeError(f"the dtype must be a floating-point one, not {dtype}.")
    return jnp.promote_types(dtype, jnp.float32)


def _wide_bits(key: Array, shape: tuple[int, ...]) -> Array:
    """64 bits from two words. JAX's own wide draws do not lower under a caller's jit with x64 off."""
    high, low = jax.random.bits(key, (2, *shape), jnp.uint32).astype(jnp.uint64)
    return high << 32 | low


def _unit(key: Array, shape: tuple[int, ...], dtype: NumpyDType) -> Array:
    """Even draws from [0, 1), at least as wide as `dtype`. In float64, 0 never occurs."""
    if _draw_type(dtype) == jnp.float32:
        return jax.random.uniform(key, shape, jnp.float32)
    return (_wide_bits(key, shape) >> 11 | 1).astype(jnp.float64) * 2.0**-53


@register("uniform", random=True, differentiable=False)
def uniform(key: Array, low: Array, high: Array, *, shape: tuple[int, ...]) -> Array:
    low, high = low.reshape(()), high.reshape(())
    drawn = (low + (high - low) * _unit(key, shape, low.dtype)).astype(low.dtype)
    return jnp.where(drawn == high, low, drawn)  # rounding may reach the open end


@register("standard_normal", random=True, differentiable=False)
def standard_normal(key: Array, *, shape: tuple[int, ...], dtype: str) -> Array:
    target = numpy_dtype(dtype)
    if target == jnp.float64:
        radius, angle = _unit(key, (2, *shape), target)  # Box-Muller: erf_inv does not lower with a caller's x64 off
        return jnp.sqrt(-2 * jnp.log(radius)) * jnp.cos(2 * jnp.pi * angle)
    return jax.random.normal(key, shape, target if target.kind == "c" else _draw_type(target)).astype(target)


@register("randint", random=True, differentiable=False)
def randint(key: Array, low: Array, high: Array, *, shape: tuple[int, ...]) -> Array:
    span = (high - low).reshape(()).astype(jnp.uint64)
    return low.reshape(()) + (_wide_bits(key, shape) % span).astype(jnp.int64)


@randint.checks
def _range_is_not_empty(low: Array, high: Array, *state: Array, **attrs: object) -> Fault:
    return Fault(low >= high, high, "high is {value}, but must be greater than low.")


@register("randperm", random=True, differentiable=False)
def randperm(key: Array, *, count: int) -> Array:
    return jax.random.permutation(key, lax.iota(jnp.int64, count))


@register("bernoulli", random=True, differentiable=False)
def bernoulli(key: Array, p: Array) -> Array:
    return (_unit(key, p.shape, p.dtype) < p).astype(p.dtype)


@bernoulli.checks
def _are_probabilities(p: Array, *state: Array) -> Fault:
    return Fault(~jnp.all((p >= 0) & (p <= 1)), 0, "each probability must be between 0 and 1.")


@register("poisson", random=True, differentiable=False)
def poisson(key: Array, rate: Array) -> Array:
    return with_jit(jax.random.poisson)(key, rate.astype(_draw_type(rate.dtype)), dtype=jnp.int32).astype(rate.dtype)


@poisson.checks
def _are_rates(rate: Array, *state: Array) -> Fault:
    return Fault(~jnp.all(rate >= 0), 0, "no rate may be negative or NaN.")


@register("standard_gamma", random=True)
def standard_gamma(key: Array, shape: Array) -> Array:
    return with_jit(jax.random.gamma)(key, shape, dtype=_draw_type(shape.dtype)).astype(shape.dtype)


@standard_gamma.checks
def _are_shapes(shape: Array, *state: Array) -> Fault:
    return Fault(~jnp.all(shape >= 0), 0, "no concentration may be negative or NaN.")


@register("binomial", random=True, differentiable=False)
def binomial(key: Array, count: Array, p: Array) -> Array:
    count, p = count.astype(jnp.float32), p.astype(jnp.float32)
    with jax.enable_x64(False):  # JAX's sampler mixes in constants of the default float type
        drawn = with_jit(jax.random.binomial)(key, count, p)
    return drawn.astype(jnp.int64)


@binomial.checks
def _are_trials(count: Array, p: Array, *state: Array) -> Fault:
    is_valid = jnp.all((count.astype(jnp.float32) >= 0) & (count.astype(jnp.float32) <= 2**24)) & jnp.all(
        (p >= 0) & (p <= 1)
    )
    return Fault(~is_valid, 0, "each count must be from 0 to 2**24, and each probability between 0 and 1.")


@register("multinomial", random=True, differentiable=False)
def multinomial(key: Array, weights: Array, *, count: int, replacement: bool) -> Array:
    if weights.ndim not in (1, 2):
        raise ValueError("the weights must be a vector or a matrix.")
    weights = weights.astype(_draw_type(weights.dtype))
    if not replacement:
        # The largest log-weights under Gumbel noise are a draw without replacement.
        scores = jnp.log(weights) + jax.random.gumbel(key, weights.shape, weights.dtype)
        return lax.top_k(scores, count)[1].astype(jnp.int64)
    if count == 1:
        scores = jnp.log(weights) + jax.random.gumbel(key, weights.shape, weights.dtype)
        return lax.argmax(scores, weights.ndim - 1, jnp.int32)[..., None].astype(jnp.int64)
    # A parallel sum can creep upward across a zero weight, which must never be drawn.
    totals = lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights, -1), 0), weights.ndim - 1)
    points = totals[..., -1:] * (1 - jax.random.uniform(key, (*weights.shape[:-1], count), weights.dtype))
    search = jnp.searchsorted if weights.ndim == 1 else jax.vmap(jnp.searchsorted)
    return with_jit(search)(totals, points).astype(jnp.int64)


@multinomial.checks
def _are_weights(weights: Array, *state: Array, count: int, replacement: bool) -> Fault:
    needed = 1 if replacement else count
    is_valid = jnp.all(jnp.isfinite(weights) & (weights >= 0)) & jnp.all((weights > 0).sum(-1) >= needed)
    return Fault(~is_valid, 0, f"the weights must be finite and not negative, with {needed} or more positive per row.")
