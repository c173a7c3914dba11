"""Data parallelism in which each device keeps only its share of the training state."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from dualmode.core.context import Mode
from dualmode.distributed import topology
from dualmode.distributed.collective import barrier
from dualmode.distributed.groups import Group, get_rank
from dualmode.distributed.mesh import ProcessMesh, all_devices, target_of
from dualmode.distributed.sharded_batches import OnMesh, Rows, map_tensors
from dualmode.distributed.sharded_optimizers import ShardingStage1, ShardingStage2, ShardingStage3, shard_optimizer
from dualmode.distributed.sharded_tensors import shard_layer
from dualmode.nn import Layer
from dualmode.optimizer.optimizer import Optimizer

if TYPE_CHECKING:
    from dualmode.amp.grad_scaler import GradScaler

_Optimizer = TypeVar("_Optimizer", bound=Optimizer)

__all__ = ["group_sharded_parallel", "save_group_sharded_model"]

_LEVELS = {"os": ShardingStage1, "os_g": ShardingStage2, "p_g_os": ShardingStage3}


def group_sharded_parallel(
    model: Layer,
    optimizer: _Optimizer,
    level: str,
    scaler: GradScaler | None = None,
    group: Group | None = None,
    offload: bool = False,
    sync_buffers: bool = False,
    buffer_max_size: int = 2**23,
    segment_size: int = 2**20,
    sync_comm: bool = False,
    dp_group: Group | None = None,
    exclude_layer: object = None,
) -> tuple[Layer, _Optimizer, GradScaler | None]:
    """The model, the optimizer and the scaler, with state divided over all devices, or over fleet's `sharding_degree`.

    `level` is "os" for the optimizer's state, "os_g" for the gradients too, or "p_g_os" for the parameters too.
    """
    if level not in _LEVELS:
        raise ValueError(f"level must be 'os', 'os_g' or 'p_g_os', not {level!r}.")
    if offload or exclude_layer:
        raise NotImplementedError("group_sharded_parallel supports neither offload nor exclude_layer.")
    if topology.current and (hybrid := topology.current[0]).uses_mesh:
        axis = "sharding" if hybrid.get_sharding_parallel_world_size() > 1 else "data"
        mesh, rows = hybrid.stage_mesh, hybrid.rows()
    else:
        axis, mesh = "sharding", ProcessMesh(np.arange(len(all_devices())), ["sharding"])
        rows = Rows(target_of(mesh), [axis])
    model = shard_layer(model._layers if isinstance(model, OnMesh) else model, mesh)
    return OnMesh(model, rows), shard_optimizer(optimizer, _LEVELS[level](axis)), scaler


def save_group_sharded_model(model: Layer, output: str, optimizer: Optimizer | None = None) -> None:
    """Write whole, ordinary checkpoints to `output/model.pdmodel` and `output/model.pdopt`. Every trainer calls it."""
    from dualmode.compat.checkpoints import save

    for name, owner in (("model.pdmodel", model), ("model.pdopt", optimizer)):
        if owner is not None:
            whole = map_tensors(Mode.eager.read, owner.state_dict())
            if get_rank() == 0:
                save(whole, str(Path(output, name)))
    barrier()
