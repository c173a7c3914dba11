"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dualmode.foundation import dtypes
from dualmode.runtime.interpreter import threads
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function, chooses

#: A thread is woken for no fewer multiplications than this.
LEAST_SHARE = 2**22
_FEW_ROWS = 32


def _multiplications(equation: Equation) -> list[object]:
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

    def dot(left: np.ndarray, right: np.ndarray, *, result_shape: Sequence[int]) -> np.ndarray:
        left, right, split = left.transpose(left_order), right.transpose(right_order), first + len(rows)
        batch, depth = left.shape[:first], math.prod(left.shape[split:])
        left = left.reshape(*batch, math.prod(left.shape[first:split]), depth)
        right = right.reshape(*batch, depth, math.prod(result_shape[split:]))
        return shared_matmul(left.astype(wide, copy=False), right.astype(wide, copy=False)).reshape(result_shape)

    return dot


def matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`np.matmul`, kept off the slow loop that it takes for strides or shapes that BLAS does not."""
    if left.shape[-1] == 1:
        return np.multiply(left, right, out=out)
    left, right = _for_blas(left), _for_blas(right)
    is_transposed = right.strides[-2] < right.strides[-1] and right.dtype.kind == "f"
    if is_transposed and 1 < left.shape[-2] <= min(_FEW_ROWS, right.shape[-1] // 4):
        # BLAS takes longer to pack a transposed right operand than to multiply a few rows by it.
        return np.positive(np.matmul(right.mT, left.mT).mT, out=out, order="C")
    return np.matmul(left, right, out=out)


def shared_matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`matmul` of operands with the same batch axes, in a slice for each thread."""
    shares = min(threads.count(), left.size * right.shape[-1] // LEAST_SHARE)
    if shares < 2:
        return matmul(left, right)
    result = np.empty((*left.shape[:-1], right.shape[-1]), left.dtype)
    axis = 0 if left.ndim > 2 and len(left) >= shares else -2 if result.shape[-2] >= result.shape[-1] else -1
    size = result.shape[axis]

    def multiply(share: int) -> None:
        part = slice(size * share // shares, size * (share + 1) // shares)
        if axis == 0:
            matmul(left[part], right[part], result[part])
        elif axis == -2:
            matmul(left[..., part, :], right, result[..., part, :])
        else:
            matmul(left, right[..., part], result[..., part])

    threads.for_each(multiply, range(shares))
    return result


def _for_blas(x: np.ndarray) -> np.ndarray:
    (down, across), size = x.strides[-2:], x.itemsize
    is_fit = (across == size and down >= size * x.shape[-1]) or (down == size and across >= size * x.shape[-2])
    return x if is_fit else np.ascontiguousarray(x)
