"""Convolution and pooling layers."""

from __future__ import annotations

import math

from dualmode.core.tensor import Tensor
from dualmode.fluid import layers
from dualmode.fluid.dygraph.built_in import BuiltIn
from dualmode.fluid.layers.results import activate
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.functional.windows import per_axis
from dualmode.nn.initializer import Normal
from dualmode.nn.layer.conv import check_conv_arguments
from dualmode.nn.param_attr import AttrLike
from dualmode.static.nn.common import declared_sizes

__all__ = ["Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "Pool2D"]


class _Convolution(BuiltIn):
    _rank: int
    _is_transposed = False
    _output_size: Ints | None = None
    _adds_bias = True

    def __init__(
        self,
        num_channels: int | None,
        num_filters: int,
        filter_size: Ints,
        stride: Ints = 1,
        padding: PaddingLike = 0,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._num_filters, self._filter_size, self._groups = num_filters, per_axis(filter_size, self._rank), groups or 1
        self._stride, self._padding, self._dilation = stride, padding, dilation
        self._param_attr, self._bias_attr, self._act = param_attr, bias_attr, act
        if num_channels is not None:
            self._create_filters(num_channels)

    def _old_arguments(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        # Releases 1.5 and 1.6 have no num_channels, and read it from the first input.
        given = len(args) + sum(key in kwargs for key in ("num_channels", "num_filters", "filter_size"))
        return (None, *args) if given < 3 else args, kwargs

    def _create_filters(self, channels: int) -> None:
        check_conv_arguments(channels, self._num_filters, self._groups, self._param_attr)
        self._num_channels, self._built = channels, True
        if self._is_transposed:
            shape, spread = [channels, self._num_filters // self._groups], None
        else:
            shape = [self._num_filters, channels // self._groups]
            spread = Normal(0.0, math.sqrt(2 / (channels * math.prod(self._filter_size))))
        self.weight = self.create_parameter([*shape, *self._filter_size], self._param_attr, default_initializer=spread)
        self.bias = self.create_parameter([self._num_filters], self._bias_attr, is_bias=True)

    def _build_once(self, input: Tensor) -> None:
        self._create_filters(*declared_sizes(input, 1))

    def forward(self, input: Tensor) -> Tensor:
        convolve = getattr(F, f"conv{self._rank}d" + "_transpose" * self._is_transposed)
        options: dict[str, Ints | None] = {"dilation": self._dilation, "groups": self._groups}
        options |= {"output_size": self._output_size} if self._is_transposed else {}
        bias = self.bias if self._adds_bias else None
        return activate(convolve(input, self.weight, bias, self._stride, self._padding, **options), self._act)


class Conv2D(_Convolution):
    """A convolution of [N, C, H, W], followed by the activation named `act`."""

    _rank = 2


class Conv3D(_Convolution):
    """A convolution of [N, C, D, H, W], followed by the activation named `act`."""

    _rank = 3


class Conv2DTranspose(_Convolution):
    """A transposed convolution of [N, C, H, W]. Its padding comes before its stride."""

    _rank, _is_transposed = 2, True

    def __init__(
        self,
        num_channels: int | None,
        num_filters: int,
        filter_size: Ints,
        output_size: Ints | None = None,
        padding: PaddingLike = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        window = filter_size, stride, padding, dilation
        super().__init__(num_channels, num_filters, *window, groups, param_attr, bias_attr, use_cudnn, act, dtype)
        self._output_size = output_size


class Conv3DTranspose(_Convolution):
    """A transposed convolution of [N, C, D, H, W]. Its padding comes before its stride."""

    _rank, _is_transposed = 3, True

    def __init__(
        self,
        num_channels: int | None,
        num_filters: int,
        filter_size: Ints,
        padding: PaddingLike = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        window = filter_size, stride, padding, dilation
        super().__init__(num_channels, num_filters, *window, groups, param_attr, bias_attr, use_cudnn, act, dtype)
        if bias_attr is None and as_in_1_8("Conv3DTranspose leaves its bias unused unless it is given a bias_attr"):
            self._adds_bias = False


class Pool2D(BuiltIn):
    """The maximum or the mean of each window. The stride is 1 by default. `global_pooling` ignores the window."""

    def __init__(
        self,
        pool_size: Ints = -1,
        pool_type: str = "max",
        pool_stride: Ints = 1,
        pool_padding: PaddingLike = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        exclusive: bool = True,
        data_format: str = "NCHW",
        *,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._window = pool_size, pool_type, pool_stride, pool_padding, global_pooling
        self._options = {"ceil_mode": ceil_mode, "exclusive": exclusive, "data_format": data_format}

    def forward(self, input: Tensor) -> Tensor:
        return layers.pool2d(input, *self._window, **self._options)
