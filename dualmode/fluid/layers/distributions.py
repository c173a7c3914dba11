"""The distributions of `fluid.layers`. Their parameters may be variables, arrays, lists or numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode import distribution
from dualmode import tensor as T
from dualmode.core.annotations import IntLike, TensorLike
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.sampling import gaussian_random, uniform_random
from dualmode.nn import functional as F

__all__ = ["Categorical", "Normal", "Uniform"]


def _broadcast(*parameters: Any) -> list[Tensor]:
    tensors = [each if isinstance(each, Tensor) else T.to_tensor(np.atleast_1d(each), "float32") for each in parameters]
    return T.broadcast_tensors(tensors)


class _TwoParameters:
    def __init__(self, first: TensorLike, second: TensorLike) -> None:
        self._are_numbers = isinstance(first, (int, float)) and isinstance(second, (int, float))
        self._parameters = _broadcast(first, second)

    def _sample_shape(self, shape: Sequence[int]) -> list[IntLike]:
        return [*shape, *([] if self._are_numbers else self._parameters[0].shape)]


class Uniform(_TwoParameters):
    """Uniform between `low` and `high`."""

    def __init__(self, low: TensorLike, high: TensorLike) -> None:
        super().__init__(low, high)
        self.low, self.high = self._parameters

    def sample(self, shape: Sequence[int], seed: int = 0) -> Tensor:
        return self.low + (self.high - self.low) * uniform_random(
            self._sample_shape(shape), self.low.dtype, 0.0, 1.0, seed
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return T.log(T.logical_and(self.low < value, value < self.high).astype(value.dtype)) - self.entropy()

    def entropy(self) -> Tensor:
        return T.log(self.high - self.low)


class Normal(_TwoParameters):
    """Normal with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: TensorLike, scale: TensorLike) -> None:
        super().__init__(loc, scale)
        self.loc, self.scale = self._parameters

    def sample(self, shape: Sequence[int], seed: int = 0) -> Tensor:
        return self.loc + self.scale * gaussian_random(self._sample_shape(shape), seed=seed, dtype=self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return distribution.Normal(self.loc, self.scale).log_prob(value)

    def entropy(self) -> Tensor:
        return distribution.Normal(self.loc, self.scale).entropy()

    def kl_divergence(self, other: Normal) -> Tensor:
        return distribution.Normal(self.loc, self.scale).kl_divergence(distribution.Normal(other.loc, other.scale))


class Categorical:
    """Classes along the last axis, with the probabilities `softmax(logits)`."""

    def __init__(self, logits: TensorLike) -> None:
        (self.logits,) = _broadcast(logits)

    def _expected(self, values: Tensor) -> Tensor:
        return T.sum(F.softmax(self.logits) * values, -1, keepdim=True)

    def entropy(self) -> Tensor:
        return -self._expected(F.log_softmax(self.logits))

    def kl_divergence(self, other: Categorical) -> Tensor:
        return self._expected(F.log_softmax(self.logits) - F.log_softmax(other.logits))
