"""Choosing among boxes with ONNX's NonMaxSuppression."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.rules import detection
from dualmode.formats.export.values import Value, constant
from dualmode.formats.onnx.builder import integers, node
from dualmode.formats.onnx.rules import only_if, writes


def _survivors(boxes: Value, scores: Value, is_candidate: Value, threshold: float, margin: int = 0) -> Value:
    only_if(not margin and 0 <= threshold <= 1 and boxes.dtype != np.float64)
    low, high = detection.corners(boxes)
    # ONNX would swap the corners of a box that is inside out. Here such a box overlaps nothing.
    boxes = ops.cast(ops.where(ops.any_of(high < low, [-1], keepdims=True), 0, boxes), np.float32)
    scores = ops.where(is_candidate, ops.cast(scores, np.float32), -np.inf)
    limits = integers([ops.END]), constant([threshold], np.float32), constant([np.finfo(np.float32).min])
    return node("NonMaxSuppression", [boxes, scores, *limits], Value((None, 3), np.int64))


@writes("nms")
def _nms(boxes: Value, *categories: Value, threshold: float) -> Value:
    only_if(len(categories) <= 1 and not any(each.is_float for each in categories))
    count = ops.size(boxes, 0)
    is_member = ops.full([1, count], True, bool)
    if categories:
        labels = ops.cast(categories[0], np.int64)
        is_member = ops.equal(ops.unsqueeze(node("Unique", [labels], Value((None,), np.int64)), [1]), labels)
    ranks = -ops.arange(count, np.float32)
    found = _survivors(ops.unsqueeze(boxes, [0]), ranks, ops.unsqueeze(is_member, [0]), threshold)
    kept = ops.gather(found, 2, 1)
    return ops.gather(kept, ops.order(kept, 0), 0) if categories else kept


@writes("multiclass_nms")
def _multiclass_nms(boxes: Value, scores: Value, **attrs: Any) -> tuple[Value, Value]:
    return detection.multiclass_nms(boxes, scores, survivors=_survivors, **attrs)
