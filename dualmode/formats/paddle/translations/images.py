"""Convolution, pooling and resizing."""

from __future__ import annotations

import math
from typing import Any, Literal

from dualmode import tensor as T
from dualmode.core.dispatch import apply
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.program import Release
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Numbers, Unsupported
from dualmode.foundation.limits import finfo
from dualmode.nn import functional as F
from dualmode.nn.functional import early
from dualmode.nn.functional.windows import padding_attr
from dualmode.ops import pooling, resizing, warping
from dualmode.vision import ops as vision_ops

Layout = Literal["NCHW", "NHWC", "NCDHW", "NDHWC", "NCW", "NWC", "AnyLayout"]
Padding = Literal["EXPLICIT", "SAME", "VALID"]


def _is_last(layout: str) -> bool:
    return layout.endswith("C")


def _layout(layout: str, rank: int) -> str:
    axes = "DHW"[5 - rank :]
    return f"N{axes}C" if _is_last(layout) else f"NC{axes}"


def _padding(paddings: list[int], algorithm: str) -> Any:
    return paddings if algorithm == "EXPLICIT" else algorithm


@translates("conv2d depthwise_conv2d conv3d", "x:Input weight:Filter bias:Bias", "Output")
def conv(
    x: Tensor,
    weight: Tensor,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    bias: Tensor | None = None,
    groups: int = 1,
    padding_algorithm: Padding = "EXPLICIT",
    data_format: Layout = "NCHW",
) -> Tensor:
    function = F.conv2d if weight.ndim == 4 else F.conv3d
    padding, layout = _padding(paddings, padding_algorithm), _layout(data_format, weight.ndim)
    return function(x, weight, bias, strides, padding, dilations, groups, layout)


@translates(
    "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "x:Input weight:Filter output_size", "Output"
)
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    output_size: Numbers = (),
    output_padding: Ints = (),
    groups: int = 1,
    padding_algorithm: Padding = "EXPLICIT",
    data_format: Layout = "NCHW",
) -> Tensor:
    function: Any = F.conv2d_transpose if weight.ndim == 4 else F.conv3d_transpose
    return function(
        x,
        weight,
        stride=strides,
        padding=_padding(paddings, padding_algorithm),
        output_padding=0 if output_size else output_padding or 0,
        dilation=dilations,
        groups=groups,
        output_size=output_size or None,
        data_format=_layout(data_format, weight.ndim),
    )


@translates(
    "deformable_conv deformable_conv_v1",
    "x:Input offset:Offset weight:Filter mask:Mask",
    "Output",
    ignored="im2col_step",
)
def deformable_conv(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    deformable_groups: int,
    groups: int,
    mask: Tensor | None = None,
) -> Tensor:
    return vision_ops.deform_conv2d(
        x, offset, weight, None, strides, paddings, dilations, deformable_groups, groups, mask
    )


@translates("pool2d pool3d", "x:X ksize", renamed="kernel_size:ksize")
def pool(
    x: Tensor,
    ksize: Numbers,
    pooling_type: Literal["max", "avg"],
    strides: Ints,
    paddings: Ints,
    release: Release,
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
    exclusive: bool = True,
    padding_algorithm: Padding = "EXPLICIT",
    data_format: Layout = "NCHW",
) -> Tensor:
    rank, layout = x.ndim - 2, _layout(data_format, x.ndim)
    if global_pooling or adaptive:
        sizes = [1] * rank if global_pooling else ksize
        if pooling_type == "avg":
            return getattr(F, f"adaptive_avg_pool{rank}d")(x, sizes, layout)
        if not global_pooling:  # Paddle's kernel slides a plain window there, and its own functions avoid it
            raise Unsupported("adaptive=True and pooling_type='max'")
        function = getattr(F, f"adaptive_max_pool{rank}d")
        return function(x.moveaxis(-1, 1), sizes).moveaxis(1, -1) if _is_last(layout) else function(x, sizes)
    sliding = {
        "window": tuple(ksize),
        "strides": tuple(strides),
        "padding": padding_attr(_padding(paddings, padding_algorithm), rank, _is_last(layout)),
        "ceil_mode": ceil_mode,
        "channels_last": _is_last(layout),
    }
    if pooling_type == "max":
        largest = apply(pooling.max_pool, x, **sliding)
        return T.clip(largest, min=finfo(x.dtype).min) if ceil_mode else largest  # for a window wholly in the padding
    divisor = math.prod(ksize) if release < (2, 0) and not exclusive else None
    return apply(pooling.avg_pool, x, **sliding, exclusive=exclusive, divisor=divisor, counts_evenly=True)


