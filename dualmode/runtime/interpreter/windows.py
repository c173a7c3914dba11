"""Pooling: one pass over the array for each element of the window."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dualmode.runtime.interpreter.elementwise import select
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.layout import copied, pad
from dualmode.runtime.interpreter.primitives import Function, Margins, NoNumpyForm, chooses
from dualmode.runtime.interpreter.reductions import neutral

#: Past this width, one reduction over a view of the windows beats a pass for each element.
_MOST_PASSES = 16


def padded(
    x: np.ndarray, value: np.ndarray | float, margins: Sequence[tuple[int, int]], spacings: Sequence[int]
) -> np.ndarray:
    config = [(before, after, spacing - 1) for (before, after), spacing in zip(margins, spacings, strict=True)]
    return pad(x, value, padding_config=config) if any(map(any, config)) else x


def taps(
    window: Sequence[int], gaps: Sequence[int], strides: Sequence[int], counts: Sequence[int]
) -> Iterator[tuple[Any, ...]]:
    """For each element of the window in turn, the slices that pick it out of all `counts` windows."""
    by_axis = [
        [slice(at * gap, at * gap + (count - 1) * stride + 1, stride) for at in range(width)]
        for width, gap, stride, count in zip(window, gaps, strides, counts, strict=True)
    ]
    return itertools.product(*by_axis)


@chooses("reduce_window_sum", "reduce_window_max", "reduce_window_min", is_arithmetic=True, nanoseconds=1.2)
def _reduce_window(equation: Equation) -> Function:
    combine = {"sum": np.add, "max": np.maximum, "min": np.minimum}[equation.name[-3:]]

    def reduce_window(
        x: np.ndarray,
        *,
        window_dimensions: Sequence[int],
        window_strides: Sequence[int],
        padding: Margins,
        base_dilation: Sequence[int],
        window_dilation: Sequence[int],
        result_shape: Sequence[int],
    ) -> np.ndarray:
        if 0 in result_shape:
            return np.empty(result_shape, x.dtype)
        y = padded(x, neutral(combine, x.dtype), padding, base_dilation)
        # A window is a product of intervals, so its axes are reduced one after another.
        for axis, sizes in enumerate(
            zip(window_dimensions, window_dilation, window_strides, result_shape, strict=True)
        ):
            width, gap, stride, count = sizes
            before = (slice(None),) * axis
            if width > _MOST_PASSES:
                views = np.lib.stride_tricks.sliding_window_view(y, (width - 1) * gap + 1, axis)
                index: Any = *before, slice(0, count * stride, stride), ..., slice(0, None, gap)
                y = combine.reduce(views[index], -1, y.dtype)
                continue
            first, *others = (y[before + tap] for tap in taps([width], [gap], [stride], [count]))
            y = combine(first, others[0]) if others else first
            for other in others[1:]:
                combine(y, other, out=y)
        return copied(y) if np.may_share_memory(x, y) else y

    return reduce_window


@chooses("select_and_scatter_add", is_arithmetic=True, nanoseconds=6)
def _select_and_scatter_add(equation: Equation) -> Function:
    """The gradient of a window's extreme, which goes to the first of a tie."""
    combine = np.maximum if equation.params["select_prim"].name == "ge" else np.minimum

    def scatter(
        seeds: np.ndarray,
        x: np.ndarray,
        *,
        window_dimensions: Sequence[int],
        window_strides: Sequence[int],
        padding: Margins,
    ) -> np.ndarray:
        if not seeds.size:
            return np.zeros(x.shape, x.dtype)
        ones, zero = (1,) * x.ndim, np.zeros((), x.dtype)
        wide = padded(x, neutral(combine, x.dtype), padding, ones)
        places = list(taps(window_dimensions, ones, window_strides, seeds.shape))
        elements = [copied(wide[place]) for place in places]
        extreme = copied(elements[0])
        for element in elements[1:]:
            combine(extreme, element, out=extreme)
        if np.isnan(extreme).any():
            raise NoNumpyForm("the extreme of a window that holds a NaN")
        result, is_open = np.zeros_like(wide, order="C" if 0 in wide.strides else "K"), np.ones_like(extreme, bool)
        for place, element in zip(places, elements, strict=True):
            wins = element == extreme
            wins &= is_open
            is_open ^= wins
            result[place] += select(wins, zero, seeds)
        return padded(result, 0, [(-before, -after) for before, after in padding], ones)

    return scatter
