"""Primitives that reduce, accumulate or sort along axes, and the matrix product."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.foundation import dtypes
from dualmode.runtime.interpreter.elementwise import sort_keys, total_order
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function, NoNumpyForm, chooses, primitive

#: NumPy adds pairwise only along the innermost axis. Past this many terms across the others, float32 would drift.
_MOST_TERMS_IN_A_ROW = 2048


@primitive("reduce_sum", is_arithmetic=True)
def _sum(x: Any, *, axes: Sequence[int]) -> Any:
    if x.size > _MOST_TERMS_IN_A_ROW and x.dtype == dtypes.FLOAT32 and _terms_in_a_row(x, axes) > _MOST_TERMS_IN_A_ROW:
        return np.add.reduce(x, tuple(axes), np.float64).astype(x.dtype)
    return np.add.reduce(x, tuple(axes), x.dtype)


def _terms_in_a_row(x: Any, axes: Sequence[int]) -> int:
    count, expected = math.prod([x.shape[axis] for axis in axes]), x.itemsize
    for stride, axis in sorted((abs(stride), axis) for axis, stride in enumerate(x.strides) if x.shape[axis] > 1):
        if axis not in axes or stride != expected:
            break
        count, expected = count // x.shape[axis], stride * x.shape[axis]
    return count


@primitive("reduce_prod", is_arithmetic=True)
def _product(x: Any, *, axes: Sequence[int]) -> Any:
    return np.multiply.reduce(x, tuple(axes), x.dtype)


def _reduction(function: np.ufunc) -> Function:
    def reduce(x: Any, *, axes: Sequence[int]) -> Any:
        return function.reduce(x, tuple(axes))

    return reduce


def _accumulation(function: np.ufunc) -> Function:
    def accumulate(x: Any, *, axis: int, reverse: bool) -> Any:
        # One by one, float32 would stop growing long before XLA's tree of sums does.
        is_long = x.dtype == dtypes.FLOAT32 and x.shape[axis] > 64 and function.identity is not None
        totals = function.accumulate(np.flip(x, axis) if reverse else x, axis, np.float64 if is_long else x.dtype)
        return (np.flip(totals, axis) if reverse else totals).astype(x.dtype, copy=False)

    return accumulate


for _name, _function in {"max": np.maximum, "min": np.minimum}.items():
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
def _argmax(x: Any, *, axes: Sequence[int], result_dtype: Any) -> Any:
    return x.argmax(axes[0]).astype(result_dtype)


@primitive("argmin", is_arithmetic=True)
def _argmin(x: Any, *, axes: Sequence[int], result_dtype: Any) -> Any:
    return x.argmin(axes[0]).astype(result_dtype)


@chooses("sort", nanoseconds=15)
def _sort(equation: Equation) -> Function:
    if any(term.dtype.kind == "c" for term in equation.inputs[: equation.params["num_keys"]]):
        raise NoNumpyForm("the order of complex numbers")

    def sort(*operands: Any, dimension: int, num_keys: int) -> Any:
        order = np.lexsort([sort_keys(each) for each in operands[:num_keys]][::-1], dimension)
        ordered = [np.take_along_axis(each, order, dimension) for each in operands]
        return ordered if len(ordered) > 1 else ordered[0]

    return sort


@primitive("top_k", nanoseconds=4)
def _top_k(x: Any, *, k: int, axis: int = -1) -> Any:
    x = np.moveaxis(x, axis, -1)
    descending = ~(total_order(x) if dtypes.is_floating(x.dtype) else x)
    if x.dtype.itemsize > 4 or not 0 < k < x.shape[-1]:
        order = np.argsort(descending, -1, kind="stable")[..., :k]
    else:  # with its position in the low half no two keys tie, so a partition chooses as a stable sort would
        keys = (descending.astype(np.int64) << 31) | np.arange(x.shape[-1])
        keys.partition(k - 1, -1)
        order = np.sort(keys[..., :k], -1) & (2**31 - 1)
    return np.moveaxis(np.take_along_axis(x, order, -1), -1, axis), np.moveaxis(order.astype(np.int32), -1, axis)


def _multiplications(equation: Equation) -> list[Any]:
    (contracted, _), _ = equation.params["dimension_numbers"]
    return [*equation.outputs[0].shape, *(equation.inputs[0].shape[axis] for axis in contracted)]


@chooses("dot_general", is_arithmetic=True, products=_multiplications, nanoseconds=0.1)
def _dot(equation: Equation) -> Function:
    (left_sums, right_sums), (left_batch, right_batch) = equation.params["dimension_numbers"]
    left_rank, right_rank = (len(term.shape) for term in equation.inputs)
    rows = [axis for axis in range(left_rank) if axis not in (*left_sums, *left_batch)]
    columns = [axis for axis in range(right_rank) if axis not in (*right_sums, *right_batch)]
    left_order, right_order = (*left_batch, *rows, *left_sums), (*right_batch, *right_sums, *columns)
    first, dtype = len(left_batch), equation.outputs[0].dtype
    wide = dtypes.FLOAT32 if dtype in (dtypes.FLOAT16, dtypes.BFLOAT16) else dtype

    def dot(left: Any, right: Any, *, result_shape: Sequence[int]) -> Any:
        left, right, split = left.transpose(left_order), right.transpose(right_order), first + len(rows)
        batch, depth = left.shape[:first], math.prod(left.shape[split:])
        left = left.reshape(*batch, math.prod(left.shape[first:split]), depth)
        right = right.reshape(*batch, depth, math.prod(result_shape[split:]))
        return matmul(left.astype(wide, copy=False), right.astype(wide, copy=False)).reshape(result_shape)

    return dot


def matmul(left: Any, right: Any, out: Any = None) -> Any:
    """`np.matmul`, kept off the slow loop that it takes for strides or shapes that BLAS does not."""
    if left.shape[-1] == 1:
        return np.multiply(left, right, out=out)
    return np.matmul(_for_blas(left), _for_blas(right), out=out)


def _for_blas(x: Any) -> Any:
    (down, across), size = x.strides[-2:], x.itemsize
    is_fit = (across == size and down >= size * x.shape[-1]) or (down == size and across >= size * x.shape[-2])
    return x if is_fit else np.ascontiguousarray(x)
