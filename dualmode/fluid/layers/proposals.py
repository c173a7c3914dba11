"""Proposing regions, sharing them among the levels of a pyramid, and decoding them. Each image's are one sequence."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.capture.lod import boxes as lod_boxes
from dualmode.capture.lod.boxes import by_image, counts_of
from dualmode.core.context import using
from dualmode.core.tensor import Tensor
from dualmode.fluid.quirks import as_in_1_8
from dualmode.vision import anchors as pyramid
from dualmode.vision import proposals

__all__ = [
    "box_clip",
    "box_decoder_and_assign",
    "collect_fpn_proposals",
    "distribute_fpn_proposals",
    "generate_proposals",
    "retinanet_detection_output",
]


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_info: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    name: str | None = None,
    return_rois_num: bool = False,
) -> tuple[Tensor, ...]:
    """The best moved anchors that lie apart, their scores and, if asked, the row at which each image's end."""
    with using(grad_enabled=False):
        boxes = proposals.moved_anchors(bbox_deltas, im_info[:, :2], anchors, variances, 1)
        boxes = lod_boxes.without_small(boxes, im_info, min_size)
        *found, counts = proposals.best_proposals(boxes, scores, pre_nms_top_n, post_nms_top_n, nms_thresh, 1.0, eta, 1)
        results = tuple(by_image(each, counts) for each in found)
        return (*results, T.cumsum(counts.astype("int64"))) if return_rois_num else results


def distribute_fpn_proposals(
    fpn_rois: Tensor, min_level: int, max_level: int, refer_level: int, refer_scale: int, name: str | None = None
) -> tuple[list[Tensor], Tensor]:
    """Each level's regions, by size, and the rows of those, end to end, that restore the order."""
    counts = counts_of(fpn_rois, None, "distribute_fpn_proposals")
    shares, restore, share_counts = pyramid.distribute_fpn_proposals(
        fpn_rois, min_level, max_level, refer_level, refer_scale, True, counts
    )
    assert share_counts is not None
    return list(map(by_image, shares, share_counts)), restore


def collect_fpn_proposals(
    multi_rois: Sequence[Tensor],
    multi_scores: Sequence[Tensor],
    min_level: int,
    max_level: int,
    post_nms_top_n: int,
    name: str | None = None,
) -> Tensor:
    """The best regions of all levels. `post_nms_top_n` limits the whole batch."""
    count = max_level - min_level + 1
    with using(grad_enabled=False):
        return lod_boxes.best_of_levels(multi_rois[:count], multi_scores[:count], (), post_nms_top_n)[0]


def box_clip(input: Tensor, im_info: Tensor, name: str | None = None) -> Tensor:
    """Clip each image's boxes to the size that it had before it was scaled."""
    return lod_boxes.clipped(input, im_info)


def box_decoder_and_assign(
    prior_box: Tensor,
    prior_box_var: Tensor,
    target_box: Tensor,
    box_score: Tensor,
    box_clip: float,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each region's box for every class, and that of its best class but the background. `box_clip` caps log growth."""
    with using(grad_enabled=False):
        moves, growths = (target_box.reshape([0, -1, 4]) * prior_box_var.reshape([-1])[:4]).split(2, -1)
        low, high = prior_box.unsqueeze(1).split(2, -1)
        extents = high - low + 1
        centres, halves = low + extents * (0.5 + moves), growths.clip(max=box_clip).exp() * extents / 2
        boxes = T.concat([centres - halves, centres + halves - 1], -1)
        # A region for which no class but the background scores above -1 stays as it is.
        choices = T.concat([prior_box.unsqueeze(1), boxes[:, 1:]], 1)
        best = T.concat([T.full_like(box_score[:, :1], -1), box_score[:, 1:]], 1).argmax(1)
        return boxes.flatten(1), T.take_along_axis(choices, best.reshape([-1, 1, 1]), 1).squeeze(1)


def retinanet_detection_output(
    bboxes: Sequence[Tensor],
    scores: Sequence[Tensor],
    anchors: Sequence[Tensor],
    im_info: Tensor,
    score_threshold: float = 0.05,
    nms_top_k: int = 1000,
    keep_top_k: int = 100,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
) -> Tensor:
    """From each level's offsets, scores and anchors: rows of class, score and box, best first. Classes count from 1."""
    if not len(bboxes) == len(scores) == len(anchors) > 0:
        raise ValueError("bboxes, scores and anchors must be lists with an entry for each level of the pyramid.")
    if nms_eta != 1 and as_in_1_8("retinanet_detection_output ignores nms_eta"):
        nms_eta = 1.0
    with using(grad_enabled=False):
        limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, nms_eta
        return lod_boxes.pyramid_detections(bboxes, scores, anchors, im_info, *limits)
