"""Where compiled code runs: on one device, on several of this process, or on one in each of several processes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from dualmode.foundation.annotations import AnyArray

AXIS = "batch"
_on_one_device = getattr(jax.sharding, "make_single_device_sharding", None) or jax.sharding.SingleDeviceSharding


class Target:
    """Devices of this process, each of which holds every operand whole. Get one from `on_devices`."""

    is_sharded = spans_processes = False
    #: What is here differs between processes, and so must not meet what a mesh holds for all of them.
    is_per_process = False

    def __init__(self, devices: Sequence[jax.Device]) -> None:
        self.devices, self.mesh = tuple(devices), Mesh(np.array(devices), (AXIS,))
        self.is_spread = len(devices) > 1
        self.whole = NamedSharding(self.mesh, PartitionSpec()) if self.is_spread else _on_one_device(devices[0])
        self.by_rows = NamedSharding(self.mesh, PartitionSpec(AXIS))

    def put(self, array: AnyArray) -> AnyArray:
        return array if getattr(array, "sharding", None) == self.whole else jax.device_put(gathered(array), self.whole)

    def take(self, array: jax.Array) -> jax.Array:
        return array

    def calling(self, executable: Any) -> Callable[..., Any]:
        """The executable, for operands from anywhere."""

        @functools.wraps(executable, (), ())
        def call(*arrays: AnyArray) -> object:
            return jax.tree.map(self.take, executable(*map(self.put, arrays)))

        return call


class _Processes(Target):
    """To XLA every operand is whole on each device. In truth each process has its own, which only collectives mix."""

    def __init__(self, devices: Sequence[jax.Device]) -> None:
        super().__init__(devices)
        self.own = next(device for device in devices if device.process_index == jax.process_index())

    def put(self, array: AnyArray) -> AnyArray:
        return jax.make_array_from_single_device_arrays(np.shape(array), self.whole, [jax.device_put(array, self.own)])

    def take(self, array: jax.Array) -> jax.Array:
        return array.addressable_data(0)


on_devices = functools.cache(Target)


def gathered(array: Any) -> Any:
    """An array of which this process holds all. If others hold parts, they must all call this."""
    if getattr(array, "is_fully_addressable", True):
        return array
    if not array.is_fully_replicated:
        with jax.enable_x64(True):
            array = _replicating(array.sharding.mesh)(array)
    return array.addressable_data(0)


@functools.cache
def _replicating(mesh: Mesh) -> Callable[[jax.Array], jax.Array]:
    return jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, PartitionSpec()))


@functools.cache
def on_processes(ranks: tuple[int, ...]) -> Target:
    if jax.process_index() not in ranks or max(ranks) >= jax.process_count():
        raise ValueError(
            f"this op is for the trainers {list(ranks)}, but it runs in trainer {jax.process_index()} of "
            f"{jax.process_count()}. Start the script with `dualmode launch`."
        )
    return _Processes([jax.local_devices(rank)[0] for rank in ranks])


def platform_of(target: Target | None) -> str:
    return jax.default_backend() if target is None else target.devices[0].platform


def may_fuse_collectives() -> bool:
    """Since JAX 0.12, Gloo pairs only the messages of identical executables, and processes may fuse differently."""
    return jax.__version_info__ < (0, 12) or jax.default_backend() != "cpu"


class _Choice:
    #: Where new tensors go. None is JAX's default device.
    default: Target | None = None
    #: Until something is placed elsewhere, no op asks where its inputs are.
    is_in_use = False


choice = _Choice()
