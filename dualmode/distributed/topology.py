"""The mesh that fleet's degrees describe."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from dualmode.distributed.groups import Group, get_rank
from dualmode.distributed.mesh import ProcessMesh, all_devices, target_of
from dualmode.distributed.sharded_batches import Rows

DEGREES = {"pipe": "pp_degree", "data": "dp_degree", "sharding": "sharding_degree", "model": "mp_degree"}

#: A pipeline asks for each stage's in every forward pass.
_rows = functools.cache(Rows)


def _of_axis(method: str, axis: str) -> Any:
    return lambda self: getattr(self, method)(axis)


class HybridCommunicateGroup:
    """The degree of each kind of parallelism, and where this trainer's first device stands along it."""

    def __init__(self, configs: Mapping[str, Any]) -> None:
        degrees = {axis: configs.get(key, -1 if axis == "data" else 1) for axis, key in DEGREES.items()}
        others = math.prod(max(degree, 1) for axis, degree in degrees.items() if axis != "data")
        # A single process that asks for nothing stays on one device.
        count = jax.process_count() if others == 1 and degrees["data"] < 2 else len(all_devices())
        degrees = {
            axis: max(count // others if axis == "data" and each < 0 else each, 1) for axis, each in degrees.items()
        }
        needed = math.prod(degrees.values())
        if needed > count or (jax.process_count() > 1 and needed != count):
            given = " x ".join(f"{DEGREES[axis]} {degree}" for axis, degree in degrees.items())
            raise ValueError(
                f"hybrid_configs ask for {needed} devices ({given}), but there are {count}. Change the degrees, start "
                "that many trainers with `dualmode launch`, or set JAX_NUM_CPU_DEVICES to try it on the CPU."
            )
        if degrees["pipe"] > 1 and jax.process_count() > 1:
            raise NotImplementedError("A pipeline runs in one process that sees all its devices. Do not use launch.")
        self.mesh, self.nranks = ProcessMesh(np.arange(needed).reshape(*degrees.values()), list(degrees)), needed
        self._first_device = get_rank() * needed // jax.process_count()
        self._stage = 0

    @property
    def uses_mesh(self) -> bool:
        """Plain data parallelism with a trainer for each device needs none."""
        return self.nranks > jax.process_count() or self.nranks > self._degree("data")

    @property
    def stage_mesh(self) -> ProcessMesh:
        """Of the pipeline stage that is being built."""
        return self.mesh[self._stage]

    @contextlib.contextmanager
    def in_stage(self, stage: int) -> Iterator[None]:
        earlier, self._stage = self._stage, stage
        try:
            yield
        finally:
            self._stage = earlier

    def rows(self, stage: int = 0) -> Rows:
        return _rows(target_of(self.mesh[stage]), ("data", "sharding"))

    def _degree(self, axis: str) -> int:
        return self.mesh.get_dim_size(axis)

    def _rank(self, axis: str) -> int:
        return self.mesh.get_rank_by_dim_and_process_id(axis, self._first_device)

    def _group(self, axis: str) -> Group:
        """The trainers that hold different rows along this axis. Along the others, each sees whole tensors."""
        if axis in ("model", "pipe"):
            return Group([get_rank()])
        line = [slice(None) if name == axis else self._rank(name) for name in DEGREES]
        return Group(sorted({device * jax.process_count() // self.nranks for device in self.mesh[*line].process_ids}))

    get_data_parallel_world_size, get_model_parallel_world_size = (
        _of_axis("_degree", "data"),
        _of_axis("_degree", "model"),
    )
    get_pipe_parallel_world_size = _of_axis("_degree", "pipe")
    get_sharding_parallel_world_size = _of_axis("_degree", "sharding")
    get_data_parallel_rank, get_model_parallel_rank = _of_axis("_rank", "data"), _of_axis("_rank", "model")
    get_stage_id, get_sharding_parallel_rank = _of_axis("_rank", "pipe"), _of_axis("_rank", "sharding")
    get_data_parallel_group, get_model_parallel_group = _of_axis("_group", "data"), _of_axis("_group", "model")
    get_pipe_parallel_group, get_sharding_parallel_group = _of_axis("_group", "pipe"), _of_axis("_group", "sharding")

    def get_global_rank(self) -> int:
        return get_rank()

    def topology(self) -> HybridCommunicateGroup:
        """What `PipelineLayer` takes as its `topology`."""
        return self


#: That of the latest `fleet.init`.
current: list[HybridCommunicateGroup] = []


def get_hybrid_communicate_group() -> HybridCommunicateGroup:
    """The degrees and ranks that `fleet.init` has set up.

    Raises:
        RuntimeError: If `fleet.init` has not been called.

    Examples:
        >>> from dualmode.distributed import fleet
        >>> fleet.init(is_collective=True)
        >>> group = fleet.get_hybrid_communicate_group()
        >>> group.get_data_parallel_world_size(), group.get_model_parallel_rank()
        (1, 0)
    """
    if not current:
        raise RuntimeError("Call fleet.init(is_collective=True, strategy=strategy) first.")
    return current[0]
