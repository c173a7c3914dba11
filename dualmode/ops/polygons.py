"""Outlines given by their corners: filling them in, and choosing among those that overlap."""

from __future__ import annotations

import functools

import numpy as np

from dualmode.ops.boxes import overlap_table
from dualmode.ops.detections import best_by_class
from dualmode.ops.registry import ResultShapes, Shaped, register

#: COCO's masks trace an outline on a grid this much finer than the pixels.
_FINENESS = 5


def _traced(corners: np.ndarray) -> np.ndarray:
    """The fine grid's points along the outline."""
    corners = np.trunc(corners.astype(np.float64) * _FINENESS + 0.5)
    edges = []
    for start, end in zip(corners, np.roll(corners, -1, 0), strict=True):
        major = int(np.abs(end - start).argmax())
        is_falling, length = start[major] > end[major], abs(end[major] - start[major])
        low, high = (end, start) if is_falling else (start, end)
        exact = low + np.arange(length + 1)[:, None] * ((high - low) / max(length, 1))
        points = np.trunc(exact + 0.5)
        points[:, major] = exact[:, major]
        edges.append(points[::-1] if is_falling else points)
    return np.concatenate(edges).astype(np.int64)


def _filled(corners: np.ndarray, size: int) -> np.ndarray:
    """A pixel is inside if the outline crosses the middle of its column an odd number of times above it."""
    points = _traced(corners)
    across, down = np.minimum(points[1:], points[:-1])[points[1:, 0] != points[:-1, 0]].T - _FINENESS // 2
    counts = (across % _FINENESS == 0) & (across >= 0) & (across < size * _FINENESS)
    crossings = np.zeros((size + 1, size), np.int64)
    np.add.at(crossings, (np.clip(-(-down[counts] // _FINENESS), 0, size), across[counts] // _FINENESS), 1)
    return crossings.cumsum(0)[:-1] % 2 == 1


@register("fill_polygons", differentiable=False, on_host=True)
def fill_polygons(
    points: np.ndarray,
    points_per_polygon: np.ndarray,
    polygons_per_object: np.ndarray,
    objects: np.ndarray,
    windows: np.ndarray,
    *,
    size: int,
) -> np.ndarray:
    """For each of `objects`, its polygons as seen through a box of `windows`, at `size` pixels a side. -1 is none."""
    if points.shape != (points_per_polygon.sum(), 2) or windows.shape != (len(objects), 4):
        raise ValueError("expected points [count, 2] that the lengths cover, and a box for each object.")
    polygons, ends = np.split(points, points_per_polygon.cumsum()), polygons_per_object.cumsum()
    masks = np.zeros((len(objects), size, size), bool)
    for at in np.flatnonzero(objects >= 0):
        own, low, high = objects[at], windows[at, :2], windows[at, 2:]
        for corners in filter(len, polygons[ends[own] - polygons_per_object[own] : ends[own]]):
            masks[at] |= _filled((corners - low) * size / np.maximum(high - low, 1), size)
    return masks


fill_polygons.infers(lambda *inputs, size: [((inputs[3].shape[0], size, size), np.bool_)])


def _merged(outlines: np.ndarray, scores: np.ndarray, limit: float, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Each run of overlapping neighbours becomes their mean, weighted by score, and has the sum of the scores."""
    means, totals = outlines.copy(), scores.copy()
    count = min(len(scores), 1)
    for outline, score in zip(outlines[1:], scores[1:], strict=True):
        last = count - 1
        if overlap_table(outline[:, None], means[last, :, None], margin)[0, 0] <= limit:
            means[count], totals[count], count = outline, score, count + 1
        elif total := score + totals[last]:
            means[last], totals[last] = (outline * score + means[last] * totals[last]) / total, total
    return means[:count], totals[:count]


def _row_width(boxes: Shaped, scores: Shaped) -> int:
    if len(boxes.shape) != 3 or len(scores.shape) != 3 or boxes.shape[2] % 2:
        raise ValueError("expected outlines [images, count, 2 * corners] and scores [images, classes, count].")
    return boxes.shape[2] + 2


@register("polygon_nms", differentiable=False, on_host=True)
def polygon_nms(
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
    merges: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Like `multiclass_nms`, for any number of corners. With `merges`, neighbours in the list are averaged first."""
    _row_width(boxes, scores)
    margin = int(not normalized)
    merge = functools.partial(_merged, limit=max_overlap, margin=margin) if merges else None
    return best_by_class(boxes, scores, min_score, candidates, most, max_overlap, eta, margin, background, merge)


@polygon_nms.infers
def _detection_shapes(boxes: Shaped, scores: Shaped, **attrs: object) -> ResultShapes:
    return [((None, _row_width(boxes, scores)), boxes.dtype), (boxes.shape[:1], np.int64)]
