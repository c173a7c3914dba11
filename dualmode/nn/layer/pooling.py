"""Pooling layers."""

from __future__ import annotations

from typing import Any

from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.nn import functional as F
from dualmode.nn.annotations import PooledSizes, Sizes
from dualmode.nn.layer.settings import ShowsSettings

__all__ = [
    "AdaptiveAvgPool1D",
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool3D",
    "AdaptiveMaxPool1D",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "LPPool1D",
    "LPPool2D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MaxUnPool1D",
    "MaxUnPool2D",
    "MaxUnPool3D",
]


class _Pool(ShowsSettings):
    def __init__(self, kernel_size: Ints, stride: Ints | None, padding: PaddingLike) -> None:
        super().__init__()
        # Paddle names the window `kernel_size` in its 1-D layers and `ksize` in the others.
        self.ksize = self.kernel_size = kernel_size
        self.stride, self.padding = stride, padding

    def extra_repr(self) -> str:
        return f"kernel_size={self.ksize}, stride={self.stride}, padding={self.padding}"


class _AdaptiveMaxPool(ShowsSettings):
    def __init__(self, output_size: PooledSizes, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._output_size, self._return_mask = output_size, return_mask

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, return_mask={self._return_mask}"


class MaxPool1D(_Pool):
    """The largest value in each window over one spatial axis."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.return_mask, self.ceil_mode = return_mask, ceil_mode

    def forward(self, input: Tensor) -> Any:
        return F.max_pool1d(input, self.ksize, self.stride, self.padding, self.return_mask, self.ceil_mode)


class AvgPool1D(_Pool):
    """The mean of each window over one spatial axis."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.exclusive = ceil_mode, exclusive

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool1d(x, self.ksize, self.stride, self.padding, self.exclusive, self.ceil_mode)


class AdaptiveAvgPool1D(ShowsSettings):
    """Average pooling of one spatial axis to a given size."""

    def __init__(self, output_size: PooledSizes, name: str | None = None) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveMaxPool1D(_AdaptiveMaxPool):
    """Max pooling of one spatial axis to a given size."""

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool1d(input, self._output_size, self._return_mask)


class MaxUnPool1D(_Pool):
    """Puts values back where `MaxPool1D` found them."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        data_format: str = "NCL",
        output_size: Sizes | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.data_format, self.output_size = data_format, output_size

    def forward(self, x: Tensor, indices: Tensor, output_size: Sizes | None = None) -> Tensor:
        output_size = self.output_size if output_size is None else output_size
        return F.max_unpool1d(x, indices, self.ksize, self.stride, self.padding, self.data_format, output_size)


class MaxPool2D(_Pool):
    """The largest value in each window over two spatial axes.

    Args:
        kernel_size: The window: one size, or height and width.
        stride: The step between windows. By default, the window's size.
        padding: One amount, one for each axis, [top, bottom, left, right], "SAME" or "VALID".
        return_mask: Also give each value's flat position within its channel. For "NCHW" only.
        ceil_mode: Keep the partial windows at the ends.
        data_format: "NCHW" or "NHWC".

    Examples:
        >>> import dualmode as paddle
        >>> image = paddle.to_tensor([[[[1.0, 9.0, 2.0, 0.0], [4.0, 3.0, 7.0, 5.0]]]])
        >>> values, positions = paddle.nn.MaxPool2D(2, return_mask=True)(image)
        >>> values.tolist(), positions.tolist()
        ([[[[9.0, 7.0]]]], [[[[1, 6]]]])
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.return_mask, self.ceil_mode = return_mask, ceil_mode
        self.data_format = data_format

    def forward(self, x: Tensor) -> Any:
        return F.max_pool2d(
            x, self.ksize, self.stride, self.padding, self.return_mask, self.ceil_mode, self.data_format
        )


class AvgPool2D(_Pool):
    """The mean of each window over two spatial axes.

    Args:
        kernel_size: The window: one size, or height and width.
        stride: The step between windows. By default, the window's size.
        padding: One amount, one for each axis, [top, bottom, left, right], "SAME" or "VALID".
        ceil_mode: Keep the partial windows at the ends.
        exclusive: Leave padding out of the count.
        divisor_override: Divide each sum by this, and not by the count.
        data_format: "NCHW" or "NHWC".

    Examples:
        >>> import dualmode as paddle
        >>> image = paddle.arange(8.0).reshape([1, 1, 2, 4])
        >>> paddle.nn.AvgPool2D(2)(image).tolist()
        [[[[2.5, 4.5]]]]
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.exclusive, self.divisor = ceil_mode, exclusive, divisor_override
        self.data_format = data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(
            x, self.ksize, self.stride, self.padding, self.ceil_mode, self.exclusive, self.divisor, self.data_format
        )


class AdaptiveAvgPool2D(ShowsSettings):
    """Average pooling of two spatial axes to a given size.

    Args:
        output_size: One size, or height and width. None for one of those keeps it.
        data_format: "NCHW" or "NHWC".

    Examples:
        >>> import dualmode as paddle
        >>> image = paddle.to_tensor([[[[1.0, 2.0], [3.0, 6.0]]]])
        >>> paddle.nn.AdaptiveAvgPool2D(1)(image).tolist()
        [[[[3.0]]]]
        >>> paddle.nn.AdaptiveAvgPool2D([None, 1])(image).tolist()
        [[[[1.5], [4.5]]]]
    """

    def __init__(self, output_size: PooledSizes, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self._output_size, self._data_format = output_size, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self._output_size, self._data_format)

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}"


class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    """Max pooling of two spatial axes to a given size."""

    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool2d(x, self._output_size, self._return_mask)


class MaxUnPool2D(_Pool):
    """Puts values back where `MaxPool2D` found them."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        data_format: str = "NCHW",
        output_size: Sizes | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.data_format, self.output_size = data_format, output_size

    def forward(self, x: Tensor, indices: Tensor, output_size: Sizes | None = None) -> Tensor:
        output_size = self.output_size if output_size is None else output_size
        return F.max_unpool2d(x, indices, self.ksize, self.stride, self.padding, self.data_format, output_size)


class MaxPool3D(_Pool):
    """The largest value in each window over three spatial axes."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.return_mask, self.ceil_mode = return_mask, ceil_mode
        self.data_format = data_format

    def forward(self, x: Tensor) -> Any:
        return F.max_pool3d(
            x, self.ksize, self.stride, self.padding, self.return_mask, self.ceil_mode, self.data_format
        )


class AvgPool3D(_Pool):
    """The mean of each window over three spatial axes."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.exclusive, self.divisor = ceil_mode, exclusive, divisor_override
        self.data_format = data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool3d(
            x, self.ksize, self.stride, self.padding, self.ceil_mode, self.exclusive, self.divisor, self.data_format
        )


class AdaptiveAvgPool3D(ShowsSettings):
    """Average pooling of three spatial axes to a given size."""

    def __init__(self, output_size: PooledSizes, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__()
        self._output_size, self._data_format = output_size, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(x, self._output_size, self._data_format)

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}"


class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    """Max pooling of three spatial axes to a given size."""

    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool3d(x, self._output_size, self._return_mask)


class MaxUnPool3D(_Pool):
    """Puts values back where `MaxPool3D` found them."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        data_format: str = "NCDHW",
        output_size: Sizes | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.data_format, self.output_size = data_format, output_size

    def forward(self, x: Tensor, indices: Tensor, output_size: Sizes | None = None) -> Tensor:
        output_size = self.output_size if output_size is None else output_size
        return F.max_unpool3d(x, indices, self.ksize, self.stride, self.padding, self.data_format, output_size)


class _LPPool(_Pool):
    _dims: int

    def __init__(
        self,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.norm_type, self.ceil_mode = norm_type, ceil_mode
        self.data_format = data_format or ("NCL", "NCHW")[self._dims - 1]

    def forward(self, x: Tensor) -> Tensor:
        pool = (F.lp_pool1d, F.lp_pool2d)[self._dims - 1]
        return pool(x, self.norm_type, self.ksize, self.stride, self.padding, self.ceil_mode, self.data_format)


class LPPool1D(_LPPool):
    """The power mean of each window over one spatial axis, without division by its size."""

    _dims = 1


class LPPool2D(_LPPool):
    """The power mean of each window over two spatial axes, without division by its size."""

    _dims = 2


class _FractionalMaxPool(_AdaptiveMaxPool):
    def __init__(
        self,
        output_size: PooledSizes,
        kernel_size: Ints | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(output_size, return_mask)
        self._kernel_size, self._random_u = kernel_size, random_u


class FractionalMaxPool2D(_FractionalMaxPool):
    """Max pooling of two spatial axes to a given size, in uneven steps."""

    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool2d(x, self._output_size, self._kernel_size, self._random_u, self._return_mask)


class FractionalMaxPool3D(_FractionalMaxPool):
    """Max pooling of three spatial axes to a given size, in uneven steps."""

    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool3d(x, self._output_size, self._kernel_size, self._random_u, self._return_mask)
