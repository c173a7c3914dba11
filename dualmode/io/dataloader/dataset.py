"""Collections of samples, and ways to split and join them."""

from __future__ import annotations

import bisect
import itertools
import math
import numbers
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import numpy as np

from dualmode.core.context import state
from dualmode.core.tensor import Tensor
from dualmode.io.dataloader.sampler import seeded_permutation
from dualmode.tensor.creation import to_tensor

__all__ = [
    "ChainDataset",
    "ComposeDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

Sample = TypeVar("Sample")
_Given = TypeVar("_Given", covariant=True)
_Member = TypeVar("_Member")


class Indexed(Protocol[_Given]):
    """Anything with a length and an index: a Dataset, a list, an array."""

    def __getitem__(self, index: int, /) -> _Given: ...

    def __len__(self) -> int: ...


class Dataset(Generic[Sample]):
    """Samples that are looked up by index. A subclass defines `__getitem__` and `__len__`.

    Examples:
        >>> import dualmode as paddle
        >>> class Squares(paddle.io.Dataset):
        ...     def __getitem__(self, index):
        ...         return index * index
        ...     def __len__(self):
        ...         return 4
        >>> [batch.tolist() for batch in paddle.io.DataLoader(Squares(), batch_size=2)]
        [[0, 1], [4, 9]]
    """

    def __init__(self) -> None:
        pass

    def __getitem__(self, idx: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Sample]: ...


class Unsized(TypeError, RuntimeError):
    """A stream was asked for its length. `list(stream)` tolerates only a TypeError; Paddle raises RuntimeError."""


class IterableDataset(Dataset[Sample]):
    """A stream of samples. A subclass defines `__iter__`, and splits it among workers with `get_worker_info`.

    Examples:
        >>> import dualmode as paddle
        >>> class Countdown(paddle.io.IterableDataset):
        ...     def __iter__(self):
        ...         yield from (3, 2, 1)
        >>> [batch.tolist() for batch in paddle.io.DataLoader(Countdown(), batch_size=2)]
        [[3, 2], [1]]
    """

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def __getitem__(self, idx: object) -> Sample:
        raise RuntimeError(f"{type(self).__name__} is an IterableDataset, which cannot be indexed. Iterate over it.")

    def __len__(self) -> int:
        raise Unsized(f"{type(self).__name__} is an IterableDataset, which has no length unless it defines __len__.")


def _row(column: Tensor | np.ndarray, index: int | slice) -> Tensor | np.ndarray:
    if isinstance(column, Tensor) and column.stop_gradient and isinstance(index, numbers.Integral):
        # On the host, so that a sample costs a copy and no op.
        return to_tensor(state.mode.read(column)[int(index)])
    return column[index]


class TensorDataset(Dataset[tuple[Tensor | np.ndarray, ...]]):
    """Sample `i` holds row `i` of each tensor."""

    def __init__(self, tensors: Sequence[Tensor | np.ndarray]) -> None:
        lengths = [tensor.shape[0] for tensor in tensors]
        if len(set(lengths)) != 1:
            raise ValueError(f"TensorDataset needs tensors with the same number of rows, but they have {lengths}.")
        self.tensors = tensors

    def __getitem__(self, index: int | slice) -> tuple[Tensor | np.ndarray, ...]:
        return tuple(_row(tensor, index) for tensor in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].shape[0]


def _members(owner: object, datasets: Iterable[_Member], streams: bool) -> list[_Member]:
    members = list(datasets)
    if not members:
        raise ValueError(f"{type(owner).__name__} needs at least one dataset.")
    if any(isinstance(member, IterableDataset) != streams for member in members):
        raise TypeError(f"{type(owner).__name__} takes {'only' if streams else 'no'} IterableDatasets.")
    return members


class ComposeDataset(Dataset[tuple[object, ...]]):
    """Datasets side by side: sample `i` holds the fields of sample `i` of each."""

    def __init__(self, datasets: Iterable[Indexed[object]]) -> None:
        self.datasets = _members(self, datasets, streams=False)
        lengths = [len(dataset) for dataset in self.datasets]
        if len(set(lengths)) != 1:
            raise ValueError(f"ComposeDataset needs datasets of one length, but they have {lengths}.")

    def __getitem__(self, idx: int) -> tuple[object, ...]:
        samples = (dataset[idx] for dataset in self.datasets)
        return tuple(field for each in samples for field in (each if isinstance(each, (list, tuple)) else [each]))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset[Sample]):
    """Streams, one after another."""

    def __init__(self, datasets: Iterable[IterableDataset[Sample]]) -> None:
        self.datasets = _members(self, datasets, streams=True)

    def __iter__(self) -> Iterator[Sample]:
        return itertools.chain.from_iterable(self.datasets)


class ConcatDataset(Dataset[Sample]):
    """Datasets, one after another."""

    def __init__(self, datasets: Iterable[Indexed[Sample]]) -> None:
        self.datasets = _members(self, datasets, streams=False)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Sample:
        if not -len(self) <= idx < len(self):
            raise IndexError(f"Index {idx} is out of range for {len(self)} samples.")
        idx %= len(self)
        member = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[member][idx - (self.cumulative_sizes[member - 1] if member else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Indexed[Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Indexed[Sample], lengths: Sequence[float], generator: np.random.Generator | None = None
) -> list[Subset[Sample]]:
    """Disjoint random subsets, given as counts or as fractions that sum to 1. `dualmode.seed` fixes the split."""
    if generator is not None and not isinstance(generator, np.random.Generator):
        raise TypeError("random_split takes a numpy.random.Generator, or None to follow dualmode.seed.")
    total = len(dataset)
    if any(length < 0 for length in lengths):
        raise ValueError(f"The lengths {list(lengths)} must not be negative.")
    counts = [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for spare in range(total - sum(counts)):
            counts[spare % len(counts)] += 1
        if 0 in counts:
            warnings.warn(f"The fractions {list(lengths)} of {total} samples leave a subset empty.", stacklevel=2)
    if sum(counts) != total:
        raise ValueError(f"The lengths {list(lengths)} must sum to the dataset's length, {total}, or to 1.")
    order = seeded_permutation(total) if generator is None else generator.permutation(total).tolist()
    ends = itertools.accumulate(counts)
    return [Subset(dataset, order[end - count : end]) for end, count in zip(ends, counts, strict=True)]
