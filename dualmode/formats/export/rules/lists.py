"""Lists of tensors, as the buffer and the table that `ops.lists` describes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode.core.tensor_list import Forecast
from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, running
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Value
from dualmode.ops.lists import TABLE_WIDTH


def _column(table: Value, at: int) -> Value:
    return ops.gather(table, at, -1)


def _require_rank(rows: Value, rank: int) -> None:
    control.require(ops.equal(_column(rows, 1), rank), "an item of a list was never written, or has another rank")


@writes("list_reserve")
def _list_reserve(table: Value, index: Value, shape: Value, *, may_grow: bool) -> list[Value]:
    count, number, rank = ops.size(table, 0), ops.as_dim(index), ops.size(shape, 0)
    control.require(ops.as_value(number) >= -count, "an index is out of range for a list")
    control.require(may_grow or ops.as_value(number) < count, "an index is out of range for a list")
    number = ops.where(number < 0, number + count, number)
    table = ops.pad(table, [(0, ops.maximum(number + 1 - count, 0)), (0, 0)], -1)
    is_size = ops.arange(TABLE_WIDTH - 2) < ops.sliced(table, {1: (1, 2, 1)})
    elements = ops.reduced("Prod", ops.where(is_size, ops.sliced(table, {1: (2, TABLE_WIDTH, 1)}), 1), [1])
    end = ops.reduced("Max", ops.where(_column(table, 1) < 0, 0, _column(table, 0) + elements))
    row = ops.pad(ops.concat([ops.pack([end, rank]), shape], 0), [(0, TABLE_WIDTH - 2 - rank)], -1)
    table = ops.where(ops.unsqueeze(ops.equal(ops.arange(ops.size(table, 0)), number), [1]), row, table)
    length = ops.product(ops.as_dim(ops.gather(shape, at, 0)) for at in range(rank))
    return [table, ops.arange(length) + end, end + length]


@writes("list_store")
def _list_store(buffer: Value, where: Value, item: Value, *, capacity: Dim) -> Value:
    """A new item always goes after all the others."""
    flat = ops.ravel(item)
    return ops.concat([ops.span(buffer, 0, 0, capacity - ops.size(flat, 0)), flat], 0)


def _sizes(row: Value, forecast: Sequence[int | None]) -> list[Dim]:
    """A forecast is of the items written before it was made, so the table has the last word."""
    dims: list[Dim] = [_column(row, 2 + at) for at in range(len(forecast))]
    for size, expected in zip(dims, forecast, strict=True):
        control.require_equal(size, size if expected is None else expected, "an item of a list has another shape")
    return [size if expected is None else expected for size, expected in zip(dims, forecast, strict=True)]


@writes("list_item")
def _list_item(table: Value, index: Value, *, forecast: Forecast) -> Value:
    row = ops.gather(table, ops.as_dim(index), 0)
    _require_rank(row, len(forecast))
    dims = _sizes(row, forecast)
    return ops.reshape(ops.arange(ops.product(dims)) + _column(row, 0), dims)


@writes("list_joined")
def _list_joined(table: Value, *, axis: int, stacks: bool, forecast: Forecast) -> list[Value]:
    axis, first, count = axis % len(forecast), ops.gather(table, 0, 0), ops.size(table, 0)
    of_item = [each for at, each in enumerate(forecast) if at != axis or not stacks]
    _require_rank(table, len(of_item))
    dims = _sizes(first, of_item)
    for at, size in enumerate(dims):
        if stacks or at != axis:
            control.require(ops.equal(_column(table, 2 + at), size), "the items of a list cannot be joined")
    before, after = dims[:axis], dims[axis + (not stacks) :]
    parts = ops.full([count], 1, np.int64) if stacks else _column(table, 2 + axis)
    owners = ops.arange(count) if stacks else running.owners(parts)
    offset, part, start = (
        ops.gather(each, owners, 0) for each in (_column(table, 0), parts, ops.cumsum(parts, 0) - parts)
    )
    total, inner = ops.size(owners, 0), ops.product(after)
    lines = (ops.unsqueeze(ops.arange(ops.product(before)), [1]) * part + ops.arange(total) - start) * inner + offset
    return [ops.reshape(ops.unsqueeze(lines, [2]) + ops.arange(inner), [*before, total, *after]), parts]


@writes("list_load")
def _list_load(buffer: Value, where: Value) -> Value:
    return ops.gather(buffer, where, 0)
