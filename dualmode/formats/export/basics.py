"""The basic ops, which every format must write, as functions in NumPy's manner.

Each `basic(...)` call below names one, with its inputs and attributes. Axes reach a format counted from the start.
Besides these there are the elementwise ones, named as in ONNX:

    Neg Abs Sign Floor Ceil Round Exp Log Sqrt Erf Sigmoid Tanh Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh
    IsNaN IsInf Not Add Sub Mul Div Mod Fmod Pow Max Min Equal Less LessOrEqual And Or Xor
    BitwiseAnd BitwiseOr BitwiseXor

Round sends ties to the even side. On integers Div truncates, and Mod has the divisor's sign. Fmod is C's, on floats.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dualmode.formats.export.values import (
    Dim,
    Dims,
    Margins,
    Operand,
    Pair,
    Shape,
    Value,
    broadcast_shape,
    building,
    constant,
    elementwise,
)
from dualmode.foundation.sizes import object_array

#: As a slice's stop. Paddle's attributes hold 32 bits.
END = 2**31 - 1


def basic(
    kind: str, inputs: Sequence[Value], shape: Iterable[object], dtype: DTypeLike | None = None, **attrs: object
) -> Value:
    fixed: Shape = tuple(each if type(each) is int else None for each in shape)
    return building.get().basic(kind, inputs, fixed, inputs[0].dtype if dtype is None else dtype, **attrs)


def as_value(number: Operand | Sequence[float], dtype: DTypeLike = np.int64) -> Value:
    return cast(number, dtype) if isinstance(number, Value) else constant(number, dtype)


def as_dim(value: Value) -> Dim:
    """A Value of one element, as a size."""
    if value.known is not None:
        return int(value.known.item())
    return cast(reshape(value, ()), np.int64) if value.items is None else value.items.item()


def from_start(axes: Iterable[int], ndim: int) -> tuple[int, ...]:
    return tuple(operator.index(axis) % max(ndim, 1) for axis in axes)


def size(x: Value, axis: int) -> Dim:
    axis %= x.ndim
    if (fixed := x.shape[axis]) is not None:
        return fixed
    once, x = building.get().once, x.real if isinstance(x, Pair) else x
    return once((x, axis), lambda: gather(once(x, lambda: basic("Shape", [x], [x.ndim], np.int64)), axis, 0))


def sizes(x: Value) -> list[Dim]:
    return [size(x, axis) for axis in range(x.ndim)]


def product(dims: Iterable[Dim]) -> Dim:
    ordered = sorted(dims, key=lambda each: isinstance(each, Value))
    return functools.reduce(operator.mul, ordered, 1)


def pack(dims: Sequence[Dim]) -> Value:
    """A vector of sizes, which keeps them in its `items`."""
    if not any(isinstance(each, Value) for each in dims):
        return constant(dims, np.int64)
    pieces = [unsqueeze(as_value(each), [0]) for each in dims]
    vector = concat(pieces, 0)
    vector.items = object_array(dims, [len(dims)])
    return vector


def cast(x: Value, dtype: DTypeLike) -> Value:
    if x.dtype == dtype:
        return x
    return constant(x.known, dtype) if x.known is not None else basic("Cast", [x], x.shape, dtype)


def equal(x: Operand, y: Operand) -> Any:
    """Like the next two, this gives a Python value for two of them."""
    return elementwise("Equal", x, y) if isinstance(x, Value) or isinstance(y, Value) else x == y


def maximum(x: Any, y: Any) -> Any:
    return elementwise("Max", x, y) if isinstance(x, Value) or isinstance(y, Value) else max(x, y)


def minimum(x: Any, y: Any) -> Any:
    return elementwise("Min", x, y) if isinstance(x, Value) or isinstance(y, Value) else min(x, y)


def clamp(x: Operand, low: Operand, high: Operand) -> Any:
    return minimum(maximum(x, low), high)


def where(condition: Value | bool, x: Operand, y: Operand, dtype: DTypeLike = np.int64) -> Any:
    """`dtype` is for when both choices are numbers."""
    if not isinstance(condition, Value):
        return x if condition else y
    dtype = next((each.dtype for each in (x, y) if isinstance(each, Value)), dtype)
    x, y = as_value(x, dtype), as_value(y, dtype)
    shape = broadcast_shape(condition.shape, x.shape, y.shape)
    if condition.known is not None and condition.known.size == 1:
        chosen, other = (x, y) if condition.known.item() else (y, x)
        if chosen.shape == shape and set(other.shape) <= {1}:
            return chosen
    return basic("Where", [condition, x, y], shape, dtype)


def reshape(x: Value, dims: Sequence[Dim]) -> Value:
    """One size may be -1. A 0 is a real size."""
    dims = list(dims)
    opened = [at for at, each in enumerate(dims) if isinstance(each, Value) or each == -1]
    rest = math.prod(each for at, each in enumerate(dims) if at not in opened)
    if len(opened) == 1 and rest:
        dims[opened[0]] = -1 if None in x.shape else math.prod(x.shape) // rest  # type: ignore[arg-type]
    shape = tuple(each if type(each) is int and each >= 0 else None for each in dims)
    if shape == x.shape and shape.count(None) <= 1 and rest:
        return x
    return basic("Reshape", [x, pack(dims)], shape)


def ravel(x: Value) -> Value:
    return reshape(x, [-1])


def expand(x: Value, dims: Sequence[Dim]) -> Value:
    """`dims` is the whole shape of the result."""
    if len(dims) == x.ndim and all(size(x, at) is each or x.shape[at] == each for at, each in enumerate(dims)):
        return x
    return basic("Expand", [x, pack(dims)], dims)


def full(dims: Sequence[Dim], number: Operand, dtype: DTypeLike) -> Value:
    return expand(as_value(number, dtype), dims)


def broadcast_sizes(*xs: Value) -> list[Dim]:
    shape, dims = broadcast_shape(*(x.shape for x in xs)), list[Dim]()
    for axis in range(-len(shape), 0):
        opened = dict.fromkeys(size(x, axis) for x in xs if x.ndim >= -axis and x.shape[axis] is None)
        fixed = shape[axis]
        dims.append(functools.reduce(lambda a, b: where(equal(a, 1), b, a), opened) if fixed is None else fixed)
    return dims


def squeeze(x: Value, axes: Iterable[int]) -> Value:
    axes = tuple(sorted(from_start(axes, x.ndim)))
    shape = [each for axis, each in enumerate(x.shape) if axis not in axes]
    return basic("Squeeze", [x], shape, axes=axes) if axes else x


def unsqueeze(x: Value, axes: Iterable[int]) -> Value:
    """`axes` are positions in the result."""
    axes = tuple(axes)
    axes, old = tuple(sorted(from_start(axes, x.ndim + len(axes)))), iter(x.shape)
    shape = [1 if axis in axes else next(old) for axis in range(x.ndim + len(axes))]
    return basic("Unsqueeze", [x], shape, axes=axes) if axes else x


def along(vector: Value, axis: int, ndim: int) -> Value:
    """A vector, shaped to broadcast along one axis of `ndim`."""
    return unsqueeze(vector, [each for each in range(ndim) if each != axis])


def transpose(x: Value, perm: Iterable[int]) -> Value:
    perm = from_start(perm, x.ndim)
    return x if perm == tuple(range(x.ndim)) else basic("Transpose", [x], [x.shape[at] for at in perm], perm=perm)


def move_axes(x: Value, source: Iterable[int], destination: Iterable[int]) -> Value:
    source, destination = from_start(source, x.ndim), from_start(destination, x.ndim)
    others = iter(axis for axis in range(x.ndim) if axis not in source)
    return transpose(x, [source[destination.index(at)] if at in destination else next(others) for at in range(x.ndim)])


def flip(x: Value, axes: Iterable[int]) -> Value:
    axes = tuple(sorted(set(from_start(axes, x.ndim))))
    return basic("Flip", [x], x.shape, axes=axes) if axes and x.ndim else x


def concat(xs: Sequence[Value], axis: int) -> Value:
    axis %= xs[0].ndim
    xs = [x for x in xs if x.shape[axis] != 0] or xs[:1]
    columns: list[Any] = list(zip(*(x.shape for x in xs), strict=True))
    shape = [next((each for each in column if each is not None), None) for column in columns]
    shape[axis] = None if None in columns[axis] else sum(columns[axis])
    return xs[0] if len(xs) == 1 else basic("Concat", xs, shape, axis=axis)


def stack(xs: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(x, [axis]) for x in xs], axis)


def sliced(x: Value, spans: dict[int, tuple[Dim, Dim, int]]) -> Value:
    """Python's slices by axis, as start, stop and a positive step."""
    shape, kept = list(x.shape), {}
    for axis, (start, stop, step) in spans.items():
        axis, old = axis % x.ndim, x.shape[axis]
        if isinstance(start, Value) or isinstance(stop, Value) or old is None:
            shape[axis], is_whole = None, (start, stop, step) == (0, END, 1)
        else:
            start, stop, _ = slice(start, stop).indices(old)
            shape[axis] = len(range(start, stop, step))
            is_whole = shape[axis] == old
        if not is_whole:
            kept[axis] = [
                each if isinstance(each, Value) else max(-END, min(each, END)) for each in (start, stop, step)
            ]
    if not kept:
        return x
    starts, stops, steps = zip(*kept.values(), strict=True)
    return basic("Slice", [x, pack(starts), pack(stops)], shape, axes=tuple(kept), steps=steps)


