"""An Executor that is bound to one Program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.foundation import places
from dualmode.static import (
    BuildStrategy,
    CompiledProgram,
    ExecutionStrategy,
    Executor,
    Program,
    Scope,
    default_main_program,
    global_scope,
)
from dualmode.static.annotations import Feed

__all__ = ["ParallelExecutor"]


class ParallelExecutor:
    """Deals each batch's rows out to all GPUs, or all CPU devices. `share_vars_from` lends its scope."""

    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: ParallelExecutor | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
    ) -> None:
        if num_trainers != 1 or trainer_id:
            raise NotImplementedError("A ParallelExecutor serves one trainer. Leave num_trainers and trainer_id out.")
        place = places.CUDAPlace(0) if use_cuda else places.CPUPlace()
        self._executor = Executor(place)
        self.device_count = len(places.all_like(place))
        self._scope: Scope = share_vars_from._scope if share_vars_from else scope or global_scope()
        self._compiled = CompiledProgram(main_program or default_main_program())
        self._compiled.with_data_parallel(loss_name, build_strategy, exec_strategy)

    def run(
        self,
        fetch_list: Sequence[Any],
        feed: Feed | None = None,
        feed_dict: Feed | None = None,
        return_numpy: bool = True,
    ) -> list[Any]:
        """Run one step. `feed_dict` is an older name for `feed`."""
        feed = feed_dict if feed is None else feed
        return self._executor.run(self._compiled, feed, fetch_list, scope=self._scope, return_numpy=return_numpy)

    def drop_local_exe_scopes(self) -> None:
        """Does nothing: no intermediate value outlives a run."""
