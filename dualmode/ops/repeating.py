"""Ops that repeat elements."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from dualmode.foundation.dtypes import is_integer
from dualmode.foundation.sizes import describe, is_unknown
from dualmode.ops.registry import Operand, register
from dualmode.ops.row_rules import along_axis


def _tiled(old: tuple[Any, ...], times: tuple[Any, ...]) -> list[Any]:
    if any(not is_unknown(count) and count < 0 for count in times):
        raise ValueError(f"the repeat counts {describe(times)} must not be negative.")
    extra = len(times) - len(old)
    return [size * count for size, count in zip((1,) * extra + old, (1,) * -extra + times, strict=True)]


def _tiles_by_row(x: Operand, *, times: object) -> bool:
    return isinstance(times, tuple) and (len(times) < len(x.shape) or (len(times) == len(x.shape) and times[0] == 1))


@register("tile", rows_independent=_tiles_by_row)
def tile(x: Array, *, times: tuple[int, ...]) -> Array:
    shape = _tiled(x.shape, times)
    return jnp.tile(x, times).reshape(shape)


tile.infers(lambda x, *, times: [(_tiled(x.shape, times), x.dtype)])


def _expanded(old: tuple[Any, ...], shape: tuple[Any, ...]) -> list[Any]:
    """Resolve -1, which keeps a size."""
    problem = f"cannot broadcast {describe(old)} to {describe(shape)}: only axes of size 1 can grow."
    added = len(shape) - len(old)
    if added < 0:
        raise ValueError(problem)
    new = list(shape)
    for axis, size in enumerate(shape):
        before = old[axis - added] if axis >= added else 1
        if is_unknown(size):
            new[axis] = size if is_unknown(before) or before == 1 else before
        elif size == -1 and axis >= added:
            new[axis] = before
        elif size < 0 or not (is_unknown(before) or before in (1, size)):
            raise ValueError(problem)
    return new


def _expands_by_row(x: Operand, *, shape: object) -> bool:
    if not isinstance(shape, tuple):
        return False
    if x.has_rows:
        return len(shape) == len(x.shape) and shape[0] in (-1, None)
    return shape[:1] == (None,) and (len(x.shape) < len(shape) or x.shape[0] == 1)


@register("expand", rows_independent=_expands_by_row, rows_attr="shape")
def expand(x: Array, *, shape: tuple[int, ...]) -> Array:
    # A forecast takes an unknown size to be the input's. Here it stays, for JAX to refuse.
    pairs = zip(shape, _expanded(x.shape, shape), strict=True)
    return jnp.broadcast_to(x, [given if is_unknown(given) else size for given, size in pairs])


expand.infers(lambda x, *, shape: [(_expanded(x.shape, shape), x.dtype)])
expand.folds(lambda x, *, shape: np.broadcast_to(x, _expanded(x.shape, shape)))


@register("broadcast_together")
def broadcast_together(*xs: Array) -> list[Array]:
    return list(jnp.broadcast_arrays(*xs))


@register("repeat_each", rows_independent=along_axis)
def repeat_each(x: Array, *, times: int, axis: int) -> Array:
    if times < 0:
        raise ValueError(f"the repeat count must not be negative, unlike {times}.")
    return jnp.repeat(x, times, axis)


@register("repeated_positions", differentiable=False, on_host=True)
def repeated_positions(counts: np.ndarray, *, size: int) -> np.ndarray:
    """Each position below `size`, as often as its count says. One count may stand for all."""
    if not is_integer(counts.dtype) or counts.shape not in ((), (1,), (size,)) or (counts < 0).any():
        raise ValueError(f"repeats must be one integer or {size} of them, and none may be negative.")
    return np.repeat(np.arange(size, dtype=np.int64), counts)


repeated_positions.infers(lambda counts, *, size: [((None,), np.int64)])
