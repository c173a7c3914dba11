"""Suppression that also tells where each detection came from."""

from __future__ import annotations

from typing import Any

from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.detection import suppressed

__all__ = ["multiclass_nms2"]


def multiclass_nms2(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    return_index: bool = False,
    name: str | None = None,
) -> Any:
    """`layers.multiclass_nms`, and with `return_index` each detection's place among all the boxes."""
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label
    return suppressed(bboxes, scores, limits, return_index)
