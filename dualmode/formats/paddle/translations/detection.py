"""Anchors, box decoding and suppression."""

from __future__ import annotations

from typing import Any, Literal

from dualmode.capture.lod import boxes as lod_boxes
from dualmode.capture.lod.boxes import by_image
from dualmode.capture.lod.levels import with_levels_of
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Numbers, Tensors
from dualmode.vision import early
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


@translates("old:density_prior_box", "x:Input image:Image", "Boxes Variances")
def density_prior_box(
    x: Tensor,
    image: Tensor,
    variances: Numbers,
    fixed_sizes: Numbers,
    fixed_ratios: Numbers,
    densities: Ints,
    clip: bool = True,
    flatten_to_2d: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
) -> tuple[Tensor, ...]:
    options = variances, clip, (step_w, step_h), offset, flatten_to_2d
    return early.density_prior_box(x, image, densities, fixed_sizes, fixed_ratios, *options)


@translates("anchor_generator", "x:Input", "Anchors Variances")
def anchor_generator(
    x: Tensor,
    anchor_sizes: Numbers,
    aspect_ratios: Numbers,
    variances: Numbers,
    stride: Numbers = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    return early.anchor_generator(x, anchor_sizes, aspect_ratios, variances, stride, offset)


@translates("old:iou_similarity", "x:X y:Y")
def iou_similarity(x: Tensor, y: Tensor, box_normalized: bool = True) -> Tensor:
    return with_levels_of(x, early.iou_similarity(x, y, box_normalized))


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


def _multiclass_nms(names: str, has_lod: bool) -> None:
    @translates(names, "boxes:BBoxes scores:Scores counts:RoisNum", "Out Index NmsRoisNum")
    def translation(
        boxes: Tensor,
        scores: Tensor,
        score_threshold: float,
        nms_top_k: int,
        keep_top_k: int,
        used: frozenset[str],
        counts: Tensor | None = None,
        nms_threshold: float = 0.3,
        normalized: bool = True,
        nms_eta: float = 1.0,
        background_label: int = 0,
    ) -> tuple[Any, ...]:
        limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label
        found, index, kept = lod_boxes.detections(boxes, scores, counts, limits, "Index" in used)
        if has_lod:
            found, index = by_image(found, kept), None if index is None else by_image(index, kept)
        return found, index, kept.astype("int32")


_multiclass_nms("old:multiclass_nms old:multiclass_nms2", has_lod=True)
_multiclass_nms("multiclass_nms3", has_lod=False)


@translates("old:retinanet_detection_output", "deltas:BBoxes scores:Scores anchors:Anchors image_info:ImInfo")
def retinanet_detection_output(
    deltas: Tensors,
    scores: Tensors,
    anchors: Tensors,
    image_info: Tensor,
    score_threshold: float,
    nms_top_k: int,
    nms_threshold: float,
    nms_eta: float,
    keep_top_k: int,
) -> Tensor:
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, nms_eta
    return lod_boxes.pyramid_detections(deltas, scores, anchors, image_info, *limits)
