"""Which dtype an operation on two operands has."""

from __future__ import annotations

import numpy as np

from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType


def _category(dtype: NumpyDType) -> int:
    return 2 if dtypes.is_floating(dtype) else {"b": 0, "i": 1, "u": 1, "c": 3}[dtype.kind]


def promote(left: NumpyDType, right: NumpyDType) -> NumpyDType:
    """The higher category (bool, integer, float, complex) wins, and within one the wider type."""
    if left == right:
        return left
    low, high = sorted((left, right), key=_category)
    if _category(low) != _category(high):
        return dtypes.COMPLEX128 if low == dtypes.FLOAT64 else high
    if dtypes.BFLOAT16 in (low, high):
        return dtypes.FLOAT64 if dtypes.FLOAT64 in (low, high) else dtypes.FLOAT32
    return np.promote_types(low, high)


def promote_with_scalar(tensor: NumpyDType, scalar: NumpyDType) -> NumpyDType:
    """A Python number raises a tensor's category but never its width."""
    category = _category(scalar)
    if category <= _category(tensor):
        return tensor
    if category == 3:
        return promote(tensor, dtypes.COMPLEX64)
    return dtypes.numpy_dtype(None) if category == 2 else dtypes.INT64
