"""The regions of two-stage detectors: proposing them, sharing them among levels, and pooling their features.

Each image's number of regions is an operand or, in the programs of 1.x, the regions' LoD.
"""

from __future__ import annotations

from typing import Any

from dualmode import tensor as T
from dualmode.capture.lod import boxes as lod_boxes
from dualmode.capture.lod.boxes import by_image, counts_of
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Tensors
from dualmode.vision import early, proposals
from dualmode.vision import ops as vision_ops


@translates("roi_align", "x:X boxes:ROIs counts:RoisNum offsets:RoisLod")
def roi_align(
    x: Tensor,
    boxes: Tensor,
    pooled_height: int,
    pooled_width: int,
    counts: Tensor | None = None,
    offsets: Tensor | None = None,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    counts = counts_of(boxes, counts if offsets is None else T.diff(offsets), "roi_align")
    return vision_ops.roi_align(x, boxes, counts, (pooled_height, pooled_width), spatial_scale, sampling_ratio, aligned)


@translates("roi_pool", "x:X boxes:ROIs counts:RoisNum offsets:RoisLod")
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    pooled_height: int,
    pooled_width: int,
    counts: Tensor | None = None,
    offsets: Tensor | None = None,
    spatial_scale: float = 1.0,
) -> Tensor:
    counts = counts_of(boxes, counts if offsets is None else T.diff(offsets), "roi_pool")
    return vision_ops.roi_pool(x, boxes, counts, (pooled_height, pooled_width), spatial_scale)


@translates("psroi_pool", "x:X boxes:ROIs counts:RoisNum", ignored="output_channels")  # which follows from the input's
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    pooled_height: int,
    pooled_width: int,
    counts: Tensor | None = None,
    spatial_scale: float = 1.0,
) -> Tensor:
    counts = counts_of(boxes, counts, "psroi_pool")
    return vision_ops.psroi_pool(x, boxes, counts, (pooled_height, pooled_width), spatial_scale)


@translates("old:prroi_pool", "x:X boxes:ROIs counts:BatchRoINums")
def prroi_pool(
    x: Tensor,
    boxes: Tensor,
    pooled_height: int,
    pooled_width: int,
    counts: Tensor | None = None,
    spatial_scale: float = 1.0,
) -> Tensor:
    counts = counts_of(boxes, counts, "prroi_pool")
    return early.precise_roi_pool(x, boxes, counts, pooled_height, pooled_width, spatial_scale)


@translates("old:box_clip", "boxes:Input image_info:ImInfo", "Output")
def box_clip(boxes: Tensor, image_info: Tensor) -> Tensor:
    return lod_boxes.clipped(boxes, image_info)


@translates(
    "old:generate_proposals old:generate_proposals_v2 pir:generate_proposals",
    "scores:Scores deltas:BboxDeltas image_sizes:ImShape anchors:Anchors variances:Variances image_info:ImInfo",
    "RpnRois RpnRoiProbs RpnRoisNum",
    renamed="pre_nms_topN:pre_nms_top_n post_nms_topN:post_nms_top_n",
)
def generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    image_sizes: Tensor | None = None,
    image_info: Tensor | None = None,
    pixel_offset: bool = True,
) -> tuple[Tensor, ...]:
    """With `image_info`, whose rows are height, width and scale, `min_size` holds for the image before scaling."""
    sizes: Any = image_sizes if image_info is None else image_info[:, :2]
    boxes = proposals.moved_anchors(deltas, sizes, anchors, variances, int(pixel_offset))
    if image_info is not None:
        boxes, min_size = lod_boxes.without_small(boxes, image_info, min_size), 1.0
    limits = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta
    rois, chances, counts = proposals.best_proposals(boxes, scores, *limits, int(pixel_offset))
    return by_image(rois, counts), by_image(chances, counts), counts


@translates("distribute_fpn_proposals", "boxes:FpnRois counts:RoisNum", "MultiFpnRois MultiLevelRoIsNum RestoreIndex")
def distribute_fpn_proposals(
    boxes: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    counts: Tensor | None = None,
    pixel_offset: bool = True,
) -> tuple[Any, ...]:
    counts = counts_of(boxes, counts, "distribute_fpn_proposals")
    shares, restore, share_counts = vision_ops.distribute_fpn_proposals(
        boxes, min_level, max_level, refer_level, refer_scale, pixel_offset, counts
    )
    assert share_counts is not None
    return list(map(by_image, shares, share_counts)), share_counts, restore


@translates(
    "collect_fpn_proposals",
    "boxes:MultiLevelRois scores:MultiLevelScores counts:MultiLevelRoIsNum",
    "FpnRois RoisNum",
    renamed="post_nms_topN:most post_nms_topn:most",
)
def collect_fpn_proposals(boxes: Tensors, scores: Tensors, most: int, counts: Tensors = ()) -> tuple[Tensor, Tensor]:  # type: ignore[assignment]
    return lod_boxes.best_of_levels(boxes, scores, counts, most)
