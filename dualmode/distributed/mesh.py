"""Meshes of devices, and how a tensor is placed along each of their axes."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Sequence

import jax
import numpy as np

from dualmode.core.dispatch import random_state
from dualmode.distributed.groups import init_parallel_env, ranks_of
from dualmode.distributed.parallel import copy_from_first
from dualmode.foundation import memory
from dualmode.foundation.annotations import Nest
from dualmode.foundation.meshes import Layout, MeshTarget, on_mesh
from dualmode.foundation.targets import choice

__all__ = ["Partial", "Placement", "ProcessMesh", "ReduceType", "Replicate", "Shard", "get_mesh", "set_mesh"]

ReduceType = enum.Enum("ReduceType", "kRedSum kRedMax kRedMin kRedProd kRedAvg kRedAny kRedAll", start=0)


class Placement:
    """What one axis of a mesh does with a tensor."""

    def is_shard(self, dim: int | None = None) -> bool:
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicated(self) -> bool:
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        return isinstance(self, Partial)


@dataclasses.dataclass(frozen=True)
class Shard(Placement):
    """Each device holds an equal part of the tensor's axis `dim`."""

    dim: int

    def get_dim(self) -> int:
        return self.dim


@dataclasses.dataclass(frozen=True)
class Replicate(Placement):
    """Each device holds all of it."""


@dataclasses.dataclass(frozen=True)
class Partial(Placement):
    """The value is the reduction of the devices' terms. dualmode holds it reduced, and XLA delays sums by itself."""

    reduce_type: ReduceType = ReduceType.kRedSum


class ProcessMesh:
    """An array of device numbers, with a name for each axis. Devices are numbered through all trainers in turn."""

    def __init__(
        self,
        mesh: np.ndarray | Nest[int] | None = None,
        dim_names: Sequence[str] | None = None,
        shape: Sequence[int] | None = None,
        process_ids: Sequence[int] | None = None,
    ) -> None:
        self.mesh = np.array(np.reshape(process_ids or [], shape or -1) if mesh is None else mesh, ndmin=1)
        self.shape, self.ndim, self.process_ids = list(self.mesh.shape), self.mesh.ndim, self.mesh.ravel().tolist()
        self.dim_names = [f"d{axis}" for axis in range(self.ndim)] if dim_names is None else list(dim_names)
        ids = self.process_ids
        if self.mesh.dtype.kind not in "iu" or not ids or min(ids) < 0 or len(set(ids)) < len(ids):
            raise ValueError(f"A mesh is an array of different device numbers from 0 up, not {self.mesh.tolist()}.")
        if not len(set(self.dim_names)) == len(self.dim_names) == self.ndim:
            raise ValueError(f"A mesh of shape {self.shape} needs {self.ndim} different names, not {self.dim_names}.")

    def _axis(self, dim: int | str) -> int:
        if dim not in (*self.dim_names, *range(-self.ndim, self.ndim)):
            raise ValueError(f"The mesh has no axis {dim!r}. Its axes are {self.dim_names}.")
        return self.dim_names.index(dim) if isinstance(dim, str) else dim % self.ndim

    def get_dim_size(self, dim: int | str) -> int:
        """The number of devices along an axis, given by name or by position."""
        return self.shape[self._axis(dim)]

    def get_rank_by_dim_and_process_id(self, dim: int | str | None, process_id: int) -> int:
        """A device's position along an axis, or -1 if it is not in the mesh."""
        found = np.argwhere(self.mesh == process_id)
        return int(found[0, self._axis(dim or 0)]) if len(found) else -1

    def get_mesh_with_dim(self, dim_name: str, index: int | None = None) -> ProcessMesh:
        """The mesh with this axis first, or the part at `index` along it."""
        axis = self._axis(dim_name)
        names = [self.dim_names[axis], *self.dim_names[:axis], *self.dim_names[axis + 1 :]]
        turned = ProcessMesh(np.moveaxis(self.mesh, axis, 0), names)
        return turned if index is None else turned[index]

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> ProcessMesh:
        items = index if isinstance(index, tuple) else (index,)
        names = [name for at, name in enumerate(self.dim_names) if at >= len(items) or isinstance(items[at], slice)]
        return ProcessMesh(self.mesh[index], names or None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessMesh) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"ProcessMesh({self.mesh.tolist()}, dim_names={self.dim_names})"


