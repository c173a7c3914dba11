"""Resizing and rearranging images."""

from __future__ import annotations

from typing import Any

from dualmode import tensor as T
from dualmode.core.annotations import ShapeLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activate, separate
from dualmode.foundation import legacy
from dualmode.nn import functional as F
from dualmode.nn.functional import early, unfold
from dualmode.nn.functional.windows import is_channels_last, per_axis
from dualmode.ops import resizing
from dualmode.static.nn.common import declared_sizes

__all__ = [
    "affine_channel",
    "affine_grid",
    "grid_sampler",
    "image_resize",
    "image_resize_short",
    "interpolate",
    "lrn",
    "pad2d",
    "pixel_shuffle",
    "resize_bilinear",
    "resize_nearest",
    "resize_trilinear",
    "shuffle_channel",
    "space_to_depth",
    "temporal_shift",
    "unfold",
]


def image_resize(
    input: Tensor,
    out_shape: ShapeLike | None = None,
    scale: Any = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: ShapeLike | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Resize to `actual_shape`, else to `out_shape`, else by `scale`. The corners are aligned by default."""
    kinds = {"NEAREST": "nearest", "LINEAR": "linear", "BILINEAR": "linear", "TRILINEAR": "linear", "BICUBIC": "cubic"}
    if resample.upper() not in kinds:
        raise ValueError(f"resample must be one of {', '.join(kinds)}, not {resample!r}.")
    sizes, kind = out_shape if actual_shape is None else actual_shape, kinds[resample.upper()]
    if sizes is None and scale is None:
        raise ValueError("Resizing needs out_shape or scale.")
    return apply(
        resizing.resize,
        input,
        sizes=None if sizes is None else per_axis(sizes, input.ndim - 2),
        scales=per_axis(scale, input.ndim - 2) if sizes is None else None,
        mode=kind,
        align_corners=bool(align_corners),
        half_pixel=not align_corners and (align_mode == 0 or kind == "cubic"),
        channels_last=is_channels_last(data_format),
        recompute_scales=True,
        lone_at_start=legacy.is_on,
    )


interpolate = image_resize


def resize_bilinear(
    input: Tensor,
    out_shape: ShapeLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: ShapeLike | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """`image_resize`, linear along two axes."""
    return image_resize(input, out_shape, scale, name, "BILINEAR", actual_shape, align_corners, align_mode, data_format)


def resize_trilinear(
    input: Tensor,
    out_shape: ShapeLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: ShapeLike | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
) -> Tensor:
    """`image_resize`, linear along three axes."""
    return image_resize(
        input, out_shape, scale, name, "TRILINEAR", actual_shape, align_corners, align_mode, data_format
    )


def resize_nearest(
    input: Tensor,
    out_shape: ShapeLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: ShapeLike | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    """`image_resize`, by the nearest pixel."""
    return image_resize(input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format)


def image_resize_short(input: Tensor, out_short_len: int, resample: str = "BILINEAR") -> Tensor:
    """Resize so that the shorter side is `out_short_len`, keeping the aspect ratio."""
    sides = declared_sizes(input, slice(2, None))
    return image_resize(input, [int(side * out_short_len / min(sides) + 0.5) for side in sides], resample=resample)


def pad2d(
    input: Tensor,
    paddings: ShapeLike = (0, 0, 0, 0),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Pad by [top, bottom, left, right], with a "constant", the image's "reflect"ion, or its "edge"."""
    if mode not in ("constant", "reflect", "edge"):
        raise ValueError(f"mode must be 'constant', 'reflect' or 'edge', not {mode!r}.")
    top, bottom, left, right = sizes_attr(paddings)
    return F.pad(input, [left, right, top, bottom], mode.replace("edge", "replicate"), pad_value, data_format)


def affine_channel(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: str | None = None,
) -> Tensor:
    """`x * scale + bias`, with one value of each for each channel."""
    shape = [-1] if data_layout == "NHWC" else [-1, *[1] * (x.ndim - 2)]
    scaled = T.assign(x) if scale is None else x * scale.reshape(shape)
    return activate(scaled if bias is None else scaled + bias.reshape(shape), act)


def lrn(
    input: Tensor,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 0.0001,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Divide by `(k + alpha * s) ** beta`, where `s` is the sum of squares over `n` neighbouring channels."""
    return F.local_response_norm(input, n, alpha * n, beta, k, data_format)


def temporal_shift(x: Tensor, seg_num: int, shift_ratio: float = 0.25, name: str | None = None) -> Tensor:
    """Move some channels one frame on, and as many one frame back, within each clip of `seg_num` frames."""
    return F.temporal_shift(x, seg_num, shift_ratio)


def pixel_shuffle(x: Tensor, upscale_factor: int) -> Tensor:
    """Spread groups of channels over squares of pixels."""
    return separate(F.pixel_shuffle(x, upscale_factor))


def shuffle_channel(x: Tensor, group: int, name: str | None = None) -> Tensor:
    """Interleave `group` groups of channels."""
    return separate(F.channel_shuffle(x, group))


def space_to_depth(x: Tensor, blocksize: int, name: str | None = None) -> Tensor:
    """The "reorg" step of YOLOv2, which trades height and width for channels in an order of its own."""
    return separate(early.reorganised(x, blocksize))


def affine_grid(theta: Tensor, out_shape: ShapeLike, name: str | None = None) -> Tensor:
    """The coordinates to which each [2, 3] matrix sends the pixels of an image of `out_shape`."""
    return F.affine_grid(theta, out_shape)


def grid_sampler(x: Tensor, grid: Tensor, name: str | None = None) -> Tensor:
    """Bilinear samples at coordinates from -1 to 1."""
    return F.grid_sample(x, grid)
