"""Convolution and pooling."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, formulas
from dualmode.formats.export.rules.reductions import widened
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Dims, Margins, Operand, Value

Pads = list[tuple[Dim, Dim]]


def with_channels_first(x: Value, channels_last: bool, function: Callable[[Value], Value]) -> Value:
    return ops.move_axes(function(ops.move_axes(x, [-1], [1])), [1], [-1]) if channels_last else function(x)


def _declared(x: Value, window: Sequence[Dim], strides: Sequence[int], padding: str | Margins) -> Pads:
    if not isinstance(padding, str):
        return list(padding)
    pads = []
    for size, width, stride in zip(ops.sizes(x)[2:], window, strides, strict=True):
        total = width - 1 if stride == 1 else ops.maximum(width - 1 - (size - 1) % stride, 0)
        pads.append((total // 2, total - total // 2))
    return pads


def _are_plain(pads: Pads, window: Sequence[int] | None = None) -> bool:
    limits = [math.inf] * len(pads) if window is None else window
    return all(
        type(each) is int and 0 <= each < limit for pair, limit in zip(pads, limits, strict=True) for each in pair
    )


def _padded(x: Value, pads: Pads, number: Operand = 0) -> tuple[Value, Pads]:
    return ops.pad(x, [(0, 0), (0, 0), *pads], number), [(0, 0)] * len(pads)


@writes("conv")
def _conv(
    x: Value,
    weight: Value,
    *bias: Value,
    strides: Sequence[int],
    padding: str | Margins,
    dilations: Sequence[int],
    groups: int,
    channels_last: bool,
) -> Value:
    def convolved(x: Value) -> Value:
        reaches = [(width - 1) * step + 1 for width, step in zip(ops.sizes(weight)[2:], dilations, strict=True)]
        pads = _declared(x, reaches, strides, padding)
        x, pads = (x, pads) if _are_plain(pads) else _padded(x, pads)
        return ops.conv(x, weight, *bias, strides=strides, pads=pads, dilations=dilations, groups=groups)

    return with_channels_first(x, channels_last, convolved)


@writes("conv_transpose")
def conv_transpose(
    x: Value,
    weight: Value,
    *bias: Value,
    strides: Sequence[int],
    padding: str | Margins,
    dilations: Sequence[int],
    groups: int,
    output_padding: Sequence[int],
    output_size: Dims | None,
    channels_last: bool,
) -> Value:
    window = ops.sizes(weight)[2:]
    steps = (1,) * len(window) if isinstance(padding, str) else dilations

    def convolved(x: Value) -> Value:
        cuts = []
        for axis, (before, after) in enumerate(_declared(x, window, strides, padding)):
            whole = (ops.size(x, axis + 2) - 1) * strides[axis] + (window[axis] - 1) * steps[axis] + 1
            cuts.append(
                (before, after - output_padding[axis] if output_size is None else whole - before - output_size[axis])
            )
        pads = cuts if _are_plain(cuts) else [(0, 0)] * len(cuts)
        y = ops.conv_transpose(x, weight, strides=strides, pads=pads, dilations=steps, groups=groups)
        y = y if pads is cuts else _padded(y, [(-before, -after) for before, after in cuts])[0]
        return y + ops.along(bias[0], 0, y.ndim - 1) if bias else y

    return with_channels_first(x, channels_last, convolved)


def _margins(x: Value, window: Sequence[int], strides: Sequence[int], pads: Pads, ceil_mode: bool) -> Pads:
    """With what `ceil_mode` adds. For an open size that is a stride less one, of which only enough is ever read."""
    margins = []
    for size, width, stride, (before, after) in zip(ops.sizes(x)[2:], window, strides, pads, strict=True):
        span = size + before + after - width
        if isinstance(span, Value):
            margins.append((before, after + (stride - 1) * ceil_mode))
        else:
            margins.append((before, after + (-span % stride if ceil_mode or span < 0 else 0)))
    return margins


@writes("max_pool")
def _max_pool(
    x: Value,
    *,
    window: Sequence[int],
    strides: Sequence[int],
    padding: str | Margins,
    ceil_mode: bool,
    channels_last: bool,
) -> Value:
    window, strides = tuple(map(operator.index, window)), tuple(map(operator.index, strides))

    def pooled(x: Value) -> Value:
        pads = _margins(x, window, strides, _declared(x, window, strides, padding), ceil_mode)
        x, pads = (x, pads) if _are_plain(pads, window) else _padded(x, pads, formulas.lowest(x.dtype))
        return ops.pool("Max", x, window, strides, pads)

    return with_channels_first(x, channels_last, pooled)


@writes("avg_pool")
def _avg_pool(
    x: Value,
    *,
    window: Sequence[int],
    strides: Sequence[int],
    padding: str | Margins,
    ceil_mode: bool,
    exclusive: bool,
    channels_last: bool,
    divisor: float | None = None,
    counts_evenly: bool = False,
) -> Value:
    window, strides = tuple(map(operator.index, window)), tuple(map(operator.index, strides))

    def pooled(x: Value) -> Value:
        declared = _declared(x, window, strides, padding)
        pads = _margins(x, window, strides, declared, ceil_mode)
        counts_no_padding = exclusive or all(pair == (0, 0) for pair in declared)
        if divisor is None and counts_no_padding and _are_plain(pads, window):
            return ops.pool("Average", x, window, strides, pads)
        padded, nothing = _padded(x, pads)
        means = ops.pool("Average", padded, window, strides, nothing)
        counts = ops.as_value(1)
        for axis, (width, stride, (before, after)) in enumerate(zip(window, strides, declared, strict=True), 2):
            size, starts = ops.size(x, axis), ops.arange(ops.size(means, axis)) * stride - before
            low, high = (0, size) if exclusive else (-before, size + (before if counts_evenly else after))
            counts = counts * ops.along(ops.minimum(starts + width, high) - ops.maximum(starts, low), axis, x.ndim)
        return means * (math.prod(window) / (ops.cast(ops.maximum(counts, 1), x.dtype) if divisor is None else divisor))

    return with_channels_first(x, channels_last, pooled)


def _windows(x: Value, tables: Sequence[Value]) -> Value:
    """[N, C, *places, window area]. For each spatial axis, a table has the positions that each place reads."""
    for axis, table in reversed(list(enumerate(tables, 2))):
        x = ops.gather(x, table, axis)
    x = ops.transpose(x, [0, 1, *range(2, x.ndim, 2), *range(3, x.ndim, 2)])
    return ops.reshape(x, [*ops.sizes(x)[: len(tables) + 2], ops.product(ops.size(each, 1) for each in tables)])


def _sliding_table(size: Dim, width: int, stride: int, pads: tuple[Dim, Dim], step: int = 1) -> Value:
    count = ops.maximum(size + sum(pads) - (width - 1) * step - 1, 0) // stride + 1
    return ops.unsqueeze(ops.arange(count) * stride - pads[0], [1]) + ops.arange(width) * step


@writes("image_to_columns")
def _image_to_columns(
    x: Value, *, window: Sequence[int], strides: Sequence[int], padding: Margins, dilations: Sequence[int]
) -> Value:
    x, nothing = _padded(x, list(padding))
    tables = list(map(_sliding_table, ops.sizes(x)[2:], window, strides, nothing, dilations))
    columns = ops.move_axes(_windows(x, tables), [-1], [2])
    rows, channels, area, *places = ops.sizes(columns)
    return ops.reshape(columns, [rows, channels * area, ops.product(places)])


def _largest(x: Value, tables: Sequence[Value]) -> list[Value]:
    """The first largest value of each window, and its flat position in its plane."""
    values, space = _windows(x, tables), ops.sizes(x)[2:]
    places = _windows(ops.reshape(ops.arange(ops.product(space), np.int32), [1, 1, *space]), tables)
    chosen = ops.unsqueeze(ops.position_of("Max", values, -1), [-1])
    both = values, ops.expand(places, ops.sizes(values))
    return [ops.squeeze(ops.take_along(each, chosen, -1), [-1]) for each in both]


@writes("max_pool_with_mask")
def _max_pool_with_mask(
    x: Value, *, window: Sequence[int], strides: Sequence[int], padding: str | Margins, ceil_mode: bool
) -> list[Value]:
    space, pads = ops.sizes(x)[2:], _margins(x, window, strides, _declared(x, window, strides, padding), ceil_mode)
    tables = map(_sliding_table, space, window, strides, pads)
    return _largest(x, [ops.clamp(table, 0, size - 1) for table, size in zip(tables, space, strict=True)])


@writes("max_unpool", checks=True)
def _max_unpool(
    x: Value,
    positions: Value,
    *,
    window: Sequence[int],
    strides: Sequence[int],
    padding: Margins,
    sizes: Dims | None,
) -> Value:
    batch, channels, *space = ops.sizes(x)
    axes = zip(space, window, strides, padding, strict=True)
    sizes = sizes or [(size - 1) * stride + width - sum(pad) for size, width, stride, pad in axes]
    area, positions = ops.product(sizes), ops.cast(positions, np.int64)
    control.require((positions >= 0) & (positions < area), "max_unpool was given an index outside its output")
    starts = ops.reshape(ops.arange(batch * channels) * area, [batch, channels, *[1] * len(space)])
    placed = ops.scatter(ops.full([batch * channels * area], 0, x.dtype), ops.ravel(starts + positions), ops.ravel(x))
    return ops.reshape(placed, [batch, channels, *sizes])


def _adaptive_table(size: Dim, count: Dim) -> tuple[Value, Value]:
    """The positions of `count` windows over `size`, short ones repeating their last, and which are not repeats."""
    numbers = ops.unsqueeze(ops.arange(count), [1])
    starts, stops = numbers * size / count, ((numbers + 1) * size + count - 1) / count
    table = starts + ops.arange(size // count + 2)
    return ops.minimum(table, stops - 1), table < stops


@writes("adaptive_max_pool")
def _adaptive_max_pool(x: Value, *, sizes: Sequence[Dim | None]) -> list[Value]:
    pairs = zip(ops.sizes(x)[2:], sizes, strict=True)
    return _largest(x, [_adaptive_table(size, size if count is None else count)[0] for size, count in pairs])


@writes("adaptive_avg_pool")
def adaptive_avg_pool(x: Value, *, sizes: Sequence[Dim | None], channels_last: bool) -> Value:
    def pooled(x: Value) -> Value:
        if all(count == 1 for count in sizes):
            return ops.reduced("Mean", x, range(2, x.ndim), keepdims=True)
        pairs: list[Any] = [(old, old if new is None else new) for old, new in zip(x.shape[2:], sizes, strict=True)]
        if x.dtype == np.float32 and all(type(old) is type(new) is int and old % new == 0 for old, new in pairs):
            window = tuple(old // new for old, new in pairs)
            return ops.pool("Average", x, window, window, [(0, 0)] * len(window))
        for axis, count in enumerate(sizes, 2):
            x = x if count is None else _averaged(x, axis, count)
        return x

    return ops.cast(with_channels_first(widened(x), channels_last, pooled), x.dtype)


def _averaged(x: Value, axis: int, count: Dim) -> Value:
    if count == 1:
        return ops.reduced("Mean", x, [axis], keepdims=True)
    table, is_real = _adaptive_table(ops.size(x, axis), count)
    windows = ops.where(ops.unsqueeze(is_real, range(2, x.ndim - axis + 1)), ops.gather(x, table, axis), 0)
    counts = ops.reduced("Sum", ops.cast(is_real, x.dtype), [1])
    return ops.reduced("Sum", windows, [axis + 1]) / ops.along(counts, axis, x.ndim)
