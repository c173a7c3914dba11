"""Fused functions."""

from __future__ import annotations

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F

__all__ = [
    "fused_dropout_add",
    "fused_linear",
    "fused_rotary_position_embedding",
    "softmax_mask_fuse",
    "softmax_mask_fuse_upper_triangle",
    "swiglu",
]


def fused_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, transpose_weight: bool = False, name: str | None = None
) -> Tensor:
    """`x @ weight + bias`."""
    return F.linear(x, weight.T if transpose_weight else weight, bias)


def fused_dropout_add(
    x: Tensor, y: Tensor, p: float = 0.5, training: bool = True, mode: str = "upscale_in_train", name: str | None = None
) -> Tensor:
    """`dropout(x) + y`."""
    return F.dropout(x, p, training=training, mode=mode) + y


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    """Each of `q`, `k` and `v`, shaped [batch, length, heads, width], with pairs of features turned by position.

    A pair is two neighbours with `use_neox_rotary_style`, and otherwise one feature from each half.
    """
    length, width = q.shape[0 if time_major else 1], q.shape[-1]
    if sin is None or cos is None:
        if position_ids is not None or not use_neox_rotary_style:
            raise ValueError("Give both sin and cos with position_ids, or with use_neox_rotary_style=False.")
        rates = rotary_emb_base ** (T.arange(0, width, 2, "float32") / -width)
        angles = T.outer(T.arange(length, dtype="float32"), rates).repeat_interleave(2, -1)
        sin, cos = angles.sin(), angles.cos()
    places = T.arange(length).unsqueeze(0) if position_ids is None else position_ids
    sines, cosines = (each.reshape([-1, 1, width])[places.T if time_major else places] for each in (sin, cos))

    def turned(x: Tensor) -> Tensor:
        if use_neox_rotary_style:
            partners = T.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
        else:
            partners = T.concat([-x[..., width // 2 :], x[..., : width // 2]], -1)
        return (x * cosines + partners * sines).astype(x.dtype)

    return tuple(None if each is None else turned(each) for each in (q, k, v))


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, the two are the halves of `x`'s last axis."""
    gate, value = T.chunk(x, 2, axis=-1) if y is None else (x, y)
    return F.silu(gate) * value


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """`softmax(x + mask)`."""
    return F.softmax(x + mask)


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """A softmax in which no position sees a later one."""
    is_seen = T.tril(T.ones(x.shape[-2:], "bool"))
    return F.softmax(T.where(is_seen, x, T.full_like(x, -float("inf"))))
