"""XLA's gather and scatter, in terms of NumPy's indexing by arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

from dualmode.foundation import dtypes
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function, chooses, primitive


def _corners(
    indices: np.ndarray, room: Sequence[int], indexed: Sequence[int], batched: Sequence[tuple[int, int]], clips: bool
) -> tuple[dict[int, np.ndarray], np.ndarray | None]:
    """By axis of the operand, where each window starts. Then which windows had to be moved in, or None if none did."""
    corners, outside = {}, None
    for column, axis in enumerate(indexed):
        start = indices[..., column].astype(np.intp, copy=False)
        corners[axis] = np.minimum(np.maximum(start, 0), room[axis])
        if not clips and (moved := corners[axis] != start).any():
            outside = moved if outside is None else outside | moved
    for axis, along in batched:
        corners[axis] = np.arange(indices.shape[along]).reshape(-1, *[1] * (indices.ndim - along - 2))
    return corners, outside


@primitive("gather", nanoseconds=1.0)
def _gather(
    x: Any,
    indices: np.ndarray,
    *,
    dimension_numbers: lax.GatherDimensionNumbers,
    slice_sizes: Sequence[int],
    mode: lax.GatherScatterMode,
    fill_value: complex | None,
    result_shape: Sequence[int],
) -> np.ndarray:
    if 0 in result_shape:
        return np.empty(result_shape, x.dtype)
    numbers, batch = dimension_numbers, indices.shape[:-1]
    room = [size - span for size, span in zip(x.shape, slice_sizes, strict=True)]
    batched = list(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    corners, outside = _corners(indices, room, numbers.start_index_map, batched, mode.name != "FILL_OR_DROP")
    others = [axis for axis in range(x.ndim) if axis not in corners]
    if any(slice_sizes[axis] != 1 for axis in corners):
        source = sliding_window_view(x, tuple(slice_sizes))
        picked = source[tuple(np.broadcast_to(corners.get(axis, 0), batch) for axis in range(x.ndim))]
    elif len(corners) == 1 and not batched and all(room[axis] == 0 for axis in others):
        ((axis, positions),) = corners.items()
        if numbers.offset_dims == (*range(axis), *range(axis + len(batch), len(result_shape))) and outside is None:
            return _take(x, positions, axis).reshape(result_shape)
        picked = _take(np.moveaxis(x, axis, 0), positions, 0)
    else:
        picked = x.transpose(*corners, *others)[(*corners.values(), *(slice(slice_sizes[axis]) for axis in others))]
        picked = np.broadcast_to(picked, (*batch, *(slice_sizes[axis] for axis in others)))
    windows = [result_shape[axis] for axis in numbers.offset_dims]
    picked = np.array(picked, copy=None if picked.flags.writeable and batch else True).reshape((*batch, *windows))
    if outside is not None:
        picked[np.broadcast_to(outside, batch)] = fill_value
    return np.moveaxis(picked, range(len(batch), picked.ndim), numbers.offset_dims)


def _take(x: Any, positions: np.ndarray, axis: int) -> np.ndarray:
    """`np.take` would first copy all of an array that is not in C order."""
    if x.flags.c_contiguous:
        return np.asarray(np.take(x, positions, axis))
    return np.array(x[(*[slice(None)] * axis, positions)], copy=None if positions.ndim else True)


_COMBINED = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


@chooses("scatter", *(f"scatter{joint}{name}" for name in _COMBINED for joint in "-_"), nanoseconds=1.5)
def _scatter(equation: Equation) -> Function:
    combine, numbers = _COMBINED.get(equation.name[8:]), equation.params["dimension_numbers"]
    batched = list(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    dropped = {*numbers.inserted_window_dims, *numbers.operand_batching_dims}
    window_axes = [axis for axis in range(len(equation.inputs[0].shape)) if axis not in dropped]
    clips, dtype = equation.params["mode"].name == "CLIP", equation.outputs[0].dtype
    wide = dtypes.FLOAT32 if combine and dtype in (dtypes.FLOAT16, dtypes.BFLOAT16) else dtype

    def scatter(x: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        result, batch = np.array(x, wide, order="C"), indices.shape[:-1]
        if not (updates.size and x.size):
            return result.astype(dtype, copy=False)
        updates = np.moveaxis(updates, numbers.update_window_dims, range(len(batch), updates.ndim))
        spans = dict(zip(window_axes, updates.shape[len(batch) :], strict=True))
        window = [spans.get(axis, 1) for axis in range(x.ndim)]
        room = [size - span for size, span in zip(x.shape, window, strict=True)]
        corners, outside = _corners(indices, room, numbers.scatter_dims_to_operand_dims, batched, clips)
        updates = updates.astype(wide, copy=False)
        if math.prod(batch) > 1:
            _scatter_windows(result, corners, outside, updates.reshape(*batch, *window), combine)
        elif outside is None:
            starts = [corners[axis].item() if axis in corners else 0 for axis in range(x.ndim)]
            index: Any = *(slice(at, at + span) for at, span in zip(starts, window, strict=True)), ...
            place = result[index]
            place[...] = updates.reshape(window) if combine is None else combine(place, updates.reshape(window))
        return result.astype(dtype, copy=False)

    return scatter


def _scatter_windows(
    result: np.ndarray,
    corners: dict[int, np.ndarray],
    outside: np.ndarray | None,
    updates: np.ndarray,
    combine: np.ufunc | None,
) -> None:
    """By flat positions, since NumPy's unbuffered updates are quick in one dimension only."""
    batch, window = updates.shape[: updates.ndim - result.ndim], updates.shape[updates.ndim - result.ndim :]
    steps = [stride // result.itemsize for stride in result.strides]
    starts = sum((corner * steps[axis] for axis, corner in corners.items()), np.zeros(batch, np.intp))
    lines: Sequence[np.ndarray] = np.indices(window, sparse=True)
    offsets = sum(line * step for line, step in zip(lines, steps, strict=True))
    if outside is not None:
        inside = ~np.broadcast_to(outside, batch)
        starts, updates = starts[inside], updates[inside]
    positions = (starts.reshape(-1, 1) + np.ravel(offsets)).reshape(-1)
    if combine is None:
        result.reshape(-1)[positions] = updates.reshape(-1)
    else:
        combine.at(result.reshape(-1), positions, updates.reshape(-1))
