"""Convolutions as matrix products with gathered windows. Inputs are `[groups, batch, *sizes, channels]`.

Weights are `[groups, *window, in, out]`. XLA's CPU gather copies a row of a window at a time, several times faster than
it joins shifted copies, and its products are two or three times as fast as its convolutions of the same work.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops import convolution, loops
from dualmode.ops.tuned.products import gram, wide_matmul
from dualmode.ops.tuned.shifts import largest_divisor, padded, unshifted, windows_at
from dualmode.ops.windows import Geometry

#: The windows of so many images are gathered at a time as have about this many elements, and of none that has more.
_ELEMENTS_AT_A_TIME, _MOST_ELEMENTS = 2**22, 2**24
#: From this many channels on, XLA's own convolution of one group is as fast, and stores no windows. Below, it
#: uses one thread.
_MANY_CHANNELS = 128
#: A product computes this many columns at once, and gathering an element costs as much as this many columns.
_LANES, _GATHER_COST = 16, 24


def suits_columns(x: Array, window: Sequence[int], geometry: Geometry) -> bool:
    """For `x` with its groups still among its channels."""
    elements = math.prod(x.shape[1:]) * math.prod(window) // math.prod(geometry.strides)
    return geometry.only_pads and set(geometry.dilations) == {1} and elements <= _MOST_ELEMENTS


def convolve_by_columns(x: Array, weight: Array, geometry: Geometry) -> Array:
    """Takes and gives `[batch, *sizes, channels]`."""
    by_group = jnp.moveaxis(x.reshape(*x.shape[:-1], len(weight), -1), -2, 0)
    y = jnp.moveaxis(_convolve(by_group, weight, geometry), 0, -2)
    return y.reshape(*y.shape[:-2], -1)


def _forward(x: Array, weight: Array, geometry: Geometry, is_gradient: bool = False) -> Array:
    groups, *window, inputs, outputs = weight.shape
    if groups == 1 and min(inputs, outputs) >= _MANY_CHANNELS:
        return convolution.stock(x[0], weight[0], geometry, 1, channels_last=True, is_laid_out=True)[None]
    fold = _best_fold(_counts(x, window, geometry)[-1], window[-1], geometry.strides[-1], outputs)
    folded, unfolded = (functools.partial(_multiplied, geometry=geometry, fold=each) for each in (fold, 1))
    if fold == 1 or is_gradient:
        return folded(x, weight)
    # The zeros of a banded weight would spread an infinity beyond its windows.
    return loops.with_jit(lax.cond)(jnp.isfinite(x.sum()), folded, unfolded, x, weight)


def _multiplied(x: Array, weight: Array, geometry: Geometry, fold: int) -> Array:
    groups, *window, _, outputs = weight.shape
    counts, matrices = _counts(x, window, geometry), _banded(weight, fold, geometry.strides[-1])

    def of_images(images: Array) -> Array:
        y = _product(wide_matmul, _columns(images, window, geometry, fold), matrices).astype(x.dtype)
        return y.reshape(groups, -1, *counts, outputs)

    pieces = _in_pieces(window, geometry, x)[0]
    if len(pieces) == 1:
        return of_images(x)
    return jnp.moveaxis(loops.map_rows(of_images, pieces), 0, 1).reshape(groups, -1, *counts, outputs)


def _input_gradient(x: Array, weight: Array, cotangent: Array, geometry: Geometry) -> Array:
    groups, *window, inputs, outputs = weight.shape
    if max(geometry.strides) == 1:
        margins = tuple((w - 1 - pad[0], w - 1 - pad[1]) for w, pad in zip(window, geometry.padding, strict=True))
        flipped = jnp.flip(weight, range(1, len(window) + 1)).mT
        return _forward(cotangent, flipped, geometry._replace(padding=margins), is_gradient=True)
    # A convolution would multiply mostly zeros.
    matrices = weight.reshape(groups, -1, outputs).mT
    columns = _product(wide_matmul, cotangent.reshape(groups, -1, outputs), matrices).astype(x.dtype)
    columns, like = columns.reshape(-1, *cotangent.shape[2:-1], columns.shape[-1]), x.reshape(-1, *x.shape[2:])
    summed = unshifted(lambda at, each: each[..., at * inputs : (at + 1) * inputs], [columns], window, geometry, like)
    return summed.reshape(x.shape)


def _weight_gradient(x: Array, weight: Array, cotangent: Array, geometry: Geometry) -> Array:
    (groups, *window, _, outputs), stride = weight.shape, geometry.strides[-1]
    fold = _best_fold(cotangent.shape[-2], window[-1], stride, outputs)

    def of_images(images: Array, seeds: Array) -> Array:
        return _product(gram, seeds.reshape(groups, -1, fold * outputs), _columns(images, window, geometry, fold))

    pieces = _in_pieces(window, geometry, x, cotangent)
    if len(pieces[0]) == 1:
        total = of_images(x, cotangent)
    else:
        shape = jax.eval_shape(of_images, pieces[0][0], pieces[1][0]).shape
        zeros = jnp.zeros(shape, jnp.promote_types(x.dtype, jnp.float32))
        total = loops.scan(lambda total, piece: (total + of_images(*piece), None), zeros, pieces)[0]
    total = lax.optimization_barrier(total).reshape(groups, fold, outputs, *window[:-1], -1, weight.shape[-2])
    bands = (total[:, at, ..., at * stride : at * stride + window[-1], :] for at in range(fold))
    return jnp.moveaxis(functools.reduce(jnp.add, bands), 1, -1).astype(weight.dtype)


def _pull_back(geometry: Geometry, inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    return _input_gradient(*inputs, cotangent, geometry), _weight_gradient(*inputs, cotangent, geometry)


_convolve = jax.custom_vjp(lambda x, weight, geometry: _forward(x, weight, geometry), nondiff_argnums=(2,))
_convolve.defvjp(lambda x, weight, geometry: (_forward(x, weight, geometry), (x, weight)), _pull_back)


def _product(multiply: Callable[[Array, Array], Array], left: Array, right: Array) -> Array:
    """One for each group. XLA's batched product is the slower."""
    return multiply(left[0], right[0])[None] if len(left) == 1 else multiply(left, right)


