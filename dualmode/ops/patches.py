"""Laying the windows of an image out as columns, and adding such columns back into an image."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from dualmode.ops.layouts import check_rank
from dualmode.ops.registry import ResultShapes, Shaped, register
from dualmode.ops.row_rules import on_features
from dualmode.ops.windows import Geometry, padded, shifts_of_padded

#: Pads an image whose channels are last. A tuned form brings its own.
Pad = Callable[[Array, Geometry], Array]


@register("image_to_columns", rows_independent=on_features)
def image_to_columns(
    x: Array,
    *,
    window: tuple[int, int],
    strides: tuple[int, int],
    padding: tuple[tuple[int, int], ...],
    dilations: tuple[int, int],
) -> Array:
    """From `[N, C, H, W]` to `[N, C * window area, windows]`."""
    return columns_by(padded, x, window=window, strides=strides, padding=padding, dilations=dilations)


def columns_by(
    pad: Pad,
    x: Array,
    *,
    window: tuple[int, int],
    strides: tuple[int, ...],
    padding: tuple[tuple[int, int], ...],
    dilations: tuple[int, ...],
) -> Array:
    check_rank(x.ndim, 2)
    geometry, count = Geometry(strides, padding, dilations, (1, 1)), math.prod(x.shape[:2])
    planes = pad(x.reshape(count, *x.shape[2:], 1), geometry)
    # One axis at a time: XLA would store every shift of the whole window, and then the result as well.
    across = jnp.stack(list(shifts_of_padded(planes, (1, window[1]), geometry._replace(strides=(1, strides[1])))), 1)
    planes = across.reshape(count * window[1], *across.shape[2:])
    down = list(shifts_of_padded(planes, (window[0], 1), geometry._replace(strides=(strides[0], 1))))
    places = math.prod(down[0].shape[1:])
    taps = jnp.stack([each.reshape(count, window[1], *each.shape[1:]) for each in down], 1)
    return taps.reshape(x.shape[0], x.shape[1] * math.prod(window), places)


@register("columns_to_image")
def columns_to_image(
    x: Array,
    *,
    sizes: tuple[int, int],
    window: tuple[int, int],
    strides: tuple[int, int],
    padding: tuple[tuple[int, int], ...],
    dilations: tuple[int, int],
) -> Array:
    """The adjoint of `image_to_columns`."""
    return image_by(padded, x, sizes=sizes, window=window, strides=strides, padding=padding, dilations=dilations)


def image_by(pad: Pad, x: Array, *, sizes: tuple[int, int], window: tuple[int, int], **sliding: Any) -> Array:
    area = math.prod(window)
    if x.ndim != 3 or x.shape[1] % area:
        raise ValueError(f"the input must be [batch, channels * {area}, windows].")
    image = jnp.zeros((x.shape[0], x.shape[1] // area, *sizes), x.dtype)
    columns, pullback = jax.vjp(lambda image: columns_by(pad, image, window=window, **sliding), image)
    if columns.shape != x.shape:
        raise ValueError(f"an image of {list(sizes)} has {columns.shape[2]} windows, but the input has {x.shape[2]}.")
    return pullback(x)[0]


@columns_to_image.infers
def _image_shape(x: Shaped, *, sizes: tuple[int, ...], window: tuple[int, ...], **attrs: object) -> ResultShapes:
    return [((x.shape[0], x.shape[1] // math.prod(window), *sizes), x.dtype)]
