"""Checkpoints in the safetensors format: one flat dict of named arrays."""

from __future__ import annotations

import json

import ml_dtypes
import numpy as np

from dualmode.core.context import Mode
from dualmode.core.tensor import Tensor
from dualmode.foundation.errors import FileFormatError

SUFFIX = ".safetensors"
_METADATA = "__metadata__"
_DTYPES: dict[str, str | type] = {
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
    "F16": "<f2",
    "F32": "<f4",
    "F64": "<f8",
    "C64": "<c8",
    "BOOL": "?",
    "BF16": ml_dtypes.bfloat16,
}


def is_safetensors(start: bytes) -> bool:
    """The header's length is followed by JSON. A pickle's frame or opcodes never give so small a length."""
    return start[8:9] == b"{" and start[4:8] == bytes(4) and start[:3] not in (b"\x80\x04\x95", b"\x80\x05\x95")


def to_bytes(state: object) -> bytes:
    import safetensors.numpy

    if not isinstance(state, dict):
        raise TypeError(f"A safetensors file holds a dict of tensors, not a {type(state).__name__}.")
    for key, value in state.items():
        if not isinstance(key, str) or not isinstance(value, (Tensor, np.ndarray)):
            raise TypeError(
                f"A safetensors file holds only tensors under string keys, and {key!r} is a {type(value).__name__}. "
                "Use another suffix, such as .pdparams or .pdopt."
            )
    arrays = {
        key: np.asarray(Mode.eager.read(each) if isinstance(each, Tensor) else each, order="C")
        for key, each in state.items()
    }
    if _METADATA in arrays:
        raise TypeError(f"A safetensors file keeps the key {_METADATA!r} for itself. Rename that tensor.")
    readable = {np.dtype(each).name for each in _DTYPES.values()}
    for key, array in arrays.items():
        if array.dtype.name not in readable or isinstance(state[key], np.ma.MaskedArray):
            what = "masks" if array.dtype.name in readable else array.dtype
            raise TypeError(f"A safetensors file cannot hold {what}, which {key!r} has. Convert it, or use .pdparams.")
    has_uint16 = any(array.dtype == np.uint16 for array in arrays.values())
    try:
        return safetensors.numpy.save(arrays, {"format": "np"} if has_uint16 else None)
    except safetensors.SafetensorError as error:
        raise TypeError(f"A safetensors file cannot hold these tensors: {error}.") from None


def from_bytes(data: bytes) -> dict[str, np.ndarray]:
    import safetensors

    try:
        entries = dict(safetensors.deserialize(data))
    except safetensors.SafetensorError as error:
        raise FileFormatError(f"it is truncated or damaged ({error})") from None
    if unknown := sorted({entry["dtype"] for entry in entries.values()} - _DTYPES.keys()):
        raise FileFormatError(f"it holds tensors of type {', '.join(unknown)}, which dualmode lacks")
    # Release 0.1.0 wrote bfloat16 as U16, and no metadata.
    has_metadata = _METADATA in json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    dtypes = _DTYPES if has_metadata else _DTYPES | {"U16": ml_dtypes.bfloat16}
    return {
        key: np.frombuffer(entry["data"], dtypes[entry["dtype"]]).reshape(entry["shape"])
        for key, entry in sorted(entries.items())
    }
