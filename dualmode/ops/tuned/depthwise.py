"""A convolution of each channel by itself, as shifted multiply-adds. Weights are `[*window, channels]`."""

from __future__ import annotations

import functools
import itertools

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops.tuned.shifts import largest_divisor, padded, shifts, unshifted, windows_at
from dualmode.ops.windows import Geometry

_TERMS = 4


def _summed(x: Array, weight: Array, geometry: Geometry) -> Array:
    pairs = zip(shifts(x, weight.shape[:-1], geometry), weight.reshape(-1, weight.shape[-1]), strict=True)
    return functools.reduce(jnp.add, (shifted * tap for shifted, tap in pairs))


def _pull_back(geometry: Geometry, inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, weight = inputs
    taps, cotangent = weight.reshape(-1, weight.shape[-1]), lax.optimization_barrier(cotangent)
    for_x = unshifted(lambda element, each: each * taps[element], [cotangent], weight.shape[:-1], geometry, x)
    return lax.optimization_barrier(for_x), _weight_gradient(padded(x, geometry), cotangent, weight.shape[:2], geometry)


def _weight_gradient(x: Array, cotangent: Array, window: tuple[int, ...], geometry: Geometry) -> Array:
    """A reduction would first store every window. So several are added up as they are gathered."""
    (batch, height, width, channels), (row_gap, gap) = cotangent.shape, geometry.dilations
    images = batch // largest_divisor(batch, _TERMS)
    rows = height // largest_divisor(height, _TERMS * images // batch)
    sizes = (window[0] - 1) * row_gap + 1, (window[1] - 1) * gap + 1, channels
    (down, across), terms = geometry.strides, []
    for image, row in itertools.product(range(0, batch, images), range(0, height, rows)):
        part = x[image : image + images, row * down :]
        starts = range(images), range(0, rows * down, down), range(0, width * across, across)
        found = windows_at(part, starts, sizes)[:, :, :, ::row_gap, ::gap]
        terms.append(found * cotangent[image : image + images, row : row + rows, :, None, None])
    return lax.optimization_barrier(functools.reduce(jnp.add, terms)).sum((0, 1, 2))


_with_pullback = jax.custom_vjp(_summed, nondiff_argnums=(2,))
# In training the result has several consumers, into each of which XLA would fuse the whole sum.
_with_pullback.defvjp(lambda x, w, geometry: (lax.optimization_barrier(_summed(x, w, geometry)), (x, w)), _pull_back)


def depthwise(x: Array, weight: Array, geometry: Geometry) -> Array:
    wide = jnp.promote_types(x.dtype, jnp.float32)
    repeated = jnp.repeat(x, weight.shape[-1] // x.shape[-1], -1).astype(wide)
    function = _with_pullback if x.ndim == 4 and geometry.only_pads else _summed
    return function(repeated, weight.astype(wide), geometry).astype(x.dtype)
