"""The loss of a YOLOv3 head."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.core.context import using
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F


def _overlaps(centres: Tensor, sizes: Tensor, other_centres: Tensor, other_sizes: Tensor) -> Tensor:
    high = T.minimum(centres + sizes / 2, other_centres + other_sizes / 2)
    shared = (high - T.maximum(centres - sizes / 2, other_centres - other_sizes / 2)).clip(0).prod(-1)
    return shared / (sizes.prod(-1) + other_sizes.prod(-1) - shared)


def _surprise(logits: Tensor, chances: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, chances, reduction="none")


def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Each image's loss at one scale, whose anchors `anchor_mask` picks from all the widths and heights in `anchors`.

    `gt_box` [N, B, 4] holds centres and sizes as shares of the image. A box of no size is padding.
    """
    (batch, channels, height, width), count = x.shape, len(anchor_mask)
    if is_fixed(channels) and channels != (wanted := count * (5 + class_num)):
        raise ValueError(f"{count} anchors and {class_num} classes need {wanted} channels, not {channels}.")
    if len(anchors) % 2 or not all(0 <= at < len(anchors) // 2 for at in anchor_mask):
        raise ValueError(f"anchors must be pairs of width and height, and anchor_mask {anchor_mask} places among them.")
    head = x.reshape([batch, count, 5 + class_num, height, width]).transpose([0, 1, 3, 4, 2])
    with using(grad_enabled=False, autocast=None):
        grid, mask = T.shape(x)[2:].flip(0).astype(x.dtype), T.to_tensor(list(anchor_mask), "int64")
        shapes = T.to_tensor(list(anchors), x.dtype).reshape([-1, 2]) / (grid * downsample_ratio)
        is_real = (gt_box[..., 2:] >= 1e-6).all(-1)
        centres, sizes = T.where(is_real.unsqueeze(2), gt_box, 0.5).split(2, -1)

        corners = T.stack(T.meshgrid(T.arange(height), T.arange(width))[::-1], -1).astype(x.dtype)
        seen = (corners + (F.sigmoid(head[..., :2]) - 0.5) * scale_x_y + 0.5) / grid
        seen_sizes = head[..., 2:4].exp() * T.gather(shapes, mask).reshape([-1, 1, 1, 2])
        predicted = (each.flatten(1, 3).unsqueeze(1) for each in (seen, seen_sizes))
        is_near = is_real.unsqueeze(2) & (_overlaps(centres[:, :, None], sizes[:, :, None], *predicted) > ignore_thresh)

        origin = T.zeros([2], x.dtype)
        best = _overlaps(origin, sizes.unsqueeze(2), origin, shapes).argmax(2)
        is_slot = best.unsqueeze(2) == mask
        is_own, cells = is_real & is_slot.any(2), T.minimum((centres * grid).floor(), grid - 1).clip(0)
        column, row = T.unstack(cells.astype("int64"), 2, 2)
        places = (is_slot.astype("int32").argmax(2) * height + row) * width + column
        scores = is_own.astype(x.dtype) if gt_score is None else T.where(is_own, gt_score, 0)
        growths = (sizes / shapes[best]).log()
        slack = min(1 / class_num, 1 / 40) if use_label_smooth else 0.0
        classes = (gt_label.astype("int64").unsqueeze(2) == T.arange(class_num)).astype(x.dtype) * (
            1 - 2 * slack
        ) + slack

        # Where two boxes fall to one place, the later one's score counts.
        hits = is_own.unsqueeze(2) & (places.unsqueeze(2) == T.arange(count * height * width))
        owners = T.where(hits, T.arange(gt_box.shape[1]).unsqueeze(1), 0).max(1)
        presence = T.where(hits.any(1), T.take_along_axis(scores, owners, 1), -is_near.any(1).astype(x.dtype))
        is_object = presence > 1e-5
        weights = T.where(is_object, presence, (presence > -0.5).astype(x.dtype))
    head = head.flatten(1, 3)
    own = T.take_along_axis(head, places.unsqueeze(2), 1)
    misplacement = (_surprise(own[..., :2], centres * grid - cells) + (own[..., 2:4] - growths).abs()).sum(2)
    of_boxes = (misplacement * (2 - sizes.prod(2)) + _surprise(own[..., 5:], classes).sum(2)) * scores
    return of_boxes.sum(1) + (_surprise(head[..., 4], is_object.astype(x.dtype)) * weights).sum(1)
