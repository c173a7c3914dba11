"""Ops that read elements at computed positions. A negative position counts from the end."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.array_utils import normalize_axis_index

from dualmode.foundation.dtypes import is_integer
from dualmode.foundation.sizes import is_unknown
from dualmode.ops.registry import Fault, Operand, register
from dualmode.ops.row_rules import along_axis


def from_start(index: Array, size: int) -> Array:
    """Positions on an axis of this size, with the negative ones resolved."""
    if not is_integer(index.dtype):
        raise TypeError(f"indices must be integers, not {index.dtype}. Cast them to int64.")
    index = index.astype(jnp.int64)
    return jnp.where(index < 0, index + size, index)


def out_of_range(indices: Iterable[Array], sizes: Iterable[int]) -> Fault:
    """The fault of any index that is not on its axis."""
    sizes = list(sizes)
    values = [index.astype(jnp.int64).ravel() for index in indices]
    if not values:
        return Fault(False, 0, "")
    bad = [(index < -size) | (index >= size) for index, size in zip(values, sizes, strict=True)]
    where = f"an axis of size {sizes[0]}" if len(sizes) == 1 else f"axes of sizes {sizes}"
    return Fault(jnp.concatenate(bad), jnp.concatenate(values), f"index {{value}} is out of range for {where}.")


def clipped_take(x: Array, index: Array, axis: int) -> Array:
    """With int64 indices, the gradient of JAX's own cannot be lowered under a caller's `jax.jit` with x64 off."""
    size = x.shape[axis]
    index = jnp.clip(index.astype(jnp.int64), 0, size - 1)
    is_short = not is_unknown(size) and size < 2**31
    return jnp.take(x, index.astype(jnp.int32) if is_short else index, axis, mode="clip")


def readable(x: Array, axes: Iterable[int]) -> Array:
    """JAX cannot trace a read from an empty axis, so pad it. The op's check refuses every index into it."""
    empty = {axis % x.ndim for axis in axes if x.shape[axis] == 0}
    return jnp.pad(x, [(0, int(axis in empty)) for axis in range(x.ndim)]) if empty else x


def as_vector(index: Any) -> Any:
    """A column of indices as a vector. A 0-d index stays as it is."""
    if index.ndim > 2 or (index.ndim == 2 and index.shape[1] != 1):
        raise ValueError("the index must be 0-d, 1-d or one column. For more axes, use gather_nd or take_along_axis.")
    return index[:, 0] if index.ndim == 2 else index


def _gathers_by_row(x: Operand, index: Operand, *, axis: Any) -> bool:
    return axis == 0 if not x.has_rows else not index.has_rows and along_axis(x, axis=axis)


@register("gather", rows_independent=_gathers_by_row)
def gather(x: Array, index: Array, *, axis: int) -> Array:
    axis = normalize_axis_index(axis, x.ndim)
    return clipped_take(readable(x, [axis]), from_start(as_vector(index), x.shape[axis]), axis)


gather.checks(lambda x, index, *, axis: out_of_range([index], [x.shape[axis]]))
gather.folds(lambda x, index, *, axis: np.take(x, as_vector(index).astype(np.int64), axis))


def place_of(axes: tuple[int, ...]) -> int:
    """Where the indices' own axes go in a selection: in place of `axes` if those are neighbours, else first."""
    return axes[0] if axes and axes[-1] - axes[0] == len(axes) - 1 else 0


def indices_in_range(x: Array, *indices: Array, axes: tuple[int, ...]) -> Fault:
    return out_of_range(indices, [x.shape[axis] for axis in axes])


def _read_at(x: Array, *indices: Array, axes: tuple[int, ...]) -> Array:
    """NumPy's indexing by arrays, one for each of the ascending `axes`."""
    key: list[slice | Array] = [slice(None)] * x.ndim
    for index, axis in zip(indices, axes, strict=True):
        key[axis] = from_start(index, x.shape[axis])
    return readable(x, axes).at[tuple(key)].get(mode="clip")


