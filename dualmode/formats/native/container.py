"""The outer form of a `.dualmode` file: safetensors, with a versioned and checksummed document in its metadata."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from dualmode.foundation import file_limits
from dualmode.foundation.dtypes import BFLOAT16, COMPLEX64, COMPLEX128, numpy_dtype
from dualmode.foundation.errors import FileFormatError
from dualmode.io import foreign

FORMAT_VERSION = 1
_KEY = "dualmode"
# Types that safetensors' NumPy side lacks are stored as the plain numbers that make them up.
_STORED_AS: dict[Any, Any] = {BFLOAT16: np.uint16, COMPLEX64: np.float32, COMPLEX128: np.float64}


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    total = hashlib.sha256()
    for key in sorted(arrays):
        array = arrays[key]
        total.update(json.dumps([key, array.dtype.name, array.shape]).encode())
        total.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return total.hexdigest()


def pack(document: object, arrays: Mapping[str, np.ndarray]) -> bytes:
    import safetensors.numpy

    stored, views = {}, {}
    for key, array in arrays.items():
        stored[key] = np.asarray(array, order="C")  # safetensors would scramble any other layout
        if array.dtype in _STORED_AS:
            stored[key] = stored[key].reshape(-1).view(_STORED_AS[array.dtype])
            views[key] = {"dtype": array.dtype.name, "shape": array.shape}
    program = json.dumps({"model": document, "views": views}, separators=(",", ":"), allow_nan=False)
    envelope = {
        "version": FORMAT_VERSION,
        "program": program,
        "program_sha256": hashlib.sha256(program.encode()).hexdigest(),
        "weights_sha256": digest(stored),
    }
    return safetensors.numpy.save(stored, metadata={_KEY: json.dumps(envelope)})


def unpack(data: bytes) -> tuple[Any, dict[str, np.ndarray]]:
    import safetensors.numpy

    envelope = _envelope(data)
    if hashlib.sha256(envelope["program"].encode()).hexdigest() != envelope["program_sha256"]:
        raise FileFormatError("its program was altered or damaged after saving (the checksum does not match)")
    try:
        arrays = safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise FileFormatError(f"it is truncated or damaged: the weights do not match their index ({error})") from None
    if digest(arrays) != envelope["weights_sha256"]:
        raise FileFormatError("its weights were altered or damaged after saving (the checksum does not match)")
    program = json.loads(envelope["program"])
    for key, view in program["views"].items():
        arrays[key] = arrays[key].view(numpy_dtype(view["dtype"])).reshape(view["shape"])
    return program["model"], arrays


def _envelope(data: bytes) -> dict[str, Any]:
    foreign.refuse_unless_model(data[: foreign.START_BYTES])
    if len(data) < 9:
        raise FileFormatError(f"it is truncated, with only {len(data)} bytes")
    if data[8:9] != b"{":
        raise FileFormatError("it is not a dualmode model")
    length = int.from_bytes(data[:8], "little")
    if 8 + length > len(data):
        raise FileFormatError(
            f"it is truncated or damaged: its header needs {8 + length} bytes, and it has {len(data)}"
        )
    file_limits.require("a header with a length", length, file_limits.PROGRAM_BYTES)
    try:
        metadata = json.loads(data[8 : 8 + length]).get("__metadata__") or {}
        envelope = json.loads(metadata[_KEY]) if _KEY in metadata else None
    except ValueError:
        raise FileFormatError("its header was altered or damaged after saving") from None
    if envelope is None:
        raise FileFormatError("it is a safetensors file with no dualmode program in it. Open a checkpoint with `load`")
    if envelope["version"] != FORMAT_VERSION:
        raise FileFormatError(
            f"it has format version {envelope['version']}, and this release reads {FORMAT_VERSION}; upgrade dualmode"
        )
    return envelope
