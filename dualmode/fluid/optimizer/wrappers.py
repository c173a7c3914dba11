"""Optimizers that change how another one's Program runs, and not what it computes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.tensor import Tensor
from dualmode.optimizer.optimizer import Pairs
from dualmode.static.micro_batches import train_in_parts

__all__ = ["PipelineOptimizer", "RecomputeOptimizer"]


class _Wrapper:
    _optimizer: Any

    def _prepare(self, loss: Tensor) -> None:
        raise NotImplementedError

    def backward(self, loss: Tensor, *args: object, **kwargs: object) -> Pairs:
        """The first half of `minimize`: the (parameter, gradient) pairs."""
        self._prepare(loss)
        return self._optimizer.backward(loss, *args, **kwargs)

    def minimize(self, loss: Tensor, *args: object, **kwargs: object) -> Any:
        """Append the gradients of `loss` and the updates."""
        self._prepare(loss)
        return self._optimizer.minimize(loss, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_optimizer"), name)


class RecomputeOptimizer(_Wrapper):
    """Keeps only the variables given to `_set_checkpoints` for the gradients, and computes the others again."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer, self._checkpoints = optimizer, list[Tensor | str]()

    def _set_checkpoints(self, checkpoints: Sequence[Tensor | str]) -> None:
        self._checkpoints = list(checkpoints)

    def _prepare(self, loss: Tensor) -> None:
        if not in_dynamic_mode():
            loss.block.program._recorder.recompute_between(self._checkpoints)


class PipelineOptimizer(_Wrapper):
    """Cuts each batch into `num_microbatches` parts, and updates once, as for the whole."""

    def __init__(self, optimizer: Any, num_microbatches: int = 1, start_cpu_core_id: int = 0) -> None:
        if in_dynamic_mode():
            raise RuntimeError("PipelineOptimizer is for Programs. In eager code, use fleet's PipelineLayer.")
        if num_microbatches < 1:
            raise ValueError(f"num_microbatches must be at least 1, not {num_microbatches}.")
        self._optimizer, self._num_microbatches = optimizer, num_microbatches

    def _prepare(self, loss: Tensor) -> None:
        train_in_parts(loss, self._num_microbatches)
