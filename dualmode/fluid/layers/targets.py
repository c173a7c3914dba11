"""What the heads of RetinaNet and of the R-CNNs should predict, worked out from the true boxes.

Each image's true boxes are one sequence, in the coordinates that the image had before `im_info` scaled it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, size_of, spread
from dualmode.capture.lod.boxes import by_image
from dualmode.capture.lod.levels import require_levels, with_levels
from dualmode.core.context import using
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.ops import polygons

__all__ = ["generate_mask_labels", "generate_proposal_labels", "retinanet_target_assign", "rpn_target_assign"]

#: Overlaps that are closer than this count as a tie.
_TIE = 1e-5


def _overlaps(boxes: Tensor, truths: Tensor) -> Tensor:
    """Intersection over union, as [images, boxes, truths]. Both edges are pixels of a box."""
    own, true = T.unstack(boxes.unsqueeze(-2), -1, 4), T.unstack(truths.unsqueeze(1), -1, 4)
    width, height = (
        (T.minimum(own[at + 2], true[at + 2]) - T.maximum(own[at], true[at]) + 1).clip(0) for at in range(2)
    )
    first, second = ((right - left + 1) * (bottom - top + 1) for left, top, right, bottom in (own, true))
    shared = width * height
    return T.where(shared > 0, shared / (first + second - shared), 0)


def _offsets(boxes: Tensor, truths: Tensor) -> Tensor:
    """How each box must move and grow to become its truth."""
    extents, true_extents = (each[:, 2:] - each[:, :2] + 1 for each in (boxes, truths))
    moves = (truths[:, :2] + true_extents / 2) - (boxes[:, :2] + extents / 2)
    return T.concat([moves / extents, (true_extents / extents).log()], 1)


def _count(flags: Tensor) -> Tensor:
    return flags.astype("int64").sum(1, keepdim=True)


def _at_most(flags: Tensor, limit: Tensor | int, at_random: bool) -> Tensor:
    """In each row, `limit` of the flags: the first, or any."""
    if not at_random:
        return flags & (T.cumsum(flags.astype("int64"), 1) <= limit)
    return flags & (T.where(flags, T.rand(T.shape(flags)), 2).argsort(1).argsort(1) < limit)


class _Picks(NamedTuple):
    """Places in [images, places], image by image, and in each those of a first kind before the others."""

    images: Tensor
    places: Tensor
    is_first: Tensor
    counts: Tensor

    @classmethod
    def of(cls, first: Tensor, second: Tensor) -> _Picks:
        images, kinds, places = T.unstack(T.nonzero(T.stack([first, second], 1)), 1, 3)
        return cls(images, places, kinds == 0, (_count(first) + _count(second)).squeeze(1))

    def among(self, table: Tensor) -> Tensor:
        return T.gather_nd(table, T.stack([self.images, self.places], 1))

    def by_image(self, rows: Tensor) -> Tensor:
        return by_image(rows, self.counts)


def _beside(values: Tensor, boxes: Batch, caller: str) -> Tensor:
    """One number for each of the boxes, as [images, boxes]."""
    return Batch.of(with_levels(values.reshape([-1]), boxes.levels), caller).values


def _anchor_targets(
    caller: str,
    predictions: tuple[Tensor, Tensor],
    anchors: Tensor,
    truths: tuple[Tensor, Tensor | None, Tensor],
    im_info: Tensor,
    overlaps_wanted: tuple[float, float],
    straddle: float = -1.0,
    sampling: tuple[int, int, bool] | None = None,
) -> tuple[Tensor, ...]:
    """`truths` are boxes, classes and crowd flags, and `sampling` the most objects, the most in all, and if random."""
    gt_boxes, gt_labels, is_crowd = truths
    with using(grad_enabled=False, autocast=None):
        anchors, true = anchors.reshape([-1, 4]), Batch.of(gt_boxes, caller)
        true_boxes = true.values * im_info[:, 2].reshape([-1, 1, 1])
        is_pair = (true.valid() & (_beside(is_crowd, true, caller) == 0)).unsqueeze(1)
        is_inside = T.ones_like(anchors[:, 0], "bool")
        if straddle >= 0:
            limits = im_info[:, :2].flip(1).unsqueeze(1) + straddle
            is_inside = ((anchors[:, :2] >= -straddle) & (anchors[:, 2:] < limits)).all(-1)
        is_pair = is_pair & is_inside.unsqueeze(-1)
        overlaps = T.where(is_pair, _overlaps(anchors, true_boxes), -1)
        best, nearest = overlaps.max(2), overlaps.argmax(2)
        is_best_for_one = (is_pair & (overlaps.max(1, keepdim=True) - overlaps < _TIE)).any(2)
        objects, background = is_best_for_one | (best >= overlaps_wanted[0]), is_inside & (best < overlaps_wanted[1])
        if sampling is not None:
            objects = _at_most(objects, sampling[0], sampling[2])
            background = _at_most(background, sampling[1] - _count(objects), sampling[2])
        # An anchor of both kinds is background. It leaves a row of no weight, which repeats the image's first object.
        scored, placed = (
            _Picks.of(objects & ~background, background),
            _Picks.of(objects & background, objects & ~background),
        )
        first_object = T.gather(objects.astype("int32").argmax(1), placed.images)
        placed = placed._replace(places=T.where(placed.is_first, first_object, placed.places))
        offsets = _offsets(
            T.gather(anchors, placed.places), placed._replace(places=placed.among(nearest)).among(true_boxes)
        )
        weights = (~placed.is_first).astype(offsets.dtype).unsqueeze(1).tile([1, 4])
        labels = scored.is_first.astype("int32")
        if gt_labels is not None:
            classes = _beside(gt_labels, true, caller).astype("int32")
            labels = labels * scored._replace(places=scored.among(nearest)).among(classes)
        targets = scored.by_image(labels.unsqueeze(1)), placed.by_image(offsets), placed.by_image(weights)
    chosen = (
        T.gather(rows, picks.images * size_of(anchors) + picks.places)
        for rows, picks in zip(predictions, (scored, placed), strict=True)
    )
    return *chosen, *targets, by_image((_count(objects) + 1).astype("int32"), T.ones_like(true.lengths))


def rpn_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    rpn_batch_size_per_im: int = 256,
    rpn_straddle_thresh: float = 0.0,
    rpn_fg_fraction: float = 0.5,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    use_random: bool = True,
) -> tuple[Tensor, ...]:
    """Sample anchors to train on: their logits, the objects' offsets, the targets of both, and the offsets' weights.

    As in Paddle, the targets are not divided by `anchor_var`.
    """
    sampling = int(rpn_fg_fraction * rpn_batch_size_per_im), rpn_batch_size_per_im, use_random
    return _anchor_targets(
        "rpn_target_assign",
        (cls_logits.reshape([-1, 1]), bbox_pred.reshape([-1, 4])),
        anchor_box,
        (gt_boxes, None, is_crowd),
        im_info,
        (rpn_positive_overlap, rpn_negative_overlap),
        rpn_straddle_thresh,
        sampling if rpn_fg_fraction > 0 and rpn_batch_size_per_im > 0 else None,
    )[:-1]


def retinanet_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    gt_labels: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    num_classes: int = 1,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> tuple[Tensor, ...]:
    """Like `rpn_target_assign`, with classes and every anchor. The last result is each image's objects, plus one."""
    return _anchor_targets(
        "retinanet_target_assign",
        (cls_logits.reshape([-1, num_classes]), bbox_pred.reshape([-1, 4])),
        anchor_box,
        (gt_boxes, gt_labels, is_crowd),
        im_info,
        (positive_overlap, negative_overlap),
    )


