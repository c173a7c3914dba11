"""Turning a detector's dense predictions into a few boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor
from dualmode.ops import boxes as kernels
from dualmode.ops import detections
from dualmode.tensor import concat, minimum


def moved_anchors(bbox_deltas: Tensor, img_size: Tensor, anchors: Tensor, variances: Tensor, margin: int) -> Tensor:
    """[N, H * W * A, 4], clipped to each image."""
    anchors = anchors.reshape([-1, 4])
    deltas = bbox_deltas.transpose([0, 2, 3, 1]).reshape([bbox_deltas.shape[0], -1, 4]) * variances.reshape([-1, 4])
    extents = anchors[:, 2:] - anchors[:, :2] + margin
    centres = anchors[:, :2] + extents * (0.5 + deltas[..., :2])
    halves = deltas[..., 2:].clip(max=math.log(1000 / 16)).exp() * extents / 2
    limits = img_size.astype(anchors.dtype).flip(-1).tile([1, 2]).unsqueeze(1) - margin
    return minimum(concat([centres - halves, centres + halves - margin], -1), limits).clip(0)


def best_proposals(
    boxes: Tensor,
    scores: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    margin: int,
) -> Sequence[Tensor]:
    """The boxes that are kept, their scores, and each image's count."""
    return apply_many(
        kernels.select_proposals,
        boxes,
        scores.transpose([0, 2, 3, 1]).flatten(1),
        before=pre_nms_top_n,
        after=post_nms_top_n,
        threshold=nms_thresh,
        min_size=max(min_size, 1.0),
        eta=eta,
        margin=margin,
    )


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Move `anchors` [H, W, A, 4] by `bbox_deltas` [N, 4 * A, H, W], clip them, and keep the best that lie apart.

    Returns the boxes of all images, their [count, 1] scores and, if asked, each image's count.
    """
    margin = int(pixel_offset)
    boxes = moved_anchors(bbox_deltas, img_size, anchors, variances, margin)
    limits = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta
    rois, chances, counts = best_proposals(boxes, scores, *limits, margin)
    return rois, chances, counts if return_rois_num else None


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
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower the `scores` [N, classes, M] of `bboxes` [N, M, 4] by their overlap with better ones, and keep the best.

    Returns rows of (class, score, box) and, if asked, each image's count and each row's flat position in `bboxes`.
    """
    rows, counts, places = apply_many(
        kernels.matrix_nms,
        bboxes,
        scores,
        thresholds=(score_threshold, post_threshold),
        before=nms_top_k,
        after=keep_top_k,
        sigma=gaussian_sigma if use_gaussian else None,
        background=background_label,
        margin=int(not normalized),
    )
    return rows, counts if return_rois_num else None, places if return_index else None


def multiclass_nms(
    boxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
) -> Sequence[Tensor]:
    """Suppress overlapping boxes within each class. Returns rows of (class, score, box), and each image's count."""
    return apply_many(
        detections.multiclass_nms,
        boxes,
        scores,
        min_score=float(score_threshold),
        candidates=nms_top_k,
        most=keep_top_k,
        max_overlap=float(nms_threshold),
        eta=float(nms_eta),
        normalized=bool(normalized),
        background=background_label,
    )
