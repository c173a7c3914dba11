"""Text files of slots, for `Executor.train_from_dataset`. A line has a count and values for each variable."""

from __future__ import annotations

import itertools
import random
import subprocess
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.fluid.data_feeder import DataFeeder
from dualmode.foundation.annotations import NumpyDType
from dualmode.reader import batch
from dualmode.static.scope import DenseTensor

__all__ = ["DatasetFactory", "InMemoryDataset", "QueueDataset"]


def _numbers(words: list[str], dtype: NumpyDType) -> np.ndarray:
    """Hashed ids are unsigned, and an int64 slot holds their 64 bits."""
    if dtype != np.int64:
        return np.array(words, dtype)
    return np.array([number - 2**64 if 2**63 <= number < 2**64 else number for number in map(int, words)], dtype)


class QueueDataset:
    """Reads its files in order, on each pass."""

    def __init__(self) -> None:
        self.filelist: list[str] = []
        self._variables: list[Tensor] = []
        self._batch_size, self._command = 1, "cat"

    def set_use_var(self, var_list: Sequence[Tensor]) -> None:
        """The variables that a line's slots feed, in order."""
        self._variables = list(var_list)

    def set_filelist(self, filelist: Sequence[str]) -> None:
        """The local files to read."""
        self.filelist = list(filelist)

    def set_batch_size(self, batch_size: int) -> None:
        """The number of lines in a step."""
        self._batch_size = batch_size

    def set_pipe_command(self, pipe_command: str) -> None:
        """A shell command that reads each file on its standard input, and prints the lines of slots."""
        self._command = pipe_command

    def set_thread(self, thread_num: int) -> None:
        """Accepted: steps are taken one after another, and XLA spreads each over the cores."""

    def _lines(self, path: str) -> Iterator[bytes]:
        with open(path, "rb") as file:
            if self._command == "cat":
                yield from file
                return
            with subprocess.Popen(self._command, shell=True, stdin=file, stdout=subprocess.PIPE) as process:
                yield from process.stdout or ()
        if process.returncode:
            raise RuntimeError(
                f"The pipe command {self._command!r} failed on {path}, with status {process.returncode}."
            )

    def _sample(self, line: bytes, where: str) -> list[np.ndarray]:
        words, slots = iter(line.decode().split()), []
        for variable in self._variables:
            count = next(words, "")
            values = list(itertools.islice(words, int(count))) if count.isdigit() else []
            if not values or len(values) != int(count):
                raise ValueError(f"{where} lacks the count or the values of the slot {variable.name!r}.")
            dtype = variable._value.aval.dtype
            try:
                slots.append(_numbers(values, dtype))
            except (ValueError, OverflowError) as error:
                raise ValueError(
                    f"{where} has a value that the {dtype} slot {variable.name!r} cannot hold: {error}."
                ) from None
        if next(words, None) is not None:
            raise ValueError(f"{where} has more slots than the {len(slots)} given to set_use_var.")
        return slots

    def _samples(self) -> Iterable[list[np.ndarray]]:
        for path in self.filelist:
            for number, line in enumerate(self._lines(path), 1):
                if line.strip():
                    yield self._sample(line, f"Line {number} from {path}")

    def _feeds(self) -> Iterator[dict[str, DenseTensor]]:
        return map(DataFeeder(self._variables, None).feed, batch(self._samples, self._batch_size)())


class InMemoryDataset(QueueDataset):
    """Holds its samples after `load_into_memory`, so that they can be shuffled."""

    _held: list[list[np.ndarray]] | None = None

    def load_into_memory(self) -> None:
        """Read all the files."""
        self._held = list(super()._samples())

    def _samples(self) -> list[list[np.ndarray]]:
        if self._held is None:
            raise RuntimeError("This dataset holds no samples. Call load_into_memory() first.")
        return self._held

    def local_shuffle(self) -> None:
        """Shuffle the samples, with Python's `random`."""
        random.shuffle(self._samples())

    def global_shuffle(self, fleet: object = None, thread_num: int = 12) -> None:
        """Shuffle among all trainers, of which there is one."""
        self.local_shuffle()

    def get_memory_data_size(self, fleet: object = None) -> int:
        """The number of samples held."""
        return len(self._held or ())

    def release_memory(self) -> None:
        """Let go of the samples."""
        self._held = None


class DatasetFactory:
    """Makes a dataset from the name of its class."""

    def create_dataset(self, datafeed_class: str = "QueueDataset") -> QueueDataset:
        """A "QueueDataset" or an "InMemoryDataset"."""
        kinds = {kind.__name__: kind for kind in (QueueDataset, InMemoryDataset)}
        if datafeed_class not in kinds:
            raise ValueError(f"datafeed_class must be one of {list(kinds)}, not {datafeed_class!r}.")
        return kinds[datafeed_class]()
