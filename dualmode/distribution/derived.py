"""Distributions that are made from another."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Tensor
from dualmode.distribution.continuous import Normal
from dualmode.distribution.distribution import Distribution, Shape, sum_last
from dualmode.distribution.kl import register_kl
from dualmode.distribution.transform import ChainTransform, ExpTransform, IndependentTransform, Transform

__all__ = ["Independent", "LogNormal", "TransformedDistribution"]


class Independent(Distribution):
    """`base`, with the last axes of its batch counted as one event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        cut = len(base.batch_shape) - reinterpreted_batch_rank
        if not 0 <= cut <= len(base.batch_shape):
            raise ValueError(f"A batch of shape {base.batch_shape} has no {reinterpreted_batch_rank} axes to give.")
        self._base, self._rank = base, reinterpreted_batch_rank
        super().__init__(base.batch_shape[:cut], base.batch_shape[cut:] + base.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self._base.log_prob(value), self._rank)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._rank)


class TransformedDistribution(Distribution):
    """Draws from `base`, passed through each of `transforms` in turn."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        chain = ChainTransform(transforms)
        spare = len(base.event_shape) - chain._event_ranks[0]
        self._base = Independent(base, -spare) if spare < 0 else base
        self._chain = IndependentTransform(chain, max(spare, 0))
        super().__init__(self._base.batch_shape, chain.forward_shape(self._base.event_shape))

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        source = self._chain.inverse(value)
        return self._base.log_prob(source) - self._chain.forward_log_det_jacobian(source)


class LogNormal(TransformedDistribution):
    """The exponential of `Normal(loc, scale)`."""

    def __init__(self, loc: TensorLike, scale: TensorLike) -> None:
        normal = Normal(loc, scale)
        self.loc, self.scale = normal.loc, normal.scale
        super().__init__(normal, [ExpTransform()])

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def variance(self) -> Tensor:
        return self.scale.square().expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc


@register_kl(LogNormal, LogNormal)
def _between_log_normals(p: LogNormal, q: LogNormal) -> Tensor:
    return p._base.kl_divergence(q._base)


@register_kl(Independent, Independent)
def _between_independents(p: Independent, q: Independent) -> Tensor:
    if p._rank != q._rank:
        raise ValueError(f"One distribution joins {p._rank} axes into an event, and the other {q._rank}.")
    return sum_last(p._base.kl_divergence(q._base), p._rank)
