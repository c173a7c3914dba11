"""Fleet's entry points for collective training."""

from __future__ import annotations

from typing import Any, TypeVar

from dualmode.core.context import Mode, state, using
from dualmode.core.tensor import Tensor
from dualmode.distributed import topology
from dualmode.distributed.collective import barrier
from dualmode.distributed.groups import get_rank, get_world_size, init_parallel_env, ranks_of
from dualmode.distributed.parallel import DataParallel, averaged, copy_from_first
from dualmode.distributed.pipeline import PipelineLayer, PipelineParallel
from dualmode.distributed.sharded_batches import OnMesh
from dualmode.distributed.sharded_optimizers import ShardingStage1, shard_optimizer
from dualmode.distributed.sharded_tensors import shard_layer
from dualmode.distributed.topology import HybridCommunicateGroup, get_hybrid_communicate_group
from dualmode.ir.graph import Role
from dualmode.nn import Layer
from dualmode.static.micro_batches import train_in_parts

_Scaler = TypeVar("_Scaler")

__all__ = [
    "DistributedStrategy",
    "Fleet",
    "HybridCommunicateGroup",
    "PaddleCloudRoleMaker",
    "barrier_worker",
    "distributed_model",
    "distributed_optimizer",
    "distributed_scaler",
    "get_hybrid_communicate_group",
    "init",
    "is_first_worker",
    "worker_index",
    "worker_num",
]

worker_index, worker_num, barrier_worker = get_rank, get_world_size, barrier

#: Switches that only tune Paddle's transport or its passes. Whatever they say, XLA makes those choices.
_TUNING = {
    "build_strategy",
    "execution_strategy",
    "find_unused_parameters",
    "fuse_all_reduce_ops",
    "fuse_grad_size_in_MB",
    "last_comm_group_size_MB",
    "nccl_comm_num",
    "sync_nccl_allreduce",
    "use_hierarchical_allreduce",
    "without_graph_optimization",
}
_SWITCHES = """
    a_sync amp asp auto dgc gradient_merge lamb lars localsgd pipeline qat recompute sharding sync_batch_norm
    tensor_parallel
"""


_IMPLEMENTED = {"pipeline", "recompute"}


class DistributedStrategy:
    """Settings, given as attributes. Turning on one that is not implemented raises where the strategy is used."""

    pipeline: bool
    recompute: bool

    def __init__(self) -> None:
        self.find_unused_parameters = False
        self.hybrid_configs: dict[str, Any] = {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1}
        self.pipeline_configs: dict[str, Any] = {"accumulate_steps": 1, "micro_batch_size": 1}
        self.recompute_configs: dict[str, Any] = {"checkpoints": []}
        self.tensor_parallel_configs: dict[str, object] = {}
        vars(self).update(dict.fromkeys(_SWITCHES.split(), False))


_strategy = DistributedStrategy()


def _adopt(strategy: DistributedStrategy | None) -> None:
    global _strategy
    strategy = strategy or _strategy
    allowed = _TUNING | _IMPLEMENTED
    refused = [
        name for name, on in vars(strategy).items() if on and name not in allowed and not name.endswith("_configs")
    ]
    degrees = {name: value for name, value in strategy.hybrid_configs.items() if name.endswith("_degree")}
    refused += [name for name, value in degrees.items() if value > 1 and name not in topology.DEGREES.values()]
    if refused:
        raise NotImplementedError(
            f"The strategy sets {refused}, which dualmode lacks. It has `pipeline`, `recompute`, and in hybrid_configs "
            "dp_degree, mp_degree, pp_degree and sharding_degree."
        )
    _strategy = strategy


class PaddleCloudRoleMaker:
    """Reads this trainer's role from the launcher's environment variables."""

    def __init__(self, is_collective: bool = False) -> None:
        self.is_collective = is_collective


def init(
    role_maker: object = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
    log_level: int | str = "INFO",
) -> None:
    """Join the trainers, and arrange their devices as the strategy's `hybrid_configs` say."""
    if role_maker is not None and not getattr(role_maker, "is_collective", False):
        raise NotImplementedError("Parameter servers are not supported. Use fleet.init(is_collective=True).")
    _adopt(strategy or DistributedStrategy())
    init_parallel_env()
    topology.current[:] = [topology.HybridCommunicateGroup(_strategy.hybrid_configs)]


