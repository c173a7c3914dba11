"""Pairing a detector's boxes with the true ones."""

from __future__ import annotations

import numpy as np

from dualmode.ops.registry import register


@register("match_greedily", differentiable=False, on_host=True)
def match_greedily(likeness: np.ndarray) -> np.ndarray:
    """For each column of [images, rows, columns], its row or -1. The likest free pair is taken while any is alike."""
    if likeness.ndim != 3:
        raise ValueError("expected a table [rows, columns] for each image.")
    matches = np.full(likeness.shape[::2], -1, np.int32)
    for own, table in zip(matches, likeness, strict=True):
        rows = np.flatnonzero((table >= 1e-6).any(1))
        free = table[rows].T.copy()
        for _ in rows:
            column, row = np.unravel_index(free.argmax(), free.shape)
            if not free[column, row] >= 1e-6:
                break
            own[column] = rows[row]
            free[column], free[:, row] = 0, 0
    return matches


match_greedily.infers(lambda likeness: [(likeness.shape[::2], np.int32)])
