"""Making batches, the same way in a worker as in the training process."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from dualmode.io.dataloader.batch_sampler import in_batches
from dualmode.io.dataloader.dataset import IterableDataset


@dataclasses.dataclass
class Fetcher:
    dataset: Any
    collate: Callable[..., object]
    #: False when each sample is a batch already.
    groups_samples: bool
    #: These two apply to a stream; otherwise the batch sampler has decided.
    batch_size: int
    drop_last: bool

    def batches(self, requests: Iterable[Any]) -> Iterator[object]:
        """One batch for each request: its indices, or for a stream a mere signal to go on."""
        if isinstance(self.dataset, IterableDataset):
            groups = in_batches(self.dataset, self.batch_size, self.drop_last) if self.groups_samples else self.dataset
            for _, group in zip(requests, groups, strict=False):
                yield self.collate(group)
        else:
            for request in requests:
                yield self.collate([self.dataset[i] for i in request] if self.groups_samples else self.dataset[request])
