"""Ranges, grids, and the diagonals and triangles of matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dualmode.core.annotations import IntLike, TensorLike, TensorOrNumber, Tensors
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import cast_to, dtype_of, number_attr, operand, promoted
from dualmode.core.symbolic import Symbolic, as_symbolic, is_fixed, number_dtype
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.dtypes import DTypeLike, dtype_name, numpy_dtype
from dualmode.ops import grids
from dualmode.tensor.binding import in_place, method
from dualmode.tensor.creation import to_tensor
from dualmode.tensor.factories import factory

__all__ = [
    "arange",
    "diag",
    "diag_embed",
    "diagflat",
    "eye",
    "linspace",
    "logspace",
    "meshgrid",
    "tril",
    "tril_",
    "tril_indices",
    "triu",
    "triu_",
    "triu_indices",
]


def _number(value: TensorLike) -> Any:
    """A bound as a Python or a symbolic number."""
    value = number_attr(value)
    if isinstance(value, Tensor):
        return Symbolic._of(cast_to(value, dtypes.FLOAT64 if dtypes.is_floating(dtype_of(value)) else dtypes.INT64))
    symbolic = as_symbolic(value)
    return value if symbolic is None else symbolic


@factory
def arange(
    start: TensorOrNumber = 0,
    end: TensorOrNumber | None = None,
    step: TensorOrNumber = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers from `start` up to but not including `end`. Integer bounds give int64, others the default float type.

    Args:
        start: The first number. Given alone, it is `end`, and the numbers start at 0.
        end: The bound.
        step: The distance between neighbours. It may be negative, but not 0.
        dtype: The dtype of the result.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.arange(4).tolist()
        [0, 1, 2, 3]
        >>> paddle.arange(1, 0, -0.25).tolist()
        [1.0, 0.75, 0.5, 0.25]
    """
    start, end, step = map(_number, (0, start, step) if end is None else (start, end, step))
    if is_fixed(step) and step == 0:
        raise ValueError("The step of arange must not be 0.")
    is_whole = dtypes.FLOAT64 not in map(number_dtype, (start, end, step))
    count = end if is_fixed(start) and start == 0 else end - start
    if not is_whole:
        count = math.ceil(count / step)
    elif not (is_fixed(step) and step == 1):
        count = -(-count // step)
    wide = dtypes.INT64 if is_whole else dtypes.FLOAT64
    dtype = "int64" if dtype is None and is_whole else dtype_name(dtype)
    return apply(grids.arange, operand(start, wide), operand(step, wide), count=count, dtype=dtype)


@factory
def inclusive_range(
    start: TensorOrNumber = 0,
    end: TensorOrNumber | None = None,
    step: TensorOrNumber = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`paddle.range`: like `arange`, but `end` may be included, and the default dtype is the float one."""
    start, end, step = map(_number, (0, start, step) if end is None else (start, end, step))
    if is_fixed(step) and step == 0:
        raise ValueError("The step of range must not be 0.")
    bounds = operand(start, dtypes.FLOAT64), operand(step, dtypes.FLOAT64)
    return apply(grids.arange, *bounds, count=math.floor((end - start) / step) + 1, dtype=dtype_name(dtype))


@factory
def linspace(
    start: TensorLike, stop: TensorLike, num: IntLike, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`num` evenly spaced numbers, both ends included.

    Args:
        start: The first number.
        stop: The last number.
        num: How many there are.
        dtype: None is the default float type.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.linspace(0, 1, 5).tolist()
        [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    ends = operand(start, dtypes.FLOAT64), operand(stop, dtypes.FLOAT64)
    return cast_to(apply(grids.linspace, *ends, count=number_attr(num)), numpy_dtype(dtype))


def logspace(
    start: TensorLike,
    stop: TensorLike,
    num: IntLike,
    base: TensorLike = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`base` to the power of `num` evenly spaced exponents."""
    return cast_to(operand(base, dtypes.FLOAT64) ** linspace(start, stop, num, "float64"), numpy_dtype(dtype))


@factory
def eye(
    num_rows: IntLike, num_columns: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """A matrix with ones on its diagonal."""
    columns = num_rows if num_columns is None else num_columns
    return apply(grids.eye, rows=number_attr(num_rows), columns=number_attr(columns), dtype=dtype_name(dtype))


def meshgrid(*args: Tensors, indexing: str | None = None, name: str | None = None) -> list[Tensor]:
    """Each vector spread over the grid of them all. "xy" swaps the first two axes of the default, "ij".

    Args:
        *args: The vectors, one by one or as one list.
        indexing: "ij" or "xy".
        name: Ignored.

    Returns:
        One tensor for each vector, all of the same shape.

    Examples:
        >>> import dualmode as paddle
        >>> rows, columns = paddle.meshgrid(paddle.arange(2), paddle.arange(3))
        >>> rows.tolist(), columns.tolist()
        ([[0, 0, 0], [1, 1, 1]], [[0, 1, 2], [0, 1, 2]])
    """
    vectors = args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args
    return apply_many(grids.meshgrid, *promoted(*vectors), indexing=indexing or "ij")


@method
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix with zeros above the given diagonal."""
    return apply(grids.triangle, x, diagonal=number_attr(diagonal), upper=False)


@method
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix with zeros below the given diagonal."""
    return apply(grids.triangle, x, diagonal=number_attr(diagonal), upper=True)


tril_, triu_ = in_place(tril), in_place(triu)


def tril_indices(row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows and the columns of a lower triangle, as a tensor of shape [2, n]."""
    return to_tensor(np.stack(np.tril_indices(row, offset, col)), dtype)


def triu_indices(row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows and the columns of an upper triangle, as a tensor of shape [2, n]."""
    return to_tensor(np.stack(np.triu_indices(row, offset, col)), dtype)


@method
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """The matrix with a vector on its diagonal, or the diagonal of a matrix."""
    return apply(grids.diag, x, operand(padding_value, dtype_of(x)), offset=number_attr(offset))


@method
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """The matrix with all the elements of `x` on its diagonal."""
    return diag(x.reshape([-1]), offset)


@method
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """The last axis laid on the diagonals of matrices that span the axes `dim1` and `dim2` of the result."""
    return apply(grids.diag_embed, operand(input), offset=offset, axes=(dim1, dim2))


@in_place
def fill_diagonal(x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None) -> Tensor:
    return apply(grids.fill_diagonal, x, operand(value, dtype_of(x)), offset=offset, wrap=bool(wrap))
