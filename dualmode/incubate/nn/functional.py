"""Fused functions."""

from __future__ import annotations

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F

__all__ = ["fused_dropout_add", "fused_linear", "softmax_mask_fuse", "softmax_mask_fuse_upper_triangle", "swiglu"]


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
