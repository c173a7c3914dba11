"""Transformer encoders and decoders."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from dualmode.core.annotations import IntLike
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.nn.layer.attention import MultiHeadAttention, additive_mask
from dualmode.nn.layer.common import Dropout, Linear
from dualmode.nn.layer.container import LayerList
from dualmode.nn.layer.layers import Layer
from dualmode.nn.layer.norm import LayerNorm
from dualmode.nn.param_attr import AttrLike, ParamAttr
from dualmode.tensor.creation import full
from dualmode.tensor.grids import triu

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

Cache: TypeAlias = MultiHeadAttention.Cache
#: A decoder layer's caches: that of its self-attention, and that of the memory.
CachePair: TypeAlias = tuple[Cache, MultiHeadAttention.StaticCache]

# Model libraries import this name and the next from here.
_convert_attention_mask = additive_mask


def _convert_param_attr_to_list(param_attr: AttrLike | Sequence[AttrLike], n: int) -> list[Any]:
    """One attr for each of `n` parts, from a list of them or from one, whose name is then numbered."""
    attr = ParamAttr._to_attr(param_attr)
    if isinstance(attr, list):
        if len(attr) != n:
            raise ValueError(f"Expected one attr or a list of {n}, not a list of {len(attr)}.")
        return attr
    copies = [copy.copy(attr) for _ in range(n)]
    for number, each in enumerate(copies if attr and attr.name else ()):
        each.name = f"{attr.name}_{number}"
    return copies


class _Block(Layer):
    """Attentions and then a feed-forward network, each with a residual connection, a dropout and a norm."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: AttrLike | Sequence[AttrLike] = None,
        bias_attr: AttrLike | Sequence[AttrLike] = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        # A stack builds its other layers from these arguments.
        self._config = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        if dim_feedforward <= 0:
            raise ValueError(f"dim_feedforward must be positive, not {dim_feedforward}.")
        if not callable(getattr(F, activation, None)):
            raise ValueError(f"activation must name a function of nn.functional, such as 'gelu', not {activation!r}.")
        self.normalize_before, self.activation = normalize_before, getattr(F, activation)
        parts = len(self._attentions) + 1
        weights, biases = (_convert_param_attr_to_list(attr, parts) for attr in (weight_attr, bias_attr))
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            self.add_sublayer(name, MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias))
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for number in range(1, parts + 1):
            self.add_sublayer(f"norm{number}", LayerNorm(d_model, layer_norm_eps))
        for number in range(1, parts + 1):
            self.add_sublayer(f"dropout{number}", Dropout(dropout))

    def _residual(self, x: Tensor, norm: Layer, dropout: Layer, part: Callable[[Tensor], Any]) -> tuple[Tensor, Any]:
        """The new `x`, and the cache that `part` returned, if any."""
        result = part(norm(x) if self.normalize_before else x)
        change, cache = (result[0], result[-1]) if isinstance(result, tuple) else (result, None)
        x = x + dropout(change)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward network. With a cache, it returns `(output, new cache)`.

    Args:
        d_model: The last size of the input and the output, which are [batch, length, d_model].
        nhead: The number of heads, which must divide `d_model`.
        dim_feedforward: The hidden size of the feed-forward network.
        dropout: The rate on each part's result, and the default for the next two rates.
        activation: The name of a function of `nn.functional`.
        attn_dropout: The rate on the attention weights.
        act_dropout: The rate after the activation.
        normalize_before: Normalise each part's input, and not the residual sum.
        weight_attr: One attr for all weights, or a pair: for the attention, and for the feed-forward network.
        bias_attr: Likewise, for the biases. False leaves them out.
        layer_norm_eps: The `epsilon` of both norms.

    Examples:
        >>> import dualmode as paddle
        >>> layer = paddle.nn.TransformerEncoderLayer(d_model=8, nhead=2, dim_feedforward=16, dropout=0.0)
        >>> causal = paddle.ones([5, 5], "bool").tril()
        >>> layer(paddle.ones([1, 5, 8]), src_mask=causal).shape
        [1, 5, 8]
    """

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Cache | None = None) -> Any:
        past = () if cache is None else (cache,)
        x, grown = self._residual(src, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, src_mask, *past))
        x, _ = self._residual(x, self.norm2, self.dropout2, self._feed_forward)
        return x if cache is None else (x, grown)

    def gen_cache(self, src: Tensor) -> Cache:
        """An empty cache for the batch of `src`."""
        return self.self_attn.gen_cache(src, type=self.self_attn.Cache)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to `memory`, then a feed-forward network. With a cache, it also returns the new one."""

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: CachePair | None = None,
    ) -> Any:
        past, fixed = (None, None) if cache is None else cache
        x, past = self._residual(tgt, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, tgt_mask, past))
        x, fixed = self._residual(
            x, self.norm2, self.dropout2, lambda x: self.cross_attn(x, memory, memory, memory_mask, fixed)
        )
        x, _ = self._residual(x, self.norm3, self.dropout3, self._feed_forward)
        return x if cache is None else (x, (past, fixed))

    def gen_cache(self, memory: Tensor) -> CachePair:
        """An empty cache for self-attention, and the keys and values of `memory`."""
        past = self.self_attn.gen_cache(memory, type=self.self_attn.Cache)
        return past, self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache)


