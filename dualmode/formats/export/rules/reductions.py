"""Reductions, running totals and orders."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, formulas
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Value
from dualmode.foundation.dtypes import numpy_dtype


def widened(x: Value) -> Value:
    return ops.cast(x, np.float32) if x.is_float and x.dtype.itemsize < 4 else x


def _reduce(kind: str, x: Value, *, axes: Sequence[int] | None, keepdim: bool) -> Value:
    found = ops.reduced(kind, widened(x), axes, keepdim)
    if kind == "Mean" and x.ndim:  # of no elements it is NaN, where a runtime may give 0
        count = ops.product(ops.size(x, axis) for axis in (range(x.ndim) if axes is None else axes))
        found = found if isinstance(count, int) and count else found + 0 / ops.as_value(count, found.dtype)
    return ops.cast(found, x.dtype)


for _name, _kind in {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min"}.items():
    writes(_name)(functools.partial(_reduce, _kind))
writes("any")(lambda x, *, axes, keepdim: ops.any_of(x, axes, keepdim))
writes("all")(lambda x, *, axes, keepdim: ops.all_of(x, axes, keepdim))


@writes("variance")
def _variance(x: Value, *, axes: Sequence[int] | None, keepdim: bool, correction: float) -> Value:
    wide = widened(x)
    centered = wide - ops.reduced("Mean", wide, axes, True)
    count = ops.product(ops.sizes(x) if axes is None or not x.ndim else (ops.size(x, axis) for axis in axes))
    freedom = ops.as_value(count, wide.dtype) - correction
    spread = ops.reduced("Sum", centered * centered, axes, keepdim) / freedom
    return ops.cast(ops.where(freedom > 0, spread, np.nan), x.dtype)


def _position(kind: str, x: Value, *, axis: int | None, keepdim: bool, dtype: str) -> Value:
    is_flat = axis is None or not x.ndim
    axes = range(x.ndim) if axis is None or is_flat else [operator.index(axis)]
    found = ops.position_of(kind, ops.ravel(x), 0) if is_flat else ops.position_of(kind, x, *axes)
    return ops.cast(ops.unsqueeze(found, axes) if keepdim else found, numpy_dtype(dtype))


writes("argmax")(functools.partial(_position, "Max"))
writes("argmin")(functools.partial(_position, "Min"))


@writes("equal_all")
def _equal_all(x: Value, y: Value) -> Value:
    if x.ndim != y.ndim:
        return ops.as_value(False, bool)
    is_alike = ops.all_of(ops.equal(ops.pack(ops.sizes(x)), ops.pack(ops.sizes(y))))
    return control.branch(is_alike, lambda: [ops.all_of(ops.equal(ops.ravel(x), ops.ravel(y)))], lambda: [is_alike])[0]


@writes("cumsum")
def _cumsum(x: Value, *, axis: int | None) -> Value:
    if axis is None:
        return ops.cumsum(ops.ravel(x), 0)
    return ops.cumsum(x, operator.index(axis)) if x.ndim else x


@writes("difference")
def _difference(x: Value, *, order: int, axis: int) -> Value:
    for _ in range(order):
        later, earlier = ops.sliced(x, {axis: (1, ops.END, 1)}), ops.sliced(x, {axis: (0, -1, 1)})
        x = later ^ earlier if x.dtype == bool else later - earlier
    return x


@writes("argsort")
def _argsort(x: Value, *, axis: int, descending: bool) -> Value:
    return ops.order(x, operator.index(axis), descending) if x.ndim else ops.as_value(0)


@writes("sort")
def _sort(x: Value, *, axis: int, descending: bool) -> Value:
    return ops.take_along(x, ops.order(x, axis, descending), axis) if x.ndim else x


@writes("topk")
def _topk(x: Value, *, k: Dim, axis: int, largest: bool) -> tuple[Value, Value]:
    if not x.ndim:
        return x, ops.as_value(0)
    positions = ops.order(x, axis, largest, count=k)
    return ops.take_along(x, positions, axis), positions


@writes("kthvalue")
def _kthvalue(x: Value, *, k: Dim, axis: int, keepdim: bool) -> list[Value]:
    parts = _topk(x, k=k, axis=axis, largest=False)
    return [ops.gather(each, ops.as_value([-1] if keepdim else -1), axis) if x.ndim else each for each in parts]


@writes("logsumexp")
def _logsumexp(x: Value, *, axes: Sequence[int] | None, keepdim: bool) -> Value:
    peak = ops.reduced("Max", x, axes, True)
    peak = ops.where(formulas.isfinite(peak), peak, 0)
    total = formulas.log(ops.reduced("Sum", formulas.exp(x - peak), axes, True)) + peak
    return total if keepdim or not x.ndim else ops.squeeze(total, range(x.ndim) if axes is None else axes)
