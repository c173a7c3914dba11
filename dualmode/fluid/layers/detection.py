"""Boxes, and features of regions. Regions are a LoD tensor, unless their counts or offsets are given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.capture.lod import levels as lod
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.nn import functional as F
from dualmode.vision import ops as vision
from dualmode.vision import proposals
from dualmode.vision.early import anchor_generator, iou_similarity, precise_roi_pool

__all__ = [
    "anchor_generator",
    "box_coder",
    "detection_output",
    "iou_similarity",
    "multiclass_nms",
    "prior_box",
    "prroi_pool",
    "psroi_pool",
    "roi_align",
    "roi_pool",
    "yolo_box",
]


def _regions_per_image(rois: Tensor, offsets: Tensor | None, caller: str) -> Tensor:
    return (lod.require_levels(rois, caller)[-1].lengths if offsets is None else offsets[1:] - offsets[:-1]).astype(
        "int32"
    )


def roi_pool(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    rois_lod: Tensor | None = None,
) -> Tensor:
    """The maximum of each bin of each region."""
    counts = _regions_per_image(rois, rois_lod, "roi_pool")
    return vision.roi_pool(input, rois, counts, (pooled_height, pooled_width), spatial_scale)


def roi_align(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    name: str | None = None,
    rois_lod: Tensor | None = None,
) -> Tensor:
    """The mean of bilinear samples in each bin of each region."""
    counts = _regions_per_image(rois, rois_lod, "roi_align")
    return vision.roi_align(
        input, rois, counts, (pooled_height, pooled_width), spatial_scale, sampling_ratio, aligned=False
    )


def psroi_pool(
    input: Tensor,
    rois: Tensor,
    output_channels: int,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    name: str | None = None,
) -> Tensor:
    """The mean of each bin of each region, from channels that belong to that bin."""
    if input.shape[1] != output_channels * pooled_height * pooled_width:
        raise ValueError(f"input needs {output_channels} channels for each bin, but its shape is {input.shape}.")
    counts = _regions_per_image(rois, None, "psroi_pool")
    return vision.psroi_pool(input, rois, counts, (pooled_height, pooled_width), spatial_scale)


def prroi_pool(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float = 1.0,
    pooled_height: int = 1,
    pooled_width: int = 1,
    batch_roi_nums: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The exact mean of the interpolated image over each bin of each region."""
    counts = _regions_per_image(rois, None, "prroi_pool") if batch_roi_nums is None else batch_roi_nums
    return precise_roi_pool(input, rois, counts, pooled_height, pooled_width, spatial_scale)


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> Any:
    """SSD's default boxes for each place of `input`, and their variances."""
    sizes = nests.listed(min_sizes), nests.listed(max_sizes) if max_sizes else None, nests.listed(aspect_ratios)
    return vision.prior_box(input, image, *sizes, variance, flip, clip, steps, offset, min_max_aspect_ratios_order)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Any,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    name: str | None = None,
    axis: int = 0,
) -> Tensor:
    """Encode boxes as offsets from priors, or decode them."""
    return vision.box_coder(prior_box, prior_box_var, target_box, code_type, box_normalized, axis)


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
) -> Any:
    """The boxes and class scores that the output of a YOLOv3 head stands for."""
    return vision.yolo_box(x, img_size, anchors, class_num, conf_thresh, downsample_ratio, clip_bbox, None, scale_x_y)


def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Tensor:
    """Suppress overlapping boxes within each class. Each image's sequence has rows of class, score and box."""
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label
    rows, counts = proposals.multiclass_nms(bboxes, scores, *limits)
    return lod.with_levels(rows, [lod.Level(counts, counts.max())])


def detection_output(
    loc: Tensor,
    scores: Tensor,
    prior_box: Tensor,
    prior_box_var: Any,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
) -> Tensor:
    """SSD's detections: decode the offsets, take the softmax of the scores, and apply `multiclass_nms`."""
    boxes, chances = (
        box_coder(prior_box, prior_box_var, loc, "decode_center_size"),
        F.softmax(scores).transpose([0, 2, 1]),
    )
    return multiclass_nms(
        boxes, chances, score_threshold, nms_top_k, keep_top_k, nms_threshold, True, nms_eta, background_label
    )
