"""Loaders of Python generators: iterated by the user, or started and then drawn on by each run of a Program."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dualmode import io
from dualmode.core.context import Mode, eagerly
from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.operands import host_array
from dualmode.core.tensor import Tensor
from dualmode.fluid.data_feeder import DataFeeder
from dualmode.framework.core import EOFException
from dualmode.reader import Reader, batch, read_ahead
from dualmode.static.annotations import FeedValue, Places
from dualmode.static.building import current_recorder
from dualmode.static.scope import DenseTensor

__all__ = ["DataLoader", "GeneratorLoader", "PyReader"]


class GeneratorLoader:
    """Prepares up to `capacity` batches ahead in a thread. In dygraph mode it yields lists of variables."""

    def __init__(
        self,
        feed_list: Sequence[Tensor] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
    ) -> None:
        self._is_eager = in_dynamic_mode()
        if not (self._is_eager or feed_list):
            raise ValueError("In a Program a loader needs feed_list, the variables that it feeds.")
        self._variables = [] if self._is_eager else list(feed_list or ())
        self._capacity, self._return_list = max(capacity or 1, 1), return_list
        self.iterable = iterable or self._is_eager
        self._batches: Reader | None = None
        self._started: Generator[list[Tensor | DenseTensor], None, None] | None = None
        if not self.iterable:
            current_recorder("A loader").readers.append(self._next_feed)

    def set_sample_generator(
        self, reader: Reader, batch_size: int, drop_last: bool = True, places: Places | None = None
    ) -> GeneratorLoader:
        """Read single samples, and batch them."""
        return self.set_sample_list_generator(batch(reader, batch_size, drop_last), places)

    def set_sample_list_generator(self, reader: Reader, places: Places | None = None) -> GeneratorLoader:
        """Read lists of samples."""
        feeder = DataFeeder(self._variables, places)

        def stacked(samples: Sequence[Sequence[object]]) -> list[FeedValue]:
            if self._variables:
                return list(feeder.feed(samples).values())
            return [np.array(column) for column in zip(*samples, strict=True)]

        return self.set_batch_generator(lambda: map(stacked, reader()), places)

    def set_batch_generator(self, reader: Reader, places: Places | None = None) -> GeneratorLoader:
        """Read batches, each with an array or a LoDTensor for every variable."""
        self._batches = reader
        return self

    def _prepared(self, fields: np.ndarray | DenseTensor | Iterable[FeedValue]) -> list[Tensor | DenseTensor]:
        fields = [fields] if isinstance(fields, (np.ndarray, DenseTensor)) else list(fields)
        if self._is_eager:
            return [Mode.eager.constant(host_array(np.asarray(field))) for field in fields]
        if len(fields) != len(self._variables):
            raise ValueError(f"A batch has {len(fields)} fields, but feed_list has {len(self._variables)} variables.")
        return list(map(_fed, fields, self._variables))

    def _pass(self) -> Generator[list[Tensor | DenseTensor], None, None]:
        if (batches := self._batches) is None:
            raise RuntimeError("This loader has no data yet. Call set_sample_list_generator or one of its relatives.")
        # Copying in the thread keeps a batch safe from a generator that fills the same array again.
        return read_ahead([lambda: map(self._prepared, batches())], self._capacity)

    def _named(self, fields: Sequence[FeedValue]) -> dict[str, FeedValue]:
        return {variable.name: field for variable, field in zip(self._variables, fields, strict=True)}

    def __iter__(self) -> Iterator[Any]:
        if not self.iterable:
            raise RuntimeError("This loader was made with iterable=False. Call start(), and run the Program.")
        if self._is_eager:
            return self._pass()
        # A list with one entry for each device.
        return ([fields if self._return_list else self._named(fields)] for fields in self._pass())

    def __call__(self) -> Iterator[Any]:
        return iter(self)

    def start(self) -> None:
        """Begin a pass. Each run of the Program then takes a batch, until one raises `EOFException`."""
        if self.iterable:
            raise RuntimeError("start() is for a loader made with iterable=False. Iterate over this one.")
        self.reset()
        self._started = self._pass()

    def reset(self) -> None:
        """End the pass."""
        if self._started is not None:
            self._started.close()
        self._started = None

    def _next_feed(self) -> dict[str, FeedValue]:
        if self._started is None:
            return {}
        if (fields := next(self._started, None)) is None:
            raise EOFException("The loader has no more batches. Call reset(), and start() for another pass.")
        return self._named(fields)


def _fed(field: FeedValue, variable: Tensor) -> DenseTensor:
    if isinstance(field, DenseTensor):
        return field
    tensor = DenseTensor()
    with eagerly():
        tensor.set(field if hasattr(field, "dtype") else np.array(field, variable._value.aval.dtype))
    return tensor


class PyReader(GeneratorLoader):
    """A `GeneratorLoader` under its older names."""

    def decorate_sample_generator(
        self, sample_generator: Reader, batch_size: int, drop_last: bool = True, places: Places | None = None
    ) -> None:
        """Read single samples, and batch them."""
        self.set_sample_generator(sample_generator, batch_size, drop_last, places)

    decorate_sample_list_generator = decorate_paddle_reader = GeneratorLoader.set_sample_list_generator
    decorate_batch_generator = decorate_tensor_provider = GeneratorLoader.set_batch_generator


class DataLoader(io.DataLoader):
    """Iterates over a dataset in batches. `from_generator` makes a loader of Python generators.

    Examples:
        >>> from dualmode import fluid
        >>> loader = fluid.io.DataLoader.from_generator(capacity=2)
        >>> loader = loader.set_sample_generator(lambda: ((n, n * n) for n in range(4)), batch_size=2)
        >>> [(x.tolist(), y.tolist()) for x, y in loader]
        [([0, 1], [0, 1]), ([2, 3], [4, 9])]
    """

    @staticmethod
    def from_generator(
        feed_list: Sequence[Tensor] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> GeneratorLoader:
        """A loader to give a generator to. `drop_last` concerns sharing batches among devices, and one takes all."""
        return GeneratorLoader(feed_list, capacity, use_double_buffer, iterable, return_list)
