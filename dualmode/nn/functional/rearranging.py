"""Moving the elements of images between their spatial, channel and time axes."""

from __future__ import annotations

import math
from typing import Any

from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints
from dualmode.nn.annotations import Sizes
from dualmode.nn.functional.padding import pad
from dualmode.nn.functional.windows import is_channels_last, per_axis, positive_per_axis
from dualmode.ops import patches
from dualmode.tensor import concat

__all__ = ["channel_shuffle", "fold", "pixel_shuffle", "pixel_unshuffle", "temporal_shift", "unfold"]


def _patch_attrs(kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> dict[str, Any]:
    flat = sizes_attr(paddings)
    top, left, bottom, right = flat if len(flat) == 4 else per_axis(flat, 2) * 2
    return {
        "window": positive_per_axis(kernel_sizes, 2, "kernel_sizes"),
        "strides": positive_per_axis(strides, 2, "strides"),
        "padding": ((top, bottom), (left, right)),
        "dilations": positive_per_axis(dilations, 2, "dilations"),
    }


def unfold(
    x: Tensor, kernel_sizes: Ints, strides: Ints = 1, paddings: Ints = 0, dilations: Ints = 1, name: str | None = None
) -> Tensor:
    """An image's windows as columns: [N, C * window area, windows]. Four paddings are top, left, bottom, right."""
    return apply(patches.image_to_columns, x, **_patch_attrs(kernel_sizes, strides, paddings, dilations))


def fold(
    x: Tensor,
    output_sizes: Sizes,
    kernel_sizes: Ints,
    strides: Ints = 1,
    paddings: Ints = 0,
    dilations: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Put columns back where `unfold` took them from, adding those that overlap."""
    attrs = _patch_attrs(kernel_sizes, strides, paddings, dilations)
    return apply(patches.columns_to_image, x, sizes=per_axis(output_sizes, 2), **attrs)


def _channels_first(x: Tensor, data_format: str) -> Tensor:
    if x.ndim != 4:
        raise ValueError(f"The input must be a batch of images, with 4 axes, not {x.ndim}.")
    return x.transpose([0, 3, 1, 2]) if is_channels_last(data_format) else x


def _in_format(x: Tensor, data_format: str) -> Tensor:
    return x.transpose([0, 2, 3, 1]) if is_channels_last(data_format) else x


def _divided(size: int, factor: int, what: str) -> int:
    if is_fixed(factor) and (factor < 1 or (is_fixed(size) and size % factor)):
        raise ValueError(f"The {what}, {size}, cannot be divided into groups of {factor}.")
    return size // factor


def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Spread each `upscale_factor ** 2` channels over a square of pixels."""
    x, factor = _channels_first(x, data_format), upscale_factor
    batch, channels, height, width = x.shape
    channels = _divided(channels, factor * abs(factor), "number of channels")
    y = x.reshape([batch, channels, factor, factor, height, width]).transpose([0, 1, 4, 2, 5, 3])
    return _in_format(y.reshape([batch, channels, height * factor, width * factor]), data_format)


def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    x, factor = _channels_first(x, data_format), downscale_factor
    batch, channels, height, width = x.shape
    height, width = _divided(height, factor, "height"), _divided(width, factor, "width")
    y = x.reshape([batch, channels, height, factor, width, factor]).transpose([0, 1, 3, 5, 2, 4])
    return _in_format(y.reshape([batch, channels * factor * factor, height, width]), data_format)


def channel_shuffle(x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Interleave `groups` groups of channels."""
    x = _channels_first(x, data_format)
    batch, channels, height, width = x.shape
    y = x.reshape([batch, groups, _divided(channels, groups, "number of channels"), height, width])
    return _in_format(y.transpose([0, 2, 1, 3, 4]).reshape(x.shape), data_format)


def temporal_shift(
    x: Tensor, seg_num: int, shift_ratio: float = 0.25, name: str | None = None, data_format: str = "NCHW"
) -> Tensor:
    """In clips of `seg_num` frames, take one share of the channels from the frame before and one from the next."""
    if not 0 <= shift_ratio <= 0.5:
        raise ValueError(f"shift_ratio must be between 0 and 0.5, not {shift_ratio}.")
    x = _channels_first(x, data_format)
    frames, channels, height, width = x.shape
    clips = x.reshape([_divided(frames, seg_num, "number of frames"), seg_num, channels, height, width])
    clips = pad(clips, [0, 0, 1, 1, 0, 0, 0, 0, 0, 0])
    first, second = math.floor(channels * shift_ratio), math.floor(channels * 2 * shift_ratio)
    parts = [clips[:, :-2, :first], clips[:, 2:, first:second], clips[:, 1:-1, second:]]
    return _in_format(concat(parts, 2).reshape(x.shape), data_format)
