"""The functions of layers, with PyTorch's arguments and layouts."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import special
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.tensor import matmul
from dualmode.tensor.keywords import with_newer_keywords

__all__ = ["linear", "pad", "scaled_dot_product_attention", "softmax", "unfold"]

Sizes = int | Sequence[int]

softmax = with_newer_keywords(special.softmax)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    product = matmul(input, weight, transpose_y=True)
    return product if bias is None else product + bias


def pad(input: Tensor, pad: Sequence[int] | Tensor, mode: str = "constant", value: float = 0.0) -> Tensor:
    """Extend by pairs of amounts, which always start at the last axis."""
    return F.pad(input, pad, mode, value, pad_from_left_axis=False)


def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """An image's windows as columns."""
    return F.unfold(input, kernel_size, stride, padding, dilation)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention over `[batch, heads, length, width]`."""
    if is_causal and attn_mask is not None:
        raise ValueError("Pass either attn_mask or is_causal=True, not both.")
    q, k, v = (each.swapaxes(-3, -2) for each in (query, key, value))
    result = F.scaled_dot_product_attention(
        q, k, v, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return result.swapaxes(-3, -2)
