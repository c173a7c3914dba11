"""Convolution over any number of spatial axes. Weights are `[out, in / groups, *window]`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.sizes import at_least, is_unknown
from dualmode.ops.layouts import along, channel_axis, spatial_axes, spatial_sizes
from dualmode.ops.registry import Op, register
from dualmode.ops.row_rules import on_features
from dualmode.ops.windows import Geometry, Padding, check_window_fits

#: From the input, the weight, the geometry and the number of groups. A tuned form brings its own.
Convolve = Callable[[Array, Array, Geometry, int], Array]


def stock(
    x: Array, weight: Array, geometry: Geometry, groups: int, channels_last: bool, is_laid_out: bool = False
) -> Array:
    """XLA's own convolution. A weight that `is_laid_out` is `[*window, in / groups, out]`."""
    axes = (0, channel_axis(x, channels_last), *spatial_axes(x, channels_last))
    weight_axes = (x.ndim - 1, x.ndim - 2, *range(x.ndim - 2)) if is_laid_out else tuple(range(x.ndim))
    layouts = lax.ConvDimensionNumbers(axes, weight_axes, axes)
    strides, padding, dilations, spacings = geometry
    return lax.conv_general_dilated(x, weight, strides, padding, spacings, dilations, layouts, groups)


@register("conv", precision="low", rows_independent=on_features)
def conv(
    x: Array,
    weight: Array,
    *bias: Array,
    strides: tuple[int, ...],
    padding: Padding,
    dilations: tuple[int, ...],
    groups: int,
    channels_last: bool,
) -> Array:
    convolve = functools.partial(stock, channels_last=channels_last)
    sliding: dict[str, Any] = {"strides": strides, "padding": padding, "dilations": dilations}
    return conv_by(convolve, x, weight, *bias, groups=groups, channels_last=channels_last, **sliding)


def _laid_out_conv(x: Array, *operands: Array, channels_last: bool, **attrs: Any) -> Array:
    convolve = functools.partial(stock, channels_last=channels_last, is_laid_out=True)
    return conv_by(convolve, x, *operands, channels_last=channels_last, is_laid_out=True, **attrs)


#: `conv` for a weight of `[*window, in / groups, out]`. Not in the registry, since no file may name it.
laid_out_conv = Op("laid_out_conv", _laid_out_conv, precision="low", rows_independent=on_features)


def conv_by(
    convolve: Convolve,
    x: Array,
    weight: Array,
    *bias: Array,
    strides: tuple[int, ...],
    padding: Padding,
    dilations: tuple[int, ...],
    groups: int,
    channels_last: bool,
    is_laid_out: bool = False,
) -> Array:
    outputs, inputs, *window = (*weight.shape[:-3:-1], *weight.shape[:-2]) if is_laid_out else weight.shape
    _check_operands(x, weight, inputs * groups, outputs, groups, channels_last)
    if isinstance(padding, str):
        spans = [(width - 1) * step + 1 for width, step in zip(window, dilations, strict=True)]
        padding = tuple(lax.padtype_to_pads(spatial_sizes(x, channels_last), spans, strides, padding))
    y = convolve(x, weight, Geometry(strides, padding, dilations, (1,) * len(strides)), groups)
    return _finished(y, bias, channels_last)


@register("conv_transpose", precision="low", rows_independent=on_features)
def conv_transpose(
    x: Array,
    weight: Array,
    *bias: Array,
    strides: tuple[int, ...],
    padding: Padding,
    dilations: tuple[int, ...],
    groups: int,
    output_padding: tuple[int, ...],
    output_size: tuple[int, ...] | None,
    channels_last: bool,
) -> Array:
    """The adjoint of `conv`. Here the weight is `[in, out / groups, *window]`."""
    convolve = functools.partial(stock, channels_last=channels_last)
    attrs: dict[str, Any] = {"strides": strides, "padding": padding, "dilations": dilations, "groups": groups}
    attrs |= {"output_padding": output_padding, "output_size": output_size, "channels_last": channels_last}
    return conv_transpose_by(convolve, x, weight, *bias, **attrs)


def conv_transpose_by(
    convolve: Convolve,
    x: Array,
    weight: Array,
    *bias: Array,
    strides: tuple[int, ...],
    padding: Padding,
    dilations: tuple[int, ...],
    groups: int,
    output_padding: tuple[int, ...],
    output_size: tuple[int, ...] | None,
    channels_last: bool,
) -> Array:
    _check_operands(x, weight, weight.shape[0], weight.shape[0], groups, channels_last)
    spatial, window = spatial_sizes(x, channels_last), weight.shape[2:]
    if isinstance(padding, str):  # as in Paddle, that of a convolution of this input, not of this output
        padding, dilations = tuple(lax.padtype_to_pads(spatial, window, strides, padding)), (1,) * len(window)
    pads = []
    for axis, (before, after) in enumerate(padding):
        reach = (window[axis] - 1) * dilations[axis]
        least = (spatial[axis] - 1) * strides[axis] + reach + 1 - before - after
        extra = output_padding[axis] if output_size is None else output_size[axis] - least
        most = max(strides[axis], dilations[axis]) - 1
        if not (at_least(extra, 0) and at_least(most, extra)):
            raise ValueError(
                f"output_size or output_padding asks for {least + extra} along spatial axis {axis}, but this input "
                f"and stride allow only {least} to {least + most}."
            )
        # A convolution's padding must be numbers, so an open size is cut from the largest that it can be.
        pads.append((reach - before, reach - after + (most if output_size and is_unknown(extra) else extra)))
    grouped = jnp.flip(weight, range(2, weight.ndim)).reshape(groups, -1, *weight.shape[1:])
    weight = grouped.swapaxes(1, 2).reshape(-1, grouped.shape[1], *window)
    y = convolve(x, weight, Geometry((1,) * len(window), tuple(pads), dilations, strides), groups)
    for axis, size in zip(spatial_axes(y, channels_last), output_size or (), strict=False):
        if y.shape[axis] != size:
            y = jnp.take(y, jnp.arange(size), axis)
    return _finished(y, bias, channels_last)


def _check_operands(x: Array, weight: Array, channels: int, filters: int, groups: int, channels_last: bool) -> None:
    if x.ndim != weight.ndim:
        raise ValueError(f"the input must have {weight.ndim} axes: batch, channels and {weight.ndim - 2} spatial.")
    if x.dtype != weight.dtype:
        raise TypeError(f"the input must have the weight's dtype. Convert it with astype('{weight.dtype}').")
    if (given := x.shape[channel_axis(x, channels_last)]) != channels:
        raise ValueError(f"the input must have {channels} channels, but it has {given}.")
    if groups < 1 or filters % groups:
        raise ValueError(f"the weight's first size, {filters}, must be a multiple of groups ({groups}).")


def _finished(y: Array, bias: tuple[Array, ...], channels_last: bool) -> Array:
    check_window_fits(spatial_sizes(y, channels_last))
    return y + along(bias[0], channel_axis(y, channels_last), y.ndim) if bias else y
