"""Tensor arrays: Python lists in eager mode, and lists that a Program's loops can grow otherwise."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from dualmode.core.annotations import IntLike
from dualmode.core.context import state
from dualmode.core.tensor import Tensor, snapshot
from dualmode.core.tensor_list import TensorList, resolved
from dualmode.foundation.dtypes import DTypeLike, numpy_dtype

__all__ = ["array_length", "array_read", "array_write", "create_array"]


def create_array(dtype: DTypeLike, initialized_list: Sequence[Tensor] | None = None) -> Any:
    """A new array for tensors of this dtype."""
    array = state.mode.new_list(numpy_dtype(dtype))
    array.extend(map(snapshot, initialized_list or ()))
    return array


def array_write(x: Tensor, i: IntLike, array: Any = None) -> Any:
    """Put `x` at position `i`, which may be the next free one, and return the array."""
    array = create_array(x.dtype) if array is None else resolved(array)
    if isinstance(array, TensorList):
        array._write(i, x, may_grow=True)
    elif not 0 <= (index := operator.index(i)) <= len(array):
        raise IndexError(f"Position {index} is out of range for writing to an array of {len(array)} items.")
    else:
        array[index : index + 1] = [snapshot(x)]
    return array


def array_read(array: Any, i: IntLike) -> Tensor:
    """The item at position `i`."""
    return resolved(array)[i]


def array_length(array: Any) -> Any:
    """The number of items: an int for a list, and a tensor in a Program."""
    array = resolved(array)
    return array._length()._tensor() if isinstance(array, TensorList) else len(array)
