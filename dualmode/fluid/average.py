"""A running mean."""

from __future__ import annotations

import numpy as np

from dualmode.core.annotations import TensorLike
from dualmode.fluid.metrics import Accuracy

__all__ = ["WeightedAverage"]


class WeightedAverage(Accuracy):
    """The weighted mean of the values that were added."""

    def add(self, value: float | np.ndarray, weight: TensorLike) -> None:
        self.update(value, weight)
