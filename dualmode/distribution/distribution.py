"""What all distributions share."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.annotations import TensorLike
from dualmode.core.grad_mode import no_grad
from dualmode.core.operands import dtype_of, floating, operand, promoted
from dualmode.core.tensor import Tensor
from dualmode.distribution.kl import kl_divergence
from dualmode.foundation.limits import finfo
from dualmode.tensor import broadcast_tensors, rand, to_tensor

__all__ = ["Distribution"]

Shape = Sequence[int]


class Distribution:
    """A batch of distributions. A draw has the shape asked for, then `batch_shape`, then `event_shape`."""

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draws that carry no gradient."""
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        """Draws through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """The density, or the probability."""
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """`prob`."""
        return self.prob(value)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise self._lacks("entropy")

    def kl_divergence(self, other: Distribution) -> Tensor:
        """The Kullback-Leibler divergence from `other`."""
        return kl_divergence(self, other)

    def _extend_shape(self, sample_shape: Shape) -> list[int]:
        return [*sample_shape, *self.batch_shape, *self.event_shape]

    def _uniform(self, shape: Shape, like: Tensor) -> Tensor:
        """Even draws from (0, 1). Neither end occurs, so their logarithms are finite."""
        return rand(self._extend_shape(shape), like.dtype).clip(min=finfo(like.dtype).eps / 2)

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}.")


def parameters(*values: TensorLike) -> list[Tensor]:
    """Numbers, arrays and tensors as float tensors of one dtype and one shape."""
    tensors = promoted(*(floating(each if isinstance(each, Tensor) else to_tensor(each)) for each in values))
    return broadcast_tensors(tensors) if len(tensors) > 1 else tensors


def as_value(value: TensorLike, like: Tensor) -> Tensor:
    return operand(value, dtype_of(like))


def times_log(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(y)`, which is 0 where both are."""
    return x * ((x == 0) & (y == 0)).where(1, y).log()


def sum_last(x: Tensor, count: int) -> Tensor:
    return x.sum(list(range(-count, 0))) if count else x