@translates("max_pool2d_with_index max_pool3d_with_index", outputs="Out Mask", renamed="kernel_size:ksize")
def max_pool_with_index(
    x: Tensor,
    ksize: Ints,
    strides: Ints,
    paddings: Ints,
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    rank = len(ksize)
    if global_pooling or adaptive:
        result, mask = getattr(F, f"adaptive_max_pool{rank}d")(x, 1 if global_pooling else ksize, return_mask=True)
    else:
        result, mask = getattr(F, f"max_pool{rank}d")(x, ksize, strides, paddings, True, ceil_mode)
    return result, mask.astype("int32")


@translates("unpool", "x:X indices:Indices output_size", renamed="padding:paddings")
def unpool(
    x: Tensor,
    indices: Tensor,
    ksize: Ints,
    strides: Ints,
    paddings: Ints,
    output_size: Numbers = (),
    unpooling_type: Literal["max"] = "max",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    return F.max_unpool2d(x, indices, ksize, strides, paddings, output_size=output_size[-2:] or None)


def _resize(names: str, recomputes_scales: bool) -> None:
    @translates(names, "x:X size:OutSize size:SizeTensor scale:Scale", renamed="data_layout:data_format")
    def translation(
        x: Tensor,
        interp_method: Literal["nearest", "linear", "bilinear", "trilinear", "bicubic"],
        release: Release,
        size: Numbers = (),
        scale: Numbers = (),
        out_d: int = -1,
        out_h: int = -1,
        out_w: int = -1,
        align_corners: bool = True,
        align_mode: Literal[0, 1] = 1,
        data_format: Layout = "NCHW",
    ) -> Tensor:
        """Not through `interpolate`, which refuses the aligned corners that 1.x gives nearest by default."""
        rank, mode = x.ndim - 2, interp_method.removeprefix("bi").removeprefix("tri")
        is_scaled = not size and bool(scale) and (not is_fixed(scale[0]) or scale[0] > 0)
        return apply(
            resizing.resize,
            x,
            sizes=None if is_scaled else tuple(size or [out_d, out_h, out_w][-rank:]),
            scales=tuple(scale * rank if len(scale) == 1 else scale) if is_scaled else None,
            mode=mode,
            align_corners=align_corners,
            half_pixel=not align_corners and (align_mode == 0 or mode == "cubic"),
            channels_last=_is_last(data_format),
            recompute_scales=recomputes_scales,
            antialias=False,
            lone_at_start=release < (3, 3) or interp_method not in ("linear", "trilinear"),
        )


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    _resize(f"old:{_method}_interp", recomputes_scales=True)
    _resize(f"old:{_method}_interp_v2 pir:{_method}_interp", recomputes_scales=False)


@translates("old:grid_sampler pir:grid_sample", "x:X grid:Grid", "Output")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    release: Release,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = True,
) -> Tensor:
    options = {"linear": mode == "bilinear", "padding_mode": padding_mode, "align_corners": align_corners}
    return apply(warping.grid_sample, x, grid, **options, ties_to_even=release >= (3, 2))


@translates("affine_grid", "theta:Theta output_shape:OutputShape", "Output")
def affine_grid(theta: Tensor, output_shape: Numbers, align_corners: bool = True) -> Tensor:
    return F.affine_grid(theta, output_shape, align_corners)


@translates("unfold", outputs="Y")
def unfold(x: Tensor, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> Tensor:
    return F.unfold(x, kernel_sizes, strides, paddings, dilations)


@translates("pixel_shuffle")
def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: Layout = "NCHW") -> Tensor:
    return F.pixel_shuffle(x, upscale_factor, _layout(data_format, 4))


@translates("pixel_unshuffle")
def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: Layout = "NCHW") -> Tensor:
    return F.pixel_unshuffle(x, downscale_factor, _layout(data_format, 4))


@translates("old:space_to_depth")
def space_to_depth(x: Tensor, blocksize: int = 2) -> Tensor:
    return early.reorganised(x, blocksize)


@translates("channel_shuffle shuffle_channel", renamed="group:groups")
def channel_shuffle(x: Tensor, groups: int, data_format: Layout = "NCHW") -> Tensor:
    return F.channel_shuffle(x, groups, _layout(data_format, 4))


@translates("temporal_shift")
def temporal_shift(x: Tensor, seg_num: int, shift_ratio: float = 0.25, data_format: Layout = "NCHW") -> Tensor:
    return F.temporal_shift(x, seg_num, shift_ratio, data_format=_layout(data_format, 4))
