"""Penalties on weights, with the argument names of Paddle 1.x."""

from __future__ import annotations

from dualmode import regularizer
from dualmode.regularizer import WeightDecayRegularizer

__all__ = ["L1Decay", "L1DecayRegularizer", "L2Decay", "L2DecayRegularizer", "WeightDecayRegularizer"]


class L1DecayRegularizer(regularizer.L1Decay):
    """The penalty `regularization_coeff * sum(abs(weight))`."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)
        self._regularization_coeff = regularization_coeff


class L2DecayRegularizer(regularizer.L2Decay):
    """The penalty `regularization_coeff * sum(weight ** 2) / 2`.

    Args:
        regularization_coeff: How many times each weight is added to its own gradient.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> layer = fluid.dygraph.Linear(1, 1, param_attr=fluid.initializer.Constant(4.0))
        >>> decay = fluid.regularizer.L2Decay(0.25)
        >>> sgd = fluid.optimizer.SGD(1.0, parameter_list=layer.parameters(), regularization=decay)
        >>> loss = layer(paddle.zeros([1, 1])).sum()
        >>> loss.backward()
        >>> _ = sgd.minimize(loss)
        >>> layer.weight.item()
        3.0
    """

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)
        self._regularization_coeff = regularization_coeff


L1Decay, L2Decay = L1DecayRegularizer, L2DecayRegularizer
