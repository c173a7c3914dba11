"""Convolutions for XLA on the CPU. Inputs have channels last.

XLA's stock CPU convolution is many times slower than it need be for groups, for windows of one element and for few
channels, so those are written in other terms.
"""

from __future__ import annotations

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.ops import convolution
from dualmode.ops.tuned.depthwise import depthwise
from dualmode.ops.tuned.layouts import with_channels_last
from dualmode.ops.tuned.products import product, product_with_transposed
from dualmode.ops.tuned.shifts import MOST_SHIFTS, shifts, suits_rewrites, unshifted
from dualmode.ops.windows import Geometry

#: Groups are merged into dense convolutions of at least this many input channels, and no more convolutions than this.
_LEAST_BLOCK_CHANNELS, _MOST_BLOCKS = 32, 8
#: With fewer channels on both sides, XLA passes over its fast library.
_LEAST_FAST_CHANNELS = 17


def convolve_stored(x: Array, weight: Array, geometry: Geometry, groups: int) -> Array:
    """`weight` is `[out, in / groups, *window]`, as a layer stores it."""
    window = weight.shape[2:]
    if not suits_rewrites(x, weight):
        return stock(x, window_first(weight), geometry, groups)
    positions, taps = math.prod(x.shape[:-1]) // math.prod(geometry.strides), math.prod(window)
    # Where the weight outweighs the patches, it is they that get rearranged.
    if groups == 1 and geometry.only_pads and (taps == 1 or (taps <= MOST_SHIFTS and positions <= 2 * len(weight))):
        return product_with_transposed(_patches(x, window, geometry), weight.reshape(len(weight), -1))
    return convolve(x, _stored_apart(window_first(_stored_apart(weight))), geometry, groups)


def window_first(weight: Array) -> Array:
    return jnp.moveaxis(weight, (0, 1), (-1, -2))


@jax.custom_vjp
def _stored_apart(x: Array) -> Array:
    """Keeps XLA from fusing a slow transpose into each of its consumers, in either direction."""
    return lax.optimization_barrier(x)


_stored_apart.defvjp(lambda x: (_stored_apart(x), None), lambda _, cotangent: (_stored_apart(cotangent),))


def convolve(x: Array, weight: Array, geometry: Geometry, groups: int) -> Array:
    """`weight` is `[*window, in / groups, out]`."""
    if not suits_rewrites(x, weight):
        return stock(x, weight, geometry, groups)
    *window, inputs, outputs = weight.shape
    if groups == 1 and math.prod(window) == 1:
        return product(next(shifts(x, window, geometry)), weight.reshape(inputs, outputs))
    if groups == 1:
        return (
            _dense(x, weight, geometry)
            if geometry.only_pads and math.prod(window) <= MOST_SHIFTS
            else stock(x, weight, geometry, 1)
        )
    if inputs == 1 and math.prod(window) <= MOST_SHIFTS:
        return depthwise(x, weight.reshape(*window, outputs), geometry)
    return _block_diagonal(x, weight, geometry, groups)


def stock(x: Array, weight: Array, geometry: Geometry, groups: int) -> Array:
    return convolution.stock(x, weight, geometry, groups, channels_last=True, is_laid_out=True)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _patches(x: Array, window: tuple[int, ...], geometry: Geometry) -> Array:
    """What each output position reads, ordered by channel and then by the window's element."""
    stacked = jnp.stack(list(shifts(x, window, geometry)), -1)
    return stacked.reshape(*stacked.shape[:-2], -1)


def _patches_pullback(window: tuple[int, ...], geometry: Geometry, x: Array, cotangent: Array) -> tuple[Array]:
    taps = math.prod(window)
    return (unshifted(lambda element, each: each[..., element::taps], [cotangent], window, geometry, x),)


_patches.defvjp(lambda x, window, geometry: (_patches(x, window, geometry), x), _patches_pullback)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _dense(x: Array, weight: Array, geometry: Geometry) -> Array:
    outputs = weight.shape[-1]
    if max(weight.shape[-2:]) >= _LEAST_FAST_CHANNELS:
        return stock(x, weight, geometry, 1)
    widened = jnp.pad(weight, [(0, 0)] * (weight.ndim - 1) + [(0, _LEAST_FAST_CHANNELS - outputs)])
    return lax.optimization_barrier(stock(x, widened, geometry, 1))[..., :outputs]


def _dense_pullback(geometry: Geometry, inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, weight = inputs
    *window, channels, outputs = weight.shape
    for_x, for_weight = jax.vjp(lambda *both: stock(*both, geometry, 1), x, weight)[1](cotangent)  # type: ignore[call-arg]
    if max(geometry.strides) > 1:  # the stock gradient would convolve mostly zeros
        columns = jnp.matmul(cotangent, weight.reshape(-1, outputs).T)
        for_x = unshifted(
            lambda at, each: each[..., at * channels : (at + 1) * channels], [columns], window, geometry, x
        )
    elif max(channels, outputs) < _LEAST_FAST_CHANNELS:
        reaches = [(width - 1) * step for width, step in zip(window, geometry.dilations, strict=True)]
        margins = tuple((far - pad[0], far - pad[1]) for far, pad in zip(reaches, geometry.padding, strict=True))
        for_x = convolve(cotangent, jnp.flip(weight, range(len(window))).mT, geometry._replace(padding=margins), 1)
    return for_x, for_weight


_dense.defvjp(lambda x, weight, geometry: (_dense(x, weight, geometry), (x, weight)), _dense_pullback)


def _block_diagonal(x: Array, weight: Array, geometry: Geometry, groups: int) -> Array:
    *window, inputs, outputs = weight.shape
    most = min(_MOST_BLOCKS, max(1, x.shape[-1] // _LEAST_BLOCK_CHANNELS))
    blocks = max(count for count in range(1, most + 1) if groups % count == 0)
    merged = groups // blocks
    on_diagonal = np.eye(merged, dtype=bool)[:, None, :, None]
    results = []
    for part, filters in zip(jnp.split(x, blocks, -1), jnp.split(weight, blocks, -1), strict=True):
        dense = jnp.where(on_diagonal, filters.reshape(*window, 1, inputs, merged, outputs // groups), 0)
        results.append(convolve(part, dense.reshape(*window, merged * inputs, outputs // blocks), geometry, 1))
    return jnp.concatenate(results, -1)


def _convolve_rearranged(x: Array, weight: Array, geometry: Geometry, groups: int) -> Array:
    """For a weight that has just been rearranged, so that another transpose costs nothing."""
    return convolve(x, window_first(weight), geometry, groups)


convolution.conv.tunes("cpu")(with_channels_last(functools.partial(convolution.conv_by, convolve_stored)))
convolution.laid_out_conv.tunes("cpu")(
    with_channels_last(functools.partial(convolution.conv_by, convolve, is_laid_out=True))
)
convolution.conv_transpose.tunes("cpu")(
    with_channels_last(functools.partial(convolution.conv_transpose_by, _convolve_rearranged))
)
