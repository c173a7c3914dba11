"""The head and the loss of SSD, and the matching that the loss rests on."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, size_of
from dualmode.capture.lod.levels import levels_of, require_levels, with_levels
from dualmode.core.context import using
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.convolution import conv2d
from dualmode.fluid.layers.detection import iou_similarity, prior_box
from dualmode.foundation import nests
from dualmode.nn import functional as F
from dualmode.ops import matching
from dualmode.static.nn.common import declared_sizes

__all__ = ["bipartite_match", "multi_box_head", "ssd_loss", "target_assign"]


def bipartite_match(
    dist_matrix: Tensor, match_type: str | None = None, dist_threshold: float | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """For each image and column, the row that it is paired with or -1, and their likeness. The likest go first.

    With "per_prediction", a column that is left over takes its best row too, if that reaches `dist_threshold`.
    """
    if match_type not in (None, "bipartite", "per_prediction"):
        raise ValueError(f"match_type must be 'bipartite' or 'per_prediction', not {match_type!r}.")
    with using(grad_enabled=False):
        has_images = levels_of(dist_matrix)
        tables = Batch.of(dist_matrix, "bipartite_match").filled(0) if has_images else dist_matrix.unsqueeze(0)
        rows = apply(matching.match_greedily, tables)
        if match_type == "per_prediction":
            is_near = tables.max(1) >= max(0.5 if dist_threshold is None else dist_threshold, 1e-6)
            rows = T.where((rows < 0) & is_near, tables.argmax(1).astype("int32"), rows)
        return rows, T.where(rows < 0, 0, T.take_along_axis(tables, rows.clip(0).unsqueeze(1), 1).squeeze(1))


def target_assign(
    input: Tensor,
    matched_indices: Tensor,
    negative_indices: Tensor | None = None,
    mismatch_value: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """For each image and column, the matched row of `input` [rows, columns or 1, K], and a weight of 1 if there is one.

    The columns that `negative_indices` lists get `mismatch_value`, as unmatched ones do, but a weight of 1.
    """
    with using(grad_enabled=False):
        lengths = require_levels(input, "target_assign")[-1].lengths
        rows = matched_indices.clip(0).astype("int64") + (T.cumsum(lengths) - lengths).unsqueeze(1)
        columns = T.arange(size_of(matched_indices, 1))
        is_matched = is_weighed = matched_indices >= 0
        places = T.where(is_matched, rows * size_of(input, 1) + columns % size_of(input, 1), 0)
        if negative_indices is not None:
            listed = Batch.of(negative_indices, "target_assign")
            marks = T.zeros([size_of(matched_indices), size_of(matched_indices, 1) + 1], "int32")
            spots = T.where(listed.valid(), listed.values.flatten(1).astype("int64"), size_of(matched_indices, 1))
            is_negative = T.put_along_axis(marks, spots, 1, 1, broadcast=False)[:, :-1] > 0
            is_matched, is_weighed = is_matched & ~is_negative, is_matched | is_negative
        found = T.where(is_matched.unsqueeze(2), input.flatten(0, 1)[places], mismatch_value or 0)
        return found, is_weighed.astype("float32").unsqueeze(2)


def ssd_loss(
    location: Tensor,
    confidence: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    prior_box: Tensor,
    prior_box_var: Tensor | None = None,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    match_type: str = "per_prediction",
    mining_type: str = "max_negative",
    normalize: bool = True,
    sample_size: int | None = None,
) -> Tensor:
    """Each image's loss, as [N, 1]: of the matched priors' offsets and classes, and of the hardest other priors.

    `normalize` divides by the batch's number of matches. `sample_size` belongs to a kind of mining that Paddle refuses.
    """
    if mining_type != "max_negative":
        raise ValueError(f"mining_type must be 'max_negative', not {mining_type!r}.")
    with using(grad_enabled=False):
        true = Batch.of(gt_box, "ssd_loss")
        likeness = with_levels(iou_similarity(gt_box, prior_box), true.levels)
        rows, likeness = bipartite_match(likeness, match_type, overlap_threshold)
        is_matched, rows = rows >= 0, rows.astype("int64")
        classes = Batch.of(with_levels(gt_label.reshape([-1]), true.levels), "ssd_loss").at(rows).astype("int64")
        (low, high), (prior_low, prior_high) = T.split(true.at(rows), 2, -1), T.split(prior_box, 2, -1)
        extents = prior_high - prior_low
        offsets = T.concat(
            [(low + high - prior_low - prior_high) / 2 / extents, ((high - low) / extents).abs().log()], -1
        )
        offsets = T.where(is_matched.unsqueeze(2), offsets if prior_box_var is None else offsets / prior_box_var, 0)
    labels = T.where(is_matched, classes, background_label).unsqueeze(2)
    surprises = -T.take_along_axis(F.log_softmax(confidence), labels, 2).squeeze(2)
    with using(grad_enabled=False):
        matches = is_matched.astype(location.dtype).sum(1, keepdim=True)
        is_eligible = ~is_matched & (likeness < neg_overlap)
        ranks = T.where(is_eligible, surprises, -1).argsort(1, descending=True).argsort(1)
        is_scored = is_matched | (is_eligible & (ranks < (matches * neg_pos_ratio).astype("int64")))
    misses = F.smooth_l1_loss(location, offsets, "none").sum(2)
    losses = conf_loss_weight * T.where(is_scored, surprises, 0) + loc_loss_weight * T.where(is_matched, misses, 0)
    return losses.sum(1, keepdim=True) / matches.sum().clip(1) if normalize else losses.sum(1, keepdim=True)


def _spread_sizes(levels: int, base_size: int, min_ratio: int, max_ratio: int) -> tuple[list[float], list[float]]:
    step = (max_ratio - min_ratio) // (levels - 2)
    ratios = range(min_ratio, max_ratio + 1, step)
    return (
        [base_size * each / 100 for each in (10, *ratios)],
        [base_size * each / 100 for each in (20, *(ratio + step for ratio in ratios))],
    )


def multi_box_head(
    inputs: Sequence[Tensor],
    image: Tensor,
    base_size: int,
    num_classes: int,
    aspect_ratios: Sequence[float | Sequence[float]],
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Sequence[float | Sequence[float]] | None = None,
    max_sizes: Sequence[float | Sequence[float]] | None = None,
    steps: Sequence[float] | None = None,
    step_w: Sequence[float] | None = None,
    step_h: Sequence[float] | None = None,
    offset: float = 0.5,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = True,
    clip: bool = False,
    kernel_size: int = 1,
    pad: int = 0,
    stride: int = 1,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, ...]:
    """Offsets [N, priors, 4] and class scores from convolutions of each feature map, the priors and their variances.

    Without `min_sizes` and `max_sizes`, sizes are spread from `min_ratio` to `max_ratio` percent of `base_size`.
    """
    count = len(inputs)
    if min_sizes is None or max_sizes is None:
        if count <= 2 or min_ratio is None or max_ratio is None:
            raise ValueError("Give min_sizes and max_sizes, or with three inputs or more, min_ratio and max_ratio.")
        min_sizes, max_sizes = (each[:count] for each in _spread_sizes(count, base_size, min_ratio, max_ratio))
    strides = zip(steps or step_w or [0.0] * count, steps or step_h or [0.0] * count, strict=False)
    settings = [min_sizes, max_sizes, aspect_ratios or [()] * count, list(strides)]
    if any(len(each) != count for each in settings):
        raise ValueError(f"The sizes, aspect_ratios and steps need an entry for each of the {count} inputs.")
    levels = []
    for x, small, large, ratios, step in zip(inputs, *settings, strict=True):
        options = variance, flip, clip, step, offset, None, min_max_aspect_ratios_order
        priors = prior_box(x, image, small, large, nests.listed(ratios), *options)
        heads = [
            conv2d(x, declared_sizes(priors[0], 2)[0] * width, kernel_size, stride, pad)
            .transpose([0, 2, 3, 1])
            .reshape([0, -1, width])
            for width in (4, num_classes)
        ]
        levels.append([*heads, *(each.reshape([-1, 4]) for each in priors)])
    return tuple(T.concat(parts, -2) for parts in zip(*levels, strict=True))
