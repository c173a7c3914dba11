"""Asking which devices there are, and waiting for them."""

from __future__ import annotations

import jax

from dualmode.core.context import Mode
from dualmode.foundation import places
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.targets import choice

__all__ = [
    "device_count",
    "get_all_custom_device_type",
    "get_all_device_type",
    "get_available_custom_device",
    "get_available_device",
    "get_cudnn_version",
    "get_device",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_distribute",
    "is_compiled_with_ipu",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
    "synchronize",
]


def get_device() -> str:
    """The device for new tensors, such as "cpu" or "gpu:0"."""
    return places.default_place()._label


def set_device(device: str | places.Place) -> places.Place:
    """Put new tensors on `device`, such as "cpu" or "gpu:1", and return its place. Ops run where their inputs are.

    Args:
        device: A name from `paddle.device.get_available_device()`, or a place.

    Examples:
        >>> import dualmode as paddle
        >>> before = paddle.get_device()
        >>> paddle.set_device("cpu").is_cpu_place()
        True
        >>> paddle.ones([2]).place.is_cpu_place()
        True
        >>> _ = paddle.set_device(before)
    """
    choice.default = places.target_unless_default(device)
    return places.as_place(device)


def synchronize(device: PlaceLike | int | None = None) -> None:
    """Run this thread's deferred ops, and wait until the device has finished."""
    Mode.eager.flush()
    for array in jax.live_arrays():
        if not array.is_deleted():
            array.block_until_ready()


def device_count() -> int:
    """The number of accelerators."""
    return 0 if jax.default_backend() == "cpu" else jax.local_device_count()


def get_all_device_type() -> list[str]:
    """The kinds of device: the CPU, and the accelerator if there is one."""
    return list(dict.fromkeys(["cpu", jax.default_backend()]))


def get_available_device() -> list[str]:
    """The names that `set_device` accepts."""
    return list(dict.fromkeys(["cpu", *(each._label for each in places.all_like(places.place_of(None)))]))


def get_all_custom_device_type() -> list[str]:
    """The kind of accelerator, if it is not a GPU."""
    return [jax.default_backend()] if places.default_place().is_custom_place() else []


def get_available_custom_device() -> list[str]:
    """The accelerator, if it is not a GPU."""
    return [get_device()] if get_all_custom_device_type() else []


def is_compiled_with_cuda() -> bool:
    """Whether JAX sees a GPU."""
    return jax.default_backend() == "gpu"


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether dualmode computes on an accelerator of this kind, such as "tpu"."""
    return device_type in get_all_custom_device_type()


def is_compiled_with_xpu() -> bool:
    """False: dualmode has none of Paddle's optional back ends."""
    return False


is_compiled_with_rocm = is_compiled_with_ipu = is_compiled_with_cinn = is_compiled_with_distribute = (
    is_compiled_with_xpu
)


def get_cudnn_version() -> None:
    """None: only XLA calls cuDNN."""
