"""Arithmetic, logic and activations."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import complex_numbers, control, formulas
from dualmode.formats.export.basics import where
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Value, constant, elementwise
from dualmode.foundation.dtypes import is_integer, numpy_dtype

sigmoid, tanh = functools.partial(elementwise, "Sigmoid"), functools.partial(elementwise, "Tanh")


def _rounded(kind: str, x: Value) -> Value:
    return elementwise(kind, x) if x.is_float else x


for _name in "exp log sqrt sin cos tan asin acos atan sinh cosh asinh acosh atanh tanh sigmoid erf".split():  # noqa: SIM905
    writes(_name)(functools.partial(elementwise, _name.title()))
for _name in ("floor", "ceil", "round"):
    writes(_name)(functools.partial(_rounded, _name.title()))

_PLAIN: dict[str, Any] = {
    "negative": operator.neg,
    "abs": operator.abs,
    "sign": functools.partial(elementwise, "Sign"),
    "square": lambda x: x * x,
    "logical_not": lambda x: ~ops.cast(x, bool),
    "logical_and": lambda x, y: ops.cast(x, bool) & ops.cast(y, bool),
    "logical_or": lambda x, y: ops.cast(x, bool) | ops.cast(y, bool),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "maximum": ops.maximum,
    "minimum": ops.minimum,
    "equal": ops.equal,
    "not_equal": lambda x, y: ~ops.equal(x, y),
    "less_than": operator.lt,
    "less_equal": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
    "where": lambda condition, x, y: where(ops.cast(condition, bool), x, y),
    "clip": ops.clamp,
    "signbit": formulas.signbit,
    "digamma": lambda x: where(ops.equal(x, 0), -1 / x, formulas.digamma(x)),
    "assign": lambda x: x,
    "stop_gradient": lambda x: x,
    "replace_value": lambda x, value: value,
    "with_lengths": lambda x, *levels: x,
    "relu": lambda x: ops.maximum(x, 0),
    "silu": lambda x: x * sigmoid(x),
    "hardswish": lambda x: ops.maximum(x, -3) * (ops.clamp(x + 3, 0, 6) / 6),
}
for _name, _function in _PLAIN.items():
    writes(_name)(_function)


@writes("print", checks=True)
def _print(x: Value, is_due: Value, **attrs: object) -> Value:
    return is_due


@writes("constant")
def _constant(*, value: Any) -> Value:
    return constant(value.array)


@writes("cast")
def _cast(x: Value, *, dtype: str) -> Value:
    target = numpy_dtype(dtype)
    if "c" in (x.dtype.kind, target.kind):
        return complex_numbers.converted(x, target)
    wraps = target.itemsize < 4 and is_integer(target) and x.is_float
    return ops.cast(ops.cast(x, np.int32) if wraps else x, target)


@writes("expect", checks=True)
def _expect(condition: Value, *, message: str) -> Value:
    control.require(condition, message)
    return ops.all_of(condition)


@writes("expect_shape", checks=True)
def _expect_shape(x: Value, *, shape: Sequence[int | None], message: str) -> Value:
    control.require(len(shape) == x.ndim, message)
    for size, wanted in zip(ops.sizes(x), shape, strict=False):
        control.require_equal(size, size if wanted is None else wanted, message)
    return constant(True)


def _divisor(y: Value) -> Value:
    """A processor traps on an integer division by zero, before any guard is read."""
    is_zero = ops.equal(y, 0)
    control.require(~is_zero, "an integer was divided by zero")
    return where(is_zero, 1, y)


@writes("floor_divide", checks=True)
def _floor_divide(x: Value, y: Value) -> Value:
    if not x.is_float:
        return x // _divisor(y)
    return formulas.round_away((x - (rest := elementwise("Fmod", x, y))) / y) - ops.cast(
        ~ops.equal(rest, 0) & ((rest < 0) ^ (y < 0)), x.dtype
    )


@writes("remainder", checks=True)
def _remainder(x: Value, y: Value) -> Value:
    return formulas.remainder(x, y) if x.is_float else x % _divisor(y)


@writes("pow")
def _power(x: Value, y: Value) -> Value:
    if x.is_float:
        return elementwise("Pow", x, y)
    if y.known is not None and not y.ndim and y.known >= 0:
        return formulas.integer_power(x, int(y.known))

    def turn(result: Value, base: Value, rest: Value) -> list[Value]:
        half = rest / 2
        return [ops.any_of(half > 0), where(rest % 2 > 0, result * base, result), base * base, half]

    ones = ops.full(ops.broadcast_sizes(x, y), 1, x.dtype)
    return where((y < 0) & ~ops.equal(abs(x), 1), 0, control.loop(constant(True), [ones, x, abs(y)], turn)[0])


@writes("hardtanh")
def _hardtanh(x: Value, *, low: float, high: float) -> Value:
    return ops.clamp(x, low, high)


@writes("leaky_relu")
def _leaky_relu(x: Value, *, slope: float) -> Value:
    return where(x > 0, x, x * slope)


@writes("gelu")
def _gelu(x: Value, *, approximate: bool) -> Value:
    """In the forms that runtimes recognise and fuse."""
    if approximate:
        return x * 0.5 * (tanh((x + elementwise("Pow", x, 3) * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * (elementwise("Erf", x / math.sqrt(2)) + 1) * 0.5


@writes("prelu")
def _prelu(x: Value, slopes: Value, *, channels_last: bool) -> Value:
    return where(x > 0, x, x * channel_slopes(x, slopes, channels_last))


def channel_slopes(x: Value, slopes: Value, channels_last: bool) -> Value:
    slopes = ops.cast(slopes, x.dtype)
    if set(slopes.shape) <= {1}:
        return ops.reshape(slopes, ())
    return slopes if channels_last else ops.along(slopes, 0, x.ndim - 1)


@writes("rrelu")
def _rrelu(x: Value, *, lower: float, upper: float, training: bool) -> Value:
    return where(x >= 0, x, x * ((lower + upper) / 2))


@writes("dropout")
def _dropout(x: Value, *, p: float, upscale: bool, **attrs: object) -> Value:
    return x if upscale else x * (1 - p)


@writes("alpha_dropout")
def _alpha_dropout(x: Value, **attrs: object) -> Value:
    return x


@writes("softmax")
def _softmax(x: Value, *, axis: int, in_logs: bool = False) -> Value:
    return ops.softmax(x, axis, in_logs) if x.ndim else ops.reshape(ops.softmax(ops.ravel(x), 0, in_logs), ())


writes("log_softmax")(functools.partial(_softmax, in_logs=True))
