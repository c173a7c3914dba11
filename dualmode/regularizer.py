"""Penalties on weights, which an optimizer adds to their gradients."""

from __future__ import annotations

from dualmode.core.tensor import Tensor

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


class WeightDecayRegularizer:
    """The base class. Calling one gives the gradient of its penalty."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    """The penalty `coeff * sum(abs(weight))`."""

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        return param.sign() * self._coeff


class L2Decay(WeightDecayRegularizer):
    """The penalty `coeff * sum(weight ** 2) / 2`.

    Args:
        coeff: The strength. `coeff * weight` is added to each gradient, after any clipping.

    Examples:
        >>> import dualmode as paddle
        >>> weight = paddle.to_tensor([2.0], stop_gradient=False)
        >>> decay = paddle.regularizer.L2Decay(0.25)
        >>> optimizer = paddle.optimizer.SGD(1.0, parameters=[weight], weight_decay=decay)
        >>> (weight * 0).backward()
        >>> optimizer.step()
        >>> weight.tolist()
        [1.5]
    """

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        return param * self._coeff
