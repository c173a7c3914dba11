"""Ops that give a copy of a tensor with some of its elements replaced."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.dtypes import is_inexact
from dualmode.foundation.sizes import at_least, describe
from dualmode.ops.extremes import settled
from dualmode.ops.gathering import from_start, indices_in_range, place_of
from dualmode.ops.registry import register
from dualmode.ops.shaping import as_subscript, subscript

REDUCTIONS = ("assign", "add", "mul", "mean", "amax", "amin")


def _fitted(values: Array, shape: Sequence[int]) -> Array:
    """Broadcast as an assignment does, which also drops leading axes of size 1."""
    pairs = zip(values.shape[::-1], (*shape[::-1], *[1] * values.ndim), strict=False)
    if any(size not in (1, wanted) for size, wanted in pairs):
        raise ValueError(f"a value of shape {describe(values.shape)} does not fit a selection of {describe(shape)}.")
    return jnp.broadcast_to(values.reshape(values.shape[max(values.ndim - len(shape), 0) :]), shape)


@register("put_subscript", precision="kept")
def put_subscript(x: Array, values: Array, *, index: tuple[object, ...]) -> Array:
    """Replaces what `subscript` reads."""
    return x.at[as_subscript(index)].set(_fitted(values, subscript.kernel(x, index=index).shape))


@register("put_window", precision="kept")
def put_window(
    x: Array, values: Array, *starts: Array, axes: tuple[int, ...], lengths: tuple[int | None, ...]
) -> Array:
    """Replaces what `window` reads."""
    axes = tuple(map(operator.index, axes))  # a symbolic one would be looked up in vain
    spans, corner = dict(zip(axes, lengths, strict=True)), dict(zip(axes, starts, strict=True))
    block = [spans.get(axis, size) for axis, size in enumerate(x.shape)]
    values = _fitted(values, [size for size in block if size is not None])
    values = values.reshape([1 if size is None else size for size in block])
    return lax.dynamic_update_slice(x, values, [corner.get(axis, jnp.int64(0)) for axis in range(x.ndim)])


def _along_rows(vector: Array, table: Array) -> Array:
    return vector.reshape(-1, *[1] * (table.ndim - 1))


def _assign(table: Array, rows: Array, values: Array) -> Array:
    """The last write to a row wins. XLA would leave the choice to the device."""
    if at_least(rows.shape[0], 2):
        turns = jnp.arange(rows.shape[0])
        last = jnp.zeros(table.shape[0], turns.dtype).at[rows].max(turns, mode="drop")
        rows = jnp.where(last[rows] == turns, rows, table.shape[0] + turns)
    return table.at[rows].set(values, mode="drop", unique_indices=True)


def _multiply(table: Array, rows: Array, values: Array) -> Array:
    """By running products within each row, since JAX has no gradient for a scattered product with repeats."""

    def combine(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return right[0], jnp.where(left[0] == right[0], left[1] * right[1], right[1])

    rows, order = lax.sort_key_val(rows, jnp.arange(rows.shape[0]))
    _, products = lax.associative_scan(combine, (_along_rows(rows, table), values[order]))
    return table * _assign(jnp.ones_like(table), rows, products)


def _reduce(table: Array, rows: Array, values: Array, reduce: str, include_self: bool) -> Array:
    if reduce == "assign":
        return _assign(table, rows, values)
    if not include_self:
        table = table.at[rows].set(jnp.asarray(_neutral(reduce, table.dtype), table.dtype), mode="drop")
    if reduce == "mul":
        return _multiply(table, rows, values)
    if reduce in ("amax", "amin"):
        table, values = settled(table), settled(values)
    at: Any = table.at[rows]
    result = {"add": at.add, "mean": at.add, "amax": at.max, "amin": at.min}[reduce](values, mode="drop")
    if reduce != "mean":
        return result
    counts = jnp.full(table.shape[0], int(include_self)).at[rows].add(1, mode="drop")
    counts = _along_rows(jnp.maximum(counts, 1), table)
    return (result / counts if is_inexact(table.dtype) else result // counts).astype(table.dtype)


def _neutral(reduce: str, dtype: NumpyDType) -> float:
    if reduce not in ("amax", "amin"):
        return int(reduce == "mul")
    low, high = (-math.inf, math.inf) if is_inexact(dtype) else (jnp.iinfo(dtype).min, jnp.iinfo(dtype).max)
    return low if reduce == "amax" else high


@register("put_at")
def put_at(x: Array, values: Array, *indices: Array, axes: tuple[int, ...], reduce: str, include_self: bool) -> Array:
    """Replaces what `read_at` reads, or combines it with `values` by one of `REDUCTIONS`."""
    front = jnp.moveaxis(x, axes, range(len(axes)))
    sizes, rest = front.shape[: len(axes)], front.shape[len(axes) :]
    rows = jnp.zeros((), jnp.int64)
    for index, size in zip(indices, sizes, strict=True):
        rows = rows * size + from_start(index, size)
    place = place_of(axes)
    values = _fitted(values, (*rest[:place], *rows.shape, *rest[place:]))
    if x.size == 0 or rows.size == 0:
        return x
    values = jnp.moveaxis(values, range(place, place + rows.ndim), range(rows.ndim)).reshape(rows.size, *rest)
    table = _reduce(front.reshape(math.prod(sizes), *rest), rows.ravel(), values, reduce, include_self)
    return jnp.moveaxis(table.reshape(front.shape), range(len(axes)), axes)


put_at.checks(lambda x, values, *indices, axes, **attrs: indices_in_range(x, *indices, axes=axes))

for _op in (put_subscript, put_window, put_at):
    _op.infers(lambda x, *operands, **attrs: [(x.shape, x.dtype)])


@put_window.folds
def _put_sizes(
    x: np.ndarray, values: np.ndarray, *starts: np.ndarray, axes: object, lengths: object
) -> np.ndarray | None:
    if x.ndim != 1 or lengths != (None,) or values.size != 1:
        return None
    x = x.copy()
    x[starts[0].item()] = values.item()
    return x
