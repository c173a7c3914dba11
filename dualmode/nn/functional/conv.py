"""Convolutions."""

from __future__ import annotations

from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.foundation.sites import warn_at_user_line
from dualmode.nn.annotations import Sizes
from dualmode.nn.functional.windows import is_channels_last, padding_attr, per_axis, positive_per_axis
from dualmode.ops import convolution

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


def convolve(
    count: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: PaddingLike,
    dilation: Ints,
    groups: int,
    data_format: str,
    transposed: tuple[Ints, Sizes | None] | None = None,
) -> Tensor:
    """Convolution over `count` axes. `transposed` is the `(output_padding, output_size)` of a transposed one."""
    if weight.ndim != count + 2:
        raise ValueError(f"The weight of a {count}-D convolution must have {count + 2} axes, not {weight.ndim}.")
    channels_last = is_channels_last(data_format)
    inputs = (x, weight) if bias is None else (x, weight, bias)
    attrs = {
        "strides": positive_per_axis(stride, count, "stride"),
        "padding": padding_attr(padding, count, channels_last),
        "dilations": positive_per_axis(dilation, count, "dilation"),
        "groups": groups,
        "channels_last": channels_last,
    }
    if attrs["padding"] == "SAME" and attrs["dilations"] != (1,) * count:
        # Weights trained in Paddle give the right results only this way.
        warn_at_user_line(
            "As in Paddle, padding='SAME' sets the dilation to 1. To dilate, give the padding as numbers."
        )
        attrs["dilations"] = (1,) * count
    if transposed is None:
        return apply(convolution.conv, *inputs, **attrs)
    extra, size = per_axis(transposed[0], count), transposed[1]
    if size is not None and any(extra):
        raise ValueError("Give output_padding or output_size, not both.")
    size = None if size is None else per_axis(size, count)
    return apply(convolution.conv_transpose, *inputs, **attrs, output_padding=extra, output_size=size)


def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Convolution over one spatial axis. The weight is [out, in / groups, *window]."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv1d`. The weight is [in, out / groups, *window]."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, (output_padding, output_size))


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Convolution over two spatial axes. The weight is [out, in / groups, *window]."""
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv2d`. The weight is [in, out / groups, *window]."""
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, (output_padding, output_size))


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Convolution over three spatial axes. The weight is [out, in / groups, *window]."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv3d`. The weight is [in, out / groups, *window]."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, (output_padding, output_size))
