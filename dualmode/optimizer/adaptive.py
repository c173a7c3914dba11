"""Optimizers that divide each step by the size of past gradients."""

from __future__ import annotations

from dualmode.core.tensor import Tensor
from dualmode.ops import updates
from dualmode.optimizer.optimizer import Clip, Decay, Group, Optimizer, Parameters, Rate
from dualmode.optimizer.slots import Starts

__all__ = ["Adadelta", "Adagrad", "RMSProp"]


class Adagrad(Optimizer):
    """Steps divided by the root of the sum of all squared gradients."""

    _op, _options = updates.adagrad, ("epsilon",)

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._initial_accumulator_value = epsilon, initial_accumulator_value

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return {"moment": (None, self._option("initial_accumulator_value", group))}

    def _updates_by_row(self, group: Group) -> bool:
        return True


class Adadelta(Optimizer):
    """Steps scaled by the ratio of recent steps to recent gradients."""

    _op, _options = updates.adadelta, ("rho", "epsilon")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return {"_avg_squared_grad": (None, 0.0), "_avg_squared_update": (None, 0.0)}


class RMSProp(Optimizer):
    """Steps divided by the running root mean square of the gradient, or by its deviation if `centered`."""

    _op, _options = updates.rmsprop, ("rho", "epsilon", "momentum", "centered")

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return dict.fromkeys(("momentum", "mean_square", "mean_grad"), (None, 0.0))
