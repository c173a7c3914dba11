"""Functions of one operand, element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops.registry import Op, register


def _unary(name: str, function: Callable[[Array], Array], **facts: Any) -> Op:
    return register(name, is_elementwise=True, **facts)(lambda x: function(x))


def _absolute(x: Array) -> Array:
    # The slope at 0 is 0 in Paddle, and 1 in JAX.
    return jnp.where(x == 0, 0, jnp.abs(x)) if jnp.issubdtype(x.dtype, jnp.floating) else jnp.abs(x)


negative = _unary("negative", jnp.negative)
negative.folds(lambda x: -x)
absolute = _unary("abs", _absolute)
exp = _unary("exp", jnp.exp, precision="full")
log = _unary("log", jnp.log, precision="full")
sqrt = _unary("sqrt", jnp.sqrt)
square = _unary("square", jnp.square, precision="full")
sin = _unary("sin", jnp.sin)
cos = _unary("cos", jnp.cos)
tanh = _unary("tanh", jnp.tanh)
sigmoid = _unary("sigmoid", jax.nn.sigmoid)
floor = _unary("floor", jnp.floor)
ceil = _unary("ceil", jnp.ceil)
logical_not = _unary("logical_not", jnp.logical_not, differentiable=False)
bitwise_not = _unary("bitwise_not", jnp.invert, differentiable=False)
isnan = _unary("isnan", jnp.isnan, differentiable=False)
isinf = _unary("isinf", jnp.isinf, differentiable=False)
isfinite = _unary("isfinite", jnp.isfinite, differentiable=False)
signbit = _unary("signbit", jnp.signbit, differentiable=False)
sign = _unary("sign", jnp.sign)
rint = _unary("round", jnp.round)
trunc = _unary("trunc", jnp.trunc)
rsqrt = _unary("rsqrt", lax.rsqrt, precision="full")
expm1 = _unary("expm1", jnp.expm1, precision="full")
log2 = _unary("log2", jnp.log2, precision="full")
log10 = _unary("log10", jnp.log10, precision="full")
log1p = _unary("log1p", jnp.log1p, precision="full")
tan = _unary("tan", jnp.tan, precision="full")
asin = _unary("asin", jnp.arcsin, precision="full")
acos = _unary("acos", jnp.arccos, precision="full")
atan = _unary("atan", jnp.arctan)
sinh = _unary("sinh", jnp.sinh, precision="full")
cosh = _unary("cosh", jnp.cosh, precision="full")
asinh = _unary("asinh", jnp.arcsinh)
acosh = _unary("acosh", jnp.arccosh)
atanh = _unary("atanh", jnp.arctanh)
erf = _unary("erf", lax.erf)
erfinv = _unary("erfinv", lax.erf_inv, precision="full")
lgamma = _unary("lgamma", lax.lgamma, precision="full")
digamma = _unary("digamma", lambda x: jnp.where(x == 0, jnp.copysign(jnp.inf, -x), lax.digamma(x)), precision="full")
i0e = _unary("i0e", lax.bessel_i0e, precision="full")
i1e = _unary("i1e", lax.bessel_i1e, precision="full")
real = _unary("real", jnp.real)
imag = _unary("imag", jnp.imag)
conj = _unary("conj", jnp.conj)


@register("polygamma", is_elementwise=True, precision="full")
def polygamma(x: Array, *, order: int) -> Array:
    return lax.polygamma(jnp.full_like(x, order), x)


@register("binary_exponent", is_elementwise=True, differentiable=False)
def binary_exponent(x: Array) -> Array:
    return jnp.frexp(x)[1].astype(x.dtype)
