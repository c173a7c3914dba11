"""Multi-head attention."""

from __future__ import annotations

from typing import Any, NamedTuple

from dualmode.core.annotations import TensorLike
from dualmode.core.operands import cast_to, dtype_of, operand
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.nn import functional as F
from dualmode.nn.layer.common import Linear
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import AttrLike
from dualmode.tensor.creation import zeros
from dualmode.tensor.manipulation import concat
from dualmode.tensor.products import matmul

__all__ = ["MultiHeadAttention"]


def additive_mask(attn_mask: TensorLike | None, dtype: dtypes.DTypeLike) -> Any:
    """A mask to add to scores. In a boolean or integer one, False and 0 hide a position."""
    if attn_mask is None:
        return None
    mask, target = operand(attn_mask), dtypes.numpy_dtype(dtype)
    if dtypes.is_floating(dtype_of(mask)):
        return cast_to(mask, target)
    return (cast_to(mask, target) - 1) * (1e4 if target.name == "float16" else 1e9)  # 1e9 overflows float16


class MultiHeadAttention(Layer):
    """Scaled dot-product attention over [batch, length, features], in `num_heads` heads.

    Returns the output, followed by the weights if `need_weights`, and by the new cache if one is passed.
    """

    class Cache(NamedTuple):
        """Keys and values of earlier steps, [batch, heads, length, head size]. Each call appends to them."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that are used as they are, such as those of an encoder's output."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            raise ValueError(f"embed_dim ({embed_dim}) must be a positive multiple of num_heads ({num_heads}).")
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width, embed_dim, weight_attr, bias_attr) for width in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def _split_heads(self, x: Tensor) -> Tensor:
        if x.ndim != 3:
            raise ValueError(f"Attention takes [batch, length, features], not a tensor of {x.ndim} axes.")
        return x.reshape([*x.shape[:2], self.num_heads, self.head_dim]).transpose([0, 2, 1, 3])

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Keys and values, projected and split into heads."""
        return self._split_heads(self.k_proj(key)), self._split_heads(self.v_proj(value))

    def gen_cache(
        self, key: Tensor, value: Tensor | None = None, type: type[Cache | StaticCache] = Cache
    ) -> Cache | StaticCache:
        """A `StaticCache` of `key` and `value` projected, or a `Cache`: of them as given, or empty without `value`."""
        if type is MultiHeadAttention.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(zeros(shape, key.dtype), zeros(shape, key.dtype))

    def _prepare_qkv(
        self, query: Tensor, key: Tensor, value: Tensor, cache: Cache | StaticCache | None = None
    ) -> tuple[Any, ...]:
        q = self._split_heads(self.q_proj(query))
        if isinstance(cache, self.StaticCache):
            return q, cache.k, cache.v, cache
        k, v = self.compute_kv(key, value)
        if cache is None:
            return q, k, v
        k, v = (concat([cast_to(past, dtype_of(new)), new], 2) for past, new in zip(cache, (k, v), strict=True))
        return q, k, v, self.Cache(k, v)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Cache | StaticCache | None = None,
    ) -> Any:
        key, value = (query if each is None else each for each in (key, value))
        q, k, v, *caches = self._prepare_qkv(query, key, value, cache)
        scores = matmul(q * self.head_dim**-0.5, k, transpose_y=True)
        if attn_mask is not None:
            scores = scores + additive_mask(attn_mask, scores.dtype)
        weights = F.dropout(F.softmax(scores), self.dropout or 0.0, training=self.training)
        out = self.out_proj(matmul(weights, v).transpose([0, 2, 1, 3]).flatten(2))
        extras = [weights, *caches] if self.need_weights else caches
        return (out, *extras) if extras else out
