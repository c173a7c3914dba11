"""Less common optimizers, whose updates are composed of ordinary ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.tensor import Tensor
from dualmode.optimizer.optimizer import Clip, Decay, Group, Optimizer, Parameters, Rate, fraction
from dualmode.optimizer.slots import Starts

__all__ = ["ASGD", "NAdam", "RAdam", "Rprop"]


class ComposedOptimizer(Optimizer):
    """A subclass writes its rule in `_step`. The decay, and the casts of a 16-bit weight, are done for it."""

    #: Slots that have the parameter's shape and start at zero. For any other kind, override `_slot_starts`.
    _slot_names: tuple[str, ...] = ()

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return dict.fromkeys(self._slot_names, (None, 0.0))

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        """The new weight, and then the new slots."""
        raise NotImplementedError

    def _update(self, weight: Tensor, gradient: Tensor, rate: Tensor, *slots: Tensor, **attrs: Any) -> list[Tensor]:
        wide = weight.astype(gradient.dtype)
        if decay := attrs.pop("decay", 0.0):
            gradient = gradient + decay * wide
        new, *rest = self._step(wide, gradient, rate, slots, attrs)
        return [new.astype(weight.dtype), *rest]


def _moments(gradient: Tensor, mean: Tensor, square: Tensor, options: Group) -> tuple[Tensor, Tensor]:
    beta1, beta2 = options["beta1"], options["beta2"]
    return beta1 * mean + (1 - beta1) * gradient, beta2 * square + (1 - beta2) * gradient * gradient


class NAdam(ComposedOptimizer):
    """Adam with Nesterov momentum, which grows at a pace set by `momentum_decay`."""

    _options = ("beta1", "beta2", "epsilon", "momentum_decay")

    def __init__(
        self,
        learning_rate: Rate = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon
        self._momentum_decay = momentum_decay

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        powers: Starts = dict.fromkeys(("momentum_decay_pow", "beta2_pow", "mu_product"), (None, 1.0))
        return {**powers, "moment1": (None, 0.0), "moment2": (None, 0.0)}

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        fading, power = slots[0] * 0.96, slots[1] * options["beta2"]
        now, then = (options["beta1"] * (1 - 0.5 * x ** options["momentum_decay"]) for x in (fading, fading * 0.96))
        product = slots[2] * now
        mean, square = _moments(gradient, slots[3], slots[4], options)
        ahead = then * mean / (1 - product * then) + (1 - now) * gradient / (1 - product)
        step = rate * ahead / ((square / (1 - power)).sqrt() + options["epsilon"])
        return [weight - step, fading, power, product, mean, square]


class RAdam(ComposedOptimizer):
    """Adam that takes plain momentum steps until the gradient's variance can be estimated."""

    _options = ("beta1", "beta2", "epsilon")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        powers: Starts = dict.fromkeys(("beta1_pow", "beta2_pow", "rho"), (None, 1.0))
        return {**powers, "moment1": (None, 0.0), "moment2": (None, 0.0)}

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        beta2 = options["beta2"]
        power1, power2 = slots[0] * options["beta1"], slots[1] * beta2
        # `t * beta2**t / (1 - beta2**t)`, found from its last value, since no slot counts the steps.
        rho = (slots[2] * beta2 * (1 - slots[1]) + power2) / (1 - power2)
        mean, square = _moments(gradient, slots[3], slots[4], options)
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * rho
        trust = ((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)).sqrt()
        plain = rate * mean / (1 - power1)
        scaled = plain * trust * (1 - power2).sqrt() / (square.sqrt() + options["epsilon"])
        return [weight - (length > 5).where(scaled, plain), power1, power2, rho, mean, square]


class Rprop(ComposedOptimizer):
    """Steps by the gradient's sign. Each element's step grows while its sign holds, and shrinks when it turns."""

    _options = ("learning_rate_range", "etas")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        learning_rate_range: Sequence[float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: Sequence[float] = (0.5, 1.2),
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"etas must be a factor below 1 and a factor above 1, not {etas}.")
        self._learning_rate_range, self._etas, self._multi_precision = learning_rate_range, etas, multi_precision

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return {"prevs": (None, 0.0), "learning_rates": (None, self.get_lr())}

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        (previous, sizes), (shrink, grow) = slots, options["etas"]
        agreement = gradient * previous
        sizes = (agreement > 0).where(sizes * grow, (agreement < 0).where(sizes * shrink, sizes))
        sizes = sizes.clip(*options["learning_rate_range"])
        gradient = gradient * (agreement >= 0).astype(gradient.dtype)
        return [weight - gradient.sign() * sizes, gradient, sizes]


class ASGD(ComposedOptimizer):
    """Stochastic average gradient: steps along the mean of the last `batch_num` gradients."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        if batch_num < 1:
            raise ValueError(f"batch_num must be at least 1, not {batch_num}.")
        self._batch_num, self._multi_precision = batch_num, multi_precision

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        return {"d": (None, 0.0), "y": ([self._batch_num, *parameter.shape], 0.0), "m": ([1], 0.0)}

    def _step(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, slots: Sequence[Tensor], options: Group
    ) -> list[Tensor]:
        total, recent, count = slots
        oldest = (count % self._batch_num).astype("int64")
        total = total - recent.gather(oldest).squeeze(0) + gradient
        seen = (count + 1).clip(max=self._batch_num).reshape([])
        return [weight - rate * total / seen, total, recent.scatter(oldest, gradient.unsqueeze(0)), count + 1]
