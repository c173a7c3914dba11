"""The GPUs that JAX sees."""

from __future__ import annotations

from typing import Any

import jax

from dualmode.device.selection import is_compiled_with_cuda, synchronize
from dualmode.foundation import places
from dualmode.foundation.annotations import PlaceLike

__all__ = [
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "synchronize",
]


def device_count() -> int:
    """The number of GPUs."""
    return jax.local_device_count() if is_compiled_with_cuda() else 0


def _gpu(device: PlaceLike | int | None) -> Any:
    index = (device or 0) if isinstance(device, int | None) else places.as_place(device).get_device_id()
    if not 0 <= index < device_count():
        raise ValueError(f"There is no GPU {index}: dualmode sees {device_count()}. Ask is_compiled_with_cuda() first.")
    return jax.local_devices()[index]


def get_device_name(device: PlaceLike | int | None = None) -> str:
    """The model of a GPU."""
    return _gpu(device).device_kind


def get_device_capability(device: PlaceLike | int | None = None) -> tuple[int, int]:
    """The major and minor compute capability of a GPU."""
    major, minor = _gpu(device).compute_capability.split(".")
    return int(major), int(minor)


def memory_allocated(device: PlaceLike | int | None = None) -> int:
    """The bytes that arrays take on a GPU."""
    return _gpu(device).memory_stats()["bytes_in_use"]


def max_memory_allocated(device: PlaceLike | int | None = None) -> int:
    """The peak of `memory_allocated`."""
    return _gpu(device).memory_stats()["peak_bytes_in_use"]


def memory_reserved(device: PlaceLike | int | None = None) -> int:
    """The bytes that XLA's pool holds on a GPU."""
    return _gpu(device).memory_stats()["pool_bytes"]


def max_memory_reserved(device: PlaceLike | int | None = None) -> int:
    """The peak of `memory_reserved`."""
    return _gpu(device).memory_stats()["peak_pool_bytes"]


def empty_cache() -> None:
    """Finish deferred work, so that its inputs are freed. XLA keeps its pool."""
    synchronize()
