"""Gradient descent, plain and with momentum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor
from dualmode.ops import sparse_rows, updates
from dualmode.optimizer.optimizer import Clip, Decay, Group, Optimizer, Parameters, Rate
from dualmode.optimizer.slots import Starts

__all__ = ["SGD", "Momentum"]


class SGD(Optimizer):
    """`parameter -= learning_rate * gradient`. `multi_precision` keeps float32 copies of 16-bit parameters."""

    _op = updates.sgd

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _updates_by_row(self, group: Group) -> bool:
        return True

    def _new_rows(self, gradient: Any, rate: Tensor, held: Sequence[Tensor], attrs: dict[str, object]) -> list[Tensor]:
        if dtype_of(held[0]) != dtype_of(rate):  # steps added one by one would each be rounded
            return super()._new_rows(gradient, rate, held, attrs)
        # The step is linear in the gradient, so repeated rows need no sorting and merging.
        return [apply(sparse_rows.add_rows, held[0], gradient._rows, gradient._values * -rate)]


class Momentum(Optimizer):
    """Gradient descent along a decaying sum of gradients, each first multiplied by `rescale_grad`."""

    _op, _options = updates.momentum, ("momentum",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._momentum, self._use_nesterov, self._rescale_grad = momentum, use_nesterov, rescale_grad
        self._multi_precision = multi_precision

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return {"velocity": (None, 0.0)}

    def _attrs(self, parameter: Tensor, group: Group) -> dict[str, object]:
        nesterov, rescale = bool(self._option("use_nesterov", group)), self._option("rescale_grad", group)
        return super()._attrs(parameter, group) | {"nesterov": nesterov, "rescale": rescale}
