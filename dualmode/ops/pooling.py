"""Pooling over any number of spatial axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.sizes import at_least, is_unknown
from dualmode.ops.layouts import check_rank, for_every_axis, spatial_axes, spatial_sizes
from dualmode.ops.registry import Fault, register
from dualmode.ops.row_rules import on_features
from dualmode.ops.windows import Padding, check_window_fits


def _pads(
    spatial: Sequence[int], window: Sequence[int], strides: Sequence[int], padding: Padding, ceil_mode: bool
) -> tuple[list[tuple[int, int]], list[int]]:
    """The declared padding of each spatial axis, and the extra after it that `ceil_mode` needs."""
    check_rank(len(spatial) + 2, len(window))
    pads = list(lax.padtype_to_pads(spatial, window, strides, padding) if isinstance(padding, str) else padding)
    spans = [size + sum(pad) - width for size, pad, width in zip(spatial, pads, window, strict=True)]
    # Paddle rounds towards zero, so an input that is short of one window by less than a stride still gives one.
    return pads, [
        -span % stride if ceil_mode or not at_least(span, 0) else 0 for span, stride in zip(spans, strides, strict=True)
    ]


def margins(
    spatial: Sequence[int], window: Sequence[int], strides: Sequence[int], padding: Padding, ceil_mode: bool
) -> tuple[tuple[int, int], ...]:
    """All that is added before and after each spatial axis."""
    pads, extra = _pads(spatial, window, strides, padding, ceil_mode)
    return tuple((before, after + more) for (before, after), more in zip(pads, extra, strict=True))


def reduce_windows(
    x: Array,
    start: float,
    combine: Callable[[Array, Array], Array],
    window: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
    channels_last: bool,
) -> Array:
    window, strides = for_every_axis(window, 1, channels_last), for_every_axis(strides, 1, channels_last)
    pads = for_every_axis(pads, (0, 0), channels_last)
    y = lax.reduce_window(x, np.array(start, x.dtype), combine, window, strides, pads)
    check_window_fits(spatial_sizes(y, channels_last))
    return y


@register("max_pool", is_opaque=True, rows_independent=on_features)
def max_pool(
    x: Array,
    *,
    window: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    ceil_mode: bool,
    channels_last: bool,
) -> Array:
    pads = margins(spatial_sizes(x, channels_last), window, strides, padding, ceil_mode)
    return reduce_windows(x, -np.inf, lax.max, window, strides, pads, channels_last)


@register("avg_pool", rows_independent=on_features)
def avg_pool(
    x: Array,
    *,
    window: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    ceil_mode: bool,
    exclusive: bool,
    channels_last: bool,
    divisor: float | None = None,
    counts_evenly: bool = False,
) -> Array:
    """With `exclusive`, padding is left out of the count. What `ceil_mode` adds always is.

    `counts_evenly` counts as much padding after an axis as there is before it, as Paddle's kernel does.
    """
    sliding = spatial_sizes(x, channels_last), window, strides, padding, ceil_mode
    total = reduce_windows(x, 0, lax.add, window, strides, margins(*sliding), channels_last)
    counts: Array | int = 1
    axes = zip(spatial_axes(x, channels_last), window, strides, _pads(*sliding)[0], strict=True)
    for axis, width, stride, (before, after) in axes:
        starts = jnp.arange(total.shape[axis]) * stride - before
        low, high = (0, x.shape[axis]) if exclusive else (-before, x.shape[axis] + (before if counts_evenly else after))
        covered = jnp.minimum(starts + width, high) - jnp.maximum(starts, low)
        counts = counts * jnp.expand_dims(covered, [each for each in range(x.ndim) if each != axis])
    return total / (jnp.maximum(counts, 1).astype(x.dtype) if divisor is None else divisor)


def _gather_windows(x: Array, axis: int, table: AnyArray) -> Array:
    """Replace an axis by two: a window, and a place in it. `table` holds the position that each one reads."""
    if isinstance(table, np.ndarray) and np.array_equal(table.ravel(), np.arange(x.shape[axis])):
        return x.reshape(*x.shape[:axis], *table.shape, *x.shape[axis + 1 :])
    return jnp.take(x, table.astype(np.int32), axis, mode="clip")


def _largest(x: Array, tables: list[AnyArray]) -> tuple[Array, Array]:
    """The first largest value of each window, and its flat position in its plane. `x` has its channels first."""
    places = jnp.arange(math.prod(x.shape[2:]), dtype=jnp.int32).reshape(1, 1, *x.shape[2:])

    def windows(each: Array) -> Array:
        for axis in reversed(range(len(tables))):
            each = _gather_windows(each, axis + 2, tables[axis])
        each = each.transpose(0, 1, *range(2, each.ndim, 2), *range(3, each.ndim, 2))
        return each.reshape(*each.shape[: x.ndim], math.prod(each.shape[x.ndim :]))

    values = windows(x)
    chosen = lax.argmax(values, x.ndim, jnp.int32)[..., None]
    return jnp.take_along_axis(values, chosen, -1)[..., 0], jnp.take_along_axis(windows(places), chosen, -1)[..., 0]


@register("max_pool_with_mask")
def max_pool_with_mask(
    x: Array, *, window: tuple[int, ...], strides: tuple[int, ...], padding: Padding, ceil_mode: bool
) -> tuple[Array, Array]:
    pads, extra = _pads(x.shape[2:], window, strides, padding, ceil_mode)
    tables = []
    for size, width, stride, (before, after), more in zip(x.shape[2:], window, strides, pads, extra, strict=True):
        starts = np.arange(-before, size + after + more - width + 1, stride)
        check_window_fits(starts.shape)
        if starts[0] + width <= 0 or starts[-1] >= size:
            raise ValueError("a window lies wholly in the padding, so it has no position to return.")
        # Padding reads the nearest element of its window again, which cannot change the largest.
        tables.append(np.clip(starts[:, None] + np.arange(width), 0, size - 1))
    return _largest(x, tables)


def _adaptive_windows(size: int, count: int | None) -> tuple[AnyArray, AnyArray]:
    """The positions of `count` windows over `size`, short ones repeating their last, and which are not repeats."""
    count = size if count is None else count
    if count < 1 or size < 1:
        raise ValueError(f"cannot pool {size} elements into {count}: both must be positive.")
    is_symbolic = is_unknown(size) or is_unknown(count)
    xp: ModuleType = jnp if is_symbolic else np
    starts, stops = xp.arange(count) * size // count, -(-xp.arange(1, count + 1) * size // count)
    table = starts[:, None] + xp.arange(size // count + 2 if is_symbolic else (stops - starts).max())
    return xp.minimum(table, stops[:, None] - 1), table < stops[:, None]


@register("adaptive_avg_pool", rows_independent=on_features)
def adaptive_avg_pool(x: Array, *, sizes: tuple[int | None, ...], channels_last: bool) -> Array:
    """A size of None keeps that axis as it is."""
    check_rank(x.ndim, len(sizes))
    y = x.astype(jnp.promote_types(x.dtype, jnp.float32))
    for axis, count in zip(spatial_axes(x, channels_last), sizes, strict=True):
        if count == 1:
            y = y.mean(axis, keepdims=True)
        else:
            table, is_real = _adaptive_windows(y.shape[axis], count)
            is_real = is_real.reshape(*table.shape, *[1] * (y.ndim - axis - 1))
            y = jnp.where(is_real, _gather_windows(y, axis, table), 0).sum(axis + 1) / is_real.sum(1).astype(y.dtype)
    return y.astype(x.dtype)


@register("adaptive_max_pool", rows_independent=on_features)
def adaptive_max_pool(x: Array, *, sizes: tuple[int | None, ...]) -> tuple[Array, Array]:
    check_rank(x.ndim, len(sizes))
    return _largest(x, [_adaptive_windows(*pair)[0] for pair in zip(x.shape[2:], sizes, strict=True)])


def _fractional_windows(size: int, count: int, width: int, phase: Array) -> Array:
    """Without a `width`, each window runs up to the next."""
    if not 1 <= count <= size - max(width - 1, 0):
        raise ValueError(f"{count} windows of {width or 'at least 1'} do not fit in {size} elements.")
    step = np.float32((size - width) / max(count - bool(width), 1))
    if not width:  # keeps the first and the last window within one element of the others
        phase = phase * np.float32(min((size // count + 2) / step - 1, (size + 1 - size // count) / step - count + 1))
    edges = (jnp.floor((np.arange(count + 1, dtype=np.float32) + phase) * step) - jnp.floor(phase * step))[:, None]
    stops = jnp.minimum(edges[:-1] + width if width else edges[1:], size)
    return jnp.minimum(edges[:-1] + np.arange(width or size // count + 2), stops - 1)


@register("fractional_max_pool")
def fractional_max_pool(
    x: Array, phase: Array, *, sizes: tuple[int | None, ...], window: tuple[int, ...]
) -> tuple[Array, Array]:
    """`phase`, between 0 and 1, decides where the longer steps fall."""
    check_rank(x.ndim, len(sizes))
    axes = zip(x.shape[2:], sizes, window, strict=True)
    return _largest(
        x, [_fractional_windows(size, size if count is None else count, width, phase) for size, count, width in axes]
    )


def _unpooled_sizes(
    x: Array,
    *,
    window: Sequence[int],
    strides: Sequence[int],
    padding: Any,
    sizes: tuple[int, ...] | None,
) -> tuple[int, ...]:
    check_rank(x.ndim, len(window))
    axes = zip(x.shape[2:], window, strides, padding, strict=True)
    return sizes or tuple((size - 1) * stride + width - sum(pad) for size, width, stride, pad in axes)


@register("max_unpool")
def max_unpool(
    x: Array,
    positions: Array,
    *,
    window: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    sizes: tuple[int, ...] | None,
) -> Array:
    if positions.shape != x.shape or not jnp.issubdtype(positions.dtype, jnp.integer):
        raise ValueError("the indices must be integers of the input's shape, as max pooling's return_mask gives.")
    sizes = _unpooled_sizes(x, window=window, strides=strides, padding=padding, sizes=sizes)
    flat = (*x.shape[:2], math.prod(x.shape[2:]))
    planes = jnp.zeros((*x.shape[:2], math.prod(sizes)), x.dtype)
    placed = jnp.put_along_axis(planes, positions.reshape(flat), lax.stop_gradient(x).reshape(flat), 2, inplace=False)
    # Overlapping windows name a position twice. One value stays, but as in Paddle each copy gets the gradient.
    zeros = jnp.where(jnp.isfinite(x), x - lax.stop_gradient(x), 0).reshape(flat)
    rows, channels, _ = jnp.indices(flat, jnp.int32, sparse=True)
    return placed.at[rows, channels, positions.reshape(flat)].add(zeros).reshape(*x.shape[:2], *sizes)


@max_unpool.checks
def _positions_in_plane(x: Array, positions: Array, **attrs: Any) -> Fault:
    area, positions = math.prod(_unpooled_sizes(x, **attrs)), positions.astype(jnp.int64)
    message = f"index {{value}} is outside an output plane of {area} elements. Pass the pooled input's output_size."
    return Fault((positions < 0) | (positions >= area), positions, message)
