"""The named inputs and outputs of a Predictor. What they hold belongs to the thread that uses them."""

from __future__ import annotations

import enum
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.foundation.dtypes import numpy_dtype
from dualmode.inference.config import EngineReport
from dualmode.ir.graph import Aval

DataType = enum.Enum("DataType", "FLOAT32 INT64 INT32 UINT8 INT8 FLOAT16 BOOL FLOAT64 BFLOAT16", start=0)


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return numpy_dtype(dtype.name.lower()).itemsize


class Held(threading.local):
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        #: For those that hold sequences, the lengths at each level.
        self.lengths: dict[str, list[list[int]]] = {}
        self.report: EngineReport | None = None


class Tensor:
    """A handle on one input or output."""

    def __init__(self, name: str, declared: Aval, held: Held) -> None:
        self._name, self._declared, self._held = name, declared, held

    def reshape(self, shape: Sequence[int]) -> None:
        """Does nothing: as in Paddle, an input takes the shape of the array that is copied in."""

    def copy_from_cpu(self, data: np.ndarray) -> None:
        """Set the input, for this thread's next `run`."""
        if not isinstance(data, np.ndarray):
            self._held.arrays.pop(self._name, None)  # a refused array must not leave an earlier request's in place
            raise TypeError(f"copy_from_cpu takes a NumPy array for {self._name!r}, not a {type(data).__name__}.")
        self._held.arrays[self._name] = data.copy() if type(data) is np.ndarray else np.array(data, order="C")

    def share_external_data(self, data: Any) -> None:
        """Set the input from a tensor or an array, as it is now."""
        self.copy_from_cpu(np.asarray(data))
        if hasattr(data, "recursive_sequence_lengths"):
            self._held.lengths[self._name] = data.recursive_sequence_lengths()

    def copy_to_cpu(self) -> np.ndarray:
        """A copy of the contents."""
        if (array := self._held.arrays.get(self._name)) is None:
            raise RuntimeError(f"{self._name!r} has no value in this thread. Set the inputs and call run() first.")
        return array.copy()

    def shape(self) -> list[int]:
        """The shape of the contents; without any, the declared shape, with -1 for an open size."""
        sizes = self._held.arrays.get(self._name, self._declared).shape
        return [size if type(size) is int else -1 for size in sizes]

    def type(self) -> DataType:
        return DataType[self._declared.dtype.name.upper()]

    def lod(self) -> list[list[int]]:
        """For each level, the offsets at which its sequences start, and the end of the last."""
        return [[0, *itertools.accumulate(level)] for level in self._held.lengths.get(self._name, ())]

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        """Cut the input's rows into sequences at these offsets, for this thread's runs from now on."""
        from dualmode.static.scope import DenseTensor  # most models never need `static`

        self._held.lengths.pop(self._name, None)
        checked = DenseTensor()
        checked.set_lod(lod)
        self._held.lengths[self._name] = checked.recursive_sequence_lengths()
