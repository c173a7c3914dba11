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
from dualmode.ops.tuned.columns import convolve_by_columns, suits_columns
from dualmode.ops.tuned.depthwise import depthwise
from dualmode.ops.tuned.layouts import with_channels_last
from dualmode.ops.tuned.products import product, product_with_transposed
from dualmode.ops.tuned.shifts import MOST_SHIFTS, largest_divisor, shifts, suits_rewrites, unshifted
from dualmode.ops.windows import Geometry

#: Groups are merged into dense blocks of at least this many input channels, and no more stock convolutions than this.
_LEAST_BLOCK_CHANNELS, _MOST_CONVOLUTIONS = 8, 8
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
    if groups > 1 and inputs == 1 and math.prod(window) <= MOST_SHIFTS:
        return depthwise(x, weight.reshape(*window, outputs), geometry)
    is_one_stride = max(geometry.strides) == 1
    if (is_one_stride or math.prod(window) <= MOST_SHIFTS) and suits_columns(x, window, geometry):
        blocks = largest_divisor(groups, x.shape[-1] // _LEAST_BLOCK_CHANNELS)
        return convolve_by_columns(x, _in_blocks(weight, groups, blocks), geometry)
    blocks = largest_divisor(groups, min(_MOST_CONVOLUTIONS, x.shape[-1] // _LEAST_FAST_CHANNELS))
    pairs = zip(jnp.split(x, blocks, -1), _in_blocks(weight, groups, blocks), strict=True)
    return jnp.concatenate([_stock_of_one_group(*pair, geometry) for pair in pairs], -1)


def _stock_of_one_group(x: Array, weight: Array, geometry: Geometry) -> Array:
    if max(weight.shape[-2:]) >= _LEAST_FAST_CHANNELS:
        return stock(x, weight, geometry, 1)
    outputs = weight.shape[-1]
    widened = jnp.pad(weight, [(0, 0)] * (weight.ndim - 1) + [(0, _LEAST_FAST_CHANNELS - outputs)])
    return _stored_apart(stock(x, widened, geometry, 1))[..., :outputs]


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


def _in_blocks(weight: Array, groups: int, blocks: int) -> Array:
    """`[blocks, *window, in, out]`, each a dense weight that holds its groups on the diagonal."""
    (*window, inputs, outputs), merged = weight.shape, groups // blocks
    by_block = jnp.moveaxis(weight.reshape(*window, 1, inputs, blocks, merged, outputs // groups), -3, 0)
    dense = jnp.where(np.eye(merged, dtype=bool)[:, None, :, None], by_block, 0) if merged > 1 else by_block
    return dense.reshape(blocks, *window, merged * inputs, outputs // blocks)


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
