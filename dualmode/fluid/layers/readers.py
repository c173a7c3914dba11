"""Readers that declare their own inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.io import data
from dualmode.fluid.reader import PyReader
from dualmode.foundation import names
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike

__all__ = ["create_py_reader_by_data", "double_buffer", "py_reader", "read_file"]


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int]],
    dtypes: Sequence[DTypeLike],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """A reader that feeds the Program once it is started. `read_file` gives its variables."""
    stem = name or names.generate("py_reader")
    fields = enumerate(zip(shapes, dtypes, lod_levels or [0] * len(shapes), strict=True))
    inputs = [data(f"{stem}.field_{at}", shape, False, dtype, level) for at, (shape, dtype, level) in fields]
    return PyReader(inputs, capacity, use_double_buffer, iterable=False)


def create_py_reader_by_data(
    capacity: int, feed_list: Sequence[Tensor], name: str | None = None, use_double_buffer: bool = True
) -> PyReader:
    """A reader that feeds these variables once it is started."""
    return PyReader(feed_list, capacity, use_double_buffer, iterable=False)


def read_file(reader: PyReader) -> Any:
    """The variables that the reader feeds, or the variable if there is one."""
    return list(reader._variables) if len(reader._variables) > 1 else reader._variables[0]


def double_buffer(reader: PyReader, place: PlaceLike | None = None, name: str | None = None) -> PyReader:
    """The reader itself, which reads ahead already."""
    return reader