def span(x: Value, axis: int, start: Dim, length: Dim) -> Value:
    """A slice that is known to be in range."""
    part = sliced(x, {axis: (start, start + length, 1)})
    if part is not x and isinstance(length, int):
        part.shape = tuple(length if at == axis % x.ndim else each for at, each in enumerate(part.shape))
    return part


def pad(x: Value, amounts: Sequence[tuple[Dim, Dim]], number: Operand = 0) -> Value:
    """`(before, after)` for every axis. A negative amount crops."""
    grown = [(maximum(before, 0), maximum(after, 0)) for before, after in amounts]
    if any(pair != (0, 0) for pair in grown):
        olds: Any = x.shape
        shape = [
            old + sum(pair) if all(type(each) is int for each in (old, *pair)) else None
            for old, pair in zip(olds, grown, strict=True)
        ]
        widths = pack([each for side in zip(*grown, strict=True) for each in side])
        x = basic("Pad", [x, widths, as_value(number, x.dtype)], shape)  # all the befores, and then all the afters
    cuts = [(maximum(-before, 0), minimum(after, 0)) for before, after in amounts]
    return sliced(x, {at: (a, END if b == 0 else size(x, at) + b, 1) for at, (a, b) in enumerate(cuts)})


def arange(count: Dim, dtype: DTypeLike = np.int64) -> Value:
    count = max(count, 0) if isinstance(count, int) else count
    return cast(basic("Range", [as_value(count)], [count]), dtype)


