"""Element-wise functions that take settings, or that are built from the basic ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from dualmode.core.aliasing import store
from dualmode.core.annotations import TensorLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, floating, operand, promoted, promoted_floats
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType
from dualmode.ops import arithmetic, framework_ops
from dualmode.ops.registry import OPS
from dualmode.tensor.arithmetic import add
from dualmode.tensor.binding import alias, in_place, method

__all__ = [
    "add_n",
    "clamp",
    "clamp_",
    "clip",
    "clip_",
    "copysign",
    "copysign_",
    "deg2rad",
    "fmax",
    "fmin",
    "heaviside",
    "increment",
    "ldexp",
    "ldexp_",
    "lerp",
    "lerp_",
    "logit",
    "logit_",
    "nan_to_num",
    "nan_to_num_",
    "rad2deg",
    "scale",
    "scale_",
    "stanh",
]


def _setting(value: TensorLike | None) -> Any:
    """A tensor or array of one element stands for a number, so it must not add axes to the result."""
    if isinstance(value, Tensor):
        shape = value._value.aval.shape
        return value.reshape(()) if shape == (1,) else value
    return value.item() if isinstance(value, (np.ndarray, np.generic)) and value.size == 1 else value


def _term(value: TensorLike, dtype: NumpyDType) -> Any:
    """A factor or summand in this dtype. A number that does not raise its category is left to the arithmetic."""
    value = _setting(value)
    is_plain = type(value) in (int, float) if dtypes.is_floating(dtype) else type(value) is int and dtype.kind != "b"
    return value if is_plain else operand(value, dtype)


def _select(condition: Tensor, x: TensorLike, y: TensorLike) -> Tensor:
    return apply(arithmetic.where, condition, *promoted(x, y))


@method
def scale(
    x: Tensor,
    scale: TensorLike = 1.0,
    bias: TensorLike = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`x * scale + bias` or `(x + bias) * scale`, all in the dtype of `x`, then the activation named `act`."""
    dtype = dtype_of(x)
    factor = _term(scale, dtype)
    if is_fixed(bias) and bias == 0:
        result = x * factor
    else:
        shift = _term(bias, dtype)
        result = x * factor + shift if bias_after_scale else (x + shift) * factor
    if act is None:
        return result
    if act not in ("relu", "sigmoid", "tanh"):
        raise ValueError(f'act must be "relu", "sigmoid" or "tanh", not {act!r}. Apply others to the result.')
    return apply(OPS[act], result)


@method
def clip(x: Tensor, min: TensorLike | None = None, max: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Limit the elements to a range. Integers with a float for a bound become floats.

    Args:
        x: The tensor to limit.
        min: The lower bound, as a number or a tensor. None is no bound.
        max: The upper bound, likewise.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([-5, 2, 9])
        >>> paddle.clip(x, 0, 6).tolist(), x.clip(min=0).tolist()
        ([0, 2, 6], [0, 2, 9])
    """
    low, high = _setting(min), _setting(max)
    if is_fixed(low, high) and np.isscalar(low) and np.isscalar(high) and low > high:  # type: ignore[operator]
        raise ValueError(f"clip needs min <= max, but got min={min} and max={max}.")
    if isinstance(low, float) or isinstance(high, float):
        x = floating(x)
    dtype = dtype_of(x)
    least, most = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtypes.is_integer(dtype) else (-math.inf, math.inf)
    if dtypes.is_integer(dtype):  # a wider bound must not wrap around
        low, high = (
            clip(each, least, most)
            if isinstance(each, Tensor) and dtype_of(each).kind in "iu" and dtype_of(each) != dtype
            else each
            for each in (low, high)
        )
    if low is None or (type(low) is int and low < least):
        low = least
    if high is None or (type(high) is int and high > most):
        high = most
    return apply(arithmetic.clip, x, operand(low, dtype), operand(high, dtype))


@method
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` to a tensor of one element, in place."""
    aval = x._value.aval
    if aval.is_fixed and math.prod(aval.shape) != 1:
        raise ValueError(f"increment takes a tensor of one element, not {aval}. Use add_ instead.")
    store(x, snapshot(x) + operand(value, aval.dtype), tracked=not x.is_leaf)
    return x


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of a list of tensors."""
    terms = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    if not terms:
        raise ValueError("add_n needs at least one tensor.")
    return apply(framework_ops.assign, terms[0]) if len(terms) == 1 else functools.reduce(add, terms)


@method
def lerp(x: Tensor, y: Tensor, weight: TensorLike, name: str | None = None) -> Tensor:
    """`x + weight * (y - x)`."""
    return x + (y - x) * weight


@method
def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None) -> Tensor:
    """`scale_b * tanh(scale_a * x)`."""
    return (x * scale_a).tanh() * scale_b


@method
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """`log(x / (1 - x))`, after `x` is clipped to `[eps, 1 - eps]`."""
    if eps:
        x = clip(x, eps, 1 - eps)
    return (x / (1 - x)).log()


@method
def nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None, name: str | None = None
) -> Tensor:
    """Replace NaN and the infinities, the latter by default with the dtype's extremes."""
    if not dtypes.is_inexact(dtype_of(x)):
        return apply(framework_ops.assign, x)
    largest = float(ml_dtypes.finfo(dtype_of(x)).max)
    result = _select(x.isnan(), nan, x)
    result = _select(x.isposinf(), largest if posinf is None else posinf, result)
    return _select(x.isneginf(), -largest if neginf is None else neginf, result)


@method
def fmax(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The larger of `x` and `y`, passing over NaN."""
    x, y = promoted(x, y)
    return _select((x >= y) | y.isnan(), x, y)


@method
def fmin(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The smaller of `x` and `y`, passing over NaN."""
    x, y = promoted(x, y)
    return _select((x <= y) | y.isnan(), x, y)


@method
def heaviside(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """1 where `x` is positive, `y` where it is zero, and 0 elsewhere."""
    x, y = promoted(x, y)
    return _select(x == 0, y, cast_to(x > 0, dtype_of(x)))


@method
def copysign(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """The magnitude of `x` with the sign of `y`."""
    return _select(x.signbit() == operand(y).signbit(), x, -x)


@method
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * 2 ** y`."""
    x, y = promoted_floats(x, y)
    return x * 2**y


@method
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Degrees as radians."""
    return x * (math.pi / 180)


@method
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Radians as degrees."""
    return x * (180 / math.pi)


scale_ = in_place(scale)
clip_ = in_place(clip)
lerp_ = in_place(lerp)
logit_ = in_place(logit)
nan_to_num_ = in_place(nan_to_num)
copysign_ = in_place(copysign)
ldexp_ = in_place(ldexp)
clamp = alias("clamp", clip)
clamp_ = alias("clamp_", clip_)
