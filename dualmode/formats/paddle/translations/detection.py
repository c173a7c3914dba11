"""Anchors, box decoding and suppression."""

from __future__ import annotations

from typing import Any, Literal

from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Numbers, Unsupported
from dualmode.ops import detections
from dualmode.vision import ops as vision_ops


@translates("yolo_box", "x:X img_size:ImgSize", "Boxes Scores")
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Ints,
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, ...]:
    options: dict[str, Any] = {"scale_x_y": scale_x_y, "iou_aware": iou_aware, "iou_aware_factor": iou_aware_factor}
    return tuple(
        vision_ops.yolo_box(x, img_size, anchors, class_num, conf_thresh, downsample_ratio, clip_bbox, **options)
    )


@translates("prior_box", "x:Input image:Image", "Boxes Variances")
def prior_box(
    x: Tensor,
    image: Tensor,
    min_sizes: Numbers,
    aspect_ratios: Numbers,
    variances: Numbers,
    max_sizes: Numbers = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, ...]:
    sizes = min_sizes, max_sizes or None, aspect_ratios, variances
    return tuple(
        vision_ops.prior_box(x, image, *sizes, flip, clip, [step_w, step_h], offset, min_max_aspect_ratios_order)
    )


@translates("box_coder", "priors:PriorBox spread:PriorBoxVar targets:TargetBox", "OutputBox")
def box_coder(
    priors: Tensor,
    targets: Tensor,
    spread: Tensor | None = None,
    code_type: Literal["encode_center_size", "decode_center_size"] = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Numbers = (),
) -> Tensor:
    variances = (variance or None) if spread is None else spread
    return vision_ops.box_coder(priors, variances, targets, code_type, box_normalized, axis)


@translates("roi_align", "x:X boxes:ROIs counts:RoisNum")
def roi_align(
    x: Tensor,
    boxes: Tensor,
    pooled_height: int,
    pooled_width: int,
    counts: Tensor | None = None,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    if counts is None:
        raise Unsupported("boxes that are grouped by LoD")
    return vision_ops.roi_align(x, boxes, counts, (pooled_height, pooled_width), spatial_scale, sampling_ratio, aligned)


@translates("matrix_nms", "boxes:BBoxes scores:Scores", "Out Index RoisNum")
def matrix_nms(
    boxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> tuple[Any, ...]:
    limits = score_threshold, post_threshold, nms_top_k, keep_top_k
    found, counts, index = vision_ops.matrix_nms(
        boxes, scores, *limits, use_gaussian, gaussian_sigma, background_label, normalized, return_index=True
    )
    return found, index, counts


@translates("nms", "boxes:Boxes", "KeepBoxesIdxs", renamed="threshold:iou_threshold")
def nms(boxes: Tensor, iou_threshold: float) -> Tensor:
    return vision_ops.nms(boxes, iou_threshold)


@translates("multiclass_nms3 old:multiclass_nms2 old:multiclass_nms", "boxes:BBoxes scores:Scores", "Out - NmsRoisNum")
def multiclass_nms(
    boxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Tensor, None, Tensor]:
    found, counts = apply_many(
        detections.multiclass_nms,
        boxes,
        scores,
        min_score=score_threshold,
        candidates=nms_top_k,
        most=keep_top_k,
        max_overlap=nms_threshold,
        eta=nms_eta,
        normalized=normalized,
        background=background_label,
    )
    return found, None, counts.astype("int32")
