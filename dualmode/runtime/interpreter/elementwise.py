"""Primitives that work element by element. A form that takes `out` may be told to overwrite an operand."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence

import numpy as np

from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function, NoNumpyForm, chooses, primitive

_computes = functools.partial(primitive, is_elementwise=True, is_arithmetic=True)
_chooses = functools.partial(chooses, is_elementwise=True, is_arithmetic=True)
#: From this size, selecting by arithmetic on the bits beats `np.where`, whose branch is unpredictable.
_LEAST_BRANCHLESS = 2048

_CHEAP = {
    "add": np.add,
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "conj": np.conjugate,
    "floor": np.floor,
    "ceil": np.ceil,
    "is_finite": np.isfinite,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
}
_DEAR = {
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "cbrt": np.cbrt,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "atan2": np.arctan2,
}
for _functions, _nanoseconds in ((_CHEAP, 0.25), (_DEAR, 1.0)):
    for _name, _function in _functions.items():
        _computes(_name, nanoseconds=_nanoseconds)(_function)
primitive("nextafter", is_elementwise=True)(np.nextafter)
_computes("real")(lambda x: np.array(x.real))
_computes("imag")(lambda x: np.array(x.imag))
_computes("pow", nanoseconds=4)(lambda x, y: np.power(x, y.astype(x.dtype, copy=False)))
_computes("population_count")(lambda x: np.bitwise_count(unsigned(x)).astype(x.dtype))


def unsigned(x: np.ndarray) -> np.ndarray:
    """The same bits, as unsigned integers."""
    return x.view(f"u{x.dtype.itemsize}")


def _is_integer(equation: Equation) -> bool:
    return equation.inputs[0].dtype.kind in "iu"


@_computes("max", nanoseconds=0.4)
def _maximum(x: np.ndarray, y: np.ndarray, *, out: np.ndarray | None = None) -> np.ndarray:
    return x.clip(y, np.inf, out) if _is_long_beside_a_number(x, y) else np.maximum(x, y, out=out)


@_computes("min", nanoseconds=0.4)
def _minimum(x: np.ndarray, y: np.ndarray, *, out: np.ndarray | None = None) -> np.ndarray:
    return x.clip(-np.inf, y, out) if _is_long_beside_a_number(x, y) else np.minimum(x, y, out=out)


@_computes("clamp", nanoseconds=0.4)
def _clamp(low: np.ndarray, x: np.ndarray, high: np.ndarray, *, out: np.ndarray | None = None) -> np.ndarray:
    return np.clip(x, low, high, out=out)


def _is_long_beside_a_number(x: np.ndarray, y: np.ndarray) -> bool:
    """Then NumPy's `clip` is twice as quick as its `maximum`."""
    return x.size >= _LEAST_BRANCHLESS and not y.ndim and x.dtype.kind == "f"


