"""Where a tensor lives."""

from __future__ import annotations

from collections.abc import Sequence

import jax

from dualmode.foundation import memory
from dualmode.foundation.targets import Target, choice, on_devices

_KINDS = ("cpu", "gpu", "cuda", "gpu_pinned", "tpu", "xpu", "npu", "mlu", "dcu", "ipu")


class Place:
    """A device: the CPU, or one numbered GPU."""

    def __init__(self, kind: str = "cpu", index: int = 0) -> None:
        self._kind, self._index = kind, index

    def is_cpu_place(self) -> bool:
        return self._kind == "cpu"

    def is_gpu_place(self) -> bool:
        return self._kind == "gpu"

    def is_cuda_pinned_place(self) -> bool:
        return self._kind == "gpu_pinned"

    def is_xpu_place(self) -> bool:
        return self._kind == "xpu"

    def is_custom_place(self) -> bool:
        return self._kind not in ("cpu", "gpu", "gpu_pinned", "xpu")

    def get_device_id(self) -> int:
        return self._index

    gpu_device_id = get_device_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and (self._kind, self._index) == (other._kind, other._index)

    _equals = __eq__

    def __hash__(self) -> int:
        return hash((self._kind, self._index))

    def __repr__(self) -> str:
        return f"Place({self._label})"

    @property
    def _label(self) -> str:
        return self._kind if self._kind in ("cpu", "gpu_pinned") and not self._index else f"{self._kind}:{self._index}"


class CPUPlace(Place):
    """The host. It has several devices, by number, if JAX_NUM_CPU_DEVICES says so.

    Args:
        index: Which of those devices.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.to_tensor([1.0], place=paddle.CPUPlace()).place
        Place(cpu)
    """

    def __init__(self, index: int = 0) -> None:
        super().__init__("cpu", index)


class CUDAPlace(Place):
    """One GPU, by number.

    Args:
        index: Its position among the visible GPUs. That it exists is checked when the place is used.

    Examples:
        >>> import dualmode as paddle
        >>> place = paddle.CUDAPlace(1)
        >>> place, place.is_gpu_place(), place.get_device_id()
        (Place(gpu:1), True, 1)
    """

    def __init__(self, index: int = 0) -> None:
        super().__init__("gpu", index)


class CUDAPinnedPlace(Place):
    """Host memory meant for transfers to a GPU. It is treated as the host."""

    def __init__(self) -> None:
        super().__init__("gpu_pinned")


class XPUPlace(Place):
    """A Kunlun accelerator, which is never available."""

    def __init__(self, index: int = 0) -> None:
        super().__init__("xpu", index)


class CustomPlace(Place):
    """A device of another kind, by the name of its JAX platform."""


def local_devices(kind: str | None = None) -> list[jax.Device]:
    """This process's devices of one kind, by default of the kind that JAX prefers."""
    memory.keep_freed_memory()
    try:
        return jax.local_devices(backend=kind)
    except RuntimeError:
        return []


def _named(kind: str, index: int) -> Place:
    return CPUPlace(index) if kind == "cpu" else CUDAPlace(index) if kind == "gpu" else Place(kind, index)


def place_of(target: Target | None) -> Place:
    device = local_devices()[0] if target is None or target.spans_processes else target.devices[0]
    return _named(device.platform, local_devices(device.platform).index(device))


def default_place() -> Place:
    """Where new tensors go: the first GPU if JAX sees one, unless `set_device` has chosen."""
    return place_of(choice.default)


def names_a_place(value: object) -> bool:
    return isinstance(value, Place) or (isinstance(value, str) and value.lower().partition(":")[0] in _KINDS)


def as_place(place: Place | str) -> Place:
    """The place for a name such as "cpu" or "gpu:1"."""
    if isinstance(place, Place):
        return place
    if not names_a_place(place):
        raise ValueError(f"{place!r} does not name a device. Use 'cpu', 'gpu' or 'gpu:N'.")
    kind, _, index = place.lower().replace("cuda", "gpu").partition(":")
    return _named(kind, int(index or 0))


def normalised(place: Place | str) -> Place:
    place = as_place(place)
    return CPUPlace() if place.is_cuda_pinned_place() else place


def _device(place: Place | str) -> jax.Device:
    place = normalised(place)
    devices = local_devices(place._kind)
    if not 0 <= place._index < len(devices):
        remedy = (
            "Set JAX_NUM_CPU_DEVICES for more."
            if place.is_cpu_place()
            else "For an NVIDIA GPU, install dualmode with its `cuda12` extra."
        )
        raise ValueError(f"{place} is not available: JAX sees {len(devices)} devices of that kind. {remedy}")
    return devices[place._index]


def require_available(place: Place | str | None) -> None:
    if place is not None:
        _device(place)


def target_of(*chosen: Place | str) -> Target:
    target = on_devices(tuple(map(_device, chosen)))
    choice.is_in_use = True
    return target


def target_unless_default(place: Place | str | None) -> Target | None:
    """None also if `place` is where everything runs anyway, which keeps each op from asking."""
    is_default = place is None or (not choice.is_in_use and normalised(place) == default_place())
    return None if is_default else target_of(place)  # type: ignore[arg-type]


def all_like(place: Place, count: int | None = None) -> Sequence[Place]:
    """The devices of the same kind, or the first `count` of them."""
    return [_named(place._kind, index) for index in range(len(local_devices(place._kind)))][:count]
