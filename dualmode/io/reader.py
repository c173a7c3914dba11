"""The DataLoader."""

from __future__ import annotations

import itertools
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.core.context import Mode, eagerly, state
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.places import require_available
from dualmode.io.dataloader import shipping, worker
from dualmode.io.dataloader.batch_sampler import BatchSampler, StreamSampler, batch_count
from dualmode.io.dataloader.collate import as_tensors, default_collate_fn, default_convert_fn
from dualmode.io.dataloader.dataset import Indexed, IterableDataset, Unsized
from dualmode.io.dataloader.fetcher import Fetcher
from dualmode.io.dataloader.pool import Pool
from dualmode.io.dataloader.sampler import require_positive

__all__ = ["DataLoader"]


class DataLoader:
    """Iterates over a dataset in batches of tensors.

    Args:
        dataset: An IterableDataset, or anything with a length and an index.
        feed_list: With `return_list=False`, the variables whose names label a batch's fields.
        places: At most one device, which must be present.
        return_list: If False, and with a `feed_list`, a batch is a list of one feed for `Executor.run`.
        batch_sampler: Gives each batch's indices, in place of `batch_size`, `shuffle` and `drop_last`.
        batch_size: The samples in a batch. With None, each sample is a batch already.
        shuffle: Take a new order on each pass, by `numpy.random`.
        drop_last: Leave out a last batch that is short.
        collate_fn: Makes a batch of a list of samples. By default each field is stacked.
        num_workers: How many processes prepare batches. The order stays the same. With 0, this process does it.
        prefetch_factor: How many batches each worker prepares ahead.
        timeout: The longest wait for a worker's batch in seconds, or 0 for no limit.
        worker_init_fn: Runs in each worker, with its number. Workers import modules afresh, so change globals here.
        persistent_workers: Send the workers their copy of the dataset only once, and not for each pass.
        use_buffer_reader: Changes nothing here, and neither do `use_shared_memory` and `reader_buffer_size`.

    Examples:
        >>> import dualmode as paddle
        >>> samples = [(0.5, 0), (1.5, 1), (2.5, 0)]
        >>> for x, label in paddle.io.DataLoader(samples, batch_size=2):
        ...     print(x.tolist(), label.tolist())
        [0.5, 1.5] [0, 1]
        [2.5] [0]
    """

    def __init__(
        self,
        dataset: Indexed[object],
        feed_list: Sequence[Tensor] | None = None,
        places: PlaceLike | list[PlaceLike] | tuple[PlaceLike, ...] | None = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[..., object] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        persistent_workers: bool = False,
        *,
        reader_buffer_size: int = 2,
    ) -> None:
        if num_workers < 0 or timeout < 0:
            raise ValueError(f"num_workers and timeout must not be negative, but they are {num_workers} and {timeout}.")
        require_positive("prefetch_factor", prefetch_factor)
        self.places = list(places) if isinstance(places, (list, tuple)) else [] if places is None else [places]
        if len(self.places) > 1:
            raise ValueError("A DataLoader feeds one device. Give it one place, or none.")
        for place in self.places:
            require_available(place)

        is_stream = isinstance(dataset, IterableDataset)
        if is_stream and (shuffle or batch_sampler is not None):
            raise ValueError("An IterableDataset decides its own order, so it takes no shuffle and no batch_sampler.")
        if batch_sampler is not None:
            if batch_size not in (1, None) or shuffle or drop_last:
                raise ValueError(
                    "With a batch_sampler, set batch_size, shuffle and drop_last on it, not on the loader."
                )
            batch_size = None
        elif batch_size is not None:
            require_positive("batch_size", batch_size)
            if is_stream:
                batch_sampler = StreamSampler(batch_size)
            else:
                batch_sampler = BatchSampler(dataset, shuffle=shuffle, batch_size=batch_size, drop_last=drop_last)

        self.dataset, self.batch_sampler, self.collate_fn = dataset, batch_sampler, collate_fn
        self.batch_size, self.drop_last, self._shuffle = batch_size, drop_last, shuffle
        self.auto_collate_batch = batch_sampler is not None or batch_size is not None
        self.feed_list, self.return_list = feed_list, return_list
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch_factor, timeout
        self.worker_init_fn, self._persistent_workers = worker_init_fn, persistent_workers
        self.use_buffer_reader, self.use_shared_memory = use_buffer_reader, use_shared_memory
        #: Kept from a finished pass, because an interpreter is slow to start.
        self._idle: list[Pool] = []

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            if self.num_workers > 1:
                raise Unsized("The number of batches depends on how the IterableDataset is split among the workers.")
            return batch_count(len(self.dataset), self.batch_size or 1, self.drop_last)
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> _Pass:
        return _Pass(self)

    def __call__(self) -> _Pass:
        return iter(self)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_idle": []}

    def _requests(self) -> Iterator[object]:
        if isinstance(self.dataset, IterableDataset):
            return itertools.repeat(None)
        if self.batch_sampler is not None:
            return iter(self.batch_sampler)
        return iter(np.random.permutation(len(self.dataset)).tolist() if self._shuffle else range(len(self.dataset)))

    def _batches(self) -> Generator[object, None, None]:
        collate = self.collate_fn or (default_collate_fn if self.auto_collate_batch else default_convert_fn)
        fetcher = Fetcher(self.dataset, collate, self.auto_collate_batch, self.batch_size or 1, self.drop_last)
        pool = self._loaded_pool(fetcher) if self.num_workers else None
        if pool is None:
            yield from fetcher.batches(self._requests())
            return
        try:
            base_seed = int(np.random.randint(sys.maxsize))
            yield from pool.run(self._requests(), base_seed, self.prefetch_factor, self.timeout)
        except BaseException:
            pool.close()
            raise
        self._idle[:] = [pool]

    def _loaded_pool(self, fetcher: Fetcher) -> Pool | None:
        """Workers that hold the dataset, or None if it can be read only in this process."""
        worker.require_not_unpacking()
        pool = self._idle.pop() if self._idle else None
        if pool is not None and not pool.can_serve(self.num_workers):
            pool = None
        if pool is not None and self._persistent_workers:
            return pool
        try:
            if os.name != "posix":
                raise OSError("workers need Linux or macOS")
            job = shipping.pack((fetcher, self.worker_init_fn))
        except Exception as error:  # pickling runs the dataset's code, which can fail in any way
            problem = f"The dataset cannot be sent to worker processes ({error})"
            remedy = "Open files, locks and connections on first use, not in __init__."
            if self.worker_init_fn is not None:
                raise TypeError(f"{problem}. {remedy}") from error
            warnings.warn(f"{problem}, so it is read in this one. {remedy}", RuntimeWarning, stacklevel=4)
            return None
        pool = pool or Pool(self.num_workers)
        pool.load(job)
        return pool

    def _presented(self, batch: object) -> object:
        batch = as_tensors(batch)
        if self.return_list or not self.feed_list:
            return batch
        fields = list(batch.values()) if isinstance(batch, Mapping) else batch if isinstance(batch, list) else [batch]
        if len(fields) != len(self.feed_list):
            raise ValueError(f"feed_list names {len(self.feed_list)} variables, but a batch has {len(fields)} fields.")
        # One feed for each device.
        return [{variable.name: field for variable, field in zip(self.feed_list, fields, strict=True)}]


class _CallableShape(list[int]):
    def __call__(self) -> list[int]:
        return list(self)


class _Feed(Tensor):
    """In static mode Paddle's batches are LoDTensors, whose `shape` is a method. Here it may be read either way."""

    @property
    def shape(self) -> list[int]:
        return _CallableShape(super().shape)


class _Pass:
    """One pass over a loader. Dropping it before the end stops its workers."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader, self._batches = loader, loader._batches()
        self._dataset, self._batch_sampler = loader.dataset, loader.batch_sampler  # trainers read these

    def __iter__(self) -> _Pass:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        # Batches are real tensors even while a Program is being built.
        is_static = state.mode is not Mode.eager
        with eagerly():
            batch = self._loader._presented(next(self._batches))
        for leaf in nests.leaves(batch) if is_static else ():
            if type(leaf) is Tensor:
                leaf.__class__ = _Feed
        return batch

    next = __next__
