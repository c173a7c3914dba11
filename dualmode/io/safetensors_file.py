"""Checkpoints in the safetensors format: one flat dict of named arrays."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.foundation.errors import FileFormatError

SUFFIX = ".safetensors"
_DTYPES: dict[str, Any] = {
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


def to_bytes(state: Any) -> bytes:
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
        key: np.asarray(each.numpy() if isinstance(each, Tensor) else each, order="C") for key, each in state.items()
    }
    try:
        return safetensors.numpy.save(arrays)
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
    return {
        key: np.frombuffer(entry["data"], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for key, entry in sorted(entries.items())
    }
