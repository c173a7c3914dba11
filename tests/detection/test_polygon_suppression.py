"""The two ops that suppress polygons, against overlaps that are known from geometry."""

import numpy as np
import pytest

from dualmode.ops.detections import multiclass_nms
from dualmode.ops.polygons import polygon_nms

LIMITS = {"min_score": 0.0, "candidates": -1, "most": -1, "eta": 1.0, "normalized": True, "background": -1}
KERNELS = {
    "multiclass_nms": multiclass_nms.kernel,
    "polygon_nms": lambda *inputs, **attrs: polygon_nms.kernel(*inputs, **attrs, merges=False),
    "merging": lambda *inputs, **attrs: polygon_nms.kernel(*inputs, **attrs, merges=True),
}


def kept(name, outlines, max_overlap):
    boxes = np.reshape(outlines, (1, len(outlines), -1))
    scores = np.linspace(0.9, 0.5, len(outlines))[None, None]
    return KERNELS[name](boxes, scores, max_overlap=max_overlap, **LIMITS)[1].item()


def turned(outlines, angle):
    return np.array(outlines, float) @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@pytest.mark.parametrize("name", KERNELS)
def test_slanted_strips_that_do_not_touch_all_pass_a_threshold_of_zero(name):
    strips = [[(0, y), (10, y), (10, y + 1), (0, y + 1)] for y in (0, 1.5, 3, 4.5)]
    assert [kept(name, turned(strips, angle), 0.0) for angle in np.linspace(0.3, 1.2, 10)] == [4] * 10


@pytest.mark.parametrize("name", KERNELS)
def test_a_dart_overlaps_the_square_around_it_by_its_share_of_the_area(name):
    outlines = turned([[(0, 0), (4, 0), (4, 4), (0, 4)], [(0, 0), (4, 0), (1, 1), (0, 4)]], 0.4)
    assert (kept(name, outlines, 0.249), kept(name, outlines, 0.251)) == (1, 2)