def _counts(x: Array, window: Sequence[int], geometry: Geometry) -> list[int]:
    axes = zip(x.shape[2:-1], window, geometry.strides, geometry.padding, strict=True)
    return [(size + sum(pad) - width) // stride + 1 for size, width, stride, pad in axes]


def _columns(x: Array, window: Sequence[int], geometry: Geometry, fold: int) -> Array:
    """`[groups, positions, elements]`, where each `fold` neighbours along the last axis share one wider window."""
    (*counts, count), (*strides, stride), channels = _counts(x, window, geometry), geometry.strides, x.shape[-1]
    images = padded(x.reshape(-1, *x.shape[2:]), geometry)
    starts = [range(len(images)), *(range(0, each * step, step) for each, step in zip(counts, strides, strict=True))]
    starts.append(range(0, count * stride * channels, fold * stride * channels))
    sizes = *window[:-1], (window[-1] + (fold - 1) * stride) * channels
    gathered = windows_at(images.reshape(*images.shape[:-2], -1), starts, sizes)
    return lax.optimization_barrier(gathered).reshape(len(x), -1, math.prod(sizes))


def _best_fold(count: int, width: int, stride: int, outputs: int) -> int:
    """With few channels, several neighbouring positions fill a product's lanes better than one."""

    def cost(fold: int) -> float:
        return (width + (fold - 1) * stride) / fold * (math.ceil(fold * outputs / _LANES) * _LANES + _GATHER_COST)

    return min((fold for fold in range(1, _LANES // 2 + 1) if count % fold == 0), key=cost)


def _banded(weight: Array, fold: int, stride: int) -> Array:
    """`[groups, elements, fold * out]`"""
    margins = [(0, 0)] * (weight.ndim - 3)
    copies = [
        jnp.pad(weight, [*margins, (at * stride, (fold - 1 - at) * stride), (0, 0), (0, 0)]) for at in range(fold)
    ]
    return jnp.concatenate(copies, -1).reshape(len(weight), -1, fold * weight.shape[-1])


def _in_pieces(window: Sequence[int], geometry: Geometry, x: Array, *others: Array) -> list[Array]:
    """Each array with a new first axis, over which its images are dealt."""
    batch = x.shape[1]
    elements = x.size // batch * math.prod(window) // math.prod(geometry.strides)
    images = largest_divisor(batch, _ELEMENTS_AT_A_TIME // max(elements, 1))
    return [jnp.moveaxis(each.reshape(len(x), -1, images, *each.shape[2:]), 1, 0) for each in (x, *others)]
