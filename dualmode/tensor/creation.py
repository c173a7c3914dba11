"""Making tensors."""

from __future__ import annotations

import math

import numpy as np

from dualmode.core import aliasing, placing
from dualmode.core.annotations import TensorLike
from dualmode.core.context import state
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, host_array, operand, promoted, sizes_attr
from dualmode.core.symbolic import as_symbolic, number_dtype
from dualmode.core.tensor import Tensor, snapshot, wrap
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike, numpy_dtype
from dualmode.ops import creation, framework_ops, shaping
from dualmode.tensor.argument_types import Sizes, TensorData
from dualmode.tensor.binding import bind, method
from dualmode.tensor.factories import Maker, factory, loose_sizes

__all__ = [
    "assign",
    "clone",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "to_tensor",
    "zeros",
    "zeros_like",
]


def to_tensor(
    data: TensorData, dtype: DTypeLike | None = None, place: PlaceLike | None = None, stop_gradient: bool = True
) -> Tensor:
    """A new tensor with a copy of `data`. Arrays keep their dtype; Python floats take the default one.

    Args:
        data: A number, an array, a tensor, or nested lists of them.
        dtype: The dtype to convert to.
        place: The device, such as "cpu" or "gpu:0". None is the one that `set_device` chose.
        stop_gradient: False to have `backward` find this tensor's gradient.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1.5, 2.0]])
        >>> x.shape, x.dtype
        ([1, 2], paddle.float32)
        >>> paddle.to_tensor([1, 2], dtype="float64").tolist()
        [1.0, 2.0]
    """
    if isinstance(data, Tensor) or _has_run_time_parts(data):
        source = _assembled(data)
        source = source if dtype is None else cast_to(source, numpy_dtype(dtype))
        tensor = wrap(apply(framework_ops.assign, source)._value)
    else:
        is_uint16 = getattr(data, "dtype", None) == np.uint16
        if is_uint16 and dtype is not None and numpy_dtype(dtype) != dtypes.BFLOAT16:
            data = np.asarray(data, np.int32)  # only without a dtype do these stand for the bits of bfloat16
        tensor = state.mode.constant(host_array(data, dtype))
    tensor = placing.moved(tensor, place)
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


def _has_run_time_parts(data: object) -> bool:
    if isinstance(data, (list, tuple)):
        kinds = set(map(type, data))
        return not kinds <= {int, float, bool} and any(map(_has_run_time_parts, data))
    return isinstance(data, Tensor) or as_symbolic(data) is not None


def _assembled(data: TensorData) -> Tensor:
    if isinstance(data, (list, tuple)):
        return apply(shaping.stack, *promoted(*map(_assembled, data)), axis=0)
    return operand(data)