def gather(x: Value, index: Dim, axis: int) -> Value:
    """`np.take`. Here and in the next two, an index may be negative, and one out of range fails."""
    axis, index = axis % x.ndim, as_value(index)
    return basic("Gather", [x, index], [*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]], axis=axis)


def gather_nd(x: Value, index: Value) -> Value:
    return basic("GatherND", [x, as_value(index)], [*index.shape[:-1], *x.shape[index.shape[-1] :]])


def take_along(x: Value, index: Value, axis: int) -> Value:
    """On the other axes, `index` has the sizes of `x`."""
    return basic("GatherElements", [x, as_value(index)], index.shape, axis=axis % x.ndim)


def scatter(x: Value, positions: Value, updates: Value, reduce: str = "assign") -> Value:
    """On vectors, with no negative position. `reduce` is "assign" (the last wins), "add", "mul", "max" or "min"."""
    return basic("Scatter", [x, as_value(positions), updates], x.shape, reduce=reduce)


def reduced(kind: str, x: Value, axes: Iterable[int] | None = None, keepdims: bool = False) -> Value:
    """`kind` is "Sum", "Mean", "Prod", "Max" or "Min"."""
    axes = tuple(range(x.ndim) if axes is None or not x.ndim else sorted(from_start(axes, x.ndim)))
    shape = [1 if axis in axes else each for axis, each in enumerate(x.shape) if keepdims or axis not in axes]
    return basic(f"Reduce{kind}", [x], shape, axes=axes, keepdims=keepdims) if axes else x


