"""Work on some rows of a table that costs by those rows. A row number past the end stands for no row."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops.registry import register

if TYPE_CHECKING:
    from dualmode.ir.lowering import Stage


@register("merge_rows", differentiable=False)
def merge_rows(rows: Array, values: Array, *, height: int) -> tuple[Array, Array]:
    """Each row once, in order, with the sum of its values. The places left over hold `height` and zeros."""
    if not rows.size:
        return rows, values
    absent = (rows < 0) | (rows >= height)
    # jnp.unique would not lower under a caller's jit with x64 off.
    ordered, order = lax.sort_key_val(jnp.where(absent, height, rows), lax.iota(jnp.int32, rows.size))
    ranks = lax.cumsum((ordered != jnp.append(ordered[:1], ordered[:-1])).astype(jnp.int32))
    merged, places = jnp.full_like(rows, height).at[ranks].set(ordered), jnp.zeros_like(ranks).at[order].set(ranks)
    return merged, jnp.zeros_like(values).at[jnp.where(absent, rows.size, places)].add(values, mode="drop")


@register("read_rows", differentiable=False)
def read_rows(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="fill", fill_value=0)


@register("write_rows", differentiable=False, staged=True)
def write_rows(stage: Stage, table: Array, rows: Array, values: Array) -> tuple[Array, None]:
    result = table.at[_unless_faulted(stage, table, rows)].set(values.astype(table.dtype), mode="drop")
    stage.spare(result, table)
    return result, None


@register("add_rows", differentiable=False, staged=True)
def add_rows(stage: Stage, table: Array, rows: Array, values: Array) -> tuple[Array, None]:
    """Unlike in `write_rows`, a row may repeat."""
    result = table.at[_unless_faulted(stage, table, rows)].add(values.astype(table.dtype), mode="drop")
    stage.spare(result, table)
    return result, None


def _unless_faulted(stage: Stage, table: Array, rows: Array) -> Array:
    """Writing nothing after a fault saves choosing between the old table and the new, which would copy it."""
    return rows if stage.earlier is None else jnp.where(stage.earlier[0] != 0, table.shape[0], rows)
