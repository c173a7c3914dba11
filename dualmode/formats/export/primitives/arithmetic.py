"""Primitives that work element by element, and reductions."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from dualmode.formats.export import basics as ops
from dualmode.formats.export import formulas, running
from dualmode.formats.export.primitives.table import dims, primitive
from dualmode.formats.export.values import Unwritable, Value, constant, elementwise
from dualmode.runtime.interpreter.equations import Term

_BASIC = """add sub mul pow max min neg abs sign floor ceil exp log sqrt erf tanh sin cos tan asin acos atan sinh
    cosh asinh acosh atanh"""
_OTHERS: dict[str, Any] = {
    "add_any": operator.add,
    "logistic": lambda x: elementwise("Sigmoid", x),
    "rsqrt": lambda x: 1 / formulas.sqrt(x),
    "square": lambda x: x * x,
    "exp2": lambda x: elementwise("Pow", 2, x),
    "log2": lambda x: elementwise("Log", x) / math.log(2),
    "erfc": lambda x: 1 - elementwise("Erf", x),
    "erf_inv": formulas.erfinv,
    "bessel_i0e": lambda x: formulas.scaled_bessel(x, 0),
    "bessel_i1e": lambda x: formulas.scaled_bessel(x, 1),
    "is_finite": formulas.isfinite,
    **{name: getattr(formulas, name) for name in ("log1p", "expm1", "atan2", "lgamma", "digamma")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "xor")},
    "eq": ops.equal,
    "ne": lambda x, y: ~ops.equal(x, y),
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    # The order in which NaN is the largest value.
    "lt_to": lambda x, y: (x < y) | (formulas.isnan(y) & ~formulas.isnan(x)) if x.is_float else x < y,
    "le_to": lambda x, y: (x <= y) | formulas.isnan(y) if x.is_float else x <= y,
    "clamp": lambda low, x, high: ops.clamp(x, low, high),
}


def _basic(kind: str, x: Value, *others: Value) -> Value:
    return elementwise(kind, x, *(ops.cast(y, x.dtype) for y in others))


for _name in _BASIC.split():
    primitive(_name)(functools.partial(_basic, _name.title()))
for _name, _function in _OTHERS.items():
    primitive(_name)(_function)


@primitive("integer_pow")
def _integer_pow(x: Value, *, y: int) -> Value:
    return formulas.integer_power(x, y)


@primitive("rem")
def _rem(x: Value, y: Value) -> Value:
    return elementwise("Fmod", x, y) if x.is_float else x - _div(x, y) * y


@primitive("div")
def _div(x: Value, y: Value) -> Value:
    """XLA's integers give -1 for a division by zero, on which a processor would trap."""
    return x / y if x.is_float else ops.where(ops.equal(y, 0), -1, x / ops.where(ops.equal(y, 0), 1, y))


@primitive("round")
def _round(x: Value, *, rounding_method: jax.lax.RoundingMethod) -> Value:
    return elementwise("Round", x) if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN else formulas.round_away(x)


@primitive("convert_element_type")
def _convert(x: Value, *, result: Term) -> Value:
    return ops.cast(x, result.dtype)


@primitive("select_n")
def _select(which: Value, *cases: Value) -> Value:
    if which.dtype == bool:
        return ops.where(which, cases[1], cases[0])
    return functools.reduce(
        lambda rest, at: ops.where(ops.equal(which, at), cases[at], rest), range(1, len(cases)), cases[0]
    )


@primitive("dim_as_value")
def _dim_as_value(*, dim: object, result: Term) -> Value:
    return ops.as_value(dims([dim])[0], result.dtype)


def _power_of_two(exponent: Value) -> tuple[Value, Value]:
    """As int64, and whether the exponent is less than the number of bits."""
    exponent, bits = ops.cast(exponent, np.int64), 8 * exponent.dtype.itemsize
    powers = constant(np.left_shift(1, np.arange(64, dtype=np.int64)))
    return ops.gather(powers, ops.clamp(exponent, 0, 63), 0), (exponent >= 0) & (exponent < bits)


@primitive("shift_left")
def _shift_left(x: Value, count: Value) -> Value:
    factor, fits = _power_of_two(count)
    return ops.cast(ops.where(fits, ops.cast(x, np.int64) * factor, 0), x.dtype)


@primitive("shift_right_arithmetic")
def _shift_right(x: Value, count: Value) -> Value:
    (divisor, fits), wide = _power_of_two(count), ops.cast(x, np.int64)
    return ops.cast(ops.where(fits & (divisor > 0), wide // divisor, ops.where(wide < 0, -1, 0)), x.dtype)


@primitive("shift_right_logical")
def _shift_right_logically(x: Value, count: Value) -> Value:
    if x.dtype.kind == "u":
        if x.dtype.itemsize == 8:
            raise Unwritable("it works on uint64")
        return _shift_right(x, count)
    # The copies of the sign bit that come in from the left add up to minus a power of two.
    bits, ones = 8 * x.dtype.itemsize, constant(1, x.dtype)
    shifted = _shift_right(x, count) + ops.where(x < 0, _shift_left(ones, bits - count), 0)
    return ops.where((count >= 0) & (count < bits), shifted, 0)


def _reduction(kind: str) -> Callable[..., Value]:
    def write(x: Value, *, axes: Sequence[int]) -> Value:
        return ops.reduced(kind, x, axes)

    return write


for _name in ("sum", "prod", "max", "min"):
    primitive(f"reduce_{_name}")(_reduction(_name.title()))


@primitive("reduce_or")
def _reduce_or(x: Value, *, axes: Sequence[int]) -> Value:
    return ops.any_of(x, axes)


@primitive("reduce_and")
def _reduce_and(x: Value, *, axes: Sequence[int]) -> Value:
    return ops.all_of(x, axes)


@primitive("argmax")
def _argmax(x: Value, *, axes: Sequence[int], result: Term) -> Value:
    return ops.cast(ops.position_of("Max", x, *axes), result.dtype)


@primitive("argmin")
def _argmin(x: Value, *, axes: Sequence[int], result: Term) -> Value:
    return ops.cast(ops.position_of("Min", x, *axes), result.dtype)


def _running(combine: Callable[[Value, Value], Value] | None) -> Callable[..., Value]:
    def write(x: Value, *, axis: int, reverse: bool) -> Value:
        x = ops.flip(x, [axis] * reverse)
        totals = ops.cumsum(x, axis) if combine is None else running.totals(combine, x, axis)
        return ops.flip(totals, [axis] * reverse)

    return write


_COMBINES = {"sum": None, "prod": operator.mul, "max": ops.maximum, "min": ops.minimum, "logsumexp": formulas.logaddexp}
for _name, _function in _COMBINES.items():
    primitive(f"cum{_name}")(_running(_function))
