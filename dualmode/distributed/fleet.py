"""Fleet's entry points for collective training."""

from __future__ import annotations

from typing import Any

from dualmode.core.context import Mode, state, using
from dualmode.distributed.collective import barrier
from dualmode.distributed.groups import get_rank, get_world_size, init_parallel_env, ranks_of
from dualmode.distributed.parallel import DataParallel, averaged, copy_from_first
from dualmode.ir.graph import Role
from dualmode.nn import Layer

__all__ = [
    "DistributedStrategy",
    "Fleet",
    "PaddleCloudRoleMaker",
    "barrier_worker",
    "distributed_model",
    "distributed_optimizer",
    "distributed_scaler",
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


class DistributedStrategy:
    """Settings, given as attributes. Turning on one that is not implemented raises where the strategy is used."""

    def __init__(self) -> None:
        self.find_unused_parameters = False
        self.hybrid_configs: dict[str, Any] = {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1}
        vars(self).update(dict.fromkeys(_SWITCHES.split(), False))


_strategy = DistributedStrategy()


def _adopt(strategy: DistributedStrategy | None) -> None:
    global _strategy
    strategy = strategy or _strategy
    refused = [
        name
        for name, value in vars(strategy).items()
        if value and name not in _TUNING and not name.endswith("_configs")
    ]
    degrees = {name: value for name, value in strategy.hybrid_configs.items() if name.endswith("_degree")}
    refused += [
        name for name, value in degrees.items() if value not in (-1, get_world_size() if name == "dp_degree" else 1)
    ]
    if refused:
        raise NotImplementedError(f"The strategy sets {refused}. dualmode implements plain data parallelism alone.")
    _strategy = strategy


class PaddleCloudRoleMaker:
    """Reads this trainer's role from the launcher's environment variables."""

    def __init__(self, is_collective: bool = False) -> None:
        self.is_collective = is_collective


def init(
    role_maker: Any = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
    log_level: Any = "INFO",
) -> None:
    """Join the trainers."""
    if role_maker is not None and not getattr(role_maker, "is_collective", False):
        raise NotImplementedError("Parameter servers are not supported. Use fleet.init(is_collective=True).")
    _adopt(strategy or DistributedStrategy())
    init_parallel_env()


def is_first_worker() -> bool:
    """Whether this is trainer 0."""
    return get_rank() == 0


def distributed_model(model: Layer) -> Layer:
    """The model in a DataParallel, or for one trainer the model itself."""
    return (
        model if get_world_size() == 1 else DataParallel(model, find_unused_parameters=_strategy.find_unused_parameters)
    )


def distributed_optimizer(optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
    """The optimizer, whose `minimize` in a Program now averages the gradients. In eager mode the model does that."""
    _adopt(strategy)
    ranks, own_backward = ranks_of(None), optimizer.backward

    def backward(loss: Any, startup_program: Any = None, *args: Any, **kwargs: Any) -> Any:
        pairs = own_backward(loss, startup_program, *args, **kwargs)
        if state.mode is Mode.eager:
            return pairs
        with state.mode.building(loss, startup_program), using(grad_enabled=False, role=Role.BACKWARD):
            parameters, means = [pair[0] for pair in pairs], averaged([pair[1] for pair in pairs], ranks)
            everything = loss.block.program.all_parameters()
            with state.mode.setup():
                copy_from_first(everything, ranks)
        return list(zip(parameters, means, strict=True))

    if len(ranks) > 1:
        optimizer.backward = backward
    return optimizer


def distributed_scaler(scaler: Any) -> Any:
    """The `GradScaler` itself. Gradients are averaged before it looks at them, so all trainers skip the same steps."""
    return scaler


class Fleet:
    """This module's functions, as methods."""

    init, is_first_worker = staticmethod(init), staticmethod(is_first_worker)
    worker_index, worker_num = staticmethod(worker_index), staticmethod(worker_num)
    barrier_worker, distributed_model = staticmethod(barrier_worker), staticmethod(distributed_model)
    distributed_optimizer, distributed_scaler = staticmethod(distributed_optimizer), staticmethod(distributed_scaler)


fleet = Fleet()
