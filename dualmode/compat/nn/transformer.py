"""Attention with PyTorch's parameters and masks."""

from __future__ import annotations

import math

from dualmode import nn
from dualmode import tensor as T
from dualmode.compat.nn.functional import linear
from dualmode.compat.nn.layers import Linear
from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import BOOL, DTypeLike
from dualmode.foundation.limits import finfo
from dualmode.nn import functional as F

__all__ = ["MultiheadAttention"]


class MultiheadAttention(nn.Layer):
    """Attention over `[length, batch, width]`, or with `batch_first` over `[batch, length, width]`.

    `add_bias_kv` appends a learnt key and value, and `add_zero_attn` a key and a value of zeros.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: object = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        if embed_dim % num_heads:
            raise ValueError(f"num_heads, {num_heads}, must divide embed_dim, {embed_dim}.")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.batch_first = dropout, batch_first
        self.add_bias_kv, self.add_zero_attn = add_bias_kv, add_zero_attn

        def add(name: str, shape: list[int], is_wanted: bool, start: nn.initializer.Initializer | None = None) -> None:
            made = self.create_parameter(shape, None, dtype, start is None, start, device) if is_wanted else None
            setattr(self, name, made)

        is_packed = self.kdim == self.vdim == embed_dim
        add("in_proj_weight", [3 * embed_dim, embed_dim], is_packed, nn.initializer.XavierUniform())
        add("in_proj_bias", [3 * embed_dim], is_packed and bias)
        for part, width in zip("qkv", (embed_dim, self.kdim, self.vdim), strict=True):
            add(f"{part}_proj_weight", [embed_dim, width], not is_packed, nn.initializer.XavierUniform())
        for part in "qkv":
            add(f"{part}_proj_bias", [embed_dim], not is_packed and bias)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        for part in "kv":
            add(f"bias_{part}", [1, 1, embed_dim], add_bias_kv, nn.initializer.XavierNormal())

    def _heads(self, x: Tensor, part: str) -> Tensor:
        """The projection for "q", "k" or "v", as `[batch, heads, length, head_dim]`."""
        x = x.unsqueeze(0) if x.ndim == 2 else x if self.batch_first else x.swapaxes(0, 1)
        weight, bias = getattr(self, f"{part}_proj_weight"), getattr(self, f"{part}_proj_bias")
        if weight is None:
            packed = self.in_proj_weight, self.in_proj_bias
            weight, bias = (None if each is None else each.chunk(3)["qkv".index(part)] for each in packed)
        x = linear(x, weight, bias)
        if part != "q" and self.add_bias_kv:
            x = T.concat([x, getattr(self, f"bias_{part}").expand([x.shape[0], 1, self.embed_dim])], 1)
        if part != "q" and self.add_zero_attn:
            x = T.concat([x, T.zeros_like(x[:, :1])], 1)
        return x.reshape([0, 0, self.num_heads, self.head_dim]).swapaxes(1, 2)

    def _masked(self, scores: Tensor, mask: Tensor) -> Tensor:
        penalty = T.where(mask, -math.inf, 0.0) if dtype_of(mask) == BOOL else mask
        appended = self.add_bias_kv + self.add_zero_attn
        penalty = F.pad(penalty.astype(scores.dtype), [0, appended], pad_from_left_axis=False)
        return (scores + penalty).clip(min=finfo(scores.dtype).min)  # with -inf, a query with no key would give NaN

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the weights or None. A boolean mask is true at the keys to leave out."""
        q, k, v = self._heads(query, "q"), self._heads(key, "k"), self._heads(value, "v")
        scores = T.matmul(q * self.head_dim**-0.5, k, transpose_y=True)
        if attn_mask is None and is_causal:
            given_keys = k.shape[2] - self.add_bias_kv - self.add_zero_attn
            attn_mask = T.arange(given_keys) > T.arange(q.shape[2]).unsqueeze(1)
        if attn_mask is not None:
            by_head = attn_mask.unflatten(0, [-1, self.num_heads]) if attn_mask.ndim == 3 else attn_mask
            scores = self._masked(scores, by_head)
        if key_padding_mask is not None:
            scores = self._masked(scores, key_padding_mask.unsqueeze(-2).unsqueeze(-2))
        weights = F.dropout(F.softmax(scores), self.dropout, training=self.training)
        result = self.out_proj(T.matmul(weights, v).swapaxes(1, 2).flatten(2))
        weights = weights.mean(1) if average_attn_weights else weights
        if query.ndim == 2:
            result, weights = result[0], weights[0]
        elif not self.batch_first:
            result = result.swapaxes(0, 1)
        return result, weights if need_weights else None
