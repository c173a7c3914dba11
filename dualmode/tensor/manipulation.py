"""Changing a tensor's shape or dtype, and joining tensors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode.core.aliasing import as_view, overwrite, reread
from dualmode.core.annotations import Axes, IntLike
from dualmode.core.context import state
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, number_attr, promoted, sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor, snapshot
from dualmode.core.tensor_list import TensorList, resolved
from dualmode.foundation import legacy
from dualmode.foundation.dtypes import BY_NAME, C_NAMES, DType, DTypeLike, dtype_name, numpy_dtype
from dualmode.ops import framework_ops, shaping
from dualmode.tensor.argument_types import Sizes
from dualmode.tensor.binding import bind, in_place, method

__all__ = [
    "cast",
    "cast_",
    "cat",
    "concat",
    "concatenate",
    "flatten",
    "flatten_",
    "ravel",
    "reshape",
    "reshape_",
    "shape",
    "squeeze",
    "squeeze_",
    "stack",
    "unflatten",
    "unsqueeze",
    "unsqueeze_",
    "view",
    "view_as",
]


def spread_sizes(first: Sizes, more: tuple[IntLike | str | None, ...]) -> Any:
    """Sizes given as one list or one by one, as an attribute. A trailing string or None is Paddle's `name`."""
    if more and (more[-1] is None or isinstance(more[-1], str)):
        more = more[:-1]
    return sizes_attr((first, *more) if more else first)


def axis_of(x: Tensor, axis: int) -> int:
    """An axis of `x`, counted from the first."""
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"Axis {axis} is out of range for a tensor of {x.ndim} axes.")
    return int(axis) % x.ndim


def shape(input: Tensor) -> Tensor:
    """The shape as an int64 tensor, which follows open sizes in a Program.

    Args:
        input: The tensor to measure.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.shape(paddle.zeros([4, 3])).tolist()
        [4, 3]
    """
    return apply(framework_ops.shape, input)


@method
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy in another dtype.

    Args:
        x: The tensor to convert. Floats become integers by dropping the fraction.
        dtype: A dtype, or its name.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.cast(paddle.to_tensor([1.9, -1.9]), "int32").tolist()
        [1, -1]
    """
    return apply(framework_ops.cast, x, dtype=dtype_name(dtype))


@method
def astype(x: Tensor, dtype: DTypeLike) -> Tensor:
    """`cast`, except that in its own dtype the tensor shares storage with the result.

    Args:
        dtype: A dtype, or its name.

    Examples:
        >>> import dualmode as paddle
        >>> is_positive = paddle.to_tensor([2, -1, 5]) > 0
        >>> is_positive.astype("float32").tolist()
        [1.0, 0.0, 1.0]
    """
    result = cast(x, dtype)
    always_copies = legacy.is_on or state.mode.reads_stop_gradient_late
    return result if dtype_of(result) != dtype_of(x) or always_copies else as_view(result, x)


@method
def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Change the dtype in place. The tensor stops sharing storage if that differs."""
    return overwrite(x, cast(snapshot(x), dtype))


@method
def type_as(x: Tensor, other: Tensor) -> Tensor:
    """The tensor in the dtype of `other`."""
    return cast_to(x, dtype_of(other))


def _caster(dtype: str) -> Callable[[Tensor], Tensor]:
    def converted(x: Tensor) -> Tensor:
        return cast_to(x, numpy_dtype(dtype))

    return converted


for _name in BY_NAME:
    bind(_name, _caster(_name))
for _name, _dtype in C_NAMES.items():
    bind(_name, _caster(_dtype))


@method
def reshape(x: Tensor, shape: Sizes, *more: IntLike | str | None, name: str | None = None) -> Tensor:
    """A view with another shape, in which 0 copies a size and -1 takes what is left.

    Args:
        x: The tensor to view.
        shape: The new sizes, as a list or a tensor. They must hold as many elements as `x`.
        *more: The other sizes, if they are given one by one.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.arange(6).reshape([2, -1]).tolist()
        [[0, 1, 2], [3, 4, 5]]
        >>> paddle.reshape(paddle.zeros([5, 2, 3]), [0, -1]).shape
        [5, 6]
    """
    return apply(shaping.reshape, x, shape=spread_sizes(shape, more))


