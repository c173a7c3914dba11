"""Primitives that reduce, accumulate or sort along axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType
from dualmode.runtime.interpreter.elementwise import sort_keys, total_order
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function, NoNumpyForm, chooses, primitive

#: NumPy adds pairwise only along the innermost axis. Past this many terms across the others, float32 would drift.
_MOST_TERMS_IN_A_ROW = 2048
#: NumPy starts a loop for each row. For rows as short as a box, going column by column is ten times quicker.
_SHORT_ROW = 6


@primitive("reduce_sum", is_arithmetic=True)
def _sum(x: np.ndarray, *, axes: Sequence[int]) -> np.ndarray:
    if x.size > _MOST_TERMS_IN_A_ROW and x.dtype == dtypes.FLOAT32 and _terms_in_a_row(x, axes) > _MOST_TERMS_IN_A_ROW:
        return np.add.reduce(x, tuple(axes), np.float64).astype(x.dtype)
    return _reduced(np.add, x, axes)


def _terms_in_a_row(x: np.ndarray, axes: Sequence[int]) -> int:
    count, expected = math.prod([x.shape[axis] for axis in axes]), x.itemsize
    for stride, axis in sorted((abs(stride), axis) for axis, stride in enumerate(x.strides) if x.shape[axis] > 1):
        if axis not in axes or stride != expected:
            break
        count, expected = count // x.shape[axis], stride * x.shape[axis]
    return count


def neutral(function: np.ufunc, dtype: NumpyDType) -> np.ndarray | float:
    """What changes nothing under this function."""
    if function.identity is not None:
        return np.array(function.identity).astype(dtype)
    if dtype.kind in "fb":
        low, high = (-np.inf, np.inf) if dtype.kind == "f" else (False, True)
    elif dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        raise NoNumpyForm(f"the order of {dtype}")
    return low if function is np.maximum else high


def _reduced(function: np.ufunc, x: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    if x.size > 1024 and len(axes) == 1 and 1 < x.shape[axes[0]] <= _SHORT_ROW:
        return functools.reduce(function, np.moveaxis(x, axes[0], 0))
    if not x.size:
        return function.reduce(x, tuple(axes), x.dtype, initial=neutral(function, x.dtype))
    return function.reduce(x, tuple(axes), x.dtype)


def _reduction(function: np.ufunc) -> Function:
    def reduce(x: np.ndarray, *, axes: Sequence[int]) -> np.ndarray:
        return _reduced(function, x, axes)

    return reduce


def _accumulation(function: np.ufunc) -> Function:
    def accumulate(x: np.ndarray, *, axis: int, reverse: bool) -> np.ndarray:
        # One by one, float32 would stop growing long before XLA's tree of sums does.
        is_long = x.dtype == dtypes.FLOAT32 and x.shape[axis] > 64 and function.identity is not None
        totals = function.accumulate(np.flip(x, axis) if reverse else x, axis, np.float64 if is_long else x.dtype)
        return (np.flip(totals, axis) if reverse else totals).astype(x.dtype, copy=False)

    return accumulate


_function: np.ufunc
for _name, _function in {"prod": np.multiply, "max": np.maximum, "min": np.minimum}.items():
    primitive(f"reduce_{_name}", is_arithmetic=True)(_reduction(_function))
for _name, _function in {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}.items():
    primitive(f"reduce_{_name}")(_reduction(_function))
for _name, _function in {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "logsumexp": np.logaddexp,
}.items():
    primitive(f"cum{_name}", is_arithmetic=True, nanoseconds=2)(_accumulation(_function))


@primitive("argmax", is_arithmetic=True)
def _argmax(x: np.ndarray, *, axes: Sequence[int], result_dtype: NumpyDType) -> np.ndarray:
    return x.argmax(axes[0]).astype(result_dtype)


@primitive("argmin", is_arithmetic=True)
def _argmin(x: np.ndarray, *, axes: Sequence[int], result_dtype: NumpyDType) -> np.ndarray:
    return x.argmin(axes[0]).astype(result_dtype)


@chooses("sort", nanoseconds=15)
def _sort(equation: Equation) -> Function:
    if any(term.dtype.kind == "c" for term in equation.inputs[: equation.params["num_keys"]]):
        raise NoNumpyForm("the order of complex numbers")

    def sort(*operands: np.ndarray, dimension: int, num_keys: int) -> np.ndarray | list[np.ndarray]:
        order = np.lexsort([sort_keys(each) for each in operands[:num_keys]][::-1], dimension)
        ordered = [np.take_along_axis(each, order, dimension) for each in operands]
        return ordered if len(ordered) > 1 else ordered[0]

    return sort


@primitive("top_k", nanoseconds=4)
def _top_k(x: np.ndarray, *, k: int, axis: int = -1) -> tuple[np.ndarray, np.ndarray]:
    x = np.moveaxis(x, axis, -1)
    descending = ~(total_order(x) if dtypes.is_floating(x.dtype) else x)
    if x.dtype.itemsize > 4 or not 0 < k < x.shape[-1]:
        order = np.argsort(descending, -1, kind="stable")[..., :k]
    else:  # with its position in the low half no two keys tie, so a partition chooses as a stable sort would
        keys = (descending.astype(np.int64) << 31) | np.arange(x.shape[-1])
        keys.partition(k - 1, -1)
        order = np.sort(keys[..., :k], -1) & (2**31 - 1)
    return np.moveaxis(np.take_along_axis(x, order, -1), -1, axis), np.moveaxis(order.astype(np.int32), -1, axis)
