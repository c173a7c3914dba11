"""The names of Paddle's compiled core that Python programs use."""

from __future__ import annotations

import enum
import types

import numpy as np

from dualmode.core.random import seed
from dualmode.core.tensor import Tensor
from dualmode.device import (
    cuda,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from dualmode.device.cuda import device_count as get_cuda_device_count
from dualmode.foundation.dtypes import BY_NAME
from dualmode.foundation.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, Place
from dualmode.static.scope import DenseTensor, Scope
from dualmode.tensor.random import get_rng_state, set_rng_state

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "DataType",
    "DenseTensor",
    "EOFException",
    "Place",
    "Scope",
    "VarDesc",
    "default_cpu_generator",
    "default_cuda_generator",
    "device_memory_stat_current_value",
    "device_memory_stat_peak_value",
    "eager",
    "get_cuda_device_count",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
]


class EOFException(Exception):
    """A reader has no more batches."""


class VarKind(enum.Enum):
    """What `Tensor.type` gives."""

    DENSE_TENSOR = LOD_TENSOR = 7
    SELECTED_ROWS = 8


_DTYPES = {name.upper(): dtype for name, dtype in BY_NAME.items()}
_SHORT = {name.replace("BFLOAT", "BF").replace("FLOAT", "FP"): dtype for name, dtype in _DTYPES.items()}

DataType = types.SimpleNamespace(**_DTYPES)
VarDesc = types.SimpleNamespace(VarType=types.SimpleNamespace(**_SHORT, **VarKind.__members__))
eager = types.SimpleNamespace(Tensor=Tensor)


class Generator:
    """A handle on the one random stream."""

    def manual_seed(self, value: int) -> Generator:
        seed(value)
        return self

    def initial_seed(self) -> int:
        return int(self.get_state()[0])

    def get_state(self) -> np.ndarray:
        return get_rng_state()[0]

    def set_state(self, state: np.ndarray) -> None:
        set_rng_state([state])


def default_cpu_generator() -> Generator:
    """The random stream, which all devices share."""
    return Generator()


def default_cuda_generator(index: int) -> Generator:
    """The random stream, which all devices share."""
    return Generator()


def device_memory_stat_current_value(kind: str, index: int) -> int:
    """The bytes that are "Allocated" or "Reserved" on a GPU."""
    return {"Allocated": cuda.memory_allocated, "Reserved": cuda.memory_reserved}[kind](index)


def device_memory_stat_peak_value(kind: str, index: int) -> int:
    """The peak of `device_memory_stat_current_value`."""
    return {"Allocated": cuda.max_memory_allocated, "Reserved": cuda.max_memory_reserved}[kind](index)