def _read_sizes(x: np.ndarray, *indices: np.ndarray, axes: tuple[int, ...]) -> np.ndarray | None:
    return x[indices[0].astype(np.int64)] if axes == (0,) else None


read_at = register("read_at", check=indices_in_range, on_sizes=_read_sizes)(_read_at)
#: `read_at` with 0-d indices, which cannot repeat an element and so give a view.
pick = register("pick", check=indices_in_range, on_sizes=_read_sizes, is_view=True)(_read_at)


def _coordinates(x: Array, index: Array) -> tuple[Array, ...]:
    """One array for each leading axis of `x`, from an index whose last axis lists coordinates."""
    if index.ndim == 0 or index.shape[-1] > x.ndim:
        raise ValueError(f"the last axis of the index must hold at most {x.ndim} coordinates.")
    return tuple(from_start(index[..., axis], x.shape[axis]) for axis in range(index.shape[-1]))


def _coordinates_in_range(x: Array, index: Array) -> Fault:
    return out_of_range([index[..., axis] for axis in range(index.shape[-1])], x.shape[: index.shape[-1]])


@register("gather_nd")
def gather_nd(x: Array, index: Array) -> Array:
    where = _coordinates(x, index)
    if not where:
        return jnp.broadcast_to(x, (*index.shape[:-1], *x.shape))
    return readable(x, range(len(where))).at[where].get(mode="clip")


gather_nd.checks(_coordinates_in_range)


def require_same_rank(x: Array, index: Array) -> None:
    if x.ndim != index.ndim:
        raise ValueError("the indices must have as many axes as the tensor.")


def require_within(x: Array, index: Array, axis: int) -> None:
    if any(index.shape[other] > x.shape[other] for other in range(x.ndim) if other != axis):
        raise ValueError(f"apart from axis {axis}, the indices must be no larger than the tensor.")


@register("take_along_axis", rows_independent=along_axis)
def take_along_axis(x: Array, index: Array, *, axis: int, broadcast: bool) -> Array:
    """Without `broadcast`, indices smaller than `x` read its leading corner."""
    require_same_rank(x, index)
    axis = normalize_axis_index(axis, x.ndim)
    if not broadcast:
        require_within(x, index, axis)
        x = x[tuple(slice(None if other == axis else size) for other, size in enumerate(index.shape))]
    return jnp.take_along_axis(readable(x, [axis]), from_start(index, x.shape[axis]), axis, mode="clip")


take_along_axis.checks(lambda x, index, *, axis, broadcast: out_of_range([index], [x.shape[axis]]))


@register("take")
def take(x: Array, index: Array, *, mode: str) -> Array:
    """Reads the flattened `x`. `mode` says what an index out of range does: "raise", "wrap" or "clip"."""
    resolved = from_start(index, x.size)
    flat = readable(x.ravel(), [0])
    return clipped_take(
        flat, {"clip": index, "wrap": resolved.astype(jnp.int64) % flat.shape[0]}.get(mode, resolved), 0
    )


@take.checks
def _take_in_range(x: Array, index: Array, *, mode: str) -> Fault:
    return out_of_range([index], [x.size]) if mode == "raise" or x.size == 0 else Fault(False, 0, "")


@register("shard_index", differentiable=False, is_elementwise=True)
def shard_index(ids: Array, *, count: int, shards: int, shard: int, ignore: int) -> Array:
    if not is_integer(ids.dtype):
        raise TypeError("the ids must be integers.")
    size = -(-count // shards)
    return jnp.where(ids // size == shard, ids % size, ignore)


@shard_index.checks
def _ids_in_range(ids: Array, *, count: int, **attrs: object) -> Fault:
    return Fault((ids < 0) | (ids >= count), ids, f"id {{value}} is outside 0 to {count - 1}.")
