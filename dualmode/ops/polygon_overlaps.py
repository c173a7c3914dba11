"""How much polygons overlap, on the host. Their edges must not cross each other."""

from __future__ import annotations

import numpy as np

#: Terms that cancel leave about this share of themselves, which a threshold of 0 must not take for an overlap.
_ROUNDING = 1e-13


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each pair, from the x and y of each corner in turn as [2 * corners, count]."""
    a, b = (each.astype(np.float64).reshape(len(each) // 2, 2, -1).swapaxes(0, 1) for each in (first, second))
    lows, highs = np.maximum(a.min(1)[..., None], b.min(1)[:, None]), np.minimum(a.max(1)[..., None], b.max(1)[:, None])
    rows, columns = np.nonzero((lows < highs).all(0))
    found = np.zeros(lows.shape[1:], first.dtype)
    if rows.size:
        shared = _shared_areas(a[..., rows], b[..., columns])
        union = _areas(a)[rows] + _areas(b)[columns] - shared
        found[rows, columns] = shared / np.where(union > 0, union, np.inf)
    return found


def _following(corners: np.ndarray) -> np.ndarray:
    """The other end of each edge. `np.roll` is slow on so few numbers."""
    return np.concatenate([corners[:, 1:], corners[:, :1]], 1)


def _areas(corners: np.ndarray) -> np.ndarray:
    (x, y), (next_x, next_y) = corners, _following(corners)
    return abs(((next_x - x) * (next_y + y)).sum(0)) / 2


def _shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A polygon is a signed sum of the regions below its edges, so this is one of the gaps between pairs of edges."""
    x, y, next_x, next_y = np.concatenate([a, _following(a)])[:, :, None]
    u, v, next_u, next_v = np.concatenate([b, _following(b)])[:, None]
    start = np.maximum(np.minimum(x, next_x), np.minimum(u, next_u))
    stop = np.minimum(np.maximum(x, next_x), np.maximum(u, next_u))
    with np.errstate(divide="ignore", invalid="ignore"):  # upright edges, which span nothing
        slope, other_slope = (next_y - y) / (next_x - x), (next_v - v) / (next_u - u)
        left, right = (y + slope * (at - x) - v - other_slope * (at - u) for at in (start, stop))
        gaps = np.where(left * right < 0, (left**2 + right**2) / abs(left - right), abs(left + right)) / 2
        signed = np.where(start < stop, gaps * (stop - start) * np.sign((next_x - x) * (next_u - u)), 0)
    total = abs(signed.sum((0, 1)))
    return np.where(total > _ROUNDING * abs(signed).sum((0, 1)), total / 2, 0)
