"""Distributions of choices and counts."""

from __future__ import annotations

import math
from typing import Any

from dualmode.core.annotations import TensorLike
from dualmode.core.operands import operand
from dualmode.core.tensor import Tensor
from dualmode.distribution.distribution import Distribution, Shape, as_value, parameters, times_log
from dualmode.distribution.kl import register_kl
from dualmode.foundation.dtypes import INT64
from dualmode.foundation.limits import finfo
from dualmode.tensor import arange, bernoulli, binomial, multinomial, poisson

__all__ = ["Bernoulli", "Binomial", "Categorical", "Geometric", "Multinomial", "Poisson"]


def _coin_cross_entropy(p: Tensor, q: Tensor) -> Tensor:
    return -times_log(p, q) - times_log(1 - p, 1 - q)


def _coin_divergence(p: Tensor, q: Tensor) -> Tensor:
    return _coin_cross_entropy(p, q) - _coin_cross_entropy(p, p)


def _choices(weights: Tensor, shape: Shape) -> Tensor:
    drawn = multinomial(weights.reshape([-1, weights.shape[-1]]), math.prod(shape), replacement=True)
    return drawn.T.reshape([*shape, *weights.shape[:-1]])


def _counts_up_to(limit: Any, like: Tensor) -> Tensor:
    """0, 1, ... `limit`, along a new axis before those of `like`."""
    return arange(operand(limit, INT64) + 1).astype(like.dtype).reshape([-1, *[1] * like.ndim])


def _entropy_of(log_probs: Tensor, axis: int) -> Tensor:
    return -(log_probs.exp() * log_probs.isneginf().where(0, log_probs)).sum(axis)