@_chooses("div", nanoseconds=0.4)
def _divide(equation: Equation) -> Function:
    def towards_zero(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.where(y == 0, ~np.zeros((), x.dtype), (x - np.fmod(x, y)) // y)

    return towards_zero if _is_integer(equation) else np.divide


@_chooses("rem", nanoseconds=3)
def _remainder(equation: Equation) -> Function:
    return (lambda x, y: np.where(y == 0, x, np.fmod(x, y))) if _is_integer(equation) else np.fmod


@_chooses("sign")
def _sign(equation: Equation) -> Function:
    return (lambda x: np.copysign(np.sign(x), x)) if dtypes.is_floating(equation.inputs[0].dtype) else np.sign


@_chooses("round")
def _round(equation: Equation) -> Function:
    def away_from_zero(x: np.ndarray) -> np.ndarray:
        whole = np.trunc(x)
        return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)

    return np.rint if equation.params["rounding_method"].name == "TO_NEAREST_EVEN" else away_from_zero


@_computes("integer_pow")
def _integer_power(x: np.ndarray, *, y: int) -> np.ndarray:
    """By squaring, which is exact where XLA is and far quicker than `np.power`."""
    if y < 0:
        return np.reciprocal(_integer_power(x, y=-y))
    if y < 2:
        return np.array(x) if y else np.ones_like(x)
    squared = np.square(x if y < 4 else _integer_power(x, y=y // 2))
    return squared * x if y % 2 else squared


@_computes("rsqrt", nanoseconds=0.6)
def _reciprocal_root(x: np.ndarray, *, out: np.ndarray | None = None) -> np.ndarray:
    return np.reciprocal(np.sqrt(x, out=out), out=out)


@_computes("logistic", nanoseconds=1.5)
def _logistic(x: np.ndarray, *, out: np.ndarray | None = None) -> np.ndarray:
    y = np.negative(x, out=out)
    out = y if y.ndim else None
    return np.reciprocal(np.add(np.exp(y, out=out), 1, out=out), out=out)


@_computes("complex")
def _complex(real: np.ndarray, imaginary: np.ndarray, *, result_dtype: NumpyDType) -> np.ndarray:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), result_dtype)
    result.real, result.imag = real, imaginary
    return result


def _shift(function: np.ufunc, kind: str) -> Function:
    """NumPy, like XLA, shifts everything out for a count past the width."""

    def shift(x: np.ndarray, count: np.ndarray) -> np.ndarray:
        dtype = f"{kind}{x.dtype.itemsize}"
        return function(x.view(dtype), count.view(dtype)).view(x.dtype)

    return shift


for _name, _function, _kind in (
    ("shift_left", np.left_shift, "u"),
    ("shift_right_logical", np.right_shift, "u"),
    ("shift_right_arithmetic", np.right_shift, "i"),
):
    _chooses(_name)(
        lambda equation, own=_function, kind=_kind: own if equation.inputs[0].dtype.kind == kind else _shift(own, kind)
    )


def sort_keys(x: np.ndarray) -> np.ndarray:
    """What sorts as `x` does in JAX, where the zeros are equal and every NaN comes last."""
    if not dtypes.is_floating(x.dtype):
        return x
    x = x.astype(np.promote_types(np.float32, f"f{x.dtype.itemsize}"), copy=False)
    return total_order(np.where(np.isnan(x), x.dtype.type(np.nan), x + 0))


def total_order(x: np.ndarray) -> np.ndarray:
    """Integers in IEEE's order of these floats."""
    bits = x.view(f"i{x.dtype.itemsize}")
    return bits ^ ((bits >> (8 * x.dtype.itemsize - 1)) & np.iinfo(bits.dtype).max)


for _name, _function in (("lt_to", np.less), ("le_to", np.less_equal), ("eq_to", np.equal)):
    _chooses(_name)(
        lambda equation, compare=_function: (
            (lambda x, y: compare(total_order(x), total_order(y)))
            if dtypes.is_floating(equation.inputs[0].dtype)
            else compare
        )
    )


@chooses("select_n", is_elementwise=True, nanoseconds=0.8)
def _select(equation: Equation) -> Function:
    if equation.inputs[0].dtype.kind == "b" and len(equation.inputs) == 3:
        return select
    return lambda which, *cases: np.array(np.choose(which, cases, mode="clip"))


def select(mask: np.ndarray, if_false: np.ndarray, if_true: np.ndarray) -> np.ndarray:
    if mask.size < _LEAST_BRANCHLESS or if_true.dtype.itemsize > 8:
        return np.where(mask, if_true, if_false)
    dtype, if_false, if_true = if_true.dtype, unsigned(if_false), unsigned(if_true)
    if not if_false.ndim and not if_false:
        return np.multiply(if_true, mask).view(dtype)
    bits = np.multiply(if_true ^ if_false, mask)
    bits ^= if_false
    return bits.view(dtype)


@chooses("convert_element_type", is_elementwise=True)
def _convert(equation: Equation) -> Function:
    source, target = equation.inputs[0].dtype, equation.outputs[0].dtype

    def saturated(x: np.ndarray) -> np.ndarray:
        x = x.real.astype(np.float64)
        limits, whole = np.iinfo(target), x.astype(target)
        if np.all((x > limits.min) & (x < limits.max)):
            return whole
        low, high = target.type(limits.min), target.type(limits.max)
        return np.where(x >= limits.max, high, np.where(x <= limits.min, low, np.where(x == x, whole, 0)))

    if dtypes.is_inexact(source) and target.kind in "iu":
        return saturated
    if source.kind == "c" and target.kind not in "cb":
        return lambda x: x.real.astype(target)
    return lambda x: x.astype(target)


def _polynomial(x: np.ndarray, coefficients: Sequence[float]) -> np.ndarray:
    """The highest power comes first."""
    total = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    total += coefficients[-1]
    return total


#: `erf(x) = tanh(x * P(x * x))` to within 3e-7 of its value, by a minimax fit from 0 to 4.
_ERF = (1.41941599e-07, -5.66967339e-06, 8.76428507e-05, -6.19795326e-04, -1.91822439e-04, 0.102769054, 1.12837927)


def _erf_in_float32(x: np.ndarray) -> np.ndarray:
    x = np.clip(x, -4.5, 4.5)
    total = _polynomial(x * x, _ERF)
    total *= x
    return np.tanh(total)


def _from_scipy(name: str) -> Function:
    """Its import takes as long as two compiles, so it waits until a form runs."""

    def call(*operands: np.ndarray) -> np.ndarray:
        function = getattr(importlib.import_module("scipy.special"), name)
        return np.asarray(function(*operands), operands[-1].dtype)

    return call


@_chooses("erf", nanoseconds=3)
def _erf(equation: Equation) -> Function:
    return _from_scipy("erf") if equation.inputs[0].dtype == dtypes.FLOAT64 else _erf_in_float32


for _name, _own in {
    "erfc": "erfc",
    "erf_inv": "erfinv",
    "lgamma": "gammaln",
    "bessel_i0e": "i0e",
    "bessel_i1e": "i1e",
    "igamma": "gammainc",
    "igammac": "gammaincc",
}.items():
    _computes(_name, nanoseconds=20)(_from_scipy(_own))


@_computes("digamma", nanoseconds=20)
def _digamma(x: np.ndarray) -> np.ndarray:
    return np.where(x == 0, x.dtype.type(np.nan), _from_scipy("psi")(x))


@_computes("polygamma", nanoseconds=200)
def _polygamma(order: np.ndarray, x: np.ndarray) -> np.ndarray:
    if np.any(x <= 0):
        raise NoNumpyForm("the poles of polygamma")
    return _from_scipy("polygamma")(order.astype(np.int64), x)
