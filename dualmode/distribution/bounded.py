"""Distributions over the unit interval and over correlation matrices."""

from __future__ import annotations

import math

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Tensor
from dualmode.distribution.distribution import Distribution, Shape, as_value, parameters
from dualmode.distribution.gamma_family import Beta
from dualmode.distribution.kl import register_kl
from dualmode.foundation.limits import finfo
from dualmode.tensor import arange, eye, ones_like, to_tensor, where

__all__ = ["ContinuousBernoulli", "LKJCholesky"]


class ContinuousBernoulli(Distribution):
    """A density on [0, 1] in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    Its formulas are 0 / 0 at one half, so series stand in for them while `probs` is within `lims`.
    """

    def __init__(self, probs: TensorLike, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        (probs,) = parameters([probs] if isinstance(probs, (int, float)) else probs)
        margin = finfo(probs.dtype).eps
        self.probs, self.lims = probs.clip(margin, 1 - margin), to_tensor(lims, probs.dtype)  # type: ignore[method-assign, assignment]
        # The density is in proportion to exp(slope * x). Near 0 the formulas cancel too much for float32.
        self._like, self._slope = probs, probs.clip(margin, 1 - margin).astype("float64").logit()
        self._is_flat = (probs > lims[0]) & (probs <= lims[1])
        self._steep = where(self._is_flat, 1, self._slope)
        super().__init__(probs.shape)

    def _either(self, series: Tensor, formula: Tensor) -> Tensor:
        return where(self._is_flat, series, formula).astype(self._like.dtype)

    def _log_normalizer(self) -> Tensor:
        return self._either(self._slope / 2 + self._slope**2 / 24, (self._steep.expm1() / self._steep).log())

    def _mean_log_prob(self, mean: Tensor) -> Tensor:
        return mean * self._slope.astype(mean.dtype) - self._log_normalizer()

    @property
    def mean(self) -> Tensor:
        return self._either(0.5 + self._slope / 12, -1 / (-self._steep).expm1() - 1 / self._steep)

    @property
    def variance(self) -> Tensor:
        return self._either(1 / 12 - self._slope**2 / 240, self._steep**-2 - (2 * (self._steep / 2).sinh()) ** -2)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(self._uniform(shape, self._like))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._mean_log_prob(as_value(value, self._like))

    def entropy(self) -> Tensor:
        return -self._mean_log_prob(self.mean)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        x = as_value(value, self._slope).clip(0, 1)
        return self._either(x - self._slope * x * (1 - x) / 2, (self._steep * x).expm1() / self._steep.expm1())

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        p = as_value(value, self._slope)
        return self._either(p + self._slope * p * (1 - p) / 2, (p * self._steep.expm1()).log1p() / self._steep)


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _between_continuous_bernoullis(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    return -p.entropy() - q._mean_log_prob(p.mean)


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices, whose density grows as `det ** (concentration - 1)`.

    Both values of `sample_method` name the same law, which is drawn through partial correlations.
    """

    def __init__(self, dim: int = 2, concentration: TensorLike = 1.0, sample_method: str = "onion") -> None:
        if dim < 2 or sample_method not in ("onion", "cvine"):
            raise ValueError(f"Expected dim >= 2 and 'onion' or 'cvine', not {dim} and {sample_method!r}.")
        (self.concentration,) = parameters(concentration)
        self.dim, self.sample_method = dim, sample_method
        self._columns = arange(dim, dtype=self.concentration.dtype)
        super().__init__(self.concentration.shape, (dim, dim))

    def _column_shapes(self) -> Tensor:
        """A partial correlation in column j is a symmetric Beta of this shape, stretched to [-1, 1]."""
        return self.concentration.unsqueeze(-1) + (self.dim - 2 - self._columns).clip(min=0) / 2

    def sample(self, shape: Shape = ()) -> Tensor:
        shapes = self._column_shapes().unsqueeze(-2).expand(self._extend_shape(()))
        partial = (2 * Beta(shapes, shapes).sample(shape) - 1).tril(-1)
        left = (1 - partial.square()).clip(min=finfo(partial.dtype).tiny).sqrt().cumprod(-1)
        length = where(self._columns == 0, ones_like(left), left.roll(1, -1))  # what the row has yet to spend
        return (partial + eye(self.dim, dtype=partial.dtype)) * length

    def log_prob(self, value: Tensor) -> Tensor:
        diagonal = as_value(value, self.concentration).diagonal(0, -2, -1)
        powers = 2 * self.concentration.unsqueeze(-1) + self.dim - 3 - self._columns
        shapes = self._column_shapes()
        log_widths = math.log(math.pi) / 2 + shapes.lgamma() - (shapes + 0.5).lgamma()
        return (powers * diagonal.log())[..., 1:].sum(-1) - ((self.dim - 1 - self._columns) * log_widths).sum(-1)
