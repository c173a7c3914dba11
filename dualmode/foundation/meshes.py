"""Targets on which each value has a sharding of its own."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.targets import Target, gathered


class MeshTarget(Target):
    """Devices of one process or of several, over which XLA partitions every op. Get one from `on_mesh`."""

    is_sharded = True

    def __init__(self, devices: Sequence[jax.Device], shape: tuple[int, ...], names: tuple[str, ...]) -> None:
        super().__init__(devices)
        self.mesh = Mesh(np.array(devices).reshape(shape), names)
        self.whole: NamedSharding = NamedSharding(self.mesh, PartitionSpec())
        self.spans_processes = not self.whole.is_fully_addressable

    def sharding_of(self, array: object) -> NamedSharding:
        """An array from elsewhere is replicated."""
        own = getattr(array, "sharding", None)
        return own if isinstance(own, NamedSharding) and own.mesh == self.mesh else self.whole

    def put(self, array: AnyArray) -> AnyArray:
        own = self.sharding_of(array)
        return array if own is getattr(array, "sharding", None) else self.distribute(array, own)

    def distribute(self, array: AnyArray, sharding: NamedSharding) -> AnyArray:
        """Each process keeps its own part of an array that all of them hold."""
        if not self.spans_processes:
            return jax.device_put(array, sharding)
        whole = np.asarray(gathered(array))
        return jax.make_array_from_callback(whole.shape, sharding, lambda index: whole[index])


on_mesh = functools.cache(MeshTarget)


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a tensor is spread: for each of its axes, the names of the mesh's axes that divide it."""

    target: MeshTarget
    axes: tuple[tuple[str, ...], ...]
    #: The mesh's axes that were declared partial, each with its reduction. Their values are held reduced.
    partial: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, target: MeshTarget, array: AnyArray) -> Layout:
        spec = [*target.sharding_of(array).spec, *[None] * array.ndim][: array.ndim]
        return cls(target, tuple((each,) if isinstance(each, str) else tuple(each or ()) for each in spec))

    @functools.cached_property
    def sharding(self) -> NamedSharding:
        return NamedSharding(self.target.mesh, PartitionSpec(*(each or None for each in self.axes)))

    def parts(self, axis: int) -> int:
        return int(np.prod([self.target.mesh.shape[name] for name in self.axes[axis]]))

    def fits(self, shape: Sequence[int]) -> bool:
        return len(shape) == len(self.axes) and not any(size % self.parts(at) for at, size in enumerate(shape))

    def __deepcopy__(self, memo: dict[int, object]) -> Layout:
        return self
