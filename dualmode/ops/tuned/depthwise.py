"""A convolution of each channel by itself, as shifted multiply-adds. Weights are `[*window, channels]`."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops import loops
from dualmode.ops.tuned.shifts import padded, shifts, unshifted
from dualmode.ops.windows import Geometry


def _summed(x: Array, weight: Array, geometry: Geometry) -> Array:
    pairs = zip(shifts(x, weight.shape[:-1], geometry), weight.reshape(-1, weight.shape[-1]), strict=True)
    return functools.reduce(jnp.add, (shifted * tap for shifted, tap in pairs))


def _pull_back(geometry: Geometry, inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, weight = inputs
    taps = weight.reshape(-1, weight.shape[-1])
    for_x = unshifted(lambda element, each: each * taps[element], [cotangent], weight.shape[:-1], geometry, x)
    return lax.optimization_barrier(for_x), _weight_gradient(padded(x, geometry), cotangent, weight.shape[:2], geometry)


def _weight_gradient(x: Array, cotangent: Array, window: tuple[int, ...], geometry: Geometry) -> Array:
    """One output row at a time, which stays in cache. A reduction would first store every shift of the whole input."""
    (batch, height, width, channels), (down, across), (row_gap, gap) = (
        cotangent.shape,
        geometry.strides,
        geometry.dilations,
    )
    span = (window[0] - 1) * row_gap + 1

    def add_row(number: Array, totals: list[Array]) -> list[Array]:
        image, row = lax.div(number, height), lax.rem(number, height)
        options = {"allow_negative_indices": False}
        seeds = lax.dynamic_slice(cotangent, (image, row, 0, 0), (1, 1, width, channels), **options)[0]
        rows = lax.dynamic_slice(x, (image, row * down, 0, 0), (1, span, *x.shape[2:]), **options)[0, ::row_gap]
        return [total + rows[:, at * gap :: across][:, :width] * seeds for at, total in enumerate(totals)]

    zeros = jnp.zeros((window[0], width, channels), x.dtype)
    return jnp.stack([each.sum(1) for each in loops.fori_loop(0, batch * height, add_row, [zeros] * window[1])], 1)


_with_pullback = jax.custom_vjp(_summed, nondiff_argnums=(2,))
# In training the result has several consumers, into each of which XLA would fuse the whole sum.
_with_pullback.defvjp(lambda x, w, geometry: (lax.optimization_barrier(_summed(x, w, geometry)), (x, w)), _pull_back)


def depthwise(x: Array, weight: Array, geometry: Geometry) -> Array:
    wide = jnp.promote_types(x.dtype, jnp.float32)
    repeated = jnp.repeat(x, weight.shape[-1] // x.shape[-1], -1).astype(wide)
    function = _with_pullback if x.ndim == 4 and geometry.only_pads else _summed
    return function(repeated, weight.astype(wide), geometry).astype(x.dtype)
