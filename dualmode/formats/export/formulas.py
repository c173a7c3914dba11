"""Elementwise functions that are no basic op, in terms of those that are."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.basics import equal, where
from dualmode.formats.export.values import Operand, Value, elementwise

exp, log, sqrt, floor, sin, cos, isnan, isinf = (
    functools.partial(elementwise, kind) for kind in ("Exp", "Log", "Sqrt", "Floor", "Sin", "Cos", "IsNaN", "IsInf")
)
#: Beyond this, a few terms of Stirling's series are exact in float64.
_FAR = 10


def lowest(dtype: np.dtype) -> Operand:
    return False if dtype.kind == "b" else np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def highest(dtype: np.dtype) -> Operand:
    return True if dtype.kind == "b" else np.iinfo(dtype).max if dtype.kind in "iu" else np.inf


def isfinite(x: Value) -> Value:
    return abs(x) < np.inf


def signbit(x: Value) -> Value:
    return (x < 0) | (1 / x < 0) if x.is_float else x < 0


def trunc(x: Value) -> Value:
    return where(x < 0, elementwise("Ceil", x), floor(x))


def round_away(x: Value) -> Value:
    whole = trunc(x)
    return where(abs(x - whole) >= 0.5, whole + elementwise("Sign", x), whole)


def remainder(x: Value, y: Value) -> Value:
    """Of floats, with the divisor's sign."""
    rest = elementwise("Fmod", x, y)
    return where(~equal(rest, 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


def log1p(x: Value) -> Value:
    """The rounding of `1 + x` is divided out again."""
    total = x + 1
    return where(equal(total, 1) | equal(x, np.inf), x, log(total) * (x / (total - 1)))


def expm1(x: Value) -> Value:
    half = elementwise("Tanh", x * 0.5)
    return where(abs(x) < 0.5, 2 * half / (1 - half), exp(x) - 1)


def logaddexp(x: Value, y: Value) -> Value:
    return where(isnan(x - y), x + y, ops.maximum(x, y) + log1p(exp(-abs(x - y))))


def atan2(y: Value, x: Value) -> Value:
    both = (equal(x, 0) & equal(y, 0)) | (isinf(x) & isinf(y))
    angle = elementwise("Atan", where(both, ops.cast(isinf(x), x.dtype), abs(y) / abs(x)))
    angle = where(signbit(x), math.pi - angle, angle)
    return where(signbit(y), -angle, angle)


def integer_power(x: Value, exponent: int) -> Value:
    if exponent <= 0:
        return 1 / integer_power(x, -exponent) if exponent else ops.full(ops.sizes(x), 1, x.dtype)
    if exponent == 1:
        return x
    half = integer_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _in_float64(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda x, *rest: ops.cast(function(ops.cast(x, np.float64), *rest), x.dtype)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The lowest power comes first."""
    total: Any = coefficients[-1]
    for each in coefficients[-2::-1]:
        total = x * total + each
    return total


def _sin_pi(x: Value) -> Value:
    """Up to its sign. It is exactly 0 at whole numbers."""
    return sin(abs(x - elementwise("Round", x)) * math.pi)


_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


@_in_float64
def lgamma(x: Value) -> Value:
    near = where(x < 0.5, 1 - x, x)
    far = near + _FAR
    terms = [each / (2 * k * (2 * k - 1)) for k, each in enumerate(_BERNOULLI, 1)]
    stirling = (far - 0.5) * log(far) - far + 0.5 * math.log(2 * math.pi) + _polynomial(1 / far**2, terms) / far
    shifted = stirling - sum(log(near + step) for step in range(_FAR))
    shifted = where(equal(near, 1) | equal(near, 2), 0, shifted)
    return where(isinf(x), np.inf, where(x < 0.5, log(math.pi / _sin_pi(x)) - shifted, shifted))


@_in_float64
def digamma(x: Value) -> Value:
    near = where(x < 0, 1 - x, x)
    far = near + _FAR
    terms = [0.0, *(each / (2 * k) for k, each in enumerate(_BERNOULLI, 1))]
    shifted = log(far) - 0.5 / far - _polynomial(1 / far**2, terms) - sum(1 / (near + step) for step in range(_FAR))
    turn = (x - elementwise("Round", x)) * math.pi
    return where((x <= 0) & equal(turn, 0), np.nan, where(x < 0, shifted - math.pi * cos(turn) / sin(turn), shifted))


def erfinv(x: Value) -> Value:
    """Winitzki's estimate, polished by Newton's method."""
    logarithm = log((1 - x) * (1 + x))
    middle = 2 / (math.pi * 0.147) + logarithm * 0.5
    root = sqrt(ops.maximum(sqrt(middle * middle - logarithm / 0.147) - middle, 0)) * elementwise("Sign", x)
    for _ in range(3):
        root = root - (elementwise("Erf", root) - x) * exp(root * root) * (math.sqrt(math.pi) / 2)
    return where(equal(abs(x), 1), x * np.inf, root)


@_in_float64
def scaled_bessel(x: Value, order: int) -> Value:
    """`exp(-|x|) I(x)`: its power series up to 20, and beyond that its asymptotic one."""
    size = abs(x)
    near, far = ops.minimum(size, 20), ops.maximum(size, 20)
    terms = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(40)]
    series = _polynomial(near * near * 0.25, terms) * exp(-near) * (near * 0.5 if order else 1)
    terms = [math.prod(((2 * j - 1) ** 2 - 4 * order**2) / (8 * j) for j in range(1, k + 1)) for k in range(20)]
    result = where(size <= 20, series, _polynomial(1 / far, terms) / sqrt(far * (2 * math.pi)))
    return result * elementwise("Sign", x) if order else result


def _atan(x: Value) -> Value:
    """Float32's answer and a step of Newton's method, on the side of 1 where that is steady."""
    near = where(abs(x) > 1, 1 / x, x)
    angle = ops.cast(elementwise("Atan", ops.cast(near, np.float32)), x.dtype)
    for _ in range(2):
        angle = angle - (sin(angle) - near * cos(angle)) * cos(angle)
    return where(abs(x) > 1, elementwise("Sign", x) * (math.pi / 2) - angle, angle)


def _erf(x: Value) -> Value:
    """A series with no alternating signs. From 6 on the function is 1."""
    near = ops.clamp(x, -6, 6)
    terms = [2.0**k / math.prod(range(1, 2 * k + 2, 2)) for k in range(100)]
    return ops.clamp(_polynomial(near * near, terms) * near * exp(-near * near) * (2 / math.sqrt(math.pi)), -1, 1)


def _asinh(x: Value) -> Value:
    size = abs(x)
    return where(size > 1e100, log(size) + math.log(2), log1p(size + x * x / (1 + sqrt(1 + x * x)))) * elementwise(
        "Sign", x
    )


#: The basic ops that a runtime may have only in float32.
IN_FLOAT64: dict[str, Callable[[Value], Value]] = {
    "Tan": lambda x: sin(x) / cos(x),
    "Atan": _atan,
    "Asin": lambda x: atan2(x, sqrt((1 - x) * (1 + x))),
    "Acos": lambda x: atan2(sqrt((1 - x) * (1 + x)), x),
    "Sinh": lambda x: (expm1(x) - expm1(-x)) * 0.5,
    "Cosh": lambda x: (exp(x) + exp(-x)) * 0.5,
    "Asinh": _asinh,
    "Acosh": lambda x: 2 * log(sqrt((x + 1) * 0.5) + sqrt((x - 1) * 0.5)),
    "Atanh": lambda x: (log1p(x) - log1p(-x)) * 0.5,
    "Erf": _erf,
}
