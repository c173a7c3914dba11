"""Distributions that are a standard one, moved and scaled."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Tensor
from dualmode.distribution.distribution import Distribution, Shape, as_value, parameters
from dualmode.distribution.kl import register_kl
from dualmode.tensor import broadcast_shape, randn, uniform
from dualmode.tensor.decompositions import cholesky, identity_like
from dualmode.tensor.random import gaussian
from dualmode.tensor.solvers import cholesky_inverse, inverse, triangular_solve

__all__ = ["Cauchy", "Gumbel", "Laplace", "MultivariateNormal", "Normal", "Uniform"]

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Uniform(Distribution):
    """Even between `low` and `high`."""

    def __init__(self, low: TensorLike, high: TensorLike, name: str | None = None) -> None:
        self.low, self.high = parameters(low, high)
        self.name = name or "Uniform"
        super().__init__(self.low.shape)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def sample(self, shape: Shape = (), seed: int = 0) -> Tensor:
        """As in Paddle, gradients reach the bounds."""
        return self.low + (self.high - self.low) * uniform(self._extend_shape(shape), self.low.dtype, 0, 1, seed)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.sample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        value = as_value(value, self.low)
        return ((self.low <= value) & (value < self.high)).where(-self.entropy(), -math.inf)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class _Scaled(Distribution):
    def __init__(self, loc: TensorLike, scale: TensorLike, name: str | None = None) -> None:
        self.loc, self.scale = parameters(loc, scale)
        self.name = name or type(self).__name__
        super().__init__(self.loc.shape)

    def _standardised(self, value: Tensor) -> Tensor:
        return (as_value(value, self.loc) - self.loc) / self.scale

    def icdf(self, value: Tensor) -> Tensor:
        """The point that this share of the draws lie below."""
        raise self._lacks("icdf")

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(self._uniform(shape, self.loc))


class Normal(_Scaled):
    """The bell curve with mean `loc` and standard deviation `scale`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def sample(self, shape: Shape = (), seed: int = 0) -> Tensor:
        """As in Paddle, gradients reach the parameters."""
        return self.loc + self.scale * gaussian(self._extend_shape(shape), seed=seed, dtype=self.loc.dtype)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.sample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._standardised(value).square() / -2 - self.scale.log() - _LOG_ROOT_TWO_PI

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TWO_PI)


class Laplace(_Scaled):
    """Two exponential tails on either side of `loc`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def log_prob(self, value: Tensor) -> Tensor:
        return -abs(self._standardised(value)) - (2 * self.scale).log()

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        return 0.5 - z.sign() * (-abs(z)).expm1() / 2

    def icdf(self, value: Tensor) -> Tensor:
        centred = as_value(value, self.loc) - 0.5
        return self.loc - self.scale * centred.sign() * (-2 * abs(centred)).log1p()


class Cauchy(_Scaled):
    """A bell whose tails are so heavy that it has no mean."""

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).square().log1p() - (math.pi * self.scale).log()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standardised(value).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (as_value(value, self.loc) - 0.5)).tan()


class Gumbel(_Scaled):
    """The limit of the largest of many draws."""

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * np.euler_gamma

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale).square() / 6

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        return -z - (-z).exp() - self.scale.log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + np.euler_gamma)

    def cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standardised(value)).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-as_value(value, self.loc).log()).log()


class MultivariateNormal(Distribution):
    """Normal vectors, given their covariance, its inverse, or its lower Cholesky factor."""

    def __init__(
        self,
        loc: TensorLike,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        if sum(each is not None for each in (covariance_matrix, precision_matrix, scale_tril)) != 1:
            raise ValueError("Pass exactly one of covariance_matrix, precision_matrix and scale_tril.")
        if precision_matrix is not None:
            covariance_matrix = inverse(precision_matrix)
        factor: Any = scale_tril if covariance_matrix is None else cholesky(covariance_matrix)
        (loc,) = parameters(loc)
        batch, size = broadcast_shape(loc.shape[:-1], factor.shape[:-2]), factor.shape[-1]
        self.loc, self.scale_tril = loc.expand([*batch, size]), as_value(factor, loc).expand([*batch, size, size])
        super().__init__(batch, [size])

    @property
    def covariance_matrix(self) -> Tensor:
        return self.scale_tril @ self.scale_tril.mT

    @property
    def precision_matrix(self) -> Tensor:
        return cholesky_inverse(self.scale_tril)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale_tril.square().sum(-1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.loc + (self.scale_tril @ randn([*self._extend_shape(shape), 1], self.loc.dtype)).squeeze(-1)

    def _squared_length(self, columns: Tensor) -> Tensor:
        """The sum of the squares of some columns, after whitening."""
        whitening = triangular_solve(self.scale_tril, identity_like(self.scale_tril), upper=False)
        return (whitening @ columns).square().sum([-2, -1])

    def log_prob(self, value: Tensor) -> Tensor:
        offset = (as_value(value, self.loc) - self.loc).unsqueeze(-1)
        return (self.event_shape[0] - self._squared_length(offset)) / 2 - self.entropy()

    def entropy(self) -> Tensor:
        return (self.scale_tril.diagonal(0, -2, -1).log() + (0.5 + _LOG_ROOT_TWO_PI)).sum(-1)


@register_kl(Uniform, Uniform)
def _between_uniforms(p: Uniform, q: Uniform) -> Tensor:
    return ((q.low <= p.low) & (p.high <= q.high)).where(q.entropy() - p.entropy(), math.inf)


@register_kl(Normal, Normal)
def _between_normals(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return (ratio.square() + q._standardised(p.loc).square() - 1) / 2 - ratio.log()


@register_kl(Laplace, Laplace)
def _between_laplaces(p: Laplace, q: Laplace) -> Tensor:
    ratio, gap = p.scale / q.scale, abs(p.loc - q.loc)
    return ratio * (-gap / p.scale).exp() + gap / q.scale - ratio.log() - 1


@register_kl(Cauchy, Cauchy)
def _between_cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log()


@register_kl(MultivariateNormal, MultivariateNormal)
def _between_vectors(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    return q._squared_length(p.scale_tril) / 2 - q.log_prob(p.loc) - p.entropy()
