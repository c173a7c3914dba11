"""CompiledProgram and its strategies. Any Program is compiled once it repeats; a CompiledProgram can add devices."""

from __future__ import annotations

import enum

from dualmode.foundation.nests import listed
from dualmode.foundation.places import Place, all_like, normalised, target_of
from dualmode.foundation.targets import Target
from dualmode.static.annotations import Places
from dualmode.static.program import Program


class BuildStrategy:
    """Switches for graph passes, such as `memory_optimize`. XLA makes those choices itself.

    Examples:
        >>> from dualmode import fluid
        >>> strategy = fluid.BuildStrategy()
        >>> strategy.memory_optimize = True  # accepted, and changes nothing
        >>> compiled = fluid.CompiledProgram(fluid.Program(), strategy)
        >>> fluid.Executor().run(compiled)
        []
    """

    class ReduceStrategy(enum.Enum):
        AllReduce = 0
        Reduce = 1

    class GradientScaleStrategy(enum.Enum):
        CoeffNumDevice = 0
        One = 1
        Customized = 2

    reduce_strategy = ReduceStrategy.AllReduce
    gradient_scale_strategy = GradientScaleStrategy.CoeffNumDevice
    memory_optimize: bool | None = None
    enable_inplace = remove_unnecessary_lock = True
    build_cinn_pass = enable_addto = enable_auto_fusion = enable_sequential_execution = False
    fuse_all_optimizer_ops = fuse_all_reduce_ops = fuse_bn_act_ops = fuse_bn_add_act_ops = fuse_broadcast_ops = False
    fuse_elewise_add_act_ops = fuse_relu_depthwise_conv = sync_batch_norm = False
    num_trainers, trainer_id, debug_graphviz_path = 1, 0, ""


class ExecutionStrategy:
    """Settings for threads and scopes, which XLA manages itself."""

    use_cuda = allow_op_delay = use_experimental_executor = use_thread_barrier = False
    num_threads, num_iteration_per_drop_scope, num_iteration_per_run = 0, 100, 1


class CompiledProgram:
    """A Program with strategies, which an Executor runs in its place.

    Args:
        program_or_graph: The Program. An Executor compiles it whether it is wrapped or not.
        build_strategy: A `BuildStrategy`.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(main := fluid.Program()):
        ...     y = fluid.data("x", [None], "int64") + 1
        >>> fluid.Executor().run(fluid.CompiledProgram(main), {"x": [1, 2]}, [y])[0].tolist()
        [2, 3]
        >>> paddle.disable_static()
    """

    def __init__(self, program_or_graph: Program, build_strategy: BuildStrategy | None = None) -> None:
        if not isinstance(program_or_graph, Program):
            raise TypeError(f"CompiledProgram takes a Program, not a {type(program_or_graph).__name__}.")
        self._program, self._build_strategy = program_or_graph, build_strategy
        self._is_parallel = False
        self._places: Places | None = None

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: CompiledProgram | None = None,
        places: Places | None = None,
    ) -> CompiledProgram:
        """Deal each batch's rows out to `places`, by default all devices of the Executor's kind.

        Results are those of the whole batch on one device. Programs share variables through their scope, by name.
        """
        strategy = build_strategy or self._build_strategy or BuildStrategy()
        if strategy.gradient_scale_strategy is not BuildStrategy.GradientScaleStrategy.CoeffNumDevice:
            raise NotImplementedError("Only the default gradient_scale_strategy, CoeffNumDevice, is supported.")
        self._build_strategy, self._places, self._is_parallel = strategy, places, True
        return self

    def _target(self, place: Place) -> Target | None:
        """None if there is only the Executor's own device to run on."""
        if not self._is_parallel:
            return None
        chosen = [normalised(each) for each in listed(self._places)] or all_like(place)
        if len(set(chosen)) < len(chosen):  # `cpu_places(n)` names the host n times
            chosen = all_like(chosen[0], len(chosen))
        return None if list(chosen) == [place] else target_of(*chosen)