class Categorical(Distribution):
    """A choice of one position on the last axis.

    As in Paddle, `sample`, `entropy` and `kl_divergence` take the softmax of `logits`, while `probs` and `log_prob`
    divide `logits` by their sum.
    """

    def __init__(self, logits: TensorLike, name: str | None = None) -> None:
        (self.logits,) = parameters(logits)
        self.name = name or "Categorical"
        super().__init__(self.logits.shape[:-1])

    def _log_softmax(self) -> Tensor:
        return self.logits - self.logits.logsumexp(-1, keepdim=True)

    def sample(self, shape: Shape = ()) -> Tensor:
        return _choices(self._log_softmax().exp(), shape)

    def prob(self, value: Tensor) -> Tensor:
        """A vector of positions is looked up in every row. With more axes, each row has its own positions."""
        shares, value = self.logits / self.logits.sum(-1, keepdim=True), operand(value, INT64)
        if shares.ndim == 1 or value.ndim < 2:
            return shares[..., value]
        return shares.take_along_axis(value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.prob(value).log()

    def entropy(self) -> Tensor:
        return _entropy_of(self._log_softmax(), -1)


class Bernoulli(Distribution):
    """1 with probability `probs`, and otherwise 0."""

    probs: Any

    def __init__(self, probs: TensorLike, name: str | None = None) -> None:
        (probs,) = parameters(probs)
        margin = finfo(probs.dtype).eps
        self.probs, self.name = probs.clip(margin, 1 - margin), name or "Bernoulli"
        self.logits = self.probs.logit()
        super().__init__(probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        return bernoulli(self.probs.expand(self._extend_shape(shape)))

    def rsample(self, shape: Shape = (), temperature: float = 1.0) -> Tensor:
        """Logits whose sigmoid is a soft draw, which hardens as `temperature` falls."""
        return (self.logits + self._uniform(shape, self.probs).logit()) / temperature

    def cdf(self, value: Tensor) -> Tensor:
        value = as_value(value, self.probs)
        return (value < 0).where(0, (value < 1).where(1 - self.probs, 1))

    def log_prob(self, value: Tensor) -> Tensor:
        return -_coin_cross_entropy(as_value(value, self.probs), self.probs)

    def entropy(self) -> Tensor:
        return _coin_cross_entropy(self.probs, self.probs)


class Geometric(Distribution):
    """The failures before the first success, which has probability `probs`."""

    probs: Any

    def __init__(self, probs: TensorLike) -> None:
        (self.probs,) = parameters(probs)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def rsample(self, shape: Shape = ()) -> Tensor:
        return (self._uniform(shape, self.probs).log() / (-self.probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        return times_log(as_value(value, self.probs), 1 - self.probs) + self.probs.log()

    def pmf(self, k: Any) -> Tensor:
        return self.prob(k)

    def log_pmf(self, k: Any) -> Tensor:
        return self.log_prob(k)

    def cdf(self, k: float | Tensor) -> Tensor:
        return 1 - (1 - self.probs) ** (k + 1)

    def entropy(self) -> Tensor:
        return _coin_cross_entropy(self.probs, self.probs) / self.probs


class Poisson(Distribution):
    """The count of events that come at `rate`."""

    def __init__(self, rate: TensorLike) -> None:
        (self.rate,) = parameters(rate)
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, shape: Shape = ()) -> Tensor:
        return poisson(self.rate.expand(self._extend_shape(shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = as_value(value, self.rate)
        return times_log(value, self.rate) - self.rate - (value + 1).lgamma()

    def entropy(self) -> Tensor:
        largest = self.rate.max()
        return _entropy_of(self.log_prob(_counts_up_to(largest + 10 * largest.sqrt() + 20, self.rate)), 0)


class Binomial(Distribution):
    """The successes in `total_count` trials of probability `probs`."""

    probs: Any

    def __init__(self, total_count: TensorLike, probs: TensorLike) -> None:
        self.total_count, self.probs = parameters(total_count, probs)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        return binomial(self.total_count, self.probs.expand(self._extend_shape(shape))).astype(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        won = as_value(value, self.probs)
        lost = (self.total_count - won).clip(min=0)
        orders = (self.total_count + 1).lgamma() - (won + 1).lgamma() - (lost + 1).lgamma()
        found = orders + times_log(won, self.probs) + times_log(lost, 1 - self.probs)
        return (won > self.total_count).where(-math.inf, found)

    def entropy(self) -> Tensor:
        return _entropy_of(self.log_prob(_counts_up_to(self.total_count.max(), self.probs)), 0)


class Multinomial(Distribution):
    """How often each position on the last axis comes up in `total_count` choices."""

    probs: Any

    def __init__(self, total_count: int, probs: TensorLike) -> None:
        (weights,) = parameters(probs)
        if total_count < 1 or not weights.ndim:
            raise ValueError("A Multinomial needs total_count >= 1, and probs with at least one axis.")
        self.total_count, self.probs = total_count, weights / weights.sum(-1, keepdim=True)
        super().__init__(weights.shape[:-1], weights.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        drawn = _choices(self.probs, [self.total_count, *shape])
        return (drawn.unsqueeze(-1) == arange(self.event_shape[0])).sum(0).astype(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        value = as_value(value, self.probs)
        return (value.sum(-1) + 1).lgamma() + (times_log(value, self.probs) - (value + 1).lgamma()).sum(-1)

    def entropy(self) -> Tensor:
        counts = _counts_up_to(self.total_count, self.probs)
        repeats = (Binomial(self.total_count, self.probs).prob(counts) * (counts + 1).lgamma()).sum(0)
        return (repeats - times_log(self.mean, self.probs)).sum(-1) - math.lgamma(self.total_count + 1)


@register_kl(Categorical, Categorical)
def _between_choices(p: Categorical, q: Categorical) -> Tensor:
    own = p._log_softmax()
    return (own.exp() * own.isneginf().where(0, own - q._log_softmax())).sum(-1, keepdim=True)


@register_kl(Bernoulli, Bernoulli)
def _between_coins(p: Bernoulli, q: Bernoulli) -> Tensor:
    return _coin_divergence(p.probs, q.probs)


@register_kl(Geometric, Geometric)
def _between_geometrics(p: Geometric, q: Geometric) -> Tensor:
    return _coin_divergence(p.probs, q.probs) / p.probs


@register_kl(Poisson, Poisson)
def _between_poissons(p: Poisson, q: Poisson) -> Tensor:
    return times_log(p.rate, p.rate / q.rate) - p.rate + q.rate


@register_kl(Binomial, Binomial)
def _between_binomials(p: Binomial, q: Binomial) -> Tensor:
    counts = _counts_up_to(p.total_count.max(), p.probs + q.probs)
    own = p.log_prob(counts)
    return (own.exp() * own.isneginf().where(0, own - q.log_prob(counts))).sum(0)
