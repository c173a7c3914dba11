"""Averages of a Program's parameters over its steps, and optimizers that wrap another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from dualmode import tensor as T
from dualmode.core.context import state
from dualmode.core.tensor import Tensor
from dualmode.fluid.dygraph.learning_rate_scheduler import step_counter
from dualmode.fluid.quirks import warn_unlike_1_8
from dualmode.foundation import names
from dualmode.nn.param_attr import create_state
from dualmode.optimizer.optimizer import Decay, Optimizer, Pairs, updating
from dualmode.optimizer.slots import working_dtype
from dualmode.static import Executor, Program, create_global_var, default_main_program, global_scope
from dualmode.static.building import current_recorder
from dualmode.static.scope import DenseTensor

__all__ = ["ExponentialMovingAverage", "LookaheadOptimizer", "ModelAverage"]


def _held(variable: Tensor) -> np.ndarray:
    return np.array(DenseTensor(global_scope()._require(variable.name)))


def _zeros_beside(parameter: Tensor, key: str) -> Tensor:
    return create_global_var(parameter.shape, 0.0, working_dtype(parameter), name=names.generate(key))


class _Average:
    def __init__(self) -> None:
        current_recorder(type(self).__name__)
        everything = default_main_program().all_parameters()
        self._parameters = [each for each in everything if each.do_model_average is not False]
        self._backup: dict[str, np.ndarray] = {}

    def _averages(self) -> dict[str, np.ndarray]:
        """By parameter name. Empty before the first step."""
        raise NotImplementedError

    @contextlib.contextmanager
    def apply(self, executor: Executor | None, need_restore: bool = True) -> Iterator[None]:
        """Give the parameters their averages for the block, or with `need_restore=False` until `restore`."""
        self._backup = {each.name: _held(each) for each in self._parameters}
        for name, average in self._averages().items():
            global_scope().var(name).get_tensor().set(average.astype(self._backup[name].dtype))
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Executor | None) -> None:
        """Give the parameters the values that they had before `apply`."""
        for name, value in self._backup.items():
            global_scope().var(name).get_tensor().set(value)


class ExponentialMovingAverage(_Average):
    """Decaying means, corrected for their start at zero. `thres_steps` caps the decay at `(1 + t) / (10 + t)`."""

    def __init__(self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None) -> None:
        super().__init__()
        self._thres_steps, self._limit = thres_steps, decay
        self._decay = create_global_var([1], decay, "float32", name=names.generate("scheduled_ema_decay_rate"))
        self._means = [_zeros_beside(each, f"{name or ''}{each.name}_ema") for each in self._parameters]
        self._steps: Tensor | None = None
        self._was_applied = False

    def update(self) -> None:
        """Append the ops that take each step's parameters into the means. Call it after `minimize`."""
        self._steps = step_counter("@EMA_STEP_COUNTER@", 1, 1)
        with updating():
            if self._thres_steps is not None:
                steps = self._thres_steps.astype("float32").reshape([1])
                state.mode.commit([self._decay], [((steps + 1) / (steps + 10)).clip(max=self._limit)])
            decay = self._decay.reshape([])
            pairs = zip(self._means, self._parameters, strict=True)
            means = [mean * decay + each.astype(mean.dtype) * (1 - decay) for mean, each in pairs]
            state.mode.commit_update([*self._means, self._steps], [*means, self._steps + 0])

    def _averages(self) -> dict[str, np.ndarray]:
        steps = 0 if self._steps is None else _held(self._steps).item()
        if self._was_applied:
            warn_unlike_1_8("an earlier apply() has not scaled the moving averages up")
        self._was_applied = bool(steps)
        weight = 1 - _held(self._decay).item() ** steps
        pairs = zip(self._parameters, self._means, strict=True)
        return {each.name: _held(mean) / weight for each, mean in pairs if steps}


class ModelAverage(_Average):
    """Plain means over the last full window of steps and the open one. Make it after `minimize`.

    A window closes at `average_window_rate` of all steps so far, within the two limits.
    """

    def __init__(
        self,
        average_window_rate: float,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        regularization: Decay = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._counts = [
            create_global_var([], 0, "int64", name=names.generate(f"model_average_{key}"))
            for key in ("open", "closed", "steps")
        ]
        self._sums = [
            [_zeros_beside(each, f"{each.name}_sum_{key}") for key in ("open", "closed")] for each in self._parameters
        ]
        with updating():
            count, steps = self._counts[0] + 1, self._counts[2] + 1
            length = (steps.astype("float64") * average_window_rate).floor().clip(max=max_average_window)
            closes = (count >= min_average_window) & (count.astype("float64") >= length)

            def advanced(total: Tensor, closed: Tensor) -> list[Tensor]:
                return [T.where(closes, T.zeros_like(total), total), T.where(closes, total, closed)]

            handles, values = list(self._counts), [*advanced(count, self._counts[1]), steps]
            for each, (total, closed) in zip(self._parameters, self._sums, strict=True):
                handles += [total, closed]
                values += advanced(total + each.astype(total.dtype), closed)
            state.mode.commit_update(handles, values)

    def _averages(self) -> dict[str, np.ndarray]:
        count = sum(_held(each).item() for each in self._counts[:2])
        pairs = zip(self._parameters, self._sums, strict=True)
        return {each.name: (_held(total) + _held(closed)) / count for each, (total, closed) in pairs if count}


class LookaheadOptimizer:
    """Every `k` steps, slow copies of the weights move `alpha` of the way to them, and the weights restart there."""

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5) -> None:
        if not 0 <= alpha <= 1 or k < 1:
            raise ValueError(f"alpha must be in [0, 1] and k at least 1, not {alpha} and {k}.")
        self.inner_optimizer, self.alpha, self.k = inner_optimizer, alpha, k

    def minimize(self, loss: Tensor, startup_program: Program | None = None) -> tuple[list[Any], Pairs]:
        """Append the inner optimizer's step and then the slow one."""
        current_recorder("LookaheadOptimizer")
        updates, pairs = self.inner_optimizer.minimize(loss, startup_program)
        with state.mode.building(loss, startup_program), updating():
            is_due = step_counter("lookahead_step", 1, 1).reshape([]) % self.k == 0
            handles, values = [], []
            for fast, _ in pairs:
                slow = _copy_at_startup(fast)
                moved = slow + self.alpha * (fast - slow)
                handles += [fast, slow]
                values += [T.where(is_due, moved, fast), T.where(is_due, moved, slow)]
            return [*updates, *state.mode.commit_update(handles, values)], pairs


def _copy_at_startup(parameter: Tensor) -> Tensor:
    def fill(copy: Tensor) -> None:
        state.mode.rebind(copy, parameter, tracked=False)

    return create_state(f"{parameter.name}@SLOW", parameter.shape, parameter.dtype, fill)
