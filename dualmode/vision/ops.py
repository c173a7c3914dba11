"""Building blocks of detection and classification models."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dualmode import nn
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, operand
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.nn import functional as F
from dualmode.nn.functional.windows import per_axis, positive_per_axis
from dualmode.nn.layer.conv import check_conv_arguments
from dualmode.nn.param_attr import ParamAttr
from dualmode.ops import boxes as box_kernels
from dualmode.ops import warping
from dualmode.tensor import arange, concat, meshgrid, minimum, shape, stack, where
from dualmode.vision.anchors import box_coder, distribute_fpn_proposals, prior_box
from dualmode.vision.proposals import generate_proposals, matrix_nms
from dualmode.vision.yolo import yolo_loss

if TYPE_CHECKING:
    from dualmode.io.paths import PathLike

__all__ = [
    "ConvNormActivation",
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]


class ConvNormActivation(nn.Sequential):
    """A convolution, a normalisation and an activation. By default there is a bias only if there is no `norm_layer`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints = 3,
        stride: Ints = 1,
        padding: PaddingLike | None = None,
        groups: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = nn.BatchNorm2D,
        activation_layer: Callable[..., nn.Layer] | None = nn.ReLU,
        dilation: Ints = 1,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            pairs = zip(per_axis(kernel_size, 2), per_axis(dilation, 2), strict=True)
            rows, columns = ((width - 1) // 2 * step for width, step in pairs)
            padding = rows if rows == columns else [rows, columns]
        bias = norm_layer is None if bias is None else bias
        conv = nn.Conv2D(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias_attr=bias)
        norm = [] if norm_layer is None else [norm_layer(out_channels)]
        super().__init__(conv, *norm, *([] if activation_layer is None else [activation_layer()]))


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A convolution in which each element of each window is moved by a (y, x) `offset` and scaled by `mask`."""
    columns = apply(
        warping.deformed_columns,
        *((x, offset) if mask is None else (x, offset, mask)),
        window=tuple(weight.shape[2:]),
        strides=positive_per_axis(stride, 2, "stride"),
        padding=per_axis(padding, 2),
        dilations=positive_per_axis(dilation, 2, "dilation"),
        groups=deformable_groups,
    )
    return F.conv2d(columns, weight.reshape([weight.shape[0], -1, 1, 1]), bias, groups=groups)


class DeformConv2D(nn.Layer):
    """Deformable convolution, modulated if it is called with a mask."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        dilation: Ints = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: ParamAttr | nn.initializer.Initializer | str | bool | None = None,
        bias_attr: ParamAttr | nn.initializer.Initializer | str | bool | None = None,
    ) -> None:
        super().__init__()
        check_conv_arguments(in_channels, out_channels, groups, weight_attr)
        self._in_channels, self._out_channels, self._padding = in_channels, out_channels, padding
        self._groups, self._deformable_groups = groups, deformable_groups
        self._kernel_size, self._stride, self._dilation = (
            list(per_axis(each, 2)) for each in (kernel_size, stride, dilation)
        )
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        spread = nn.initializer.Normal(0.0, math.sqrt(2 / (in_channels * math.prod(self._kernel_size))))
        sizes = [out_channels, in_channels // groups, *self._kernel_size]
        self.weight = self.create_parameter(sizes, weight_attr, default_initializer=spread)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        options = self._stride, self._padding, self._dilation, self._deformable_groups, self._groups
        return deform_conv2d(x, offset, self.weight, self.bias, *options, mask)


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Average each box (x1, y1, x2, y2) into `output_size` bins. `boxes_num` counts the boxes of each image."""
    counts = shape(boxes)[:1] if boxes_num is None else boxes_num
    sizes = positive_per_axis(output_size, 2, "output_size")
    return apply(
        warping.roi_align, x, boxes, counts, sizes=sizes, scale=spatial_scale, samples=sampling_ratio, aligned=aligned
    )


class RoIAlign(nn.Layer):
    """Averages boxes into bins, as `roi_align` does."""

    def __init__(self, output_size: Ints, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned)


def roi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Ints, spatial_scale: float = 1.0, name: str | None = None
) -> Tensor:
    """The largest value in each of `output_size` bins of each box, whose corners are rounded to whole pixels."""
    counts = shape(boxes)[:1] if boxes_num is None else boxes_num
    sizes = positive_per_axis(output_size, 2, "output_size")
    return apply(warping.roi_pool, x, boxes, counts, sizes=sizes, scale=spatial_scale)


class RoIPool(nn.Layer):
    """Max-pools boxes into bins, as `roi_pool` does."""

    def __init__(self, output_size: Ints, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


def psroi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Ints, spatial_scale: float = 1.0, name: str | None = None
) -> Tensor:
    """Position-sensitive pooling: `x` holds a channel for each bin of each output channel, and the bin averages it."""
    sizes = positive_per_axis(output_size, 2, "output_size")
    return apply(warping.psroi_pool, x, boxes, boxes_num, sizes=sizes, scale=spatial_scale)


class PSRoIPool(RoIPool):
    """Averages boxes into bins, as `psroi_pool` does."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


def read_file(filename: PathLike, name: str | None = None) -> Tensor:
    """The bytes of a file, as uint8."""
    return operand(np.fromfile(filename, np.uint8))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """The uint8 image [channels, height, width] in the bytes `x`, as it is stored, or as "gray" or "rgb"."""
    from PIL import Image

    if mode not in ("unchanged", "gray", "rgb"):
        raise ValueError(f"mode must be 'unchanged', 'gray' or 'rgb', not {mode!r}.")
    image = Image.open(io.BytesIO(x.numpy().tobytes()), formats=["JPEG"])
    pixels = np.array(image if mode == "unchanged" else image.convert("L" if mode == "gray" else "RGB"))
    return operand(np.atleast_3d(pixels).transpose(2, 0, 1))


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | Tensor | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The positions of the boxes that no better box of their category overlaps by more than `iou_threshold`.

    The best come first: those with the highest `scores`, or else the earliest. Only the listed `categories` are kept.
    """
    if (category_idxs is None) != (categories is None):
        raise ValueError("Give both category_idxs and categories, or neither.")
    if scores is not None and is_fixed(*scores.shape, boxes.shape[0]) and scores.shape != boxes.shape[:1]:
        raise ValueError(f"scores must hold one number for each of the {boxes.shape[0]} boxes, not {scores.shape}.")
    order = arange(boxes.shape[0]) if scores is None else scores.argsort(descending=True, stable=True)
    labels = []
    if category_idxs is not None:
        order = order[(category_idxs[order].unsqueeze(1) == operand(categories, dtype_of(category_idxs))).any(1)]
        labels = [category_idxs[order]]
    return order[apply(box_kernels.nms, boxes[order], *labels, threshold=iou_threshold)][:top_k]


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Decode a YOLOv3 head into boxes [N, M, 4] and scores [N, M, class_num], both zero below `conf_thresh`.

    `img_size` holds each image's height and width, and `anchors` a width and a height for each anchor in turn.
    """
    (batch, channels, height, width), count = x.shape, len(anchors) // 2
    wanted = count * (5 + class_num + iou_aware)
    if len(anchors) % 2 or (is_fixed(channels) and channels != wanted):
        raise ValueError(
            f"{len(anchors) / 2:g} anchors and {class_num} classes need {wanted} channels, not {channels}."
        )
    x = x.detach()
    head = x[:, count * iou_aware :].reshape([batch, count, 5 + class_num, height, width]).transpose([0, 1, 3, 4, 2])
    confidence = F.sigmoid(head[..., 4:5])
    if iou_aware:
        confidence = confidence ** (1 - iou_aware_factor) * F.sigmoid(x[:, :count]).unsqueeze(-1) ** iou_aware_factor
    image = img_size.astype(x.dtype).flip(-1).reshape([batch, 1, 1, 1, 2])
    cell_size = image / shape(x)[2:].flip(0).astype(x.dtype)
    cells = stack(meshgrid(arange(height), arange(width))[::-1], -1).astype(x.dtype)
    centres = (cells + (F.sigmoid(head[..., :2]) - 0.5) * scale_x_y + 0.5) * cell_size
    priors = operand(list(anchors), dtype_of(x)).reshape([count, 1, 1, 2])
    halves = head[..., 2:4].exp() * priors * cell_size / (2 * downsample_ratio)
    low, high = centres - halves, centres + halves
    corners = concat([low.clip(0), minimum(high, image - 1)] if clip_bbox else [low, high], -1)
    scores, is_weak = confidence * F.sigmoid(head[..., 5:]), confidence < conf_thresh
    return where(is_weak, 0.0, corners).flatten(1, 3), where(is_weak, 0.0, scores).flatten(1, 3)
