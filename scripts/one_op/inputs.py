"""The arrays that a case can name. Each name that it uses becomes an input of its model."""

from __future__ import annotations

from typing import Any

import numpy as np

_draws = np.random.RandomState(0)


def _normal(*shape: int) -> Any:
    return _draws.randn(*shape).astype("float32")


def _floats(*values: Any) -> Any:
    return np.array(values, "float32")


def _integers(*values: Any) -> Any:
    return np.array(values, "int64")


def _boxes(count: int) -> Any:
    corners = _draws.rand(count, 2) * 4
    return np.concatenate([corners, corners + 1 + _draws.rand(count, 2) * 3], 1).astype("float32")


_EDGES = _floats(-30, -6, -3, -2.5, -1.5, -1, -0.5, -0.25, 0, 0.25, 0.49999997, 0.5, 1, 1.5, 2.5, 3, 6, 30, 8388609)
_WILD = _floats(np.nan, np.inf, -np.inf, 0, 1, -1)

INPUTS = {
    # Edge values, and every pairing of signs.
    "edges": _EDGES,
    "midway": np.arange(-14, 16, 2, dtype="float32") + 0.5,
    "wild": _WILD,
    "wild_column": _WILD[:, None],
    "left": _floats(7, -7, 7, -7, 6, -6, 0, 0.5, -0.5, 1, 2),
    "right": _floats(2, 2, -2, -2, 3, 3, -3, 2, 2, 0.25, 2),
    "whole_left": _integers(7, -7, 7, -7, 6, -6, 0, 1, -1, 2**40 + 1),
    "whole_right": _integers(2, 2, -2, -2, 3, 3, -3, 2, 2, 1),
    "ties": _floats([1, 3, 3, 0], [2, 2, 2, 2], [-1, 0, -1, 0]),
    "counts": _integers([1, -3, 4, 0], [2, 7, -2, 5], [-1, 0, 9, 3]),
    "mask": np.array([[1, 0, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0]], bool),
    "other_mask": np.array([[1, 1, 0, 0], [0, 1, 0, 1], [0, 1, 0, 0]], bool),
    # Plain operands.
    "cube": _normal(2, 3, 4),
    "matrix": _normal(3, 4),
    "other_matrix": _normal(3, 4),
    "square": _normal(4, 4),
    "stacked": _normal(2, 4, 3),
    "three": _normal(3),
    "four": _normal(4),
    "positive": np.abs(_normal(4)) + 0.5,
    "thin": _normal(1, 3, 1),
    "factor": _floats(1.5),
    # Positions and sizes.
    "rows": _integers(2, 0, 2),
    "distinct": _integers(2, 0, 1),
    "column": _integers([2], [0], [1]),
    "pairs": _integers([2, 0], [0, 1], [1, 1]),
    "lengths": _integers(2, 1, 2),
    "sizes": np.array([3, 8], "int32"),
    "two": np.array([2], "int32"),
    "beams": _draws.randint(0, 2, (3, 2, 2)).astype("int64"),
    # Images and their filters.
    "signal": _normal(1, 2, 7),
    "image": _normal(1, 4, 5, 7),
    "even": _normal(4, 4, 4, 6),
    "dot": _normal(1, 2, 1, 3),
    "volume": _normal(1, 2, 3, 5, 4),
    "filters": _normal(4, 4, 3, 2),
    "halves": _normal(4, 2, 3, 3),
    "singles": _normal(4, 1, 3, 3),
    "solids": _normal(2, 2, 2, 3, 2),
    "offsets": _normal(1, 18, 5, 7),
    "gates": np.abs(_normal(1, 9, 5, 7)),
    "grid": _floats([[[-1, -1], [1, 1], [0, 0], [0.5, -0.25]], [[-1.4, 0.3], [2.6, 1.2], [-0.5, 0.75], [0.1, -3]]]),
    "theta": _normal(2, 2, 3),
    # Detection.
    "boxes": _boxes(6),
    "priors": _boxes(6),
    "deltas": _normal(6, 6, 4),
    "scores": _draws.rand(1, 3, 6).astype("float32"),
    "head": _normal(1, 14, 3, 3),
    "picture_size": np.array([[40, 60]], "int32"),
    "box_count": np.array([6], "int32"),
    "box_counts": np.array([2, 4], "int32"),
    "pictures": _normal(2, 4, 5, 7),
    "picture_info": _floats([40, 56, 2], [30, 45, 0.75]),
    "picture_sizes": _floats([40, 56], [30, 45]),
    "objectness": _draws.rand(2, 2, 3, 3).astype("float32"),
    "moves": _normal(2, 8, 3, 3) * 0.5,
    "anchors": _boxes(18).reshape(3, 3, 2, 4) * 6,
    "class_boxes": _boxes(18).reshape(6, 3, 4),
    "class_scores": _draws.rand(6, 3).astype("float32"),
    "image_boxes": _boxes(12).reshape(2, 6, 4),
    "image_scores": _draws.rand(2, 3, 6).astype("float32"),
    # Quantisation.
    "halfway": np.arange(-9, 9, dtype="float32") + 0.5,
    "codes": _draws.randint(-127, 128, (3, 4)).astype("int8"),
    # Attention.
    "tokens": _normal(2, 3, 4),
    "projections": _normal(4, 12) * 0.5,
    "twelve": _normal(12),
    "penalties": _normal(3, 3),
    # Sequences.
    "words": _integers(1, 1, 0, 2, 2, 0, 3)[:, None],
    "steps": _normal(7, 12),
    "nested": _normal(7, 2),
    "marks": _normal(7, 1),
    "gapped": _normal(5, 2),
    "regions": _boxes(6) * _floats(1, 3, 0.5, 6, 2, 1)[:, None],
    "region_scores": _draws.rand(6, 1).astype("float32"),
    "region_boxes": _boxes(18).reshape(6, 3, 4),
    "region_classes": _draws.rand(6, 3).astype("float32"),
}

#: For the inputs that are sequences, the lengths at each level.
LENGTHS = {
    **{name: [[2, 4, 1]] for name in ("words", "steps", "marks")},
    **{name: [[2, 4]] for name in ("regions", "region_scores", "region_boxes", "region_classes")},
    "nested": [[2, 1], [2, 4, 1]],
    "gapped": [[3, 0, 2]],
}
