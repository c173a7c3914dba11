"""Grouping indices into batches."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

import numpy as np

from dualmode.io.dataloader.dataset import IterableDataset
from dualmode.io.dataloader.sampler import RandomSampler, Sampler, SequenceSampler, require_positive

__all__ = ["BatchSampler", "DistributedBatchSampler"]

_Item = TypeVar("_Item")


def in_batches(items: Iterable[_Item], size: int, drop_last: bool) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while len(batch := list(itertools.islice(remaining, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def batch_count(items: int, size: int, drop_last: bool) -> int:
    return items // size if drop_last else -(-items // size)


class StreamSampler:
    """The `batch_sampler` of a loader over an IterableDataset, which has no indices. Trainers read its `batch_size`."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Iterator[list[None]]:
        return itertools.repeat([None] * self.batch_size)


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` indices, from either a `dataset` or a `sampler`."""

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None):
            raise ValueError("BatchSampler takes either a dataset or a sampler.")
        if sampler is not None and shuffle:
            raise ValueError("A sampler decides the order, so leave shuffle off or pass a RandomSampler.")
        if isinstance(dataset, IterableDataset):
            raise TypeError("An IterableDataset has no indices to sample. Give the DataLoader a batch_size instead.")
        require_positive("batch_size", batch_size)
        if dataset is not None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler, self.shuffle, self.batch_size, self.drop_last = sampler, shuffle, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return batch_count(len(self.sampler), self.batch_size, self.drop_last)


class DistributedBatchSampler(BatchSampler):
    """One trainer's share of the batches. The first samples are repeated so that all shares are equally long.

    Args:
        dataset: The samples of all trainers. Only its length is read.
        batch_size: How many samples this trainer takes in a step.
        num_replicas: The number of trainers, by default from `PADDLE_TRAINERS_NUM`, or 1.
        rank: Which trainer this is, by default from `PADDLE_TRAINER_ID`, or 0.
        shuffle: Take a new order in each epoch, on which all trainers agree.
        drop_last: Leave out a last batch that is short.

    Examples:
        >>> import dualmode as paddle
        >>> for rank in (0, 1):
        ...     print(list(paddle.io.DistributedBatchSampler(range(5), 2, num_replicas=2, rank=rank)))
        [[0, 1], [4]]
        [[2, 3], [0]]
    """

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.nranks = int(os.environ.get("PADDLE_TRAINERS_NUM", "1")) if num_replicas is None else num_replicas
        self.local_rank = int(os.environ.get("PADDLE_TRAINER_ID", "0")) if rank is None else rank
        require_positive("batch_size", batch_size)
        require_positive("num_replicas", self.nranks)
        if not 0 <= self.local_rank < self.nranks:
            raise ValueError(f"The rank must be from 0 to {self.nranks - 1}, but it is {self.local_rank}.")
        self.dataset, self.batch_size, self.shuffle, self.drop_last = dataset, batch_size, shuffle, drop_last
        self.epoch = 0
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            # Seeded by the epoch alone, so that all trainers agree without talking.
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        steps = in_batches(order.tolist(), self.batch_size * self.nranks, self.drop_last)
        for step in steps:
            share = len(step) // self.nranks
            yield step[self.local_rank * share : (self.local_rank + 1) * share]

    def __len__(self) -> int:
        return batch_count(self.num_samples, self.batch_size, self.drop_last)

    def set_epoch(self, epoch: int) -> None:
        """Choose the next shuffle. Without this call, each pass takes the next epoch's."""
        self.epoch = epoch
