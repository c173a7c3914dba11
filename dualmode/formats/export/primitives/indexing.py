"""XLA's general gathers and scatters, as reads and writes at flat positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from jax import lax

from dualmode.formats.export import basics as ops
from dualmode.formats.export.primitives.table import dims, primitive
from dualmode.formats.export.rules import indexing
from dualmode.formats.export.values import Dim, Operand, Value
from dualmode.runtime.interpreter.equations import Term


def _clamped(x: Value, starts: Sequence[Value], lengths: Sequence[Dim]) -> list[Dim]:
    spare = (size - length if size is not length else 0 for size, length in zip(ops.sizes(x), lengths, strict=True))
    return [most if most == 0 else ops.clamp(ops.as_dim(at), 0, most) for at, most in zip(starts, spare, strict=True)]


def _block(x: Value, starts: Sequence[Value], lengths: Sequence[Dim]) -> Value:
    for axis, start in enumerate(_clamped(x, starts, lengths)):
        x = ops.span(x, axis, start, lengths[axis])
    return x


@primitive("dynamic_slice")
def _dynamic_slice(x: Value, *starts: Value, slice_sizes: Sequence[object]) -> Value:
    return _block(x, starts, dims(slice_sizes))


@primitive("dynamic_update_slice")
def _dynamic_update_slice(x: Value, update: Value, *starts: Value) -> Value:
    return indexing.put(x, _block(indexing.positions(x), starts, ops.sizes(update)), update)


def _flat_positions(
    x: Value,
    indices: Value,
    shape: Sequence[Dim],
    window_axes: Sequence[int],
    lengths: Sequence[Dim],
    numbers: tuple[list[int], list[int], dict[int, int]],
) -> tuple[Value, Value]:
    """For each element of `shape`, its place in the flattened `x`, and whether its window was in range.

    `numbers` has the axes of `x` that a window spans, that the indices address, and that are batched, by index axis.
    """
    spanned, addressed, batched = numbers
    ndim, batch_axes = len(shape), [axis for axis in range(len(shape)) if axis not in window_axes]
    flat, fits = ops.as_value(0), ops.as_value(True, bool)
    for axis, size in enumerate(ops.sizes(x)):
        flat = flat * size
        if axis in addressed:
            start = ops.unsqueeze(ops.cast(ops.gather(indices, addressed.index(axis), -1), np.int64), window_axes)
            clamped = ops.clamp(start, 0, size - lengths[axis])
            flat, fits = flat + clamped, fits & ops.equal(start, clamped)
        if axis in batched or axis in spanned:
            at = batch_axes[batched[axis]] if axis in batched else window_axes[spanned.index(axis)]
            flat = flat + ops.along(ops.arange(shape[at]), at, ndim)
    return ops.expand(flat, shape), fits


@primitive("gather")
def _gather(
    x: Value,
    indices: Value,
    *,
    dimension_numbers: lax.GatherDimensionNumbers,
    slice_sizes: Sequence[object],
    mode: lax.GatherScatterMode,
    fill_value: Operand,
    result: Term,
) -> Value:
    given, lengths = dimension_numbers, dims(slice_sizes)
    spanned = [
        axis for axis in range(x.ndim) if axis not in (*given.collapsed_slice_dims, *given.operand_batching_dims)
    ]
    batched = dict(zip(given.operand_batching_dims, given.start_indices_batching_dims, strict=True))
    numbers = spanned, list(given.start_index_map), batched
    flat, fits = _flat_positions(x, indices, dims(result.shape), given.offset_dims, lengths, numbers)
    found = ops.gather(ops.ravel(x), flat, 0)
    return ops.where(fits, found, fill_value) if mode == lax.GatherScatterMode.FILL_OR_DROP else found


def _scatter(reduce: str) -> Callable[..., Value]:
    def write(
        x: Value,
        indices: Value,
        updates: Value,
        *,
        dimension_numbers: lax.ScatterDimensionNumbers,
        mode: lax.GatherScatterMode,
    ) -> Value:
        given, shape = dimension_numbers, ops.sizes(updates)
        spanned = [at for at in range(x.ndim) if at not in (*given.inserted_window_dims, *given.operand_batching_dims)]
        lengths = [shape[given.update_window_dims[spanned.index(at)]] if at in spanned else 1 for at in range(x.ndim)]
        batched = dict(zip(given.operand_batching_dims, given.scatter_indices_batching_dims, strict=True))
        numbers = spanned, list(given.scatter_dims_to_operand_dims), batched
        flat, fits = _flat_positions(x, indices, shape, given.update_window_dims, lengths, numbers)
        total = ops.product(ops.sizes(x))
        if mode != lax.GatherScatterMode.CLIP:  # what is dropped goes to one spare element
            flat = ops.where(fits, flat, total)
        written = ops.scatter(ops.pad(ops.ravel(x), [(0, 1)]), ops.ravel(flat), ops.ravel(updates), reduce)
        return ops.reshape(ops.span(written, 0, 0, total), ops.sizes(x))

    return write


primitive("scatter")(_scatter("assign"))
for _name in ("add", "mul", "max", "min"):
    primitive(f"scatter-{_name}", f"scatter_{_name}")(_scatter(_name))