def _in_own_class(rows: Tensor, labels: Tensor, classes: int, blank: int) -> Tensor:
    """[rows, classes * width], where only the columns of each row's class are filled in. The background has none."""
    is_own = (labels.unsqueeze(1) == T.arange(classes, dtype=labels.dtype)) & (labels > 0).unsqueeze(1)
    return T.where(is_own.unsqueeze(2), rows.unsqueeze(1), blank).flatten(1)


def generate_proposal_labels(
    rpn_rois: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_boxes: Tensor,
    im_info: Tensor,
    batch_size_per_im: int = 256,
    fg_fraction: float = 0.25,
    fg_thresh: float = 0.25,
    bg_thresh_hi: float = 0.5,
    bg_thresh_lo: float = 0.0,
    bbox_reg_weights: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    class_nums: int | None = None,
    use_random: bool = True,
    is_cls_agnostic: bool = False,
    is_cascade_rcnn: bool = False,
) -> tuple[Tensor, ...]:
    """Sample among the true boxes and the proposals: the regions, their classes and offsets, and two sets of weights.

    With `is_cascade_rcnn` all are kept, and each image's first proposals are taken for its true boxes, unscaled.
    """
    caller = "generate_proposal_labels"
    if class_nums is None:
        raise ValueError(f"{caller} needs class_nums: the number of classes, with the background.")
    with using(grad_enabled=False, autocast=None):
        true, proposed, scales = Batch.of(gt_boxes, caller), Batch.of(rpn_rois, caller), im_info[:, 2:].unsqueeze(1)
        crowds = true.valid() & (_beside(is_crowd, true, caller) != 0)
        if is_cascade_rcnn:
            is_true = proposed.positions() < true.lengths.unsqueeze(1)
            boxes = T.where(is_true.unsqueeze(2), proposed.values, proposed.values / scales)
            is_real = proposed.valid() & (boxes[..., 2:] - boxes[..., :2] + 1 > 0).all(-1)
            crowds = is_true & true._replace(values=crowds).at(proposed.positions())
        else:
            boxes = T.concat([true.values, proposed.values / scales], 1)
            is_real = T.concat([true.valid(), proposed.valid()], 1)
            crowds = T.concat([crowds, T.zeros_like(proposed.valid())], 1)
        overlaps = T.where(true.valid().unsqueeze(1), _overlaps(boxes, true.values), 0)
        best = T.where(crowds, -1, overlaps.max(2))
        nearest = (overlaps.max(2, keepdim=True) - overlaps < _TIE).astype("int32").argmax(2)
        objects = is_real & (best >= fg_thresh) & (true.lengths > 0).unsqueeze(1)
        background = is_real & ~objects & (best >= bg_thresh_lo) & (best < bg_thresh_hi)
        if not is_cascade_rcnn:
            objects = _at_most(objects, int(batch_size_per_im * fg_fraction), use_random)
            background = _at_most(background, batch_size_per_im - _count(objects), use_random)
        picks = _Picks.of(objects, background)
        truths = picks._replace(places=picks.among(nearest))
        labels = T.where(picks.is_first, truths.among(_beside(gt_classes, true, caller)), 0).astype("int32")
        offsets = _offsets(picks.among(boxes), truths.among(true.values)) / T.to_tensor(bbox_reg_weights, boxes.dtype)
        columns = labels.clip(max=1) if is_cls_agnostic else labels
        targets, weights = (_in_own_class(each, columns, class_nums, 0) for each in (offsets, T.ones_like(offsets)))
        return tuple(map(picks.by_image, (picks.among(boxes * scales), labels.unsqueeze(1), targets, weights, weights)))


