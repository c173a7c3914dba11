"""Making tensors, and overwriting them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode import tensor as T
from dualmode.core.annotations import IntLike, ShapeLike, TensorLike, TensorOrNumber
from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import at_least_1d, written
from dualmode.foundation import dtypes, legacy, names
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike, dtype_name
from dualmode.nn.functional import early
from dualmode.nn.param_attr import create_parameter
from dualmode.ops import framework_ops
from dualmode.static.variables import create_global_var

__all__ = [
    "arange",
    "assign",
    "cast",
    "create_global_var",
    "create_parameter",
    "create_tensor",
    "diag",
    "eye",
    "fill_constant",
    "fill_constant_batch_size_like",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "range",
    "zeros",
    "zeros_like",
]


def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """An empty variable, to be the output of `assign`."""
    if persistable:
        return create_global_var([0], 0, dtype, name=name or names.generate("create_tensor"))
    variable = T.zeros([0], dtype)
    if name is not None:
        variable.name = name
    return variable


def assign(input: TensorLike, output: Tensor | None = None) -> Tensor:
    """A copy of a variable or an array. It overwrites `output`, if given."""
    return written(at_least_1d(T.assign(input) if isinstance(input, Tensor) else T.to_tensor(input)), output)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy in another dtype.

    Args:
        x: The variable.
        dtype: The new dtype. Floats that become integers are rounded towards zero.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.cast(paddle.to_tensor([1.9, -1.9]), "int32").tolist()
        [1, -1]
    """
    return T.assign(x) if x.dtype == dtypes.public_dtype(dtype) else x.astype(dtype)


def fill_constant(
    shape: ShapeLike,
    dtype: DTypeLike,
    value: TensorOrNumber | str,
    force_cpu: bool = False,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """One value everywhere. A float is truncated for an integer dtype.

    Args:
        shape: The sizes.
        dtype: The dtype of the result.
        value: A number, a number as text, or a variable of one element.
        force_cpu: Ignored.
        out: A variable to overwrite with the result.
        name: Ignored.

    Examples:
        >>> from dualmode import fluid
        >>> fluid.layers.fill_constant([1, 2], "int64", 7.9).tolist()
        [[7, 7]]
    """
    if not isinstance(value, (Tensor, Symbolic)):
        value = np.asarray(float(value) if isinstance(value, str) else value).astype(dtypes.numpy_dtype(dtype)).item()
    return written(T.full(shape, value, dtype), out)


def batch_shaped(input: Tensor, shape: Sequence[int], input_dim_idx: int, output_dim_idx: int) -> list[IntLike]:
    """`shape`, with one size taken from `input` at run time."""
    sizes = list(sizes_attr(shape))
    sizes[output_dim_idx] = apply(framework_ops.size, input, axis=input_dim_idx)
    return sizes


def fill_constant_batch_size_like(
    input: Tensor,
    shape: Sequence[int],
    dtype: DTypeLike,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Tensor:
    """`fill_constant`, with size `output_dim_idx` replaced by size `input_dim_idx` of `input`."""
    return fill_constant(batch_shaped(input, shape, input_dim_idx, output_dim_idx), dtype, value)


def zeros(shape: ShapeLike, dtype: DTypeLike, force_cpu: bool = False) -> Tensor:
    """Zeros."""
    return T.zeros(shape, dtype)


def ones(shape: ShapeLike, dtype: DTypeLike, force_cpu: bool = False) -> Tensor:
    """Ones."""
    return T.ones(shape, dtype)


def zeros_like(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Zeros in the shape and dtype of `x`."""
    return written(T.zeros_like(x), out)


def ones_like(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Ones in the shape and dtype of `x`."""
    return written(T.ones_like(x), out)


def full(
    shape: ShapeLike,
    fill_value: TensorOrNumber | str,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """`fill_constant`, in float32 by default."""
    result = fill_constant(shape, dtype or "float32", fill_value, out=out)
    result.stop_gradient = stop_gradient
    return result


def full_like(
    input: Tensor,
    fill_value: TensorOrNumber | str,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """`full`, in the shape of `input`."""
    return full(input.shape, fill_value, out, dtype, device, stop_gradient)


def range(
    start: TensorOrNumber, end: TensorOrNumber, step: TensorOrNumber, dtype: DTypeLike, name: str | None = None
) -> Tensor:
    """Numbers from `start` up to `end`, in steps of `step`."""
    return early.range_in(dtype_name(dtype), start, end, step) if legacy.is_on else T.arange(start, end, step, dtype)


def arange(
    start: TensorOrNumber,
    end: TensorOrNumber,
    step: TensorOrNumber = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`range`, in float32 by default."""
    return T.arange(start, end, step, dtype or "float32")


def linspace(start: TensorOrNumber, stop: TensorOrNumber, num: IntLike, dtype: DTypeLike) -> Tensor:
    """`num` evenly spaced numbers, both ends included."""
    return T.linspace(start, stop, num, dtype)


def diag(diagonal: Tensor | np.ndarray) -> Tensor:
    """A square matrix with this diagonal."""
    return T.diag(diagonal if isinstance(diagonal, Tensor) else assign(diagonal))


def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """An identity matrix, or a batch of them."""
    matrix = T.eye(num_rows, num_columns, dtype)
    return matrix if batch_shape is None else T.tile(matrix, [*batch_shape, 1, 1])
