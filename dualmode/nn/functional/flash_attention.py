"""Attention over tensors of shape [batch, length, heads, width]."""

from __future__ import annotations

import math
from typing import Any

from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import BFLOAT16, BOOL, FLOAT16
from dualmode.nn.functional import common
from dualmode.nn.functional.activation import softmax
from dualmode.ops import attention
from dualmode.tensor.grids import arange
from dualmode.tensor.products import matmul
from dualmode.tensor.selection import where

__all__ = ["flash_attention", "flash_attn_qkvpacked", "scaled_dot_product_attention"]


def _suits_fusing(*tensors: Tensor) -> bool:
    """A GPU's fused kernel is for half precision. Otherwise separate ops do as well, and export as attention."""
    is_half = {dtype_of(each) for each in tensors} in ({FLOAT16}, {BFLOAT16})
    batches = {size for each in tensors if is_fixed(size := each.shape[0])}
    return is_half and len(batches) < 2 and is_fixed(*(size for each in tensors for size in each.shape[2:]))


def _with_heads(x: Tensor, heads: int) -> Tensor:
    """Each head repeated for its group of queries."""
    if is_fixed(heads, x.shape[2]) and x.shape[2] != heads:
        if heads % x.shape[2]:
            raise ValueError(f"The {x.shape[2]} heads of the keys and values must divide the {heads} of the queries.")
        x = x.repeat_interleave(heads // x.shape[2], 2)
    return x


def _by_head(x: Tensor, heads: int) -> Tensor:
    return _with_heads(x, heads).transpose([0, 2, 1, 3])


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    lead: int | None,
    scale: float | None,
    dropout: float,
    gives_weights: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The result, and the weights if they are asked for. With a `lead`, query i sees only the keys up to `i + lead`."""
    if not query.ndim == key.ndim == value.ndim == 4:
        raise ValueError("The query, the key and the value must be of shape [batch, length, heads, width].")
    _, length, heads, width = query.shape
    is_plain = mask is None and not (dropout or gives_weights) and (lead is None or (is_fixed(lead) and lead == 0))
    if is_plain and _suits_fusing(query, key, value):
        key, value = (_with_heads(each, heads) for each in (key, value))
        factor = float(width**-0.5 if scale is None else scale)
        return apply(attention.attention, query, key, value, scale=factor, causal=lead is not None), None
    scaled = query * (width**-0.5 if scale is None else scale)
    scores = matmul(_by_head(scaled, heads), _by_head(key, heads), transpose_y=True)
    if lead is not None:
        scores = where(arange(key.shape[1]) <= arange(length).unsqueeze(1) + lead, scores, -math.inf)
    if mask is not None:
        scores = where(mask, scores, -math.inf) if dtype_of(mask) == BOOL else scores + cast_to(mask, dtype_of(scores))
    if mask is None and (lead is None or (is_fixed(lead) and lead >= 0)):
        weights = softmax(scores)
    else:
        blind = (scores == -math.inf).all(-1, keepdim=True)  # a query that sees no key gives zeros, not NaN
        weights = where(blind, 0, softmax(where(blind, 0, scores)))
    weights = common.dropout(weights, dropout)
    return matmul(weights, _by_head(value, heads)).transpose([0, 2, 1, 3]), weights if gives_weights else None


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """`softmax(scale * query @ key.T + attn_mask) @ value` for each head. The batch axis is optional.

    A boolean mask is true at the keys to attend to. With `enable_gqa`, queries may share heads of keys and values.
    """
    if backend is not None:
        raise NotImplementedError(f"The attention backend {backend!r} is not supported. Pass backend=None.")
    if not enable_gqa and query.shape[-2] != key.shape[-2]:
        raise ValueError("The query and the key have different numbers of heads. Pass enable_gqa=True.")
    q, k, v = (each.unsqueeze(0) if each.ndim == 3 else each for each in (query, key, value))
    result, _ = _attend(q, k, v, attn_mask, 0 if is_causal else None, scale, dropout_p if training else 0)
    return result.squeeze(0) if query.ndim == 3 else result


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Attention, and its weights or None. With `causal`, the last query lines up with the last key."""
    if fixed_seed_offset is not None or rng_name:
        raise NotImplementedError("flash_attention has no generator of its own. Use seed() instead.")
    lead = key.shape[1] - query.shape[1] if causal else None
    return _attend(query, key, value, None, lead, softmax_scale, dropout if training else 0, return_softmax)


def flash_attn_qkvpacked(
    qkv: Tensor, dropout: float = 0.0, causal: bool = False, return_softmax: bool = False, **options: Any
) -> tuple[Tensor, Tensor | None]:
    """`flash_attention` of [batch, length, 3, heads, width], which holds the query, the key and the value."""
    if qkv.ndim != 5 or qkv.shape[2] != 3:
        raise NotImplementedError(
            "qkv must be [batch, length, 3, heads, width]. For grouped heads, use flash_attention."
        )
    return flash_attention(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2], dropout, causal, return_softmax, **options)