_global_mesh: list[ProcessMesh | None] = [None]


def set_mesh(mesh: ProcessMesh | None) -> None:
    """Choose the mesh that `get_mesh` gives."""
    _global_mesh[0] = mesh


def get_mesh() -> ProcessMesh | None:
    """The mesh of `set_mesh`, or None."""
    return _global_mesh[0]


def all_devices() -> list[jax.Device]:
    memory.keep_freed_memory()
    init_parallel_env()
    return sorted(jax.devices(), key=lambda device: (device.process_index, device.id))


@functools.cache
def _target(mesh: ProcessMesh) -> MeshTarget:
    devices = all_devices()
    if max(mesh.process_ids) >= len(devices):
        raise ValueError(
            f"{mesh} names device {max(mesh.process_ids)}, but there are only {len(devices)}. Use a smaller mesh, "
            "start more trainers with `dualmode launch`, or set JAX_NUM_CPU_DEVICES to try it on the CPU."
        )
    chosen = tuple(devices[number] for number in mesh.process_ids)
    if len({device.process_index for device in chosen}) < jax.process_count():
        raise ValueError(f"{mesh} leaves out some of the {jax.process_count()} trainers. It needs a device of each.")
    if jax.process_count() > 1:  # what is drawn on the mesh is one tensor, so all must draw alike
        copy_from_first([random_state], ranks_of(None))
    return on_mesh(chosen, tuple(mesh.shape), tuple(mesh.dim_names))


def target_of(mesh: ProcessMesh) -> MeshTarget:
    if not isinstance(mesh, ProcessMesh):
        raise TypeError(f"Expected a ProcessMesh, not a {type(mesh).__name__}.")
    target, choice.is_in_use = _target(mesh), True
    return target


def process_mesh_of(target: MeshTarget) -> ProcessMesh:
    numbers = [all_devices().index(device) for device in target.devices]
    return ProcessMesh(np.reshape(numbers, target.mesh.devices.shape), target.mesh.axis_names)


def layout_for(shape: Sequence[object], mesh: ProcessMesh, placements: Sequence[Placement]) -> Layout:
    """Axes of the mesh that have no placement replicate."""
    target, rank = target_of(mesh), len(shape)
    if len(placements) > mesh.ndim or not all(isinstance(each, Placement) for each in placements):
        raise ValueError(f"Give a Shard, a Replicate or a Partial for each axis of {mesh}, not {list(placements)}.")
    named = list(zip(mesh.dim_names, placements, strict=False))
    shards = [(name, each.dim) for name, each in named if isinstance(each, Shard)]
    if wrong := [dim for _, dim in shards if not -rank <= dim < rank]:
        raise ValueError(f"Shard({wrong[0]}) names an axis that a tensor of shape {list(shape)} lacks.")
    axes = tuple(tuple(name for name, dim in shards if dim % rank == axis) for axis in range(rank))
    layout = Layout(target, axes, tuple(pair for pair in named if isinstance(pair[1], Partial)))
    for axis, size in enumerate(shape):
        if type(size) is int and size % layout.parts(axis):
            raise ValueError(
                f"Axis {axis} of shape {list(shape)} cannot be divided equally over {layout.parts(axis)} devices. "
                f"Make it a multiple of {layout.parts(axis)}, or shard another axis."
            )
    return layout


def placements_of(layout: Layout) -> list[Placement]:
    given = dict(layout.partial) | {name: Shard(axis) for axis, names in enumerate(layout.axes) for name in names}
    return [given.get(name, Replicate()) for name in layout.target.mesh.axis_names]
