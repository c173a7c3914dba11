"""Gamma functions, Bessel functions and their kin."""

from __future__ import annotations

import math

from dualmode.core.dispatch import apply
from dualmode.core.operands import floating, promoted_floats
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.ops import activations, arithmetic, unary
from dualmode.tensor.binding import in_place, method
from dualmode.tensor.pointwise import add_n, ldexp
from dualmode.tensor.unary import unary_function

__all__ = [
    "digamma",
    "digamma_",
    "frexp",
    "gammainc",
    "gammainc_",
    "gammaincc",
    "gammaincc_",
    "gammaln",
    "gammaln_",
    "i0",
    "i0_",
    "i0e",
    "i1",
    "i1e",
    "lgamma",
    "lgamma_",
    "multigammaln",
    "multigammaln_",
    "polygamma",
    "polygamma_",
    "sinc",
    "sinc_",
    "softmax",
]

lgamma = unary_function("lgamma", unary.lgamma, "The logarithm of the gamma function's magnitude")
gammaln = unary_function("gammaln", unary.lgamma, "The logarithm of the gamma function's magnitude")
digamma = unary_function("digamma", unary.digamma, "The derivative of `lgamma`")
i0e = unary_function("i0e", unary.i0e, "`i0(x) * exp(-|x|)`")
i1e = unary_function("i1e", unary.i1e, "`i1(x) * exp(-|x|)`")


@method
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return i0e(x) * abs(x).exp()


@method
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return i1e(x) * abs(x).exp()


@method
def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    if not isinstance(n, int) or n < 0:
        raise ValueError(f"The order of polygamma must be an integer from 0 up, not {n!r}.")
    return apply(unary.polygamma, floating(x), order=n) if n else digamma(x)


@method
def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """The logarithm of the gamma function in `p` dimensions."""
    if p < 1:
        raise ValueError(f"multigammaln needs p >= 1, not {p}.")
    return add_n([lgamma(x - step / 2) for step in range(p)]) + p * (p - 1) / 4 * math.log(math.pi)


@method
def gammainc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The regularised lower incomplete gamma function of order `x` at `y`."""
    return apply(arithmetic.gammainc, *promoted_floats(x, y), upper=False)


@method
def gammaincc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The regularised upper incomplete gamma function of order `x` at `y`."""
    return apply(arithmetic.gammainc, *promoted_floats(x, y), upper=True)


@method
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """`sin(pi * x) / (pi * x)`, and 1 at 0."""
    # Near 0 the quotient's derivatives cancel to noise, so the series stands in.
    angle = x * math.pi
    is_small = abs(angle) < 0.1
    square, wide = is_small.where(angle, 0).square(), is_small.where(1, angle)
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    return is_small.where(series, wide.sin() / wide)


@method
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The mantissa, of magnitude in [0.5, 1), and the power of two, both as floats."""
    exponent = apply(unary.binary_exponent, floating(x))
    half = exponent // 2  # the whole power may be out of range
    return ldexp(ldexp(x, -half), half - exponent), exponent


digamma_ = in_place(digamma)
gammainc_ = in_place(gammainc)
gammaincc_ = in_place(gammaincc)
gammaln_ = in_place(gammaln)
i0_ = in_place(i0)
lgamma_ = in_place(lgamma)
multigammaln_ = in_place(multigammaln)
polygamma_ = in_place(polygamma)
sinc_ = in_place(sinc)


@method
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`functional.softmax` in PyTorch's form, whose default is axis 0 for 1 or 3 axes, and otherwise axis 1."""
    axis = int(input.ndim not in (0, 1, 3)) if dim is None else dim
    return apply(activations.softmax, input if dtype is None else input.astype(dtype), axis=axis)
