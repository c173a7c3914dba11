"""Looking rows up on the CPU, where XLA would work out the index again for each element of a row."""

from __future__ import annotations

import functools

import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops.embedding import embedding, embedding_by
from dualmode.ops.gathering import clipped_take
from dualmode.ops.tuned.shifts import suits_rewrites


def _take(table: Array, ids: Array, axis: int) -> Array:
    if not suits_rewrites(table, ids) or len(table) >= 2**31:
        return clipped_take(table, ids, axis)
    rows = lax.optimization_barrier(jnp.clip(ids.astype(jnp.int64), 0, len(table) - 1).astype(jnp.int32).ravel())
    found = table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return found.reshape(*ids.shape, *table.shape[1:])


embedding.tunes("cpu")(functools.partial(embedding_by, _take))
