"""Padding."""

from __future__ import annotations

from dualmode.core.annotations import TensorOrNumber
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, operand, sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.nn.annotations import Sizes
from dualmode.nn.functional.windows import is_channels_last
from dualmode.ops import padding as kernels

__all__ = ["pad", "zeropad2d"]


def pad(
    x: Tensor,
    pad: Sizes,
    mode: str = "constant",
    value: TensorOrNumber | None = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Extend `x` by pairs of amounts, before and after.

    A pair for every axis starts at the first axis, unless `pad_from_left_axis` is false. A pair for every spatial axis
    starts at the last spatial axis. Any other number of pairs starts at the last axis.

    Args:
        x: The tensor to extend.
        pad: The pairs, as one flat list or a tensor.
        mode: "constant", "reflect", "replicate" or "circular".
        value: What the constant mode fills in.
        data_format: A layout such as "NHWC", which tells the spatial axes. By default the channels come first.
        pad_from_left_axis: Where a pair for every axis starts.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> paddle.nn.functional.pad(x, [1, 2]).tolist()
        [[[0.0, 1.0, 2.0, 3.0, 0.0, 0.0]]]
        >>> paddle.nn.functional.pad(x, [1, 2], mode="reflect").tolist()
        [[[2.0, 1.0, 2.0, 3.0, 2.0, 1.0]]]
    """
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise ValueError(f"mode must be 'constant', 'reflect', 'replicate' or 'circular', not {mode!r}.")
    dtype, flat = dtype_of(x), sizes_attr(pad)
    if len(flat) % 2 or len(flat) > 2 * x.ndim:
        raise ValueError(f"pad must hold two amounts for each of at most {x.ndim} axes, but it holds {len(flat)}.")
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    if len(pairs) == x.ndim - 2 and data_format is not None and is_channels_last(data_format.upper()):
        pairs.insert(0, (0, 0))
    if len(pairs) < x.ndim or not pad_from_left_axis:
        pairs = [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]
    return apply(kernels.pad, x, operand(0 if value is None else value, dtype), amounts=tuple(pairs), mode=mode)


def zeropad2d(x: Tensor, padding: Sizes, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Surround an image with zeros: [left, right, top, bottom]."""
    return pad(x, padding, data_format=data_format)
