"""Choosing a detector's final boxes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dualmode.ops.boxes import apart, best_above
from dualmode.ops.registry import ResultShapes, Shaped, register


def _row_width(boxes: Shaped, scores: Shaped) -> int:
    is_shaped = len(boxes.shape) == len(scores.shape) == 3
    # An open width, as after a reshape to -1, is expected to be a box's.
    width = boxes.shape[2] if is_shaped and type(boxes.shape[2]) is int else 4
    if not is_shaped or width not in (4, 8, 16, 24, 32):
        raise ValueError(
            "expected boxes [images, boxes, 4], or polygons with 8, 16, 24 or 32 numbers, "
            "and scores [images, classes, boxes]."
        )
    return 2 + width


def best_by_class(
    boxes: np.ndarray,
    scores: np.ndarray,
    min_score: float,
    candidates: int,
    most: int,
    max_overlap: float,
    eta: float,
    margin: int,
    background: int,
    merge: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Suppression within each class of each image. `merge` first replaces the class's boxes and their scores."""
    found, none = [], np.zeros((0, 2 + boxes.shape[2]))
    for shared, table in zip(boxes, scores, strict=True):
        rows, floor = none, min_score
        for label in [each for each in range(len(table)) if each != background]:
            own, values = (shared, table[label]) if merge is None else merge(shared, table[label])
            order = best_above(values, floor, candidates)
            order = order[apart(own[order], max_overlap, (), margin, eta, most)]
            rows = np.concatenate([rows, np.column_stack([np.full(len(order), label), values[order], own[order]])])
            if 0 < most <= len(rows):  # a later class must now beat the worst of these
                rows = rows[np.sort(np.argsort(-rows[:, 1], kind="stable")[:most])]
                floor = rows[:, 1].min()
        found.append(rows)
    return np.concatenate([none, *found]).astype(boxes.dtype), np.array(list(map(len, found)), np.int64)


@register("multiclass_nms", differentiable=False, on_host=True)
def multiclass_nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    *,
    min_score: float,
    candidates: int,
    most: int,
    max_overlap: float,
    eta: float,
    normalized: bool,
    background: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of class, score and box, by image and class, and each image's number of rows. -1 lifts a limit."""
    _row_width(boxes, scores)
    return best_by_class(boxes, scores, min_score, candidates, most, max_overlap, eta, int(not normalized), background)


@multiclass_nms.infers
def _detection_shapes(boxes: Shaped, scores: Shaped, **attrs: object) -> ResultShapes:
    return [((None, _row_width(boxes, scores)), boxes.dtype), (boxes.shape[:1], np.int64)]
