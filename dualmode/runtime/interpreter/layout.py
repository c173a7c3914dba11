"""Primitives that make, rearrange and join arrays. Most give views."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from dualmode.foundation.annotations import NumpyDType
from dualmode.runtime.interpreter.primitives import primitive

_views = functools.partial(primitive, is_view=True, nanoseconds=0.0)


@_views("reshape")
def _reshape(x: np.ndarray, *, result_shape: Sequence[int], dimensions: Sequence[int] | None) -> np.ndarray:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(result_shape)


@_views("squeeze", "expand_dims")
def _squeeze(x: np.ndarray, *, result_shape: Sequence[int]) -> np.ndarray:
    return x.reshape(result_shape)


@_views("transpose")
def _transpose(x: np.ndarray, *, permutation: Sequence[int]) -> np.ndarray:
    return x.transpose(permutation)


@_views("rev")
def _reverse(x: np.ndarray, *, dimensions: Sequence[int]) -> np.ndarray:
    return np.flip(x, tuple(dimensions))


@_views("slice")
def _slice(
    x: np.ndarray, *, start_indices: Sequence[int], limit_indices: Sequence[int], strides: Sequence[int] | None
) -> np.ndarray:
    return x[tuple(map(slice, start_indices, limit_indices, strides or itertools.repeat(1)))]


@_views("split")
def _split(x: np.ndarray, *, sizes: Sequence[int], axis: int) -> np.ndarray | list[np.ndarray]:
    before, edges = (slice(None),) * axis, itertools.pairwise(itertools.accumulate(sizes, initial=0))
    parts = [x[(*before, slice(*pair))] for pair in edges]
    return parts if len(parts) != 1 else parts[0]


@_views("unstack")
def _unstack(x: np.ndarray, *, axis: int) -> np.ndarray | list[np.ndarray]:
    parts = list(np.moveaxis(x, axis, 0))
    return parts if len(parts) != 1 else parts[0]


@_views("bitcast_convert_type")
def _reinterpret(x: np.ndarray, *, result_shape: Sequence[int], result_dtype: NumpyDType) -> np.ndarray:
    if x.dtype.itemsize == result_dtype.itemsize:
        return x.view(result_dtype)
    return np.ascontiguousarray(x).reshape(-1).view(result_dtype).reshape(result_shape)


def _clamped_window(shape: Sequence[int], starts: Sequence[np.ndarray], lengths: Sequence[int]) -> tuple[slice, ...]:
    corner = [max(0, min(int(at), size - span)) for at, size, span in zip(starts, shape, lengths, strict=True)]
    return tuple([slice(at, at + span) for at, span in zip(corner, lengths, strict=True)])


@_views("dynamic_slice")
def _dynamic_slice(x: np.ndarray, *starts: np.ndarray, slice_sizes: Sequence[int]) -> np.ndarray:
    return x[_clamped_window(x.shape, starts, slice_sizes)]


def copied(x: np.ndarray) -> np.ndarray:
    """A copy in the same layout. NumPy's own would lay a broadcast array out backwards."""
    return np.array(x, order="C" if 0 in x.strides else "K")


@primitive("dynamic_update_slice", nanoseconds=0.1)
def _dynamic_update_slice(x: np.ndarray, update: np.ndarray, *starts: np.ndarray) -> np.ndarray:
    result = copied(x)
    result[_clamped_window(x.shape, starts, update.shape)] = update
    return result


@primitive("concatenate")
def _concatenate(*parts: np.ndarray, dimension: int) -> np.ndarray:
    return np.concatenate(parts, dimension)


@primitive("stack")
def _stack(*parts: np.ndarray, axis: int) -> np.ndarray:
    return np.stack(parts, axis)


@primitive("tile")
def _tile(x: np.ndarray, *, reps: Sequence[int]) -> np.ndarray:
    return np.tile(x, reps)


@primitive("pad")
def pad(x: np.ndarray, value: np.ndarray | float, *, padding_config: Sequence[tuple[int, int, int]]) -> np.ndarray:
    """For each axis, how many elements go before, after and between. A negative margin cuts."""
    shape, placed, kept = [], [], []
    for size, (before, after, between) in zip(x.shape, padding_config, strict=True):
        step = between + 1
        shape.append(before + after + max(0, (size - 1) * step + 1))
        first = max(0, -(before // step))
        count = max(0, min(size, -((before - shape[-1]) // step)) - first)
        kept.append(slice(first, first + count))
        placed.append(slice(before + first * step, before + (first + count) * step, step) if count else slice(0))
    result = np.full_like(x, value, shape=shape, order="C" if 0 in x.strides else "K")
    result[tuple(placed)] = x[tuple(kept)]
    return result


@_views("iota")
def _iota(*, result_shape: Sequence[int], result_dtype: NumpyDType, dimension: int) -> np.ndarray:
    count = result_shape[dimension]
    line = np.arange(count, dtype=result_dtype) if result_dtype.kind in "iu" else np.arange(count).astype(result_dtype)
    if len(result_shape) == 1:
        return line
    return np.broadcast_to(line.reshape(count, *[1] * (len(result_shape) - dimension - 1)), result_shape)


@primitive("empty")
def _empty(*, result_shape: Sequence[int], result_dtype: NumpyDType) -> np.ndarray:
    return np.zeros(result_shape, result_dtype)


@primitive("dim_as_value")
def _size(*, dim: int, result_dtype: NumpyDType) -> np.ndarray:
    return np.array(dim, result_dtype)


@primitive("platform_index")
def _platform_index(*, platforms: Sequence[Sequence[str] | None]) -> np.int32:
    return np.int32(next(at for at, names in enumerate(platforms) if names is None or "cpu" in names))
