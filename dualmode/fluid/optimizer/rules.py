"""The update rules, with the argument order of Paddle 1.x."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dualmode import optimizer as modern
from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.optimizer.base import Optimizer, ParameterList
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import legacy
from dualmode.foundation.sites import warn_at_user_line
from dualmode.optimizer.composed import ComposedOptimizer
from dualmode.optimizer.optimizer import Clip, Decay, Group, Rate, fraction
from dualmode.optimizer.slots import Starts

__all__ = [
    "SGD",
    "Adadelta",
    "AdadeltaOptimizer",
    "Adagrad",
    "AdagradOptimizer",
    "Adam",
    "AdamOptimizer",
    "Adamax",
    "AdamaxOptimizer",
    "DGCMomentumOptimizer",
    "DecayedAdagrad",
    "DecayedAdagradOptimizer",
    "Ftrl",
    "FtrlOptimizer",
    "Lamb",
    "LambOptimizer",
    "LarsMomentum",
    "LarsMomentumOptimizer",
    "Momentum",
    "MomentumOptimizer",
    "RMSProp",
    "RMSPropOptimizer",
    "SGDOptimizer",
]


class SGDOptimizer(Optimizer, modern.SGD):
    """`parameter -= learning_rate * gradient`."""


class MomentumOptimizer(Optimizer, modern.Momentum):
    """Gradient descent along a decaying sum of gradients."""

    _rescale_grad = 1.0

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: ParameterList = None,
        use_nesterov: bool = False,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._use_nesterov = momentum, use_nesterov


class DGCMomentumOptimizer(MomentumOptimizer):
    """Momentum. One trainer sends no gradients, so none is compressed."""

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        rampup_begin_step: int,
        rampup_step: int = 1,
        sparsity: Sequence[float] = (0.999,),
        parameter_list: ParameterList = None,
        use_nesterov: bool = False,
        num_trainers: int | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        if (num_trainers or 1) > 1:
            raise NotImplementedError("Gradient compression among several trainers is not supported.")
        warn_at_user_line("With one trainer no gradient is compressed, so DGCMomentumOptimizer is plain Momentum.")
        super().__init__(learning_rate, momentum, parameter_list, use_nesterov, regularization, grad_clip, name)


class AdamOptimizer(Optimizer, modern.Adam):
    """Steps scaled by running means of the gradient and of its square.

    Args:
        learning_rate: A number, a variable or a schedule.
        beta1: The share of the gradient's running mean that each step keeps.
        beta2: The same for its square.
        epsilon: Added to the divisor, to keep it from zero.
        parameter_list: The tensors to update. None is all parameters that the loss reaches.
        regularization: A penalty for the parameters that have none of their own.
        grad_clip: A rule such as `fluid.clip.GradientClipByGlobalNorm(1.0)`.
        name: Ignored.
        lazy_mode: Whether a sparse gradient updates only the rows that it touches.

    Examples:
        >>> from dualmode import fluid
        >>> with fluid.dygraph.guard():
        ...     weight = fluid.layers.fill_constant([1], "float32", 1.0)
        ...     weight.stop_gradient = False
        ...     loss = fluid.layers.square(weight)
        ...     loss.backward()
        ...     _ = fluid.optimizer.Adam(0.1, parameter_list=[weight]).minimize(loss)
        ...     round(weight.item(), 3)
        0.9
    """

    _amsgrad = False

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon
        self._lazy_mode = lazy_mode

    def _attrs(self, parameter: Tensor, group: Group) -> dict[str, object]:
        return super()._attrs(parameter, group) | {"plain_epsilon": True}


class AdamaxOptimizer(Optimizer, modern.Adamax):
    """Adam with a decaying maximum of the gradient's size in place of its mean square."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon


class LambOptimizer(Optimizer, modern.Lamb):
    """Adam with decoupled decay, and each step scaled to the norm of its parameter."""

    always_adapt = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon
        self._lamb_weight_decay, self._exclude_from_weight_decay_fn = lamb_weight_decay, exclude_from_weight_decay_fn

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        # Paddle 1.8 does not correct the moments for their start at zero, and powers of zero correct nothing.
        return super()._slot_starts(parameter, group) | dict.fromkeys(("beta1_pow_acc", "beta2_pow_acc"), ([1], 0.0))


class AdagradOptimizer(Optimizer, modern.Adagrad):
    """Steps divided by the root of the sum of all squared gradients."""

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._epsilon, self._initial_accumulator_value = epsilon, initial_accumulator_value


class AdadeltaOptimizer(Optimizer, modern.Adadelta):
    """Steps scaled by the ratio of recent steps to recent gradients. As in Paddle 1.8, the rate plays no part."""

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _update(self, weight: Tensor, gradient: Tensor, rate: Tensor, *slots: Tensor, **attrs: Any) -> list[Tensor]:
        new, square, step_square = super()._update(weight, gradient, T.ones_like(rate), *slots, **attrs)
        if legacy.is_on:  # 1.8 takes the step from the mean that already holds it
            wide = weight.astype(gradient.dtype)
            scale = T.sqrt((step_square + self._epsilon) / (square + self._epsilon))
            new = (wide - scale * (gradient + attrs.get("decay", 0.0) * wide)).astype(weight.dtype)
        return [new, square, step_square]


class RMSPropOptimizer(Optimizer, modern.RMSProp):
    """Steps divided by the running root mean square of the gradient, or by its deviation if `centered`."""

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered


class DecayedAdagradOptimizer(Optimizer, ComposedOptimizer):
    """Adagrad whose sum of squared gradients is a running mean."""

    _slot_names = ("moment",)

    def __init__(
        self,
        learning_rate: Rate,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._decay, self._epsilon = decay, epsilon

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        square = self._decay * slots[0] + (1 - self._decay) * gradient * gradient
        return [weight - rate * gradient / (square.sqrt() + self._epsilon), square]


class LarsMomentumOptimizer(Optimizer, ComposedOptimizer):
    """Momentum whose rate for each parameter follows the ratio of its norm to its gradient's."""

    _slot_names = ("velocity",)

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._lars_coeff, self._lars_weight_decay = momentum, lars_coeff, lars_weight_decay

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        size, length = weight.square().sum().sqrt(), gradient.square().sum().sqrt()
        scaled = rate * self._lars_coeff * size / (length + self._lars_weight_decay * size)
        rate = T.where((size > 0) & (length > 0), scaled, rate)
        velocity = self._momentum * slots[0] + rate * (gradient + self._lars_weight_decay * weight)
        return [weight - velocity, velocity]


class FtrlOptimizer(Optimizer, ComposedOptimizer):
    """Follow the regularized leader, whose `l1` penalty sets weights to exactly zero."""

    _slot_names = ("squared", "linear")

    def __init__(
        self,
        learning_rate: Rate,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        if l2 != l1 and as_in_1_8("Ftrl ignores l2, and uses l1 in its place"):
            l2 = l1
        self._l1, self._l2, self._lr_power = l1, l2, lr_power

    def _updates_by_row(self, group: Group) -> bool:
        return True

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        squared = slots[0] + gradient * gradient
        before, after = (each**-self._lr_power / rate for each in (slots[0], squared))
        linear = slots[1] + gradient - (after - before) * weight
        shrunk = (self._l1 * linear.sign() - linear) / (after + 2 * self._l2)
        return [T.where(linear.abs() > self._l1, shrunk, T.zeros_like(weight)), squared, linear]


SGD, Momentum, Adam, Adamax, Lamb = SGDOptimizer, MomentumOptimizer, AdamOptimizer, AdamaxOptimizer, LambOptimizer
Adagrad, Adadelta, RMSProp = AdagradOptimizer, AdadeltaOptimizer, RMSPropOptimizer
DecayedAdagrad, LarsMomentum, Ftrl = DecayedAdagradOptimizer, LarsMomentumOptimizer, FtrlOptimizer