def any_of(x: Value, axes: Iterable[int] | None = None, keepdims: bool = False) -> Value:
    x = cast(x, bool)
    return reduced("Sum", cast(x, np.int64), axes, keepdims) > 0 if x.ndim else x


def all_of(x: Value, axes: Iterable[int] | None = None, keepdims: bool = False) -> Value:
    x = cast(x, bool)
    return ~any_of(~x, axes, keepdims) if x.ndim else x


def position_of(kind: str, x: Value, axis: int) -> Value:
    """Of the first "Max" or "Min". The axis is dropped."""
    axis %= x.ndim
    return basic(f"Arg{kind}", [x], x.shape[:axis] + x.shape[axis + 1 :], np.int64, axis=axis)


def cumsum(x: Value, axis: int) -> Value:
    return basic("CumSum", [x], x.shape, axis=axis % x.ndim)


def order(x: Value, axis: int, descending: bool = False, count: Dim | None = None) -> Value:
    """The first `count` positions of a stable sort, in which NaN is the largest value."""
    axis = axis % x.ndim
    count = size(x, axis) if count is None else count
    keys = where(elementwise("IsNaN", x), np.inf, x) if x.is_float else x
    shape = [count if at == axis else each for at, each in enumerate(x.shape)]
    return basic("Order", [keys, pack([count])], shape, np.int64, axis=axis, descending=descending)


def nonzero(x: Value) -> Value:
    """[count, axes], for an `x` of at least one axis."""
    return basic("NonZero", [cast(x, bool)], [None, x.ndim], np.int64)


def matmul(x: Value, y: Value) -> Value:
    batch = broadcast_shape(x.shape[:-2], y.shape[:-2])
    return basic("MatMul", [x, y], [*batch, *x.shape[-2:-1], *(y.shape[-1:] if y.ndim > 1 else ())])


def softmax(x: Value, axis: int, in_logs: bool = False) -> Value:
    return basic("LogSoftmax" if in_logs else "Softmax", [x], x.shape, axis=axis % x.ndim)


def conv(
    x: Value,
    weight: Value,
    *bias: Value,
    strides: Sequence[int],
    pads: Margins,
    dilations: Sequence[int],
    groups: int,
) -> Value:
    """Here and in `pool`, channels come first, and `pads` has a `(before, after)` of fixed, positive numbers."""
    reaches = [(width - 1) * step + 1 for width, step in zip(sizes(weight)[2:], dilations, strict=True)]
    shape = [x.shape[0], weight.shape[0], *_places(x, reaches, strides, pads)]
    return basic("Conv", [x, weight, *bias], shape, strides=strides, pads=pads, dilations=dilations, groups=groups)


def conv_transpose(
    x: Value,
    weight: Value,
    *,
    strides: Sequence[int],
    pads: Margins,
    dilations: Sequence[int],
    groups: int,
) -> Value:
    """`pads` are cut off the result. The weight is `[in, out / groups, *window]`."""
    axes = zip(x.shape[2:], sizes(weight)[2:], strides, dilations, pads, strict=True)
    space = [n and (n - 1) * stride + (width - 1) * step + 1 - sum(cut) for n, width, stride, step, cut in axes]
    shape = [x.shape[0], size(weight, 1) * groups, *space]
    return basic("ConvTranspose", [x, weight], shape, strides=strides, pads=pads, dilations=dilations, groups=groups)


def pool(kind: str, x: Value, window: Dims, strides: Sequence[int], pads: Margins) -> Value:
    """`kind` is "Max" or "Average". Padding never counts, and is less than the window."""
    shape = [*x.shape[:2], *_places(x, window, strides, pads)]
    return basic(f"{kind}Pool", [x], shape, window=window, strides=strides, pads=pads)


def _places(x: Value, window: Dims, strides: Sequence[int], pads: Margins) -> list[Dim | None]:
    axes = zip(x.shape[2:], window, strides, pads, strict=True)
    return [n and (n + sum(pad) - width) // stride + 1 for n, width, stride, pad in axes]
