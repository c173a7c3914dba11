"""Distributions that are drawn from gamma numbers."""

from __future__ import annotations

import math

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Tensor
from dualmode.distribution.distribution import Distribution, Shape, as_value, parameters, times_log
from dualmode.distribution.kl import register_kl
from dualmode.foundation.limits import finfo
from dualmode.tensor import randn_like, stack, standard_gamma

__all__ = ["Beta", "Chi2", "Dirichlet", "Exponential", "Gamma", "StudentT"]


def _positive_draws(concentration: Tensor, shape: list[int]) -> Tensor:
    return standard_gamma(concentration.expand(shape)).clip(min=finfo(concentration.dtype).tiny)


class Gamma(Distribution):
    """The wait for `concentration` events that come at `rate`."""

    def __init__(self, concentration: TensorLike, rate: TensorLike) -> None:
        self.concentration, self.rate = parameters(concentration, rate)
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, shape: Shape = ()) -> Tensor:
        return _positive_draws(self.concentration, self._extend_shape(shape)) / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        a, scaled = self.concentration, as_value(value, self.rate) * self.rate
        return times_log(a - 1, scaled) - scaled + self.rate.log() - a.lgamma()

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal numbers."""

    def __init__(self, df: TensorLike) -> None:
        (self.df,) = parameters(df)
        super().__init__(self.df / 2, 0.5)


class Exponential(Gamma):
    """The wait for one event that comes at `rate`."""

    def __init__(self, rate: TensorLike) -> None:
        super().__init__(1.0, rate)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return -self._uniform(shape, self.rate).log() / self.rate

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-as_value(value, self.rate)).log1p() / self.rate


class Dirichlet(Distribution):
    """Shares that add up to 1 along the last axis."""

    def __init__(self, concentration: TensorLike) -> None:
        (self.concentration,) = parameters(concentration)
        if not self.concentration.ndim:
            raise ValueError("The concentration of a Dirichlet needs at least one axis.")
        super().__init__(self.concentration.shape[:-1], self.concentration.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        draws = _positive_draws(self.concentration, self._extend_shape(shape))
        return draws / draws.sum(-1, keepdim=True)

    def _log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _cross_entropy(self, other: Dirichlet) -> Tensor:
        mean_logs = self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()
        return other._log_normaliser() - ((other.concentration - 1) * mean_logs).sum(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return times_log(self.concentration - 1, as_value(value, self.concentration)).sum(-1) - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._cross_entropy(self)


class Beta(Distribution):
    """The first of two Dirichlet shares."""

    def __init__(self, alpha: TensorLike, beta: TensorLike) -> None:
        self.alpha, self.beta = parameters(alpha, beta)
        self._shares = Dirichlet(stack([self.alpha, self.beta], -1))
        super().__init__(self.alpha.shape)

    @property
    def mean(self) -> Tensor:
        return self._shares.mean[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._shares.variance[..., 0]

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._shares.rsample(shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        value = as_value(value, self.alpha)
        return self._shares.log_prob(stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._shares.entropy()


class StudentT(Distribution):
    """Student's t with `df` degrees of freedom, moved and scaled."""

    def __init__(self, df: TensorLike, loc: TensorLike, scale: TensorLike, name: str | None = None) -> None:
        self.df, self.loc, self.scale = parameters(df, loc, scale)
        super().__init__(self.df.shape)

    @property
    def mean(self) -> Tensor:
        return (self.df > 1).where(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df > 2).where(self.df - 2, 1)
        return (self.df > 1).where((self.df > 2).where(finite, math.inf), math.nan)

    def rsample(self, shape: Shape = ()) -> Tensor:
        squares = Chi2(self.df).rsample(shape)
        return self.loc + self.scale * randn_like(squares) * (self.df / squares).sqrt()

    def _log_normaliser(self) -> Tensor:
        return self.scale.log() + (math.pi * self.df).log() / 2 + (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()

    def log_prob(self, value: Tensor) -> Tensor:
        z = (as_value(value, self.loc) - self.loc) / self.scale
        return (self.df + 1) / -2 * (z.square() / self.df).log1p() - self._log_normaliser()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) + self._log_normaliser()


@register_kl(Gamma, Gamma)
def _between_gammas(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)


@register_kl(Dirichlet, Dirichlet)
def _between_dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    return p._cross_entropy(q) - p.entropy()


@register_kl(Beta, Beta)
def _between_betas(p: Beta, q: Beta) -> Tensor:
    return p._shares.kl_divergence(q._shares)
