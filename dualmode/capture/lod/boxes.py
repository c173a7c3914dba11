"""Boxes as Paddle 1.x holds them: each image's are one sequence, and `image_info` has its height, width and scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch
from dualmode.capture.lod.levels import Level, require_levels, with_levels
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.ops import ragged
from dualmode.vision import proposals
from dualmode.vision.early import image_of_each_row


def counts_of(rows: Tensor, counts: Tensor | None, caller: str) -> Tensor:
    return (require_levels(rows, caller)[-1].lengths if counts is None else counts).astype("int32")


def by_image(rows: Tensor, counts: Tensor) -> Tensor:
    """`rows`, with each image's as one sequence."""
    counts = counts.astype("int64")
    return with_levels(rows, [Level(counts, T.clip(counts.max(), min=1))])


def _original_corner(image_info: Tensor) -> Tensor:
    """The last pixel before scaling, as (x, y, x, y)."""
    return T.floor(image_info[:, :2] / image_info[:, 2:] + 0.5).flip(1).tile([1, 2]) - 1


def clipped(boxes: Tensor, image_info: Tensor) -> Tensor:
    levels = require_levels(boxes, "box_clip")
    corners = T.gather(_original_corner(image_info), image_of_each_row(boxes, levels[-1].lengths))
    inside = T.minimum(boxes.reshape([0, -1, 4]), corners.unsqueeze(1)).clip(0)
    return with_levels(inside.reshape(boxes.shape), levels)


def without_small(boxes: Tensor, image_info: Tensor, min_size: float) -> Tensor:
    """Of [images, boxes, 4], those below `min_size` before scaling are turned inside out, and so too small for any."""
    sides = (boxes[..., 2:] - boxes[..., :2]) / image_info[:, 2:].unsqueeze(1) + 1
    return T.where((sides >= max(min_size, 1.0)).all(-1, keepdim=True), boxes, T.to_tensor([2, 2, 0, 0], boxes.dtype))


def best_of_levels(
    boxes: Sequence[Tensor], scores: Sequence[Tensor], counts: Sequence[Tensor], most: int
) -> tuple[Tensor, Tensor]:
    """The `most` best boxes of the whole batch, and each image's count."""
    counts = counts or [counts_of(each, None, "collect_fpn_proposals") for each in scores]
    best = T.argsort(T.concat(scores).flatten(), descending=True, stable=True)[:most]
    images = T.gather(T.concat(list(map(image_of_each_row, boxes, counts))), best)
    kept = (images == T.arange(counts[0].shape[0]).unsqueeze(1)).astype("int32").sum(1).astype("int32")
    return by_image(T.gather(T.concat(boxes), T.gather(best, T.argsort(images, stable=True))), kept), kept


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


#: The settings of `proposals.multiclass_nms`, in its order.
_Limits = tuple[float, int, int, float, bool, float, int]


def _nms_of_regions(boxes: Tensor, scores: Tensor, counts: Tensor, limits: _Limits) -> tuple[Tensor, ...]:
    """For regions with a box of their own for each class: [regions, classes, 4] and [regions, classes]."""
    counts, classes = counts.astype("int64"), scores.shape[1]
    steps = T.clip(counts.max(), min=1)
    boxes, scores = (apply(ragged.pad_sequences, each, counts, steps=steps) for each in (boxes, scores))
    boxes, scores = boxes.transpose([0, 2, 1, 3]), Batch(scores, counts).filled(-math.inf).transpose([0, 2, 1])
    is_own = (T.arange(classes).unsqueeze(1) == T.arange(classes)).unsqueeze(2)
    apart = T.where(is_own, scores.unsqueeze(1), -math.inf).flatten(2)
    found, kept = proposals.multiclass_nms(boxes.flatten(1, 2), apart, *limits)
    images, labels = image_of_each_row(found, kept), found[:, 0].astype("int64")
    regions = _sources(found, boxes[images, labels], scores[images, labels])
    order = _within_images(images, labels, regions)
    index = (regions + T.gather(T.cumsum(counts) - counts, images)) * classes + labels
    return T.gather(found, order), T.gather(index, order), kept


def detections(
    boxes: Tensor, scores: Tensor, counts: Tensor | None, limits: _Limits, with_index: bool
) -> tuple[Tensor, Tensor | None, Tensor]:
    """`multiclass_nms` of images or of regions: the rows, if asked their positions, and each image's count."""
    index = None
    if scores.ndim == 2:
        found, index, kept = _nms_of_regions(boxes, scores, counts_of(boxes, counts, "multiclass_nms"), limits)
    else:
        found, kept = proposals.multiclass_nms(boxes, scores, *limits)
        if with_index:
            images = image_of_each_row(found, kept)
            index = _sources(found, boxes[images], scores[images, found[:, 0].astype("int64")])
            index = index + images * boxes.shape[1]
    return found, None if index is None else index.astype("int32").unsqueeze(1), kept


def pyramid_detections(
    deltas: Sequence[Tensor],
    scores: Sequence[Tensor],
    anchors: Sequence[Tensor],
    image_info: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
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
    inside = T.minimum(scaled, _original_corner(image_info).unsqueeze(1)).clip(0)
    limits = min(score_threshold, 0.0), -1, keep_top_k, nms_threshold, False, nms_eta, -1
    found, kept = proposals.multiclass_nms(inside, T.concat(chances, 2), *limits)
    found = T.gather(found, _within_images(image_of_each_row(found, kept), -found[:, 1]))
    return by_image(T.concat([found[:, :1] + 1, found[:, 1:]], 1), kept)
