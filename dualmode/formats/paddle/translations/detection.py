"""Anchors, box decoding and suppression."""

from __future__ import annotations

import math
from typing import Any, Literal

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch
from dualmode.capture.lod.levels import with_levels_of
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.translations.regions import by_image, counts_of, original_corner
from dualmode.formats.paddle.values import Ints, Numbers, Tensors
from dualmode.ops import ragged
from dualmode.vision import early, proposals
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
    """Each size and ratio is tiled `density` times each way within a cell, at whole pixels from each other."""
    extent, cells = (T.shape(each)[2:].flip(0).astype(x.dtype) for each in (image, x))
    step = T.to_tensor([step_w, step_h], x.dtype) if step_w and step_h else extent / cells
    span = T.floor(step.sum() / 2)
    tiles = [
        (density, column + 0.5, row + 0.5, size * math.sqrt(ratio) / 2, size / math.sqrt(ratio) / 2)
        for size, density in zip(fixed_sizes, densities, strict=True)
        for ratio in fixed_ratios
        for row in range(density)
        for column in range(density)
    ]
    counts, places, halves = T.split(T.to_tensor(tiles, x.dtype), [1, 2, 2], 1)
    grid = T.stack(T.meshgrid(T.arange(x.shape[2]), T.arange(x.shape[3]))[::-1], -1).astype(x.dtype)
    centres = ((grid + offset) * step).unsqueeze(2) + places * T.floor(span / counts) - span / 2
    boxes = T.concat([T.clip((centres - halves) / extent, min=0), T.clip((centres + halves) / extent, max=1)], -1)
    boxes = T.clip(boxes, 0, 1) if clip else boxes
    boxes = boxes.reshape([-1, 4]) if flatten_to_2d else boxes
    return boxes, T.zeros_like(boxes) + T.to_tensor(variances, x.dtype)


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


def _within_images(images: Tensor, *keys: Tensor) -> Tensor:
    """The order that sorts each image's rows by the first of `keys`, and then by the next."""
    order = T.argsort(keys[-1], stable=True)
    for key in (*keys[-2::-1], images):
        order = T.gather(order, T.argsort(T.gather(key, order), stable=True))
    return order


def _sources(found: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
    """Where each detection stands among its own candidates, which are [detections, candidates, ...]."""
    is_same = (boxes == found[:, 2:].unsqueeze(1)).all(-1) & (scores == found[:, 1:2])
    return T.argmax(is_same.astype("int32"), 1)


def _nms_of_regions(boxes: Tensor, scores: Tensor, counts: Tensor, limits: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """For regions with a box of their own for each class: [regions, classes, 4] and [regions, classes]."""
    counts, classes = counts.astype("int64"), scores.shape[1]
    steps = T.clip(counts.max(), min=1)
    boxes, scores = (apply(ragged.pad_sequences, each, counts, steps=steps) for each in (boxes, scores))
    boxes, scores = boxes.transpose([0, 2, 1, 3]), Batch(scores, counts).filled(-math.inf).transpose([0, 2, 1])
    is_own = (T.arange(classes).unsqueeze(1) == T.arange(classes)).unsqueeze(2)
    apart = T.where(is_own, scores.unsqueeze(1), -math.inf).flatten(2)
    found, kept = proposals.multiclass_nms(boxes.flatten(1, 2), apart, *limits)
    images, labels = early.image_of_each_row(found, kept), found[:, 0].astype("int64")
    regions = _sources(found, boxes[images, labels], scores[images, labels])
    order = _within_images(images, labels, regions)
    index = (regions + T.gather(T.cumsum(counts) - counts, images)) * classes + labels
    return T.gather(found, order), T.gather(index, order), kept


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
        index = None
        if scores.ndim == 2:
            found, index, kept = _nms_of_regions(boxes, scores, counts_of(boxes, counts, "multiclass_nms"), limits)
        else:
            found, kept = proposals.multiclass_nms(boxes, scores, *limits)
            if "Index" in used:
                images = early.image_of_each_row(found, kept)
                index = _sources(found, boxes[images], scores[images, found[:, 0].astype("int64")])
                index = index + images * boxes.shape[1]
        index = None if index is None else index.astype("int32").unsqueeze(1)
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
    """`nms_top_k` limits each level of the pyramid, and the last level has no threshold. Classes count from 1."""
    boxes, chances, classes = [], [], scores[0].shape[2]
    for level, (moves, table, own) in enumerate(zip(deltas, scores, anchors, strict=True), 1):
        order = T.argsort(table.flatten(1), 1, descending=True, stable=True)[:, : None if nms_top_k < 0 else nms_top_k]
        best = T.take_along_axis(table.flatten(1), order, 1).unsqueeze(1)
        extents = own[:, 2:] - own[:, :2] + 1
        centres, halves = own[:, :2] + extents * (0.5 + moves[..., :2]), moves[..., 2:].exp() * extents / 2
        decoded = T.concat([centres - halves, centres + halves - 1], -1)
        boxes.append(T.take_along_axis(decoded, (order // classes).unsqueeze(2), 1))
        is_own = (order % classes).unsqueeze(1) == T.arange(classes).unsqueeze(1)
        chances.append(T.where(is_own & (best > (score_threshold if level < len(scores) else 0.0)), best, -math.inf))
    scaled = T.concat(boxes, 1) / image_info[:, 2:].unsqueeze(1)
    clipped = T.minimum(scaled, original_corner(image_info).unsqueeze(1)).clip(0)
    limits = min(score_threshold, 0.0), -1, keep_top_k, nms_threshold, False, nms_eta, -1
    found, kept = proposals.multiclass_nms(clipped, T.concat(chances, 2), *limits)
    found = T.gather(found, _within_images(early.image_of_each_row(found, kept), -found[:, 1]))
    return by_image(T.concat([found[:, :1] + 1, found[:, 1:]], 1), kept)
