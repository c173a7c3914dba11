import numpy as np

from dualmode.core.dispatch import apply
from dualmode.fluid import layers
from dualmode.ops import polygons
from tests.ops.record import floats, record


def cubed(x):
    out = layers.zeros([0, 3], x.dtype)
    return layers.py_func(lambda a: a**3, x, out, lambda a, _, gradient: 3 * a**2 * gradient)


record("py_func", cubed, lambda x: x**3, floats(2, 3), grad=False)
record(
    "multiclass_nms",
    lambda boxes, scores: layers.multiclass_nms(boxes, scores, 0.1, -1, -1, 0.5),
    # Class 0 is the background, the first box suppresses the second, and the last scores too low.
    lambda boxes, scores: np.array([[1, scores[0, 1, at], *boxes[0, at]] for at in (0, 2)], boxes.dtype),
    np.array([[[0, 0, 2, 2], [0, 0, 2, 1.5], [1, 1, 3, 3], [5, 5, 6, 6]]], "float32"),
    np.array([[[0.9, 0.9, 0.9, 0.9], [0.8, 0.7, 0.6, 0.05]]], "float32"),
    grad=False,
)
record(
    "match_greedily",  # the likest pair takes the second row, which the first column would have liked best
    lambda likeness: layers.bipartite_match(likeness)[0],
    lambda likeness: np.array([[0, 1, -1]], "int32"),
    np.array([[0.5, 0.1, 0.4], [0.8, 0.9, 0.7]], "float32"),
    grad=False,
)
record(
    "polygon_nms",  # the first two squares merge
    lambda outlines, scores: layers.locality_aware_nms(outlines, scores, 0.1, -1, -1),
    lambda outlines, scores: np.array(
        [
            [0, scores[0, 0, :2].sum(), *np.average(outlines[0, :2], 0, scores[0, 0, :2])],
            [0, scores[0, 0, 2], *outlines[0, 2]],
        ],
        outlines.dtype,
    ),
    np.array([[np.array([0, 0, 2, 0, 2, 2, 0, 2]) + shift for shift in (0, 0.2, 5)]], "float32"),
    np.array([[[0.6, 0.2, 0.7]]], "float32"),
    grad=False,
)
record(
    "fill_polygons",  # a rectangle over the top left of the window
    lambda *inputs: apply(polygons.fill_polygons, *inputs, size=4),
    lambda *inputs: np.pad(np.ones((1, 3, 2), bool), [(0, 0), (0, 1), (0, 2)]),
    np.array([[0, 0], [4, 0], [4, 6], [0, 6]], "float32"),
    np.array([4]),
    np.array([1]),
    np.array([0]),
    np.array([[0, 0, 8, 8]], "float32"),
    grad=False,
)
