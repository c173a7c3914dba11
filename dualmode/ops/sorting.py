"""Ops that order elements. NaN is the largest value, and equal elements keep their order."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.ops.loops import with_jit
from dualmode.ops.registry import register
from dualmode.ops.row_rules import along_axis


def _order(x: Array, axis: int = -1, descending: bool = False) -> Array:
    return jnp.argsort(lax.stop_gradient(x), axis, descending=descending, dtype=jnp.int32)


def _pick(x: Array, axis: int, keepdim: bool, choose: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The values and positions that `choose` finds, given the array with `axis` last."""
    rows = jnp.moveaxis(jnp.atleast_1d(x), axis, -1)
    positions = choose(lax.stop_gradient(rows))

    def restore(found: Array) -> Array:
        if not keepdim:
            return found[..., 0]
        return jnp.moveaxis(found, -1, axis) if x.ndim else found.reshape(())

    return restore(jnp.take_along_axis(rows, positions, -1)), restore(positions.astype(jnp.int64))


def _check_rank(k: int, rows: Array, least: int) -> None:
    if not least <= k <= rows.shape[-1]:
        raise ValueError(f"k must be from {least} to the size of the axis, {rows.shape[-1]}, but it is {k}.")


@register("sort", rows_independent=along_axis)
def sort(x: Array, *, axis: int, descending: bool) -> Array:
    return jnp.sort(jnp.atleast_1d(x), axis, descending=descending).reshape(x.shape)


@register("argsort", differentiable=False, rows_independent=along_axis)
def argsort(x: Array, *, axis: int, descending: bool) -> Array:
    axis = normalize_axis_index(axis, max(x.ndim, 1))
    return _order(jnp.atleast_1d(x), axis, descending).astype(jnp.int64).reshape(x.shape)


@register("topk", rows_independent=along_axis)
def topk(x: Array, *, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    def choose(rows: Array) -> Array:
        _check_rank(k, rows, least=0)
        if not jnp.issubdtype(rows.dtype, jnp.floating):
            return lax.top_k(rows if largest else ~rows, k)[1]
        # XLA orders NaN by its sign bit, which arithmetic leaves arbitrary, and puts -0 below 0.
        keys = jnp.where(jnp.isnan(rows), jnp.nan, jnp.where(rows == 0, 0, rows))
        return lax.top_k(keys if largest else -keys, k)[1]

    return _pick(x, axis, True, choose)


@register("kthvalue")
def kthvalue(x: Array, *, k: int, axis: int, keepdim: bool) -> tuple[Array, Array]:
    def choose(rows: Array) -> Array:
        _check_rank(k, rows, least=1)
        return _order(rows)[..., k - 1 : k]

    return _pick(x, axis, keepdim, choose)


@register("mode")
def mode(x: Array, *, axis: int, keepdim: bool) -> tuple[Array, Array]:
    """The smallest of the commonest values, at its last position."""

    def choose(rows: Array) -> Array:
        order, last = _order(rows), rows.ndim - 1
        ordered = jnp.take_along_axis(rows, order, -1)
        steps = lax.broadcasted_iota(jnp.int32, rows.shape, last)
        run_starts = lax.cummax(jnp.where(ordered != jnp.roll(ordered, 1, -1), steps, 0), last)
        return jnp.take_along_axis(order, lax.argmax(steps - run_starts, last, jnp.int32)[..., None], -1)

    return _pick(x, axis, keepdim, choose)


@register("lower_median")
def lower_median(x: Array, *, axis: int, keepdim: bool, skip_nan: bool) -> tuple[Array, Array]:
    def choose(rows: Array) -> Array:
        size = rows.shape[-1]
        _check_rank(1, rows, least=1)
        count = jnp.sum(~jnp.isnan(rows), -1, keepdims=True, dtype=jnp.int32)
        middle = jnp.maximum(count - 1, 0) // 2
        # The first NaN comes right after the numbers.
        return jnp.take_along_axis(_order(rows), middle if skip_nan else jnp.where(count < size, count, middle), -1)

    return _pick(x, axis, keepdim, choose)


@register("searchsorted", differentiable=False)
def searchsorted(sequence: Array, values: Array, *, right: bool) -> Array:
    def search(row: Array, wanted: Array) -> Array:
        return with_jit(jnp.searchsorted)(row, wanted, "right" if right else "left", method="scan_unrolled")

    if not sequence.ndim or (sequence.ndim > 1 and sequence.shape[:-1] != values.shape[:-1]):
        raise ValueError("the sorted sequence must be 1-D, or match the values in all axes but the last.")
    for _ in range(sequence.ndim - 1):
        search = jax.vmap(search)
    return search(sequence, values).astype(jnp.int64)


@register("isin", differentiable=False)
def isin(x: Array, candidates: Array) -> Array:
    if not candidates.size:
        return jnp.zeros(x.shape, bool)
    ordered = jnp.sort(candidates.ravel())
    return jnp.take(ordered, with_jit(jnp.searchsorted)(ordered, x, method="scan_unrolled"), mode="clip") == x
