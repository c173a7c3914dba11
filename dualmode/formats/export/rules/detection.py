"""Choosing among overlapping boxes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, running
from dualmode.formats.export.rules.indexing import tally, true_places
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Unwritable, Value, building


def corners(boxes: Value) -> tuple[Value, Value]:
    return ops.span(boxes, -1, 0, 2), ops.span(boxes, -1, 2, 2)


def _apart(boxes: Value, groups: Value, threshold: float, margin: int) -> Value:
    """The positions of the boxes that no earlier kept box of their group overlaps too much."""

    def area(low: Value, high: Value) -> Value:
        return ops.reduced("Prod", ops.where(high < low, 0, high - low + margin), [-1])

    low, high = corners(boxes)
    areas = area(low, high)

    def keep_first(waiting: Value, kept: Value) -> list[Value]:
        best, rest = ops.span(waiting, 0, 0, 1), ops.sliced(waiting, {0: (1, ops.END, 1)})

        def both(x: Value) -> list[Value]:
            return [ops.gather(x, best, 0), ops.gather(x, rest, 0)]

        shared = area(ops.maximum(*both(low)), ops.minimum(*both(high)))
        union = sum(both(areas)) - shared
        is_covered = (shared / ops.where(ops.equal(union, 0), 1, union) > threshold) & ops.equal(*both(groups))
        waiting = ops.gather(rest, true_places(~is_covered), 0)
        return [ops.as_value(ops.size(waiting, 0) > 0, bool), waiting, ops.concat([kept, best], 0)]

    count = ops.size(boxes, 0)
    return control.loop(ops.as_value(count > 0, bool), [ops.arange(count), ops.arange(0)], keep_first)[1]


@writes("nms")
def _nms(boxes: Value, *categories: Value, threshold: float) -> Value:
    if categories[1:]:
        raise Unwritable("it has several sets of categories")
    boxes = boxes if boxes.dtype == np.float64 else ops.cast(boxes, np.float32)
    return _apart(boxes, categories[0] if categories else ops.full([ops.size(boxes, 0)], 0, np.int64), threshold, 0)


def _survivors(boxes: Value, scores: Value, is_candidate: Value, threshold: float, margin: int) -> Value:
    found = ops.nonzero(is_candidate)
    image, label, box = (ops.gather(found, at, 1) for at in range(3))
    groups = image * ops.size(scores, 1) + label
    order = running.order_by([groups, -ops.gather_nd(scores, found)], 0)
    chosen = ops.gather(ops.gather_nd(boxes, ops.stack([image, box], 1)), order, 0)
    return ops.gather(found, ops.gather(order, _apart(chosen, ops.gather(groups, order, 0), threshold, margin), 0), 0)


@writes("multiclass_nms")
def multiclass_nms(
    boxes: Value,
    scores: Value,
    *,
    min_score: float,
    candidates: int,
    most: int,
    max_overlap: float,
    eta: float,
    normalized: bool,
    background: int,
    survivors: Callable[..., Value] = _survivors,
) -> tuple[Value, Value]:
    """`survivors` gives rows of image, class and box, in that order and then by falling score."""
    if eta < 1 and max_overlap > 0.5:
        raise Unwritable("its threshold adapts (nms_eta is below 1)")
    if boxes.shape[2] not in (4, None):
        raise Unwritable("its boxes are polygons")
    control.require_equal(ops.size(boxes, 2), 4, "these boxes are polygons, and the model was exported for rectangles")
    images, classes, count = ops.sizes(scores)
    is_candidate = (scores > min_score) & ops.unsqueeze(~ops.equal(ops.arange(classes), background), [1])
    if candidates >= 0:
        best = ops.order(scores, 2, descending=True, count=ops.minimum(candidates, count))
        flat = ops.ravel(best + ops.reshape(ops.arange(images * classes) * count, [images, classes, 1]))
        marks = ops.scatter(
            ops.full([images * classes * count], 0, np.int32), flat, ops.full(ops.sizes(flat), 1, np.int32)
        )
        is_candidate &= ops.reshape(marks, ops.sizes(scores)) > 0
    found = survivors(boxes, scores, is_candidate, max_overlap, int(not normalized))
    if most >= 0:
        image = ops.gather(found, 0, 1)
        order, counts = running.order_by([image, -ops.gather_nd(scores, found)], 0), tally(image, images)
        ranks = ops.arange(ops.size(order, 0)) - ops.gather(ops.cumsum(counts, 0) - counts, image, 0)
        found = ops.gather(found, true_places(ops.scatter(order, order, ranks) < most), 0)
    image, label, box = (ops.gather(found, at, 1) for at in range(3))
    head: list[Any] = [ops.cast(each, boxes.dtype) for each in (label, ops.gather_nd(scores, found))]
    return ops.concat([ops.stack(head, 1), ops.gather_nd(boxes, ops.stack([image, box], 1))], 1), tally(image, images)


def _suppressed(boxes: Value, scores: Value, **attrs: Any) -> tuple[Value, Value]:
    """By the format's own op, where that applies."""
    if (rule := building.get().rules.get("multiclass_nms")) is not None:
        with contextlib.suppress(Unwritable):
            return rule.write(boxes, scores, **attrs)
    return multiclass_nms(boxes, scores, **attrs)


@writes("select_proposals")
def _select_proposals(
    boxes: Value, scores: Value, *, before: int, after: int, threshold: float, min_size: float, eta: float, margin: int
) -> tuple[Value, ...]:
    images, count = ops.sizes(scores)
    count = ops.minimum(before, count) if before > 0 else count
    best = ops.order(scores, 1, descending=True, count=count)
    boxes = ops.take_along(boxes, ops.expand(ops.unsqueeze(best, [2]), [images, count, 4]), 1)
    low, high = corners(boxes)
    is_large = ops.all_of(high - low + margin >= min_size, [-1])
    # A last box of zeros is a candidate only in an image that has no other.
    is_candidate = ops.concat([is_large, ~ops.any_of(is_large, [1], keepdims=True)], 1)
    boxes = ops.pad(boxes, [(0, 0), (0, 1), (0, 0)])
    scores = ops.cast(ops.pad(ops.take_along(scores, best, 1), [(0, 0), (0, 1)]), boxes.dtype)
    total = images * (count + 1)
    if threshold > 0:
        # Falling ranks stand in for the scores: they have no ties, and tell where each kept box came from.
        control.require(total <= 2**24, "the proposals are too many to be ranked in float32")
        ranks = ops.where(ops.ravel(is_candidate), ops.cast(total - ops.arange(total), boxes.dtype), 0)
        limits = {"min_score": 0.5, "candidates": -1, "most": after if after > 0 else -1, "background": -1}
        overlap = {"max_overlap": threshold, "eta": eta, "normalized": not margin}
        rows, counts = _suppressed(boxes, ops.reshape(ranks, [images, 1, count + 1]), **limits, **overlap)
        kept = total - ops.cast(ops.gather(rows, 1, 1), np.int64)
    else:
        kept, counts = true_places(ops.ravel(is_candidate)), ops.reduced("Sum", ops.cast(is_candidate, np.int64), [1])
    chosen = (ops.gather(ops.reshape(each, [total, width]), kept, 0) for each, width in ((boxes, 4), (scores, 1)))
    return *chosen, ops.cast(counts, np.int32)
