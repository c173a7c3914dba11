"""Reading between pixels as gathers, where a format's own op would round or place them otherwise."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import formulas
from dualmode.formats.export.rules.reductions import widened
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.rules.windows import adaptive_avg_pool, with_channels_first
from dualmode.formats.export.values import Dim, Dims, Operand, Unwritable, Value


def new_sizes(old: list[Dim], sizes: Dims | None, scales: Any) -> list[Dim]:
    if sizes:
        return [ops.cast(each, np.int64) if isinstance(each, Value) else int(each) for each in sizes]
    return [
        size * int(scale)
        if not isinstance(scale, Value) and scale == int(scale)
        else ops.as_dim(_real(size) * _real(scale))
        for size, scale in zip(old, scales, strict=True)
    ]


def _real(number: Operand) -> Value:
    return ops.as_value(number, np.float64)


@writes("resize")
def _resize(
    x: Value,
    *,
    sizes: Dims | None,
    scales: Any,
    mode: str,
    align_corners: bool,
    half_pixel: bool,
    channels_last: bool,
    recompute_scales: bool = False,
    antialias: bool = False,
    lone_at_start: bool = False,
) -> Value:
    if antialias:
        raise Unwritable("antialiasing needs fixed sizes. Give the input spec a number for each axis")

    def resized(x: Value) -> Value:
        old = ops.sizes(x)[2:]
        new = new_sizes(old, sizes, scales)
        if mode == "area":
            return adaptive_avg_pool(x, sizes=new, channels_last=False)
        is_same = functools.reduce(lambda a, b: a & b, map(ops.equal, old, new))
        y = x if mode == "nearest" else widened(x)
        for at in reversed(range(len(new))) if is_same is not True else ():
            step = _real(old[at] - align_corners) / _real(ops.maximum(new[at] - align_corners, 1))
            if scales and not (recompute_scales or align_corners):
                step = ops.where(is_same, step, 1 / _real(scales[at]))
            if lone_at_start:
                step = ops.where((new[at] > 1) | is_same, step, _real(0))
            y = _resampled(y, at + 2, new[at], step, mode, align_corners, half_pixel)
        return ops.cast(y, x.dtype)

    return with_channels_first(x, channels_last, resized)


def _resampled(x: Value, axis: int, count: Dim, step: Value, mode: str, align_corners: bool, half_pixel: bool) -> Value:
    def read(places: Value) -> Value:
        return ops.gather(x, ops.clamp(ops.cast(places, np.int64), 0, ops.size(x, axis) - 1), axis)

    if mode == "nearest":
        return read(ops.arange(count, np.float32) * ops.cast(step, np.float32) + 0.5 * align_corners)
    numbers = ops.arange(count, np.float64)
    centres = (numbers + 0.5) * step - 0.5 if half_pixel else numbers * step
    terms = []
    for offset in (0, 1) if mode == "linear" else (-1, 0, 1, 2):
        places = formulas.floor(centres) + offset
        gap = abs(places - centres)
        if mode == "linear":
            share = 1 - gap
        else:
            share = (gap * 1.25 - 2.25) * gap**2 + 1 if offset in (0, 1) else (gap - 1) * (gap - 2) ** 2 * -0.75
        terms.append(read(places) * ops.along(ops.cast(share, x.dtype), 0, x.ndim - axis))
    return sum(terms[1:], terms[0])


@writes("deformed_columns")
def _deformed_columns(
    x: Value,
    offset: Value,
    *mask: Value,
    window: Sequence[int],
    strides: Sequence[int],
    padding: tuple[int, int],
    dilations: Sequence[int],
    groups: int,
) -> Value:
    (batch, channels, *space), places, area = ops.sizes(x), ops.sizes(offset)[2:], window[0] * window[1]
    moves, taps = (
        ops.reshape(widened(offset), [batch, groups, area, 2, *places]),
        np.indices(window).reshape(2, -1, 1, 1),
    )
    neighbours = []
    for at, size in enumerate(space):
        starts = ops.along(ops.arange(places[at]) * strides[at] - padding[at], at, 2) + taps[at] * dilations[at]
        position = ops.gather(moves, at, 3) + ops.cast(starts, moves.dtype)
        low = formulas.floor(position)
        pairs = (ops.cast(low, np.int64), 1 - (position - low)), (ops.cast(low, np.int64) + 1, position - low)
        neighbours.append(
            [(ops.clamp(n, 0, size - 1), ops.where((n < 0) | (n >= size), 0, share)) for n, share in pairs]
        )
    planes, terms = ops.reshape(widened(x), [batch, groups, channels // groups, -1]), []

    def flat(each: Value) -> Value:
        return ops.reshape(each, [batch, groups, 1, -1])

    for (row, row_share), (column, column_share) in itertools.product(*neighbours):
        index = ops.expand(flat(row * space[1] + column), [*ops.sizes(planes)[:3], area * ops.product(places)])
        terms.append(ops.take_along(planes, index, 3) * flat(row_share * column_share))
    y = sum(terms[1:], terms[0]) * (flat(widened(mask[0])) if mask else 1)
    return ops.cast(ops.reshape(y, [batch, channels * area, *places]), x.dtype)
