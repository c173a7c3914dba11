"""Turning what users pass (tensors, arrays, numbers, lists of sizes) into an op's operands and attributes."""

from __future__ import annotations

import functools
import numbers
from typing import Any, Literal

import numpy as np

from dualmode.core.context import state
from dualmode.core.dispatch import dispatch
from dualmode.core.symbolic import Symbolic, as_symbolic, number_dtype, scalar
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.promotion import promote, promote_with_scalar
from dualmode.foundation.sites import warn_at_user_line
from dualmode.ops import arithmetic, framework_ops

_NUMBERS = (float, int, Symbolic, np.generic, numbers.Number)
_LIMITS = {
    np.dtype(each): (np.iinfo(each).min, np.iinfo(each).max)
    for each in (np.uint8, np.int8, np.int16, np.int32, np.int64)
}


def dtype_of(tensor: Tensor) -> NumpyDType:
    try:
        return tensor._value.aval.dtype
    except AttributeError:
        raise TypeError(f"Expected a tensor, but got a {type(tensor).__name__}. Convert it with to_tensor.") from None


def host_array(data: object, dtype: dtypes.DTypeLike | None = None) -> np.ndarray:
    """A private copy of `data`. An array keeps its dtype, and Python floats take the default one."""
    array = np.array(data, order="C")
    if array.dtype.kind in "OUSMm":
        raise TypeError(f"Cannot make a tensor from a {type(data).__name__} of {array.dtype}: it must hold numbers.")
    if array.dtype == np.uint16:  # Paddle's NumPy form of bfloat16
        array = array.view(dtypes.BFLOAT16)
    if dtype is None and not hasattr(data, "dtype") and array.dtype in (dtypes.FLOAT64, dtypes.COMPLEX128):
        dtype = (
            promote(dtypes.numpy_dtype(None), dtypes.COMPLEX64) if array.dtype.kind == "c" else dtypes.numpy_dtype(None)
        )
    return array.astype(dtypes.numpy_dtype(array.dtype.name if dtype is None else dtype), copy=False)


def cast_to(tensor: Tensor, dtype: NumpyDType) -> Tensor:
    """The tensor itself if it has this dtype already."""
    return tensor if dtype_of(tensor) == dtype else dispatch(framework_ops.cast, (tensor,), {"dtype": dtype.name})[0]


def operand(value: object, dtype: NumpyDType | None = None) -> Tensor:
    """A tensor, array, list or number as an operand of the given dtype. Never return the result to a user."""
    if isinstance(value, Tensor):
        return value if dtype is None else cast_to(value, dtype)
    if isinstance(value, _NUMBERS):
        dtype = promote_with_scalar(dtypes.BOOL, number_dtype(value)) if dtype is None else dtype
        if dtype in _LIMITS and not _fits(value, dtype):
            low, high = _LIMITS[dtype]
            warn_at_user_line(
                f"{value} does not fit {dtype}, which holds {low} to {high}, and wraps. Use a wider dtype."
            )
        return scalar(value, dtype)
    return state.mode.constant(host_array(value, dtype))


def _fits(number: Any, dtype: NumpyDType) -> bool:
    """False if an integer dtype would wrap the number around."""
    # Saved programs spell the largest int32 or int64 as a float, which rounds it out of range.
    is_checked = type(number) is int or isinstance(number, np.integer) or (dtype.itemsize < 4 and type(number) is float)
    return not is_checked or _LIMITS[dtype][0] - 1 < number < _LIMITS[dtype][1] + 1


def _narrowed(value: object, dtype: NumpyDType) -> Tensor:
    """An operand of a small integer dtype. A wider number that is known only at run time is checked then."""
    if as_symbolic(value) is None and not isinstance(value, Tensor):
        return operand(value, dtype)
    given = operand(value)
    narrow = cast_to(given, dtype)
    if promote(dtype_of(given), dtype) != dtype:
        is_kept = dispatch(arithmetic.equal, (cast_to(narrow, dtype_of(given)), given), {})
        dispatch(framework_ops.expect, is_kept, {"message": f"a number does not fit {dtype}. Use a wider dtype."})
    return narrow


