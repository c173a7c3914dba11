"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints, PaddingLike, PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.annotations import Sizes
from dualmode.nn.functional.conv import convolve
from dualmode.nn.functional.padding import pad
from dualmode.nn.functional.windows import is_channels_last, padding_attr, per_axis
from dualmode.nn.initializer import Normal
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import AttrLike

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]


def check_conv_arguments(in_channels: int, out_channels: int, groups: int, weight_attr: AttrLike) -> None:
    if weight_attr is False:
        raise ValueError("A convolution needs a weight, so weight_attr cannot be False.")
    if groups < 1 or in_channels % groups or out_channels % groups:
        raise ValueError(
            f"in_channels ({in_channels}) and out_channels ({out_channels}) must be multiples of groups ({groups})."
        )


def _flat_padding(pairs: Sequence[tuple[int, int]]) -> list[int]:
    is_even = all(before == after for before, after in pairs)
    return [amount for pair in pairs for amount in (pair[:1] if is_even else pair)]


class _ConvNd(Layer):
    _dims: int
    output_padding: Ints = 0
    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: PaddingLike = 0,
        dilation: Ints = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
        *,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(
                f"padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', not {padding_mode!r}."
            )
        if padding_mode != "zeros" and isinstance(padding, str):
            raise ValueError(f"With padding_mode={padding_mode!r}, give the padding as numbers, not as {padding!r}.")
        check_conv_arguments(in_channels, out_channels, groups, weight_attr)
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size, self._stride, self._dilation = (
            list(per_axis(each, self._dims)) for each in (kernel_size, stride, dilation)
        )
        self._padding, self._padding_mode = padding, padding_mode
        self._data_format = data_format or ("NCL", "NCHW", "NCDHW")[self._dims - 1]
        self._channel_dim = self._dims + 1 if is_channels_last(self._data_format) else 1
        pairs = padding_attr(padding, self._dims, self._channel_dim != 1)
        self._padding_algorithm = padding.upper() if isinstance(padding, str) else "EXPLICIT"
        self._updated_padding = [0] * self._dims if isinstance(pairs, str) else _flat_padding(pairs)
        self._param_attr, self._bias_attr = weight_attr, bias_attr if bias else False
        if self._transposed:
            channels, spread = [in_channels, out_channels // groups], None
        else:
            channels = [out_channels, in_channels // groups]
            spread = Normal(0.0, math.sqrt(2 / (in_channels * math.prod(self._kernel_size))))
        self.weight = self.create_parameter(
            [*channels, *self._kernel_size], weight_attr, dtype, default_initializer=spread, device=device
        )
        self.bias = self.create_parameter([out_channels], self._bias_attr, dtype, is_bias=True, device=device)

    def _convolve(self, x: Tensor, padding: PaddingLike, transposed: tuple[Ints, Sizes | None] | None = None) -> Tensor:
        options = self._stride, padding, self._dilation, self._groups, self._data_format
        return convolve(self._dims, x, self.weight, self.bias, *options, transposed)

    def forward(self, x: Tensor) -> Tensor:
        if self._padding_mode == "zeros":
            return self._convolve(x, self._padding)
        pairs = padding_attr(self._padding, self._dims, self._channel_dim != 1)
        amounts = [amount for pair in reversed(pairs) for amount in pair]
        return self._convolve(pad(x, amounts, self._padding_mode, data_format=self._data_format), 0)

    def extra_repr(self) -> str:
        ones = [1] * self._dims
        defaults = {
            "kernel_size": None,
            "stride": ones,
            "padding": 0,
            "padding_mode": "zeros",
            "dilation": ones,
            "groups": 1,
            "data_format": None,
        }
        shown = [
            f"{name}={getattr(self, '_' + name)}" for name in defaults if getattr(self, "_" + name) != defaults[name]
        ]
        return ", ".join([str(self._in_channels), str(self._out_channels), *shown])


class _ConvTransposeNd(_ConvNd):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: PaddingLike = 0,
        output_padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(in_channels, out_channels, *window, groups, "zeros", weight_attr, bias_attr, data_format)
        self.output_padding = output_padding

    def forward(self, x: Tensor, output_size: Sizes | None = None) -> Tensor:
        return self._convolve(x, self._padding, (self.output_padding if output_size is None else 0, output_size))


class Conv1D(_ConvNd):
    """Convolution over one spatial axis."""

    _dims = 1


class Conv1DTranspose(_ConvTransposeNd):
    """Transposed convolution over one spatial axis."""

    _dims = 1

    # Paddle takes groups before dilation in this layer alone.
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: PaddingLike = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        window = kernel_size, stride, padding, output_padding, dilation
        super().__init__(in_channels, out_channels, *window, groups, weight_attr, bias_attr, data_format)


class Conv2D(_ConvNd):
    """Convolution over two spatial axes.

    Args:
        in_channels: The channels of the input.
        out_channels: The channels of the output.
        kernel_size: The window: one size, or height and width.
        stride: The step between windows, likewise.
        padding: One amount, one for each axis, [top, bottom, left, right], "SAME" or "VALID".
        dilation: The step within a window.
        groups: How many independent groups the channels form.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        weight_attr: A `ParamAttr`, a name or an initializer. The weight is [out, in / groups, height, width].
        bias_attr: Likewise, or False for no bias.
        data_format: "NCHW", the default, or "NHWC".
        bias: False also leaves out the bias.
        device: Where the parameters go.
        dtype: That of the parameters.

    Examples:
        >>> import dualmode as paddle
        >>> conv = paddle.nn.Conv2D(3, 8, kernel_size=3, stride=2, padding=1)
        >>> conv(paddle.ones([1, 3, 16, 16])).shape
        [1, 8, 8, 8]
    """

    _dims = 2


class Conv2DTranspose(_ConvTransposeNd):
    """Transposed convolution over two spatial axes."""

    _dims = 2


class Conv3D(_ConvNd):
    """Convolution over three spatial axes."""

    _dims = 3


class Conv3DTranspose(_ConvTransposeNd):
    """Transposed convolution over three spatial axes."""

    _dims = 3
