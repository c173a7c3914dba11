"""Lists of tensors whose length, and whose items' shapes, are known only at run time.

A list is a flat buffer and a table. Row `i` of the table is item `i`: its offset in the buffer, its rank and its
sizes. The host keeps the table. The buffer doubles when it is full, so a growing list compiles rarely.
"""

from __future__ import annotations

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from dualmode.ops.registry import register

#: The offset, the rank, and up to nine sizes.
TABLE_WIDTH = 11
_MIN_CAPACITY = 256


def _positions(row: np.ndarray) -> np.ndarray:
    if row[1] < 0:
        raise IndexError("an item of the list is read that was never written.")
    shape = row[2 : 2 + row[1]].tolist()
    return row[0] + np.arange(math.prod(shape), dtype=np.int64).reshape(shape)


def _row_number(table: np.ndarray, index: np.ndarray) -> int:
    if not -len(table) <= index.item() < len(table):
        raise IndexError(f"index {index.item()} is out of range for a list of {len(table)} items.")
    return index.item() % len(table)


@register("list_reserve", differentiable=False, on_host=True)
def list_reserve(
    table: np.ndarray, index: np.ndarray, shape: np.ndarray, *, may_grow: bool
) -> tuple[np.ndarray, np.ndarray, np.int64]:
    """The table with room for an item of `shape` at `index`, that room's positions, and the buffer's capacity."""
    number = index.item() if may_grow and index.item() >= 0 else _row_number(table, index)
    end = max((row[0] + math.prod(row[2 : 2 + row[1]]) for row in table.tolist() if row[1] >= 0), default=0)
    table = np.concatenate([table, np.full((max(0, number + 1 - len(table)), TABLE_WIDTH), -1, np.int64)])
    table[number, : 2 + len(shape)] = [end, len(shape), *shape]
    where = _positions(table[number]).ravel()
    return table, where, np.int64(max(_MIN_CAPACITY, 1 << int(end + where.size).bit_length()))


list_reserve.infers(lambda *inputs, may_grow: [((None, TABLE_WIDTH), np.int64), ((None,), np.int64), ((), np.int64)])


@register("list_store")
def list_store(buffer: Array, where: Array, item: Array, *, capacity: int) -> Array:
    grown = jnp.pad(buffer, (0, max(0, capacity - buffer.shape[0])))
    return grown.at[where].set(item.ravel(), unique_indices=True)


list_store.infers(lambda buffer, *others, capacity: [((None,), buffer.dtype)])


@register("list_item", differentiable=False, on_host=True)
def list_item(table: np.ndarray, index: np.ndarray, *, forecast: tuple[int | None, ...]) -> np.ndarray:
    """Where the elements of one item are, in its shape."""
    return _positions(table[_row_number(table, index)])


list_item.infers(lambda table, index, *, forecast: [(forecast, np.int64)])


@register("list_joined", differentiable=False, on_host=True)
def list_joined(
    table: np.ndarray, *, axis: int, stacks: bool, forecast: tuple[int | None, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Where the elements of all items are, stacked or concatenated, and how much of `axis` each item takes."""
    if not len(table):
        raise ValueError("the list is empty, so there is nothing to join.")
    items = [np.expand_dims(_positions(row), axis) if stacks else _positions(row) for row in table]
    return np.concatenate(items, axis), np.array([item.shape[axis] for item in items], np.int64)


list_joined.infers(lambda table, *, forecast, **attrs: [(forecast, np.int64), (table.shape[:1], np.int64)])


@register("list_load")
def list_load(buffer: Array, where: Array) -> Array:
    return buffer.at[where].get(unique_indices=True, mode="promise_in_bounds")


list_load.infers(lambda buffer, where: [(where.shape, buffer.dtype)])