def floating(tensor: Tensor) -> Tensor:
    """Integers and booleans become the default float type."""
    return (
        tensor
        if isinstance(tensor, Tensor) and tensor._value.aval.inexact
        else cast_to(tensor, dtypes.numpy_dtype(None))
    )


def promoted(*values: Any, overflow: Literal["wrap", "widen", "unseen"] = "widen") -> list[Tensor]:
    """Operands of one dtype. Numbers and 0-d tensors can raise the category of the others, but not their width.

    `overflow` is for an integer that the others' dtype cannot hold. It may "wrap" where that gives the true result,
    wrapped like any that overflows. Otherwise a fixed number widens the dtype, and where that is "unseen" in the
    result's dtype, so does any other.
    """
    if len(values) == 2 and isinstance(values[0], Tensor):
        x, y = values
        aval = x._value.aval
        if isinstance(y, Tensor):
            if y._value.aval.dtype is aval.dtype:
                return [x, y]
        elif aval.inexact and type(y) in (float, int):
            return [x, scalar(y, aval.dtype)]
    elif (
        len(values) == 2
        and type(values[0]) in (float, int)
        and isinstance(y := values[1], Tensor)
        and y._value.aval.inexact
    ):
        return [scalar(values[0], y._value.aval.dtype), y]
    items = [value if isinstance(value, (Tensor, *_NUMBERS)) else operand(value) for value in values]
    avals = [item._value.aval for item in items if isinstance(item, Tensor)]
    common = functools.reduce(promote, [aval.dtype for aval in avals if aval.shape], dtypes.BOOL)
    weak = functools.reduce(promote, [aval.dtype for aval in avals if not aval.shape], dtypes.BOOL)
    if promote_with_scalar(common, weak) != common:
        common = promote(common, weak)
    for item in items:
        if not isinstance(item, Tensor):
            common = promote_with_scalar(common, number_dtype(item))
    if common not in _LIMITS:
        return [operand(item, common) for item in items]
    if overflow == "wrap":
        return [cast_to(item, common) if isinstance(item, Tensor) else scalar(item, common) for item in items]
    for item in items:
        if isinstance(item, Tensor) or as_symbolic(item) is not None:
            own = dtype_of(item) if isinstance(item, Tensor) else number_dtype(item)
            common = promote(common, own) if overflow == "unseen" else common
        elif common in _LIMITS and not _fits(item, common):
            widest = dtypes.numpy_dtype(None) if overflow == "unseen" else dtypes.INT64
            common = next((promote(common, each) for each in _LIMITS if _fits(item, each)), widest)
    return [(_narrowed if common.kind in "iu" and common.itemsize < 4 else operand)(item, common) for item in items]


def promoted_floats(*values: object) -> list[Tensor]:
    """Operands of one dtype, which for integers is the default float type."""
    return [*map(floating, promoted(*values, overflow="unseen"))]


def number_attr(value: object) -> Any:
    """One number as an attribute. A tensor of one element stands for its value."""
    if isinstance(value, Tensor) and value._value.aval.shape:
        return value.reshape(())
    return value.item() if isinstance(value, (np.generic, np.ndarray)) else value


def sizes_attr(values: object) -> Any:
    """Sizes or axes as an attribute: a tuple of numbers, any of which may be known only at run time.

    Takes a number, a sequence, an array or a tensor. A tensor of unknown length is passed on whole.
    """
    if isinstance(values, Tensor):
        shape = values._value.aval.shape
        if not shape:
            return (values,)
        return tuple(values[at] for at in range(shape[0])) if type(shape[0]) is int else values
    if isinstance(values, np.ndarray):
        return tuple(values.ravel().tolist())
    if isinstance(values, (list, tuple, range)):
        return tuple([value if type(value) is int else number_attr(value) for value in values])
    return (number_attr(values),)
