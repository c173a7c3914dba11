"""Products and sliding windows."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import formulas
from dualmode.formats.export.primitives.layout import spread
from dualmode.formats.export.primitives.table import dim, dims, primitive
from dualmode.formats.export.values import Dim, Operand, Unwritable, Value
from dualmode.runtime.interpreter.equations import Term


@primitive("dot_general")
def _dot_general(x: Value, y: Value, *, dimension_numbers: jax.lax.DotDimensionNumbers, result: Term) -> Value:
    def matrices(each: Value, summed: Sequence[int], batch: Sequence[int], is_left: bool) -> Value:
        free, sizes = [axis for axis in range(each.ndim) if axis not in (*summed, *batch)], ops.sizes(each)
        groups = (batch, free, summed) if is_left else (batch, summed, free)
        turned = ops.transpose(ops.cast(each, result.dtype), [axis for group in groups for axis in group])
        return ops.reshape(turned, [ops.product(sizes[axis] for axis in group) for group in groups])

    summed, batch = dimension_numbers
    product = ops.matmul(matrices(x, summed[0], batch[0], True), matrices(y, summed[1], batch[1], False))
    return ops.reshape(product, dims(result.shape))


def _shifts(
    x: Value, window: Sequence[object], strides: Sequence[int], dilations: Sequence[int], counts: Sequence[Dim]
) -> Iterator[tuple[tuple[int, ...], Value]]:
    """For each element of the window, what it reads at every place. The arguments are for the last axes."""
    for place in np.ndindex(*map(operator.index, dims(window))):
        axes = zip(range(-len(place), 0), place, dilations, strides, counts, strict=True)
        spans = {
            axis: (at * step, at * step + (count - 1) * stride + 1, stride) for axis, at, step, stride, count in axes
        }
        yield place, ops.sliced(x, spans)


def _padded(x: Value, padding: Sequence[tuple[object, object]], spacings: Sequence[int], number: Operand) -> Value:
    for axis, spacing in enumerate(spacings, x.ndim - len(spacings)):
        x = spread(x, axis, spacing - 1, number)
    return ops.pad(x, [*[(0, 0)] * (x.ndim - len(padding)), *((dim(a), dim(b)) for a, b in padding)], number)


def _window_reduction(
    combine: Callable[[Value, Value], Value], start: Callable[[np.dtype], Operand]
) -> Callable[..., Value]:
    def write(
        x: Value,
        *,
        window_dimensions: Sequence[object],
        window_strides: Sequence[int],
        padding: Sequence[tuple[object, object]],
        base_dilation: Sequence[int],
        window_dilation: Sequence[int],
        result: Term,
    ) -> Value:
        x = _padded(x, padding, base_dilation, start(x.dtype))
        shifts = _shifts(x, window_dimensions, window_strides, window_dilation, dims(result.shape))
        return functools.reduce(combine, (each for _, each in shifts))

    return write


primitive("reduce_window_sum")(_window_reduction(operator.add, lambda dtype: 0))
primitive("reduce_window_max")(_window_reduction(ops.maximum, formulas.lowest))
primitive("reduce_window_min")(_window_reduction(ops.minimum, formulas.highest))


@primitive("conv_general_dilated")
def _convolution(
    x: Value,
    weight: Value,
    *,
    window_strides: Sequence[int],
    padding: Sequence[tuple[object, object]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: jax.lax.ConvDimensionNumbers,
    feature_group_count: int,
    batch_group_count: int,
    result: Term,
) -> Value:
    """As one matrix product, for the dtypes in which a format has no convolution."""
    if batch_group_count != 1:
        raise Unwritable("it is the gradient of a convolution")
    of_x, of_weight, of_result = dimension_numbers
    x, weight = _padded(ops.transpose(x, of_x), padding, lhs_dilation, 0), ops.transpose(weight, of_weight)
    rows, channels, *counts = dims(result.shape[axis] for axis in of_result)
    columns = ops.stack([each for _, each in _shifts(x, weight.shape[2:], window_strides, rhs_dilation, counts)], 2)
    depth = ops.product(ops.sizes(weight)[1:])
    columns = ops.reshape(columns, [rows, feature_group_count, depth, ops.product(counts)])
    product = ops.matmul(ops.reshape(weight, [feature_group_count, -1, depth]), columns)
    return ops.transpose(ops.reshape(product, [rows, channels, *counts]), np.argsort(of_result).tolist())