@method
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """A view with the axes from `start_axis` to `stop_axis` merged.

    Args:
        x: The tensor to view.
        start_axis: The first axis to merge.
        stop_axis: The last one, which is included.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> images = paddle.zeros([8, 3, 4, 4])
        >>> images.flatten().shape, paddle.flatten(images, 1).shape
        ([384], [8, 48])
    """
    return apply(shaping.flatten, x, start=start_axis, stop=stop_axis)


@method
def squeeze(x: Tensor, axis: Axes | None = None, name: str | None = None) -> Tensor:
    """A view without the given axes, or any axes, of size 1.

    Args:
        x: The tensor to view.
        axis: One axis or several. One whose size is not 1 stays.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.zeros([1, 3, 1])
        >>> x.squeeze().shape, paddle.squeeze(x, [0, 1]).shape
        ([3], [3, 1])
    """
    axes = None if axis is None else sizes_attr(axis) or None
    if state.squeezes_open_axes and axes and x.ndim and is_fixed(*axes):
        named = {axis_of(x, each) for each in axes}
        ones = [1 if at in named and (not is_fixed(size) or size == 1) else None for at, size in enumerate(x.shape)]
        message = "the model was captured for an axis of size 1 here, which `squeeze` drops."
        apply(framework_ops.expect_shape, x, shape=tuple(ones), message=message)
        return x[tuple(0 if one else slice(None) for one in ones)]
    return apply(shaping.squeeze, x, axes=axes)


@method
def unsqueeze(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """A view with axes of size 1 inserted.

    Args:
        x: The tensor to view.
        axis: The position of the new axis. Several are inserted one after the other.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.zeros([3])
        >>> x.unsqueeze(0).shape, paddle.unsqueeze(x, [0, -1]).shape
        ([1, 3], [1, 3, 1])
    """
    return apply(shaping.unsqueeze, x, axes=sizes_attr(axis))


@method
def ravel(input: Tensor) -> Tensor:
    """A view with one axis."""
    return flatten(input)


@method
def unflatten(x: Tensor, axis: int, shape: Sizes, name: str | None = None) -> Tensor:
    """A view with one axis split into `shape`, in which -1 takes what is left."""
    sizes, axis = x.shape, axis_of(x, axis)
    return reshape(x, [*sizes[:axis], *sizes_attr(shape), *sizes[axis + 1 :]])


@method
def view(x: Tensor, shape_or_dtype: Sizes | DTypeLike, *more: IntLike | str | None, name: str | None = None) -> Tensor:
    """`reshape`; or, given a dtype, a view of the bytes as that dtype, with the last axis resized to fit."""
    if not isinstance(shape_or_dtype, (str, type, DType, np.dtype)):
        return reshape(x, shape_or_dtype, *more)
    dtype, own = dtype_name(shape_or_dtype), dtype_name(x.dtype)
    if dtype == own:
        return x[...]
    there, back = (functools.partial(apply, shaping.reinterpret, dtype=each) for each in (dtype, own))
    return reread(x, there, back)


@method
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """A view with the shape of `other`."""
    return reshape(x, other.shape)


reshape_ = in_place(reshape, may_reshape=True)
flatten_ = in_place(flatten, may_reshape=True)
squeeze_ = in_place(squeeze, may_reshape=True)
unsqueeze_ = in_place(unsqueeze, may_reshape=True)


def concat(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join tensors along an axis that they have.

    Args:
        x: Tensors whose shapes differ only along `axis`. They are promoted to one dtype.
        axis: The axis that grows.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> a, b = paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])
        >>> paddle.concat([a, b]).tolist()
        [1, 2, 3, 4]
    """
    if isinstance(x := resolved(x), TensorList):
        return x._joined(operator.index(axis), stacks=False)[0]
    return apply(shaping.concat, *promoted(*x), axis=number_attr(axis))


cat = concatenate = concat


def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors along a new axis.

    Args:
        x: Tensors of one shape. They are promoted to one dtype.
        axis: The position of the new axis in the result.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> a, b = paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])
        >>> paddle.stack([a, b]).tolist(), paddle.stack([a, b], axis=1).tolist()
        ([[1, 2], [3, 4]], [[1, 3], [2, 4]])
    """
    if isinstance(x := resolved(x), TensorList):
        return x._joined(axis, stacks=True)[0]
    return apply(shaping.stack, *promoted(*x), axis=axis)
