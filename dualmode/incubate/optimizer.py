"""Optimizers that work beside another one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from dualmode.core.context import Mode, state
from dualmode.core.tensor import Tensor
from dualmode.optimizer import LBFGS
from dualmode.optimizer.optimizer import Group, Optimizer, Pairs, Parameters
from dualmode.optimizer.slots import Starts
from dualmode.tensor import where

__all__ = ["LBFGS", "LookAhead", "ModelAverage"]


class LookAhead(Optimizer):
    """Every `k` steps, slow copies of the weights move `alpha` of the way to them, and the weights restart there.

    The copies are taken after the first step. `state_dict` holds them, and not the state of `inner_optimizer`.
    """

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None) -> None:
        if not 0 <= alpha <= 1 or k < 1:
            raise ValueError(f"alpha must be in [0, 1] and k at least 1, not {alpha} and {k}.")
        super().__init__(alpha, inner_optimizer._parameter_list, name=name)
        self.inner_optimizer, self.alpha, self.k = inner_optimizer, alpha, k

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """The inner optimizer's step, and then the slow one."""
        return [*self.inner_optimizer.apply_gradients(params_grads), *super().apply_gradients(params_grads)]

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return {"slow": (None, 0.0), "turn": ([1], 0.0)}

    def _update(self, weight: Tensor, gradient: Tensor, rate: Tensor, *slots: Tensor, **attrs: object) -> list[Tensor]:
        slow, turn = slots[0], slots[1].reshape([])
        fast = weight.astype(slow.dtype)
        slow, turn = where(turn == 0, fast, slow), turn % self.k + 1
        slow = where(turn == self.k, slow + self.alpha * (fast - slow), slow)
        return [where(turn == self.k, slow, fast).astype(weight.dtype), slow, turn.reshape([1])]


class ModelAverage(Optimizer):
    """Means of the weights over the last full window of steps and the open one. Step it after the real optimizer.

    A window closes at `average_window_rate` of all steps so far, within the two limits.
    """

    def __init__(
        self,
        average_window_rate: float,
        parameters: Parameters = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        if state.mode is not Mode.eager:
            raise NotImplementedError("This ModelAverage is for eager mode. Use fluid.optimizer.ModelAverage.")
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._backup: list[tuple[Tensor, Tensor]] = []

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        sums: Starts = dict.fromkeys(("open_sum", "closed_sum"), (None, 0.0))
        return sums | dict.fromkeys(("open_count", "closed_count", "num_updates"), ((1,), 0.0))

    def _update(self, weight: Tensor, gradient: Tensor, rate: Tensor, *slots: Tensor, **attrs: object) -> list[Tensor]:
        total, closed_total, count, closed_count, steps = slots
        total, count, steps = total + weight.astype(total.dtype), count + 1, steps + 1
        length = (steps.astype("float64") * self.average_window).floor().clip(max=self.max_average_window)
        closes = ((count >= self.min_average_window) & (count.astype("float64") >= length)).reshape([])
        sums = where(closes, 0, total), where(closes, total, closed_total)
        return [weight.clone(), *sums, where(closes, 0, count), where(closes, count, closed_count), steps]

    def _sums_and_counts(self, parameter: Tensor) -> Sequence[Tensor]:
        return self._slots.of(parameter, lambda: self._slot_starts(parameter, {}), False)[1:5]

    @contextlib.contextmanager
    def apply(self, executor: object = None, need_restore: bool = True) -> Iterator[None]:
        """Give the parameters their means for the block, or with `need_restore=False` until `restore`."""
        self._backup = [(each, each.detach().clone()) for each in self._parameter_list or ()]
        for parameter, _ in self._backup:
            total, closed_total, count, closed_count = self._sums_and_counts(parameter)
            if steps := float(count + closed_count):
                parameter.set_value(((total + closed_total) / steps).astype(parameter.dtype))
        try:
            yield
        finally:
            if need_restore:
                self.restore()

    def restore(self, executor: object = None) -> None:
        """Give the parameters the values that they had before `apply`."""
        for parameter, value in self._backup:
            parameter.set_value(value)
