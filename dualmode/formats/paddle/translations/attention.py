"""Fused attention, and the other fused parts of a transformer."""

from __future__ import annotations

from typing import Any, Literal

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.translations.layers import dropout, layer_norm
from dualmode.nn import functional as F

Dropping = Literal["upscale_in_train", "downgrade_in_infer"]


def _weights(query: Tensor, key: Tensor, factor: float, mask: Tensor | None) -> Tensor:
    scores = T.matmul(query * factor, key, transpose_y=True)
    return F.softmax(scores if mask is None else scores + mask)


def _heads(projected: Tensor, count: int) -> list[Tensor]:
    """The query, key and value in [batch, steps, 3 * width], each as [batch, heads, steps, size]."""
    return T.unstack(projected.reshape([0, 0, 3, count, -1]).transpose([2, 0, 3, 1, 4]), 0, 3)


def _merged(heads: Tensor) -> Tensor:
    return heads.transpose([0, 2, 1, 3]).flatten(2)


@translates(
    "multihead_matmul",
    "x:Input weight:W bias:Bias mask:BiasQK",
    renamed="transpose_Q:transpose_q transpose_K:transpose_k transpose_V:transpose_v",
)
def multihead_matmul(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor | None = None,
    transpose_q: Literal[False] = False,
    transpose_k: Literal[True] = True,
    transpose_v: Literal[False] = False,
    alpha: float = 1.0,
    head_number: int = 1,
) -> Tensor:
    query, key, value = _heads(F.linear(x, weight.flatten(1), bias.flatten()), head_number)
    return _merged(_weights(query, key, alpha, mask) @ value)


@translates("flash_attn", "query:q key:k value:v seed:fixed_seed_offset mask:attn_mask", "out", ignored="rng_name")
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    training: bool,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: Literal[False] = False,
) -> Tensor:
    """Operands are [batch, steps, heads, size]. With fewer queries than keys, the causal mask lines up their ends."""
    query, key, value = (each.transpose([0, 2, 1, 3]) for each in (query, key, value))
    if (shared := int(query.shape[1]) // int(key.shape[1])) > 1:
        key, value = (T.repeat_interleave(each, shared, 1) for each in (key, value))
    if causal:
        ahead = T.arange(key.shape[2]) - T.arange(query.shape[2]).unsqueeze(1) > key.shape[2] - query.shape[2]
        mask = T.where(ahead, float("-inf"), T.zeros([], query.dtype) if mask is None else mask)
    weights = _weights(query, key, int(query.shape[3]) ** -0.5, mask)
    return (F.dropout(weights, dropout, training=training) @ value).transpose([0, 2, 1, 3])


@translates(
    "fused_attention",
    "x:X first_scale:LnScale first_shift:LnBias weight:QKVW bias:QKVBias cache:CacheKV mask:SrcMask "
    "out_weight:OutLinearW out_bias:OutLinearBias last_scale:Ln2Scale last_shift:Ln2Bias",
    "- " * 18 + "CacheKVOut Y",
    ignored="attn_dropout_fix_seed attn_dropout_seed dropout_fix_seed dropout_seed",
)
def attention(
    x: Tensor,
    weight: Tensor,
    out_weight: Tensor,
    training: bool,
    first_scale: Tensor | None = None,
    first_shift: Tensor | None = None,
    bias: Tensor | None = None,
    cache: Tensor | None = None,
    mask: Tensor | None = None,
    out_bias: Tensor | None = None,
    last_scale: Tensor | None = None,
    last_shift: Tensor | None = None,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    pre_layer_norm: bool = False,
    epsilon: float = 1e-5,
    ln_epsilon: float = 1e-5,
    attn_dropout_rate: float = 0.5,
    attn_dropout_implementation: Dropping = "upscale_in_train",
    dropout_rate: float = 0.5,
    dropout_implementation: Dropping = "downgrade_in_infer",
    add_residual: bool = True,
    ring_id: Literal[-1] = -1,
) -> tuple[Any, ...]:
    """`weight` is [3, heads, size, width], or [width, 3 * width] with `transpose_qkv_wb`."""
    if not transpose_qkv_wb:
        num_heads, weight = int(weight.shape[1]), weight.flatten(0, 2).T
    source = layer_norm(x, first_scale, first_shift, epsilon, -1) if pre_layer_norm else x
    query, key, value = _heads(F.linear(source, weight, None if bias is None else bias.flatten()), num_heads)
    if cache is not None:
        cache = T.concat([cache, T.stack([key, value])], 3)
        key, value = cache[0], cache[1]
    weights = _weights(query, key, (int(weight.shape[1]) // 3 // num_heads) ** -0.5, mask)
    mixed = _merged(dropout(weights, training, attn_dropout_rate, attn_dropout_implementation) @ value)
    result = dropout(F.linear(mixed, out_weight, out_bias), training, dropout_rate, dropout_implementation)
    result = x + result if add_residual else result
    return *[None] * 18, cache, result if pre_layer_norm else layer_norm(result, last_scale, last_shift, ln_epsilon, -1)


@translates(
    "fused_feedforward",
    "x:X seed1:Dropout1Seed seed2:Dropout2Seed weight1:Linear1Weight bias1:Linear1Bias weight2:Linear2Weight "
    "bias2:Linear2Bias scale1:Ln1Scale shift1:Ln1Bias scale2:Ln2Scale shift2:Ln2Bias",
    renamed="dropout1_prob:dropout1_rate dropout2_prob:dropout2_rate",
    ignored="dropout1_fix_seed dropout2_fix_seed dropout1_seed dropout2_seed dropout1_seed_val dropout2_seed_val",
)
def feedforward(
    x: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    training: bool,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    scale1: Tensor | None = None,
    shift1: Tensor | None = None,
    scale2: Tensor | None = None,
    shift2: Tensor | None = None,
    pre_layer_norm: bool = False,
    ln1_epsilon: float = 1e-5,
    ln2_epsilon: float = 1e-5,
    act_method: Literal["relu", "gelu"] = "gelu",
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    dropout1_implementation: Dropping = "downgrade_in_infer",
    dropout2_implementation: Dropping = "downgrade_in_infer",
    add_residual: bool = True,
    ring_id: Literal[-1] = -1,
) -> Tensor:
    hidden = F.linear(layer_norm(x, scale1, shift1, ln1_epsilon, -1) if pre_layer_norm else x, weight1, bias1)
    hidden = dropout(getattr(F, act_method)(hidden), training, dropout1_rate, dropout1_implementation)
    result = dropout(F.linear(hidden, weight2, bias2), training, dropout2_rate, dropout2_implementation)
    result = x + result if add_residual else result
    return result if pre_layer_norm else layer_norm(result, scale2, shift2, ln2_epsilon, -1)


@translates(
    "fused_bias_dropout_residual_layer_norm",
    "x:X residual:Residual bias:Bias scale:LnScale shift:LnBias",
    "Y",
    ignored="dropout_fix_seed dropout_seed",
)
def residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    training: bool,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    dropout_rate: float = 0.5,
    dropout_implementation: Dropping = "downgrade_in_infer",
    ln_epsilon: float = 1e-5,
) -> Tensor:
    dropped = dropout(x if bias is None else x + bias, training, dropout_rate, dropout_implementation)
    return layer_norm(residual + dropped, scale, shift, ln_epsilon, -1)
