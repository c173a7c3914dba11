"""Outlines given by their corners: filling them in, and choosing among those that overlap."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.ops.registry import register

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


def _edges(corners: Sequence[complex]) -> Any:
    return zip(corners, [*corners[1:], *corners[:1]], strict=True)


def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


def _signed_area(corners: Sequence[complex]) -> float:
    return sum(_cross(*edge) for edge in _edges(corners)) / 2


def _cut(corners: Sequence[complex], start: complex, end: complex) -> list[complex]:
    """The part of an outline to the left of a line."""
    kept = []
    for here, there in _edges(corners):
        near, far = _cross(end - start, here - start), _cross(end - start, there - start)
        if near >= 0:
            kept.append(here)
        if near * far < 0:
            kept.append(here + (there - here) * near / (near - far))
    return kept


def _shared_area(first: Sequence[complex], second: Sequence[complex]) -> float:
    """`second` is a sum of triangles that count for or against it, so neither outline need be convex."""
    total = 0.0
    for edge in itertools.pairwise(second[1:]):
        triangle, part = [second[0], *edge], first
        sign = np.sign(_signed_area(triangle))
        for start, end in _edges(triangle if sign > 0 else triangle[::-1]):
            part = _cut(part, start, end)
        total += sign * _signed_area(part)
    return abs(total)


def _overlap(first: np.ndarray, second: np.ndarray, margin: int) -> float:
    """Intersection over union of two outlines [corners, 2]. Two corners stand for a box, which `margin` widens."""
    sides = np.minimum(first.max(0), second.max(0)) - np.maximum(first.min(0), second.min(0))
    if (sides < 0).any():
        return 0.0
    if len(first) == 2:
        shared = (sides + margin).prod()
        areas = [np.where(high < low, 0, high - low + margin).prod() for low, high in (first, second)]
    else:
        outlines = [[complex(*corner) for corner in each.tolist()] for each in (first, second)]
        shared, areas = _shared_area(*outlines), [abs(_signed_area(each)) for each in outlines]
    return shared / (sum(areas) - shared) if all(areas) else 0.0


def _merged(outlines: np.ndarray, scores: np.ndarray, limit: float, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Each run of overlapping neighbours becomes their mean, weighted by score, and has the sum of the scores."""
    means, totals = outlines.copy(), scores.copy()
    count = min(len(scores), 1)
    for outline, score in zip(outlines[1:], scores[1:], strict=True):
        last = count - 1
        if _overlap(outline, means[last], margin) <= limit:
            means[count], totals[count], count = outline, score, count + 1
        elif total := score + totals[last]:
            means[last], totals[last] = (outline * score + means[last] * totals[last]) / total, total
    return means[:count], totals[:count]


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
    rows, counts, margin = [], [], int(not normalized)
    for own, table in zip(boxes, scores, strict=True):
        found = []
        for label in [each for each in range(len(table)) if each != background]:
            outlines, values = own.reshape(len(own), own.shape[1] // 2, 2), table[label]
            if merges:
                outlines, values = _merged(outlines, values, max_overlap, margin)
            order = np.argsort(-values, kind="stable")[: None if candidates < 0 else candidates]
            kept, limit = list[int](), max_overlap
            for at in order[values[order] > min_score]:
                if all(_overlap(outlines[at], outlines[other], margin) <= limit for other in kept):
                    kept.append(at)
                    limit *= eta if eta < 1 and limit > 0.5 else 1
            found += [(label, values[at], *outlines[at].ravel()) for at in kept]
        best = sorted(found, key=lambda row: -row[1])[: None if most < 0 else most]
        rows += sorted(best, key=lambda row: row[0])
        counts.append(len(best))
    return np.array(rows, boxes.dtype).reshape(-1, boxes.shape[2] + 2), np.array(counts, np.int64)


@polygon_nms.infers
def _detection_shapes(boxes: Any, scores: Any, **attrs: Any) -> Any:
    if len(boxes.shape) != 3 or len(scores.shape) != 3 or boxes.shape[2] % 2:
        raise ValueError("expected outlines [images, count, 2 * corners] and scores [images, classes, count].")
    return [((None, boxes.shape[2] + 2), boxes.dtype), (boxes.shape[:1], np.int64)]