def _bounds(points: Tensor, caller: str) -> Tensor:
    """The box around each object's polygons."""
    _, objects, outlines = require_levels(points, caller)
    reaches = T.concat([-points, points], 1)
    for level in (outlines, objects):
        batch = Batch.of(with_levels(reaches, [level]), caller)
        reaches = T.where(spread(batch.valid(), batch.values), batch.values, -1e9).max(1)
    return T.concat([-reaches[:, :2], reaches[:, 2:]], 1)


def generate_mask_labels(
    im_info: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_segms: Tensor,
    rois: Tensor,
    labels_int32: Tensor,
    num_classes: int,
    resolution: int,
) -> tuple[Tensor, ...]:
    """The regions that hold an object, their places in their images, and a mask for each, with -1 for other classes.

    `gt_segms` holds points, with three levels: images, objects and polygons. An image with no object gets one region.
    """
    caller = "generate_mask_labels"
    levels = require_levels(gt_segms, caller)
    if len(levels) != 3:
        raise ValueError(f"gt_segms needs lod_level=3 (images, objects and polygons), but it has {len(levels)} levels.")
    with using(grad_enabled=False, autocast=None):
        true, regions = Batch.of(with_levels(_bounds(gt_segms, caller), levels[:1]), caller), Batch.of(rois, caller)
        is_usable = true.valid() & (_beside(gt_classes, true, caller) > 0) & (_beside(is_crowd, true, caller) == 0)
        boxes, labels = regions.values / im_info[:, 2:].unsqueeze(1), _beside(labels_int32, regions, caller)
        nearest = T.where(is_usable.unsqueeze(1), _overlaps(boxes, true.values), -1).argmax(2)
        objects = regions.valid() & (labels > 0)
        picks = _Picks.of(
            objects, _at_most(regions.valid() & (labels == 0), (_count(objects) == 0).astype("int64"), False)
        )
        owners = picks.among(nearest + (T.cumsum(true.lengths) - true.lengths).unsqueeze(1))
        outlines = gt_segms, levels[2].lengths, levels[1].lengths, T.where(picks.is_first, owners, -1)
        masks = apply(polygons.fill_polygons, *outlines, picks.among(boxes), size=resolution)
        targets = _in_own_class(masks.flatten(1).astype("int32"), picks.among(labels), num_classes, -1)
        places = picks.places.astype("int32").unsqueeze(1)
        return tuple(map(picks.by_image, (picks.among(regions.values), places, targets)))
