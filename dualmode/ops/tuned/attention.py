"""cuDNN's fused attention, where it applies."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

from dualmode.foundation.sizes import is_unknown
from dualmode.ops.attention import attention

_LEAST_CAPABILITY, _WIDEST_HEAD = 8.0, 128


def has_fused_attention() -> bool:
    return float(getattr(jax.local_devices()[0], "compute_capability", None) or 0) >= _LEAST_CAPABILITY


@attention.tunes("gpu")
def _fused(query: Array, key: Array, value: Array, *, scale: float, causal: bool) -> Array:
    is_half = query.dtype == key.dtype == value.dtype and query.dtype in (jnp.float16, jnp.bfloat16)
    is_regular = query.ndim == 4 and not any(is_unknown(size) or size < 1 for size in (*query.shape, *key.shape))
    if is_half and is_regular and key.shape == value.shape and query.shape[2:] == key.shape[2:]:
        (_, length, _, width), keys = query.shape, key.shape[1]
        if width % 8 == 0 and width <= _WIDEST_HEAD and length % 2 == keys % 2 == 0 and has_fused_attention():
            return jax.nn.dot_product_attention(
                query, key, value, scale=scale, is_causal=causal, implementation="cudnn"
            )
    return attention.kernel(query, key, value, scale=scale, causal=causal)
