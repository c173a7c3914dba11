"""Dividing an optimizer's state, the gradients and the parameters over the devices that share a batch."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import TypeVar

from dualmode.core import sharding
from dualmode.core.tensor import Tensor
from dualmode.distributed.fleet_utils import obtain_optimizer_parameters_list
from dualmode.distributed.mesh import ProcessMesh, get_mesh, layout_for, process_mesh_of
from dualmode.distributed.sharded_tensors import shard_state
from dualmode.foundation.meshes import Layout
from dualmode.optimizer.optimizer import Optimizer

_Optimizer = TypeVar("_Optimizer", bound=Optimizer)
_Scaler = TypeVar("_Scaler")

__all__ = ["ShardingStage1", "ShardingStage2", "ShardingStage3", "shard_optimizer", "shard_scaler"]


class ShardingStage1:
    """Divides the optimizer's state over an axis of the parameters' mesh, or of `mesh` for those that have none.

    A tensor is divided along its first axis that allows it, and otherwise stays whole.
    """

    _level = 1

    def __init__(self, sharding_mesh_dim: int | str | ProcessMesh = 0, mesh: ProcessMesh | None = None) -> None:
        # Earlier releases of Paddle take only a mesh.
        self._axis = 0 if isinstance(sharding_mesh_dim, ProcessMesh) else sharding_mesh_dim
        self._mesh = sharding_mesh_dim if isinstance(sharding_mesh_dim, ProcessMesh) else mesh

    def _divided(self, parameter: Tensor) -> Layout:
        own = parameter._layout
        assert own is not None
        mesh = process_mesh_of(own.target)
        name = mesh.dim_names[mesh._axis(self._axis)]
        if any(name in names for names in own.axes):
            return own
        axes = sorted(range(len(own.axes)), key=own.parts)
        choices = (tuple((*names, name) if at == axis else names for at, names in enumerate(own.axes)) for axis in axes)
        layouts = (dataclasses.replace(own, axes=each) for each in choices)
        return next((each for each in layouts if each.fits(parameter.shape)), own)

    def _prepare(self, parameter: Tensor) -> None:
        if parameter._layout is None:
            if (mesh := self._mesh or get_mesh()) is None:
                raise ValueError(f"{parameter.name} is on no mesh. Use shard_layer, or give the stage a `mesh`.")
            shard_state(parameter, layout_for(parameter.shape, mesh, ()))
        layout = self._divided(parameter)
        if self._level >= 3:
            sharding.shard_in_place(parameter, layout)
        if self._level >= 2 and not parameter.stop_gradient:
            parameter.register_hook(functools.partial(sharding.resharded, layout=layout))

    def _place(self, parameter: Tensor, slot: Tensor) -> None:
        if slot.shape == parameter.shape:
            sharding.shard_in_place(slot, self._divided(parameter))


class ShardingStage2(ShardingStage1):
    """Divides the gradients too."""

    _level = 2


class ShardingStage3(ShardingStage1):
    """Divides the gradients and the parameters too."""

    _level = 3


def shard_optimizer(
    optimizer: _Optimizer,
    shard_fn: ShardingStage1 | Callable[[str, Tensor, Tensor], Tensor] | None = None,
    gradient_accumulation_steps: int = 1,
) -> _Optimizer:
    """The optimizer, whose state is placed as its parameters are, and then as `shard_fn` says.

    That is a ShardingStage, or `shard_fn(name, parameter, state)`, which returns the state sharded.
    """
    if gradient_accumulation_steps != 1:
        raise NotImplementedError("gradient_accumulation_steps is not supported. Call step() after every few passes.")
    if isinstance(shard_fn, ShardingStage1):
        for parameter in obtain_optimizer_parameters_list(optimizer):
            shard_fn._prepare(parameter)
        optimizer._slots.place_by(shard_fn._place)
    elif shard_fn is not None:
        optimizer._slots.place_by(functools.partial(_place_by_function, shard_fn))
    return optimizer


def _place_by_function(shard_fn: Callable[[str, Tensor, Tensor], Tensor], parameter: Tensor, slot: Tensor) -> None:
    kind = slot.name.removeprefix(f"{parameter.name}_").rpartition("_")[0]
    if (layout := sharding.layout_of(shard_fn(kind, parameter, slot))) is not None:
        sharding.shard_in_place(slot, layout)


def shard_scaler(scaler: _Scaler) -> _Scaler:
    """The `GradScaler` itself, which looks at the whole of each gradient."""
    return scaler
