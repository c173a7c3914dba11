"""Dropout."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_tuple

from dualmode.foundation.sizes import is_unknown
from dualmode.ops.registry import register
from dualmode.ops.row_rules import first_alone

_SELU_LIMIT = -1.7580993408473766


def _kept(key: Array, x: Array, p: float, axes: tuple[int, ...] | None) -> Array:
    varying = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim)
    shape = [size if axis in varying else 1 for axis, size in enumerate(x.shape)]
    count = math.prod(shape)
    if not is_unknown(count) and count > 2**32:  # beyond that the hash repeats itself
        return jax.random.uniform(key, shape, jnp.float32) >= p
    # A keyed hash of each position fuses into its consumers. JAX's generator costs more than the layer around it.
    first, second = jax.random.key_data(key)
    bits = _mixed(_mixed(lax.iota(np.uint32, count).reshape(shape) ^ first) + second)
    return (bits >> 8) >= np.uint32(round(p * 2**24))


def _mixed(x: Array) -> Array:
    """A bijection of 32 bits in which every bit affects every other. The constants are Chris Wellons's lowbias32."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


# An element's random bits follow from its flat position, which rows added at the end do not move.
@register("dropout", random=True, training_attr="training", rows_independent=first_alone)
def dropout(key: Array, x: Array, *, p: float, axes: tuple[int, ...] | None, upscale: bool, training: bool) -> Array:
    """The mask varies along `axes`, by default all. Without `upscale`, it is inference that scales."""
    if not training:
        return x if upscale else x * (1 - p)
    return jnp.where(_kept(key, x, p, axes), x / (1 - p) if upscale and p < 1 else x, 0)


@register("alpha_dropout", random=True, training_attr="training")
def alpha_dropout(key: Array, x: Array, *, p: float, axes: tuple[int, ...] | None, training: bool) -> Array:
    """Dropped elements take SELU's lower limit, and an affine map restores zero mean and unit variance."""
    if not training:
        return x
    if p == 1:
        return jnp.zeros_like(x)
    scale = ((1 - p) * (1 + p * _SELU_LIMIT**2)) ** -0.5
    return scale * (jnp.where(_kept(key, x, p, axes), x, _SELU_LIMIT) - p * _SELU_LIMIT)
