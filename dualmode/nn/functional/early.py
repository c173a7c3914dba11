"""Formulas as particular releases of Paddle compute them, for their files and their programs."""

from __future__ import annotations

import math

import numpy as np

from dualmode import tensor as T
from dualmode.core.annotations import TensorOrNumber
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.nn.functional import activation


def rounded_away(x: Tensor) -> Tensor:
    """A tie goes away from zero. Adding 0.5 first would itself round."""
    if not dtypes.is_inexact(x._value.aval.dtype):
        return T.assign(x)
    whole = T.trunc(x)
    return T.where(T.abs(x - whole) >= 0.5, whole + T.sign(x), whole)


def rounded_in_packets(x: Tensor) -> Tensor:
    """1.8 rounds 32 bytes at a time with ties to the even side, and the elements left over with ties away from zero."""
    packet, count = 32 // x._value.aval.dtype.itemsize, T.numel(x)
    positions = T.cumsum(T.ones_like(x, "int64")).reshape(x.shape)
    return T.where(positions <= count // packet * packet, T.round(x), rounded_away(x))


def range_in(dtype: str, start: TensorOrNumber, end: TensorOrNumber, step: TensorOrNumber) -> Tensor:
    """`arange`, with the count worked out in the result's dtype."""
    if all(isinstance(each, (int, float)) for each in (start, end, step)) and np.array(step).astype(dtype):
        first, last, stride = np.array([start, end, step]).astype(dtypes.numpy_dtype(dtype))
        start, step = first.item(), stride.item()
        end = start + (math.ceil((last - first) / stride) - 0.5) * step if isinstance(step, float) else last.item()
    return T.arange(start, end, step, dtype)


def truncated_quotient(x: Tensor, y: Tensor) -> Tensor:
    return T.sign(x) * T.sign(y) * T.floor_divide(T.abs(x), T.abs(y))


def truncated_remainder(x: Tensor, y: Tensor) -> Tensor:
    return T.sign(x) * T.remainder(T.abs(x), T.abs(y))


def nearly_equal(x: Tensor, y: Tensor) -> Tensor:
    """Floats less than 1e-8 apart are equal."""
    is_equal = T.equal(x, y)
    return T.logical_or(is_equal, T.abs(x - y) < 1e-8) if dtypes.is_inexact(x._value.aval.dtype) else is_equal


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    """The larger of `x` and `slope * x`."""
    return activation.leaky_relu(x, slope) if slope <= 1 else T.where(x > 0, x * slope, x)


def elu(x: Tensor, alpha: float) -> Tensor:
    """`max(x, 0) + min(alpha * (exp(x) - 1), 0)`, so a negative `alpha` acts on the positive side."""
    return activation.elu(x, alpha) if alpha >= 0 else activation.relu(x) + alpha * T.expm1(activation.relu(x))


def hardshrink(x: Tensor, threshold: float) -> Tensor:
    """The threshold itself becomes 0 too."""
    return T.where(x.abs() <= threshold, 0, x)


def mish(x: Tensor, threshold: float) -> Tensor:
    """Below `-threshold`, softplus is `exp(x)`."""
    if threshold <= 0:
        return x * T.tanh(activation.softplus(x))
    low = T.exp(T.clip(x, max=0))
    return x * T.tanh(T.where(x < -threshold, low, activation.softplus(x, 1.0, threshold)))


def reorganised(x: Tensor, blocksize: int) -> Tensor:
    """`space_to_depth`, which has an order of its own."""
    _, channels, height, width = x.shape
    blocks = x.reshape([0, blocksize, blocksize, channels // blocksize**2, height, width]).transpose([0, 3, 4, 1, 5, 2])
    return blocks.reshape([0, channels * blocksize**2, height // blocksize, width // blocksize])


def with_position_encoding(x: Tensor, alpha: float, beta: float) -> Tensor:
    half = int(x.shape[2]) // 2
    rates = 10000.0 ** -(T.arange(half, dtype="float64") / (half - 1)) if half > 1 else 1e-4
    angles = T.arange(x.shape[1], dtype="float64").unsqueeze(1) * rates
    return alpha * x + beta * T.concat([T.sin(angles), T.cos(angles)], 1).astype(x.dtype)