class _Stack(Layer):
    def __init__(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(type(first)(**first._config) if depth else first for depth in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run(
        self, x: Tensor, cache: Sequence[Cache | CachePair] | None, *inputs: Tensor, **masks: Tensor | None
    ) -> Any:
        new_caches = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *inputs, **masks)
            else:
                x, new_cache = layer(x, *inputs, **masks, cache=cache[depth])
                new_caches.append(new_cache)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, new_caches)


class TransformerEncoder(_Stack):
    """`encoder_layer` and further layers like it, each with new weights, then `norm`.

    Args:
        encoder_layer: The first layer. The others are built from the arguments that it was given.
        num_layers: How many there are in all.
        norm: A layer for the last output, usually a `LayerNorm`.

    Examples:
        >>> import dualmode as paddle
        >>> layer = paddle.nn.TransformerEncoderLayer(d_model=8, nhead=2, dim_feedforward=16, dropout=0.0)
        >>> encoder = paddle.nn.TransformerEncoder(layer, num_layers=2)
        >>> len(encoder.layers), encoder(paddle.ones([1, 5, 8])).shape
        (2, [1, 5, 8])
    """

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Sequence[Cache] | None = None) -> Any:
        return self._run(src, cache, src_mask=additive_mask(src_mask, src.dtype))

    def gen_cache(self, src: Tensor) -> list[Cache]:
        """A cache for each layer."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer` and further layers like it, each with new weights, then `norm`."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Sequence[CachePair] | None = None,
    ) -> Any:
        tgt_mask, memory_mask = additive_mask(tgt_mask, tgt.dtype), additive_mask(memory_mask, tgt.dtype)
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """A pair of caches for each layer. With `do_zip`: all the growing ones, then all the static ones."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_parts(attr: AttrLike | Sequence[AttrLike], parts: int) -> AttrLike | Sequence[AttrLike]:
    """From attrs for self-attention, cross-attention (optional) and feed-forward: those of a block of `parts` parts."""
    if not isinstance(attr, (list, tuple)):
        return attr
    if not 1 <= len(attr) <= 3:
        raise ValueError(f"Expected one attr or a list of 1 to 3, not a list of {len(attr)}.")
    return [attr[0], attr[-1]] if parts == 2 else [attr[0], attr[len(attr) // 3], attr[-1]]


class Transformer(Layer):
    """An encoder and a decoder, each ending in a LayerNorm."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: AttrLike | Sequence[AttrLike] = None,
        bias_attr: AttrLike | Sequence[AttrLike] = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead = d_model, nhead
        shared = d_model, nhead, dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*shared, _for_parts(weight_attr, 2), _for_parts(bias_attr, 2))
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*shared, _for_parts(weight_attr, 3), _for_parts(bias_attr, 3))
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask=additive_mask(src_mask, src.dtype))
        tgt_mask, memory_mask = additive_mask(tgt_mask, tgt.dtype), additive_mask(memory_mask, tgt.dtype)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: IntLike) -> Tensor:
        """A [length, length] mask that hides later positions with minus infinity."""
        return triu(full([length, length], float("-inf")), 1)
