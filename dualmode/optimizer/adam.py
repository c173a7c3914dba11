"""Adam and its close relatives."""

from __future__ import annotations

from collections.abc import Callable

from dualmode.core.tensor import Tensor
from dualmode.ops import updates
from dualmode.optimizer.optimizer import Clip, Decay, Group, Optimizer, Parameters, Rate, fraction
from dualmode.optimizer.slots import Starts

__all__ = ["Adam", "AdamW", "Adamax", "Lamb"]


class _TwoMoments(Optimizer):
    _options = ("beta1", "beta2", "epsilon")

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        powers = {f"{beta}_pow_acc": ([1], float(self._option(beta, group))) for beta in ("beta1", "beta2")}
        return {"moment1": (None, 0.0), "moment2": (None, 0.0), **powers}


class Adam(_TwoMoments):
    """Steps scaled by running means of the gradient and of its square.

    Args:
        learning_rate: A number, or a scheduler from `optimizer.lr`.
        beta1: The share of the gradient's running mean that each step keeps.
        beta2: The same for its square.
        epsilon: Added to the divisor, to keep it from zero.
        parameters: The tensors to update, or dicts that group them. Only a Program can do without.
        weight_decay: A regularizer, or the coefficient of `L2Decay`. It is added to the gradient, unlike in `AdamW`.
        grad_clip: A rule such as `nn.ClipGradByGlobalNorm(1.0)`.
        lazy_mode: Whether a sparse gradient updates only the rows that it touches.
        multi_precision: Whether 16-bit parameters are updated through float32 copies.
        use_multi_tensor: Ignored.
        amsgrad: Whether to divide by the largest mean square so far.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> weight = paddle.to_tensor([1.0, -1.0], stop_gradient=False)
        >>> optimizer = paddle.optimizer.Adam(0.1, parameters=[weight])
        >>> weight.square().sum().backward()
        >>> optimizer.step()
        >>> optimizer.clear_grad()
        >>> [round(each, 3) for each in weight.tolist()]
        [0.9, -0.9]
    """

    _op = updates.adam

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        starts = super()._slot_starts(parameter, group)
        if self._amsgrad:
            starts["moment2_max"] = None, 0.0
        return starts

    def _updates_by_row(self, group: Group) -> bool:
        return self._option("lazy_mode", group)


class AdamW(Adam):
    """Adam whose decay shrinks the weights directly. `apply_decay_param_fun` chooses them by name."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if use_lowprecision_moment:
            raise NotImplementedError("use_lowprecision_moment is not supported: moments have at least 32 bits.")
        if weight_decay is None or callable(weight_decay):
            raise TypeError(f"AdamW's weight_decay must be a number, not {weight_decay}.")
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            None,
            grad_clip,
            lazy_mode,
            multi_precision,
            False,
            amsgrad,
            name,
        )
        self._weight_decay, self._lr_ratio, self._apply_decay_param_fun = weight_decay, lr_ratio, apply_decay_param_fun

    def _regularizer(self, group: Group) -> None:
        return None

    def _rate_factor(self, parameter: Tensor) -> float | Tensor:
        return super()._rate_factor(parameter) * (1.0 if self._lr_ratio is None else self._lr_ratio(parameter))

    def _attrs(self, parameter: Tensor, group: Group) -> dict[str, object]:
        decays = self._apply_decay_param_fun is None or self._apply_decay_param_fun(parameter.name)
        return super()._attrs(parameter, group) | {"shrink": self._option("weight_decay", group) if decays else 0.0}


class Adamax(Optimizer):
    """Adam with a decaying maximum of the gradient's size in place of its mean square."""

    _op, _options = updates.adamax, ("beta1", "beta2", "epsilon")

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
        power = float(self._option("beta1", group))
        return {"moment": (None, 0.0), "inf_norm": (None, 0.0), "beta1_pow_acc": ([1], power)}


class Lamb(_TwoMoments):
    """AdamW with each step scaled to the norm of its parameter: those that decay, or all with `always_adapt`."""

    _op = updates.lamb

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: Clip = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = fraction("beta1", beta1), fraction("beta2", beta2), epsilon
        self._lamb_weight_decay, self._exclude_from_weight_decay_fn = lamb_weight_decay, exclude_from_weight_decay_fn
        self._multi_precision, self.always_adapt = multi_precision, always_adapt

    def _attrs(self, parameter: Tensor, group: Group) -> dict[str, object]:
        excludes = group.get("exclude_from_weight_decay_fn", self._exclude_from_weight_decay_fn)
        shrink = 0.0 if excludes is not None and excludes(parameter) else self._option("lamb_weight_decay", group)
        return super()._attrs(parameter, group) | {"shrink": shrink, "adapt": bool(shrink or self.always_adapt)}
