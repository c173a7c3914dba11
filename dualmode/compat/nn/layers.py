"""The plain layers of `paddle.compat.nn`."""

from __future__ import annotations

from dualmode import nn
from dualmode.compat.nn import functional
from dualmode.compat.nn.functional import Sizes
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F

__all__ = ["AvgPool1D", "AvgPool1d", "AvgPool2D", "AvgPool2d", "AvgPool3D", "AvgPool3d", "Linear", "Softmax", "Unfold"]


class Linear(nn.Layer):
    """A dense layer whose weight is `[out_features, in_features]`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: object = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = self.create_parameter([out_features, in_features], None, dtype, False, self._start(), device)
        self.bias = self.create_parameter([out_features], None, dtype, True, self._start(), device) if bias else None

    def _start(self) -> nn.initializer.Uniform:
        bound = max(self.in_features, 1) ** -0.5
        return nn.initializer.Uniform(-bound, bound)

    def reset_parameters(self) -> None:
        """Draw the parameters again, evenly within `1 / sqrt(in_features)` of 0."""
        for parameter in self.parameters():
            self._start()(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"


class Softmax(nn.Layer):
    """Probabilities along `dim`, which by default is 0 for 1 or 3 axes, and otherwise 1."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class Unfold(nn.Unfold):
    """An image's windows as columns."""

    def __init__(self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> None:
        super().__init__(kernel_size, dilations=dilation, paddings=padding, strides=stride)


class _AvgPool(nn.Layer):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def _window(self) -> tuple[Sizes, Sizes, Sizes]:
        return self.kernel_size, self.stride, self.padding


class AvgPool1D(_AvgPool):
    """The means of windows of a sequence. By default the padding counts."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, *self._window(), not self.count_include_pad, self.ceil_mode)


class AvgPool2D(_AvgPool):
    """The means of windows of an image. By default the padding counts."""

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool2d(input, *self._window(), self.ceil_mode, not self.count_include_pad, self.divisor_override)


class AvgPool3D(_AvgPool):
    """The means of windows of a volume. By default the padding counts."""

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool3d(input, *self._window(), self.ceil_mode, not self.count_include_pad, self.divisor_override)


AvgPool1d, AvgPool2d, AvgPool3d = AvgPool1D, AvgPool2D, AvgPool3D
