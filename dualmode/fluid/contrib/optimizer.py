"""Momentum for half-precision training."""

from __future__ import annotations

from dualmode.fluid.optimizer.base import ParameterList
from dualmode.fluid.optimizer.rules import MomentumOptimizer
from dualmode.nn.clip import ClipGradBase
from dualmode.optimizer.optimizer import Rate
from dualmode.regularizer import WeightDecayRegularizer

__all__ = ["Momentum"]


class Momentum(MomentumOptimizer):
    """`multi_precision` keeps float32 master weights. `rescale_grad` multiplies gradients before decay is added."""

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: ParameterList = None,
        use_nesterov: bool = False,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, momentum, parameter_list, use_nesterov, regularization, grad_clip, name)
        self._multi_precision, self._rescale_grad = multi_precision, rescale_grad
