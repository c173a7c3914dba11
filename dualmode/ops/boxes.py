"""Choosing among overlapping boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode.ops import polygon_overlaps
from dualmode.ops.registry import ResultShapes, Shaped, register

#: How many boxes are compared with all later ones at once.
_BLOCK = 64


def overlap_table(first: np.ndarray, second: np.ndarray, margin: int) -> np.ndarray:
    """Intersection over union of each pair, from boxes as [4, count] or from polygons.

    A `margin` of 1 counts both edges of a box as pixels.
    """

    def area(corners: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
        width, height = corners[2] - corners[0], corners[3] - corners[1]
        return np.where((width < 0) | (height < 0), 0, (width + margin) * (height + margin))

    if len(first) != 4:
        return polygon_overlaps.overlaps(first, second)
    first = first[..., None]
    shared = area([(np.maximum if at < 2 else np.minimum)(first[at], second[at]) for at in range(4)])
    union = area(first) + area(second) - shared
    return shared / np.where(union == 0, 1, union)


def apart(
    boxes: np.ndarray,
    threshold: float,
    categories: Sequence[np.ndarray] = (),
    margin: int = 0,
    eta: float = 1.0,
    most: int = -1,
) -> np.ndarray:
    """The first `most` boxes that no earlier kept one of their category overlaps by more than the threshold.

    While it is above a half, the threshold shrinks by `eta` with each box that is kept.
    """
    corners = boxes.T.astype(np.float64 if boxes.dtype == np.float64 else np.float32, order="C")
    waiting, worst, kept = np.arange(len(boxes)), np.zeros(len(boxes), corners.dtype), list[int]()
    while waiting.size and len(kept) != most:
        block = waiting[: _BLOCK if most < 0 else min(_BLOCK, most - len(kept))]
        overlaps = overlap_table(corners.take(block, 1), corners.take(waiting, 1), margin)
        for each in categories:
            overlaps *= each[block, None] == each[waiting]
        for at, box in enumerate(block):
            if not kept or worst[at] <= threshold:
                kept.append(box)
                threshold *= eta if eta < 1 and threshold > 0.5 else 1
                np.maximum(worst, overlaps[at], out=worst)
        remaining = len(block) + np.flatnonzero(worst[len(block) :] <= threshold)
        waiting, worst = waiting[remaining], worst[remaining]
    return np.array(kept, np.int64)


def _best(scores: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[: most if most >= 0 else None]


def best_above(scores: np.ndarray, floor: float, most: int) -> np.ndarray:
    """The positions of the `most` highest scores that exceed `floor`, highest first. -1 lifts the limit."""
    places = np.flatnonzero(scores > floor)
    return places[_best(scores[places], most)]


@register("nms", differentiable=False, on_host=True)
def nms(boxes: np.ndarray, *categories: np.ndarray, threshold: float) -> np.ndarray:
    """The positions of the boxes that no earlier kept box, of the same category, overlaps by more than `threshold`."""
    if boxes.shape[1:] != (4,) or any(each.shape != boxes.shape[:1] for each in categories):
        raise ValueError("boxes must be [count, 4], with one category for each.")
    return apart(boxes, threshold, categories)


nms.infers(lambda *inputs, threshold: [((None,), np.int64)])


@register("select_proposals", differentiable=False, on_host=True)
def select_proposals(
    boxes: np.ndarray,
    scores: np.ndarray,
    *,
    before: int,
    after: int,
    threshold: float,
    min_size: float,
    eta: float,
    margin: int,
) -> tuple[np.ndarray, ...]:
    """`before` and `after` limit each image's boxes around suppression. An image with none gets one of zeros."""
    if boxes.shape != (*scores.shape, 4):
        raise ValueError("there must be one score for each anchor.")
    found = []
    for own, chances in zip(boxes, scores, strict=True):
        order = _best(chances, before or -1)
        order = order[(own[order, 2:] - own[order, :2] + margin >= min_size).all(1)]
        if threshold > 0:
            order = order[apart(own[order], threshold, (), margin, eta, after or -1)]
        found.append(np.column_stack([own[order], chances[order]]) if order.size else np.zeros((1, 5)))
    rows = np.concatenate([np.zeros((0, 5)), *found]).astype(boxes.dtype)
    return rows[:, :4].copy(), rows[:, 4:].copy(), np.array([len(each) for each in found], np.int32)


@select_proposals.infers
def _proposal_shapes(boxes: Shaped, scores: Shaped, **attrs: object) -> ResultShapes:
    return [((None, 4), boxes.dtype), ((None, 1), boxes.dtype), (boxes.shape[:1], np.int32)]


def _decays(boxes: np.ndarray, sigma: float | None, margin: int) -> np.ndarray:
    """How much of its score each box keeps. A better box counts for less if it is itself overlapped."""
    overlaps = np.tril(overlap_table(boxes.T, boxes.T.copy(), margin), -1)
    worst = overlaps.max(1, initial=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # identical boxes
        decays = (1 - overlaps) / (1 - worst) if sigma is None else np.exp((worst**2 - overlaps**2) * sigma)
    return np.fmin.reduce(decays, 1, initial=1)


@register("matrix_nms", differentiable=False, on_host=True)
def matrix_nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    *,
    thresholds: tuple[float, float],
    before: int,
    after: int,
    sigma: float | None,
    background: int,
    margin: int,
) -> tuple[np.ndarray, ...]:
    """Scores must exceed `thresholds` before and after their decay. `before` limits a class, and `after` an image."""
    if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ValueError("expected boxes [N, M, 4] and scores [N, classes, M].")
    found = []
    for image, own in enumerate(boxes):
        parts = [np.zeros((0, 7))]
        for label, chances in enumerate(scores[image]):
            order = best_above(chances, thresholds[0], 0 if label == background else before)
            lowered = chances[order] * _decays(own[order], sigma, margin)
            rows = np.column_stack([np.full(len(order), label), lowered, own[order], order + image * len(own)])
            parts.append(rows[lowered > thresholds[1]])
        rows = np.concatenate(parts)
        found.append(rows[_best(rows[:, 1], after)])
    rows = np.concatenate([np.zeros((0, 7)), *found])
    return (
        rows[:, :6].astype(boxes.dtype),
        np.array([len(each) for each in found], np.int32),
        rows[:, 6:].astype(np.int32),
    )


@matrix_nms.infers
def _detection_shapes(boxes: Shaped, scores: Shaped, **attrs: object) -> ResultShapes:
    return [((None, 6), boxes.dtype), (boxes.shape[:1], np.int32), ((None, 1), np.int32)]
