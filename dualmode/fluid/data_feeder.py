"""Turning a list of samples into a Program's feed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.reader import Reader, batch
from dualmode.static import Program, default_main_program
from dualmode.static.annotations import Places
from dualmode.static.lod import lod_level
from dualmode.static.scope import DenseTensor

__all__ = ["DataFeeder"]


def fed_tensor(variable: Tensor, levels: int, column: Sequence[Any]) -> DenseTensor:
    """One field of every sample, stacked in the variable's dtype and shape. Sequences are laid end to end."""
    lengths = []
    for _ in range(levels):
        lengths.append([len(sequence) for sequence in column])
        column = [item for sequence in column for item in sequence]
    declared = variable._value.aval
    try:
        array = np.array([np.asarray(item) for item in column]).astype(declared.dtype)
    except ValueError as error:
        raise ValueError(f"The samples for {variable.name!r} cannot be stacked. Sequences need a lod_level.") from error
    shape = [size if type(size) is int else -1 for size in declared.shape]
    if shape and shape.count(-1) <= 1 and array.ndim != len(shape):
        try:
            array = array.reshape(shape)
        except ValueError:
            raise ValueError(
                f"{variable.name!r} is {declared}, which samples of {list(array.shape[1:])} do not fit."
            ) from None
    tensor = DenseTensor()
    tensor.set(array)
    tensor.set_recursive_sequence_lengths(lengths)
    return tensor


class DataFeeder:
    """Makes feeds for the variables in `feed_list`, which may be given by name."""

    def __init__(self, feed_list: Sequence[Tensor | str], place: Places | None, program: Program | None = None) -> None:
        block = (program or default_main_program()).global_block()
        self._variables = [block.var(each) if isinstance(each, str) else each for each in feed_list]
        self._levels = [lod_level(each) for each in self._variables]
        self.feed_names, self.place = [each.name for each in self._variables], place

    def feed(self, iterable: Iterable[Sequence[object]]) -> dict[str, DenseTensor]:
        """The feed for a batch of samples, each of which has a field for every variable."""
        samples = list(iterable)
        for sample in samples:
            if len(sample) != len(self._variables):
                raise ValueError(f"A sample has {len(sample)} fields, but feed_list is {self.feed_names}.")
        return {
            each.name: fed_tensor(each, self._levels[at], [sample[at] for sample in samples])
            for at, each in enumerate(self._variables)
        }

    def feed_parallel(
        self, iterable: Iterable[Iterable[Sequence[object]]], num_places: int | None = None
    ) -> Iterator[dict[str, DenseTensor]]:
        """A feed for each of several batches."""
        return map(self.feed, iterable)

    def decorate_reader(
        self, reader: Reader, multi_devices: bool, num_places: int | None = None, drop_last: bool = True
    ) -> Reader:
        """From a reader of batches, one of feeds, or with `multi_devices` of lists of `num_places` feeds."""

        def read() -> Iterator[dict[str, DenseTensor]]:
            return map(self.feed, reader())

        return batch(read, num_places or 1, drop_last) if multi_devices else read
