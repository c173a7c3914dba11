"""Attention as one op, for which a GPU has a kernel that never stores the weights."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

from dualmode.ops.registry import always, register


@register("attention", precision="kept", rows_independent=always)
def attention(query: Array, key: Array, value: Array, *, scale: float, causal: bool) -> Array:
    """All are `[batch, length, heads, width]`. With `causal`, query i sees the keys up to i."""
    if query.ndim != 4 or (key.shape[0], *key.shape[2:]) != (query.shape[0], *query.shape[2:]):
        raise ValueError("the query and the key must be [batch, length, heads, width], and differ only in length.")
    wide = jnp.promote_types(query.dtype, jnp.float32)
    scores = jnp.einsum("bqhw,bkhw->bhqk", query, key, preferred_element_type=wide) * scale
    if causal:
        scores = jnp.where(jnp.arange(key.shape[1]) <= jnp.arange(query.shape[1])[:, None], scores, -jnp.inf)
    return jnp.einsum("bhqk,bkhw->bqhw", jax.nn.softmax(scores).astype(value.dtype), value)
