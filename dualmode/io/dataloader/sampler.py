"""The orders in which samples are visited. As in Paddle, shuffling follows `numpy.random.seed`."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dualmode.core.random import restore_stream, stream_position
from dualmode.core.tensor import Tensor

__all__ = ["RandomSampler", "Sampler", "SequenceSampler", "SubsetRandomSampler", "WeightedRandomSampler"]

Index = TypeVar("Index")


def seeded_permutation(size: int) -> list[int]:
    """A permutation that takes one draw from the stream that `dualmode.seed` starts."""
    seed, draws = stream_position().tolist()
    restore_stream(np.array([seed, draws + 1]))
    return np.random.default_rng([seed, draws]).permutation(size).tolist()


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, numbers.Integral) or int(value) <= 0:
        raise ValueError(f"{name} must be a positive integer, but it is {value!r}.")


class Sampler(Generic[Index]):
    """Yields indices into a dataset. A subclass defines `__iter__`, and usually `__len__`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")


class SequenceSampler(Sampler[int]):
    """Every index, in order."""

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` random indices, by default as many as there are samples. `generator` supplies them instead."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterable[int] | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        if num_samples is not None:
            require_positive("num_samples", num_samples)
            if not replacement and num_samples > len(data_source):
                raise ValueError(f"{num_samples} of {len(data_source)} samples can be drawn only with replacement.")

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, self.num_samples)
        return iter(np.random.choice(len(self.data_source), self.num_samples, replace=self.replacement).tolist())

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    """Indices drawn in proportion to `weights`. Each row of a matrix of weights gives `num_samples` of them."""

    def __init__(self, weights: ArrayLike | Tensor, num_samples: int, replacement: bool = True) -> None:
        require_positive("num_samples", num_samples)
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def _rows(self) -> np.ndarray:
        return np.atleast_2d(np.asarray(self.weights, np.float64))

    def __iter__(self) -> Iterator[int]:
        rows = self._rows()
        if rows.ndim != 2 or not np.isfinite(rows).all() or (rows < 0).any():
            raise ValueError("The weights must be a vector or a matrix of finite numbers, none of them negative.")
        needed = 1 if self.replacement else self.num_samples
        if ((rows > 0).sum(axis=1) < needed).any():
            raise ValueError(f"At least {needed} of the weights must be positive to draw {self.num_samples} samples.")
        draws = [np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum()) for row in rows]
        return iter(np.concatenate(draws).tolist())

    def __len__(self) -> int:
        return self.num_samples * len(self._rows())


class SubsetRandomSampler(Sampler[int]):
    """The given indices in a random order, which `dualmode.seed` fixes."""

    def __init__(self, indices: Sequence[int]) -> None:
        if len(indices) == 0:
            raise ValueError("SubsetRandomSampler needs at least one index.")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[position] for position in seeded_permutation(len(self.indices)))

    def __len__(self) -> int:
        return len(self.indices)
