"""Boxes, and features of regions. Regions are a LoD tensor, unless their counts or offsets are given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.capture.lod import levels as lod
from dualmode.capture.lod.boxes import by_image, detections
from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.nn import functional as F
from dualmode.ops import polygons
from dualmode.vision import early, proposals
from dualmode.vision import ops as vision
from dualmode.vision.early import anchor_generator, iou_similarity, precise_roi_pool
from dualmode.vision.yolo import yolo_loss as yolov3_loss

__all__ = [
    "anchor_generator",
    "box_coder",
    "density_prior_box",
    "detection_output",
    "iou_similarity",
    "locality_aware_nms",
    "matrix_nms",
    "multiclass_nms",
    "prior_box",
    "prroi_pool",
    "psroi_pool",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolov3_loss",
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
    min_sizes: float | Sequence[float],
    max_sizes: float | Sequence[float] | None = None,
    aspect_ratios: float | Sequence[float] = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """SSD's default boxes for each place of `input`, and their variances."""
    sizes = nests.listed(min_sizes), nests.listed(max_sizes) if max_sizes else None, nests.listed(aspect_ratios)
    return vision.prior_box(input, image, *sizes, variance, flip, clip, steps, offset, min_max_aspect_ratios_order)


def density_prior_box(
    input: Tensor,
    image: Tensor,
    densities: Sequence[int] | None = None,
    fixed_sizes: Sequence[float] | None = None,
    fixed_ratios: Sequence[float] | None = None,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    flatten_to_2d: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Default boxes of each size and ratio, tiled `density` times each way in each place, and their variances."""
    if densities is None or fixed_sizes is None or fixed_ratios is None or len(densities) != len(fixed_sizes):
        raise ValueError("density_prior_box needs fixed_ratios, and one of densities for each of fixed_sizes.")
    options = variance, clip, steps, offset, flatten_to_2d
    return early.density_prior_box(input, image, densities, fixed_sizes, fixed_ratios, *options)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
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
) -> tuple[Tensor, Tensor]:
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
    return suppressed(bboxes, scores, limits, with_index=False)


def suppressed(bboxes: Tensor, scores: Tensor, limits: tuple[Any, ...], with_index: bool) -> Any:
    """The detections among images' or regions' boxes, or among polygons, and if asked their places there."""
    width = bboxes._value.aval.shape[-1]
    if scores.ndim == 3 and type(width) is int and width > 4 and not with_index:
        return _among_polygons(bboxes, scores, limits, merges=False)
    rows, index, counts = detections(bboxes, scores, None, limits, with_index)
    return (
        (by_image(rows, counts), by_image(index, counts))
        if with_index and index is not None
        else by_image(rows, counts)
    )


def _among_polygons(bboxes: Tensor, scores: Tensor, limits: tuple[Any, ...], merges: bool) -> Tensor:
    keys = "min_score", "candidates", "most", "max_overlap", "normalized", "eta", "background"
    return by_image(
        *apply_many(polygons.polygon_nms, bboxes, scores, **dict(zip(keys, limits, strict=True)), merges=merges)
    )


def locality_aware_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = -1,
    name: str | None = None,
) -> Tensor:
    """`multiclass_nms`, after each run of overlapping neighbours has been merged into its mean, weighted by score."""
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label
    return _among_polygons(bboxes, scores, limits, merges=True)


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    name: str | None = None,
) -> Any:
    """Lower each score by the box's overlap with better ones, and keep the best, as rows of class, score and box."""
    limits = score_threshold, post_threshold, nms_top_k, keep_top_k, use_gaussian, gaussian_sigma, background_label
    rows, counts, index = proposals.matrix_nms(bboxes, scores, *limits, normalized, return_index=True)
    assert counts is not None and index is not None
    return (by_image(rows, counts), by_image(index, counts)) if return_index else by_image(rows, counts)


def detection_output(
    loc: Tensor,
    scores: Tensor,
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Any:
    """SSD's detections: decode the offsets, take the softmax of the scores, and apply `multiclass_nms`."""
    boxes, chances = (
        box_coder(prior_box, prior_box_var, loc, "decode_center_size"),
        F.softmax(scores).transpose([0, 2, 1]),
    )
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, True, nms_eta, background_label
    return suppressed(boxes, chances, limits, return_index)
