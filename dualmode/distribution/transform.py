"""Invertible functions, with the change of volume that each makes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Tensor
from dualmode.distribution.distribution import Shape, parameters, sum_last
from dualmode.tensor import arange, concat, stack, zeros

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ChainTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
]


class Transform:
    """A subclass defines `_forward`, `_inverse` and `_forward_log_det_jacobian`."""

    #: How many last axes of the input, and of the result, form one event.
    _event_ranks = (0, 0)

    def __call__(self, input: Any) -> Any:
        """Transform a tensor, or chain another transform after this one."""
        if not isinstance(input, (Tensor, Transform)):
            raise TypeError(
                "A transform takes a tensor or a transform. For a distribution, use TransformedDistribution."
            )
        return ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)

    def forward(self, x: Tensor) -> Tensor:
        return self._forward(x)

    def inverse(self, y: Tensor) -> Tensor:
        return self._inverse(y)

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._forward_log_det_jacobian(x)

    def inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -self.forward_log_det_jacobian(self.inverse(y))

    def forward_shape(self, shape: Shape) -> Shape:
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        return shape

    def _forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _forward.")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _inverse.")

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _forward_log_det_jacobian.")


class AffineTransform(Transform):
    """`loc + scale * x`."""

    def __init__(self, loc: TensorLike, scale: TensorLike) -> None:
        self.loc, self.scale = parameters(loc, scale)

    def _forward(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return abs(self.scale).log()


class ExpTransform(Transform):
    """`exp(x)`."""

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """`x ** power`, for positive `x`."""

    def __init__(self, power: TensorLike) -> None:
        (self.power,) = parameters(power)

    def _forward(self, x: Tensor) -> Tensor:
        return x**self.power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return abs(self.power * x ** (self.power - 1)).log()


class SigmoidTransform(Transform):
    """The logistic function."""

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.logit()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x - 2 * x.logaddexp(0)


class TanhTransform(Transform):
    """The hyperbolic tangent."""

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return 2 * (math.log(2) - x.logaddexp(-x))


class AbsTransform(Transform):
    """`abs(x)`. It has two inverses, so `inverse` and `inverse_log_det_jacobian` give pairs."""

    def _forward(self, x: Tensor) -> Tensor:
        return abs(x)

    def _inverse(self, y: Tensor) -> Any:
        return -y, y

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        raise NotImplementedError("AbsTransform is not one-to-one, so it has no change of volume.")

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        return zeros([], y.dtype), zeros([], y.dtype)


class SoftmaxTransform(Transform):
    """The softmax of the last axis. `inverse` gives one of the inputs that have this result."""

    _event_ranks = (1, 1)

    def _forward(self, x: Tensor) -> Tensor:
        return (x - x.logsumexp(-1, keepdim=True)).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        raise NotImplementedError("SoftmaxTransform is not one-to-one. Use StickBreakingTransform.")


class StickBreakingTransform(Transform):
    """From n numbers to n + 1 shares that sum to 1. Each number sets how much is taken of what is left."""

    _event_ranks = (1, 1)

    def forward_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] + 1)

    def inverse_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        """With these, zeros give equal shares."""
        return arange(x.shape[-1], 0, -1).astype(x.dtype).log()

    def _logs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of each share that is taken, and of what is then left."""
        odds = x - self._offsets(x)
        left = -odds.logaddexp(0).cumsum(-1)
        return left + odds, left

    def _forward(self, x: Tensor) -> Tensor:
        taken, left = self._logs(x)
        return concat([taken, left[..., -1:]], -1).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        left = y[..., 1:].flip(-1).cumsum(-1).flip(-1)
        return y[..., :-1].log() - left.log() + self._offsets(left)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        taken, left = self._logs(x)
        return taken.sum(-1) + left[..., -1]


class StackTransform(Transform):
    """One of `transforms` for each slice along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        self.transforms, self.axis = transforms, axis
        self._event_ranks = max(each._event_ranks for each in transforms)

    def _by_slice(self, x: Tensor, call: Callable[[Transform, Tensor], Tensor]) -> Tensor:
        if len(slices := x.unbind(self.axis)) != len(self.transforms):
            raise ValueError(f"There are {len(self.transforms)} transforms, for {len(slices)} slices.")
        return stack([call(*pair) for pair in zip(self.transforms, slices, strict=True)], self.axis)

    def _forward(self, x: Tensor) -> Tensor:
        return self._by_slice(x, lambda each, part: each.forward(part))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._by_slice(y, lambda each, part: each.inverse(part))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._by_slice(x, lambda each, part: ChainTransform([each]).forward_log_det_jacobian(part))


class ReshapeTransform(Transform):
    """Gives the last axes another shape."""

    def __init__(self, in_event_shape: Shape, out_event_shape: Shape) -> None:
        if math.prod(in_event_shape) != math.prod(out_event_shape):
            raise ValueError(f"{in_event_shape} and {out_event_shape} must hold the same number of elements.")
        self.in_event_shape, self.out_event_shape = tuple(in_event_shape), tuple(out_event_shape)
        self._event_ranks = len(in_event_shape), len(out_event_shape)

    def forward_shape(self, shape: Shape) -> Shape:
        return (*shape[: len(shape) - len(self.in_event_shape)], *self.out_event_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return (*shape[: len(shape) - len(self.out_event_shape)], *self.in_event_shape)

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return zeros(x.shape[: x.ndim - len(self.in_event_shape)], x.dtype)


class ChainTransform(Transform):
    """Each of `transforms` in turn."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = list(transforms)
        needed = growth = 0
        for each in self.transforms:
            taken, given = each._event_ranks
            needed, growth = max(needed, taken - growth), growth + given - taken
        self._event_ranks = needed, needed + growth

    def forward_shape(self, shape: Shape) -> Shape:
        for each in self.transforms:
            shape = each.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        for each in reversed(self.transforms):
            shape = each.inverse_shape(shape)
        return shape

    def _forward(self, x: Tensor) -> Tensor:
        for each in self.transforms:
            x = each.forward(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.transforms):
            y = each.inverse(y)
        return y

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total, rank = zeros([], x.dtype), self._event_ranks[0]
        for each in self.transforms:
            taken, given = each._event_ranks
            y = each.forward(x)
            # A transform may give one number for all elements, and each must count.
            change = each.forward_log_det_jacobian(x).expand(y.shape[: y.ndim - given])
            total, x, rank = total + sum_last(change, rank - taken), y, rank + given - taken
        return total


class IndependentTransform(ChainTransform):
    """`base`, with more of the last axes counted as one event."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        super().__init__([base])
        taken, given = base._event_ranks
        self._event_ranks = taken + reinterpreted_batch_rank, given + reinterpreted_batch_rank