@factory
def full(shape: Sizes, fill_value: TensorLike | str, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor filled with one value. By default a bool fills a bool tensor, and a real number a float one.

    Args:
        shape: The sizes, as a list of integers and 0-d tensors, or as one tensor.
        fill_value: A number, or a tensor of one element.
        dtype: The dtype of the result.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.full([2, 2], 7).tolist()
        [[7.0, 7.0], [7.0, 7.0]]
        >>> paddle.full([3], 7, dtype="int64").tolist()
        [7, 7, 7]
    """
    if dtype is None and not isinstance(fill_value, Tensor):
        kind = number_dtype(fill_value)
        dtype = kind if kind in (dtypes.BOOL, dtypes.COMPLEX128) else None
    value = float(fill_value) if isinstance(fill_value, str) else fill_value
    return apply(creation.full, _without_gradient(operand(value, numpy_dtype(dtype))), shape=sizes_attr(shape))


def _without_gradient(value: Tensor) -> Tensor:
    return value if value._edge is None else wrap(snapshot(value)._value)


@factory
@loose_sizes
def zeros(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor of zeros.

    Args:
        shape: The sizes, as a list, as a tensor, or one by one.
        dtype: None is the default float type.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.zeros([2], dtype="int32").tolist()
        [0, 0]
        >>> paddle.zeros(2, 3).shape
        [2, 3]
    """
    return full(shape, 0, numpy_dtype(dtype))


@factory
@loose_sizes
def ones(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor of ones.

    Args:
        shape: The sizes, as a list, as a tensor, or one by one.
        dtype: None is the default float type.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.ones([1, 3]).tolist()
        [[1.0, 1.0, 1.0]]
    """
    return full(shape, 1, numpy_dtype(dtype))


@factory
def full_like(x: Tensor, fill_value: TensorLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor of the shape of `x`, and by default its dtype, filled with one value.

    Args:
        x: The tensor whose shape is taken. Its values are not read.
        fill_value: A number, or a tensor of one element.
        dtype: None is the dtype of `x`.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.full_like(paddle.arange(3), -1).tolist()
        [-1, -1, -1]
    """
    return apply(framework_ops.fill_like, x, operand(fill_value, dtype_of(x) if dtype is None else numpy_dtype(dtype)))


@factory
def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Zeros in the shape of `x`.

    Args:
        x: The tensor whose shape is taken. Its values are not read.
        dtype: None is the dtype of `x`.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.zeros_like(paddle.arange(3)).tolist()
        [0, 0, 0]
    """
    return full_like(x, 0, dtype)


@factory
def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Ones in the shape of `x`.

    Args:
        x: The tensor whose shape is taken. Its values are not read.
        dtype: None is the dtype of `x`.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.ones_like(paddle.arange(2), dtype="bool").tolist()
        [True, True]
    """
    return full_like(x, 1, dtype)


@method
def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy with storage of its own, through which gradients flow.

    Args:
        x: The tensor to copy.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([1, 2])
        >>> copy = x.clone()
        >>> copy[0] = 9
        >>> x.tolist(), copy.tolist()
        ([1, 2], [9, 2])
    """
    return apply(framework_ops.assign, x)


@factory
@loose_sizes
def empty(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor to be filled later. It holds zeros."""
    return zeros(shape, dtype)


@factory
def empty_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`empty` in the shape of `x`."""
    return zeros_like(x, dtype)


@method
def new_full(
    x: Tensor, size: Sizes, fill_value: TensorLike | str, *, dtype: DTypeLike | None = None, **options: object
) -> Tensor:
    """`full`, by default in the dtype of this tensor."""
    return full(size, fill_value, x.dtype if dtype is None else dtype, **options)


def _like_own_dtype(make: Maker) -> Maker:
    return lambda x, *size, dtype=None, **options: make(*size, dtype=x.dtype if dtype is None else dtype, **options)


for _make in (zeros, ones, empty):
    bind(f"new_{_make.__name__}", _like_own_dtype(_make))


def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """An empty tensor, to be the output of `assign`."""
    tensor = zeros([0], dtype)
    tensor._name, tensor.persistable = name or tensor._name, persistable
    return tensor


def assign(x: TensorData, output: Tensor | None = None) -> Tensor:
    """A copy of a tensor, array, list or number, written to `output` if there is one. Gradients flow through it."""
    if isinstance(x, Tensor) or _has_run_time_parts(x):
        copy = clone(_assembled(x))
    else:
        copy = to_tensor([x] if isinstance(x, (int, float)) else x)
    return copy if output is None else refill(output, copy)


def refill(x: Tensor, source: Tensor) -> Tensor:
    """Replace all of `x`. A leaf that needs a gradient, such as a parameter, stays one."""
    if x.is_leaf and not x.stop_gradient:
        aliasing.store(x, source)
        return x
    return aliasing.overwrite(x, source)


@method
def fill_(x: Tensor, value: TensorLike) -> Tensor:
    """Set every element to `value`."""
    return refill(x, full_like(x, value))


@method
def zero_(x: Tensor) -> Tensor:
    """Set every element to zero."""
    return fill_(x, 0)


@method
def resize_(x: Tensor, shape: Sizes, fill_zero: bool = False, name: str | None = None) -> Tensor:
    """Take any shape, keeping the first elements. New ones are always zeros."""
    sizes = sizes_attr(shape)
    kept = x.flatten()[: math.prod(sizes)]
    added = zeros([math.prod(sizes) - kept.shape[0]], x.dtype)
    return aliasing.overwrite(x, clone(apply(shaping.concat, kept, added, axis=0).reshape(sizes)))


@method
def copy_(x: Tensor, other: TensorData, blocking: bool = True, non_blocking: bool = False) -> Tensor:
    """Take the values of `other`, broadcast to this tensor's shape and cast to its dtype."""
    source = operand(other, dtype_of(x))
    if source._value.aval is not x._value.aval:
        source = source.broadcast_to(x.shape)
    return refill(x, clone(source))