def is_first_worker() -> bool:
    """Whether this is trainer 0."""
    return get_rank() == 0


def _on_a_mesh() -> topology.HybridCommunicateGroup | None:
    return topology.current[0] if topology.current and topology.current[0].uses_mesh else None


def distributed_model(model: Layer) -> Layer:
    """The model, wrapped for the strategy's degrees. With a single device, that is the model itself."""
    group = _on_a_mesh()
    if isinstance(model, PipelineLayer) and (group or get_world_size() == 1):
        return PipelineParallel(model, group, _strategy)
    if group and group.get_pipe_parallel_world_size() > 1:
        raise TypeError(f"With a pp_degree above 1 the model must be a PipelineLayer, not a {type(model).__name__}.")
    if group:
        return OnMesh(shard_layer(model, group.stage_mesh), group.rows())
    if get_world_size() == 1:
        return model
    return DataParallel(model, find_unused_parameters=_strategy.find_unused_parameters)


def distributed_optimizer(optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
    """The optimizer, with its state divided over `sharding_degree`.

    In a Program, its `minimize` now averages the trainers' gradients, and follows `recompute` and `pipeline`.

    Args:
        optimizer: The one to change.
        strategy: Takes the place of the one that `fleet.init` was given.

    Returns:
        The same object. For a lone trainer with the default strategy, nothing changes.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode.distributed import fleet
        >>> w = paddle.nn.Parameter(paddle.to_tensor([1.0]))
        >>> optimizer = fleet.distributed_optimizer(paddle.optimizer.SGD(0.25, parameters=[w]))
        >>> (w * 2).sum().backward()
        >>> optimizer.step()
        >>> w.tolist()
        [0.5]
    """
    _adopt(strategy)
    group = _on_a_mesh()
    if group and state.mode is not Mode.eager:
        raise NotImplementedError("Fleet's degrees are for eager code. In a Program, use with_data_parallel.")
    if group and group.get_sharding_parallel_world_size() > 1:
        return shard_optimizer(optimizer, ShardingStage1("sharding", group.stage_mesh))
    ranks, own_backward = ranks_of(None), optimizer.backward

    def backward(
        loss: Any, startup_program: object = None, *args: object, **kwargs: object
    ) -> list[tuple[Tensor, Tensor]]:
        pairs = own_backward(loss, startup_program, *args, **kwargs)
        if state.mode is Mode.eager:
            return pairs
        recorder = loss.block.program._recorder
        if _strategy.recompute:
            recorder.recompute_between(_strategy.recompute_configs["checkpoints"])
        if _strategy.pipeline:
            train_in_parts(loss, _strategy.pipeline_configs.get("accumulate_steps", 1))
        if len(ranks) == 1:
            return pairs
        with state.mode.building(loss, startup_program), using(grad_enabled=False, role=Role.BACKWARD):
            parameters, means = [pair[0] for pair in pairs], averaged([pair[1] for pair in pairs], ranks)
            everything = loss.block.program.all_parameters()
            with state.mode.setup():
                copy_from_first(everything, ranks)
        return list(zip(parameters, means, strict=True))

    if len(ranks) > 1 or _strategy.recompute or _strategy.pipeline:
        optimizer.backward = backward
    return optimizer


def distributed_scaler(scaler: _Scaler) -> _Scaler:
    """The `GradScaler` itself. Gradients are averaged before it looks at them, so all trainers skip the same steps."""
    return scaler


class Fleet:
    """This module's functions, as methods."""

    init, is_first_worker = staticmethod(init), staticmethod(is_first_worker)
    worker_index, worker_num = staticmethod(worker_index), staticmethod(worker_num)
    barrier_worker, distributed_model = staticmethod(barrier_worker), staticmethod(distributed_model)
    distributed_optimizer, distributed_scaler = staticmethod(distributed_optimizer), staticmethod(distributed_scaler)
    get_hybrid_communicate_group = staticmethod(get_hybrid_communicate_group)


fleet = Fleet()
