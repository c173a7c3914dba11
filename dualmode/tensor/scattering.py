"""Writing elements at computed positions. An index out of range raises, and of two writes to a place the last wins."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.annotations import TensorLike, TensorOrNumber
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, operand
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import BOOL
from dualmode.ops import framework_ops, scattering
from dualmode.tensor.argument_types import Sizes
from dualmode.tensor.binding import in_place, method
from dualmode.tensor.creation import zeros
from dualmode.tensor.gathering import take, take_along_axis
from dualmode.tensor.manipulation import axis_of, flatten, reshape, view_as
from dualmode.tensor.reordering import diagonal
from dualmode.tensor.repeating import expand_as
from dualmode.tensor.scans import cumsum
from dualmode.tensor.selection import nonzero, where
from dualmode.tensor.splitting import unstack

__all__ = [
    "diagonal_scatter",
    "index_add",
    "index_add_",
    "index_fill",
    "index_fill_",
    "index_put",
    "index_put_",
    "masked_scatter",
    "masked_scatter_",
    "put_along_axis",
    "put_along_axis_",
    "scatter",
    "scatter_",
    "scatter_add",
    "scatter_add_",
    "scatter_nd",
    "scatter_nd_add",
    "scatter_reduce",
]

_OTHER_NAMES = {"sum": "add", "multiply": "mul", "prod": "mul", "max": "amax", "min": "amin"}


def put(
    x: Tensor,
    indices: Sequence[TensorLike],
    values: TensorLike,
    reduce: str = "assign",
    include_self: bool = True,
    axis: int = 0,
) -> Tensor:
    """A copy of `x` with `values` put at one array of indices for each axis from `axis` on."""
    reduce = _OTHER_NAMES.get(reduce, reduce)
    if reduce not in scattering.REDUCTIONS:
        raise ValueError(f"The reduction must be one of {', '.join(scattering.REDUCTIONS)}, not {reduce!r}.")
    if axis + len(indices) > x.ndim:
        raise IndexError(f"Too many indices: the tensor has {x.ndim} axes, and {len(indices)} were indexed.")
    operands = operand(values, dtype_of(x)), *map(operand, indices)
    axes = tuple(range(axis, axis + len(indices)))
    return apply(scattering.put_at, x, *operands, axes=axes, reduce=reduce, include_self=bool(include_self))


def _positions(x: Tensor) -> Tensor:
    return apply(framework_ops.positions, x)


def _put_flat(
    x: Tensor, positions: Tensor, values: TensorLike, reduce: str = "assign", include_self: bool = True
) -> Tensor:
    return view_as(put(flatten(x), [positions], values, reduce, include_self), x)


def _vector(index: TensorLike) -> Tensor:
    index = operand(index)
    if index.ndim > 2:
        raise ValueError(f"The index must be 0-d, 1-d or one column, but it has {index.ndim} axes.")
    return reshape(index, [index.shape[0] if index.ndim else 1])


@method
def scatter(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True, name: str | None = None) -> Tensor:
    """`x` with row `index[i]` replaced by `updates[i]`; without `overwrite`, by the sum of all its updates."""
    index, updates = _vector(index), operand(updates)
    if updates.ndim == x.ndim:
        updates = updates[: index.shape[0]]
        apply(
            framework_ops.expect_shape, index, shape=(updates.shape[0],), message="each index needs a row of updates."
        )
    return put(x, [index], updates, "assign" if overwrite else "add", include_self=False)


@method
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`x` with `updates` added where `gather_nd(x, index)` reads."""
    index = operand(index)
    if index.ndim and index._value.aval.shape[-1] == 0:  # no coordinates: each update is for the whole of x
        return put(x[None], [zeros(index.shape[:-1], "int64")], updates, "add")[0]
    return put(x, unstack(index, -1), updates, "add")


def scatter_nd(index: Tensor, updates: Tensor, shape: Sizes, name: str | None = None) -> Tensor:
    """`scatter_nd_add` onto zeros of this shape."""
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates)


@method
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: TensorLike,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` put where `take_along_axis` reads, by "assign", "add", "mul", "mean", "amax" or "amin".

    Without `include_self`, the old element takes no part in the reduction.
    """
    positions = take_along_axis(_positions(arr), indices, axis, broadcast)
    if not broadcast and isinstance(values, Tensor) and values.ndim == positions.ndim:
        values = values[tuple(map(slice, positions.shape))]
    return _put_flat(arr, positions, values, reduce, include_self)


@method
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`put_along_axis` without broadcasting, by "sum", "prod", "mean", "amax" or "amin"."""
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


@method
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_reduce` by "sum"."""
    return scatter_reduce(input, dim, index, src, "sum")


@method
def index_add(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: TensorOrNumber = 1, name: str | None = None
) -> Tensor:
    """`x` with `alpha * value` added to the entries at `index` along an axis."""
    scaled = value if type(alpha) is int and alpha == 1 else value * alpha
    return put(x, [_vector(index)], scaled, "add", axis=axis_of(x, axis))


@method
def index_fill(x: Tensor, index: Tensor, axis: int, value: TensorLike, name: str | None = None) -> Tensor:
    """`x` with `value` in the entries at `index` along an axis."""
    return put(x, [_vector(index)], value, axis=axis_of(x, axis))


@method
def index_put(
    x: Tensor, indices: Sequence[Tensor], value: Tensor, accumulate: bool = False, name: str | None = None
) -> Tensor:
    """`x` with `value` put in, or added to, `x[indices]`."""
    coordinates: list[Tensor] = []
    for index in map(operand, indices):
        if dtype_of(index) == BOOL:
            sizes = tuple(x.shape[len(coordinates) :][: index.ndim])
            apply(framework_ops.expect_shape, index, shape=sizes, message="a mask must have the shape of its axes.")
        coordinates += nonzero(index, as_tuple=True) if dtype_of(index) == BOOL else [index]
    return put(x, coordinates, value, "add" if accumulate else "assign")


@method
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """`x` with the elements of `value`, in order, wherever `mask` holds."""
    mask = expand_as(operand(mask, BOOL), x)
    turns = view_as(cumsum(flatten(mask).astype("int64")), x) - 1
    return where(mask, take(operand(value, dtype_of(x)), turns), x)


@method
def diagonal_scatter(
    x: Tensor, y: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """`x` with `y` in place of its `diagonal`."""
    return _put_flat(x, diagonal(_positions(x), offset, axis1, axis2), y)


@method
def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`x` with `y` in place of its `diagonal`."""
    return diagonal_scatter(x, y, offset, dim1, dim2)


scatter_ = in_place(scatter)
scatter_add_ = in_place(scatter_add)
put_along_axis_ = in_place(put_along_axis)
index_add_ = in_place(index_add)
index_fill_ = in_place(index_fill)
index_put_ = in_place(index_put)
masked_scatter_ = in_place(masked_scatter)
in_place(fill_diagonal_tensor)
