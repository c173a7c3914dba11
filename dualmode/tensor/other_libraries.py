"""Passing tensors to and from other array libraries. Memory is never shared with one."""

from __future__ import annotations

import weakref
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dualmode.core import aliasing, placing
from dualmode.core.context import state
from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import PlaceLike
from dualmode.tensor.binding import bind
from dualmode.tensor.creation import to_tensor

__all__ = ["from_dlpack", "from_numpy", "to_dlpack"]

_HOST = (1, 0)  # DLPack's code for the CPU, and its index


class _Capsule:
    """A bare capsule in host memory, as an object of the DLPack protocol."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: object) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _HOST


class _Lent(np.ndarray):
    """The copy in a capsule. Should the capsule come back, it stands for the storage that it was made from."""

    storage: Tensor
    contents: Tensor


#: By address.
_lent: weakref.WeakValueDictionary[int, _Lent] = weakref.WeakValueDictionary()


def _lender(array: np.ndarray) -> Tensor | None:
    lent = _lent.get(array.ctypes.data)
    if lent is None or lent.dtype != array.dtype:
        return None
    # Another library may have had it in between, and written to it.
    return lent.storage if np.array_equal(array, state.mode.read(lent.contents), equal_nan=True) else None


def _export(x: Tensor, *, copy: bool | None = None, **options: Any) -> object:
    if copy is False:
        raise BufferError("A dualmode tensor cannot share its memory. Leave out copy=False.")
    array = np.array(state.mode.read(x))
    if array.dtype == dtypes.BFLOAT16:  # NumPy cannot describe it
        return jax.device_put(array, jax.devices("cpu")[0]).__dlpack__(**options)
    return array.__dlpack__(**options)


def to_dlpack(x: Tensor) -> object:
    """A DLPack capsule that holds a copy of `x` in host memory."""
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack takes a tensor, not a {type(x).__name__}.")
    if dtype_of(x) == dtypes.BFLOAT16:
        return _export(x)
    array = np.array(state.mode.read(x)).view(_Lent)
    array.storage, array.contents = aliasing.detach(x), snapshot(aliasing.detach(x))
    _lent[array.ctypes.data] = array
    return array.__dlpack__()


def from_dlpack(dlpack: object, *, device: PlaceLike | None = None, copy: bool | None = None) -> Tensor:
    """A copy of an array that has `__dlpack__`, or of a capsule in host memory. Our own tensors are shared."""
    if isinstance(dlpack, Tensor) and not copy:
        return placing.moved(aliasing.detach(dlpack), device)
    array = dlpack if isinstance(dlpack, (Tensor, np.ndarray, jax.Array)) else _imported(dlpack)
    if not copy and isinstance(array, np.ndarray) and (lender := _lender(array)) is not None:
        return from_dlpack(lender, device=device)
    if copy is False:
        raise BufferError("A dualmode tensor cannot share another library's memory. Leave out copy=False.")
    return to_tensor(array, place=device)


def _imported(dlpack: Any) -> np.ndarray:
    if type(dlpack).__name__ == "PyCapsule":
        dlpack = _Capsule(dlpack)
    if not hasattr(dlpack, "__dlpack__"):
        raise TypeError(f"from_dlpack takes a DLPack capsule or an array, not a {type(dlpack).__name__}.")
    try:
        return np.from_dlpack(dlpack)
    except (BufferError, RuntimeError):  # bfloat16, or memory on a device
        with jax.enable_x64(True):
            return np.asarray(jnp.from_dlpack(dlpack))


def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A copy of a NumPy array."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes a NumPy array, not a {type(ndarray).__name__}. Use to_tensor.")
    return to_tensor(ndarray)


bind("__dlpack__", _export)
bind("__dlpack_device__", lambda x: _HOST)
