"""Paddle's tensor records. A file holds one, or several end to end in the order of their variables' names.

    u32 0 | u64 levels | for each level: u64 bytes, u64 offsets | u32 0 | i32 n | n bytes of description | elements

The description is a protobuf message of a dtype code (field 1) and sizes (field 2).
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dualmode.foundation import file_limits
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.foundation.errors import FileFormatError
from dualmode.io import foreign

DTYPE_NAMES = dict(enumerate(("bool", "int16", "int32", "int64", "float16", "float32", "float64"))) | dict(
    enumerate(("uint8", "int8", "bfloat16", "complex64", "complex128"), 20)
)
_CODES = {name: code for code, name in DTYPE_NAMES.items()}
_DTYPE_TAG, _SIZE_TAG, _PACKED_SIZES_TAG = 8, 16, 18
_MAX_RANK = file_limits.RANK


class TensorRecord(NamedTuple):
    array: np.ndarray
    #: The offsets of the sequences at each level.
    lod: Sequence[Sequence[int]] = ()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def encode(record: TensorRecord) -> bytes:
    array = record.array
    description = bytes([_DTYPE_TAG, _CODES[array.dtype.name]])
    description += b"".join(bytes([_SIZE_TAG]) + _varint(size) for size in array.shape)
    levels = [struct.pack(f"<{len(level) + 1}Q", 8 * len(level), *level) for level in record.lod]
    head = [struct.pack("<IQ", 0, len(levels)), *levels, struct.pack("<Ii", 0, len(description)), description]
    return b"".join([*head, array.tobytes()])


class _Cursor:
    """Hands out bytes only if they are there, so that no claim in a header is ever allocated."""

    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, count: int, what: str) -> memoryview:
        if not 0 <= count <= len(self.rest):
            raise FileFormatError(
                f"it is truncated or damaged: {what} needs {count} bytes, and {len(self.rest)} remain"
            )
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def integer(self, width: int) -> int:
        return int.from_bytes(self.take(width, "a header"), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 63, 7):
            byte = self.integer(1)
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise FileFormatError("it is damaged: a size is negative or too large")

    def version(self) -> None:
        if self.integer(4):
            raise FileFormatError("it is not a file of Paddle's tensor records")


def _description(cursor: _Cursor) -> tuple[np.dtype[np.generic], list[int]]:
    code = None
    shape: list[int] = []
    while cursor.rest and len(shape) <= _MAX_RANK:
        tag = cursor.varint()
        if tag == _DTYPE_TAG:
            code = cursor.varint()
        elif tag == _SIZE_TAG:
            shape.append(cursor.varint())
        elif tag == _PACKED_SIZES_TAG:
            packed = _Cursor(cursor.take(cursor.varint(), "a shape"))
            while packed.rest and len(shape) <= _MAX_RANK:
                shape.append(packed.varint())
        else:
            raise FileFormatError("it is damaged: a tensor's description has an unknown field")
    if code not in DTYPE_NAMES or len(shape) > _MAX_RANK:
        raise FileFormatError(f"it is damaged: a tensor has the dtype code {code} and {len(shape)} axes")
    return numpy_dtype(DTYPE_NAMES[code]), shape


def _record(cursor: _Cursor) -> TensorRecord:
    cursor.version()
    levels = [cursor.take(cursor.integer(8), "a level of offsets") for _ in range(cursor.integer(8))]
    cursor.version()
    dtype, shape = _description(_Cursor(cursor.take(cursor.integer(4), "a description")))
    elements = cursor.take(math.prod(shape) * dtype.itemsize, f"a {dtype}{shape}")
    try:
        lod = [np.frombuffer(level, "<u8").tolist() for level in levels]
        return TensorRecord(np.frombuffer(elements, dtype).reshape(shape).copy(), lod)
    except ValueError as error:
        raise FileFormatError(f"it is damaged ({error})") from None


def decode(data: bytes, label: str, count: int | None = None) -> list[TensorRecord]:
    """All the records in `data`, of which there must be `count` if that is given. Errors name the `label`."""
    cursor, records = _Cursor(memoryview(data)), []
    try:
        foreign.refuse_foreign(data)
        while cursor.rest:
            records.append(_record(cursor))
    except FileFormatError as error:
        raise FileFormatError(f"Cannot load {label}: {error}.") from None
    if count is not None and len(records) != count:
        raise FileFormatError(f"Cannot load {label}: it holds {len(records)} tensors, and {count} are wanted.")
    return records


def read(path: Path, count: int | None = None) -> list[TensorRecord]:
    return decode(path.read_bytes(), str(path), count)
