"""Layers that resize."""

from __future__ import annotations

from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.nn.annotations import Scales, Sizes
from dualmode.nn.layer.settings import ShowsSettings

__all__ = ["Upsample", "UpsamplingBilinear2D", "UpsamplingNearest2D"]


class Upsample(ShowsSettings):
    """Resizes the spatial axes, as `functional.interpolate` does.

    Args:
        size: The new size: one for all spatial axes, or one for each.
        scale_factor: The factor, likewise. Give this or `size`.
        mode: "nearest", "area", "linear", "bilinear", "trilinear" or "bicubic".
        align_corners: The first and last pixels keep their values.
        align_mode: Otherwise, the linear modes match the centres of pixels if 0, and their starts if 1.
        data_format: A layout such as "NHWC". By default the channels come first.
        recompute_scale_factor: Sample by the ratio of the whole sizes, and not by `scale_factor` itself.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.Upsample(scale_factor=2)(paddle.to_tensor([[[[1.0, 2.0]]]])).tolist()
        [[[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]]
    """

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Scales | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode.lower()
        self.align_corners, self.align_mode, self.data_format = align_corners, align_mode, data_format
        self.recompute_scale_factor = recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        options = self.mode, self.align_corners, self.align_mode, self.data_format, self.recompute_scale_factor
        return F.interpolate(x, self.size, self.scale_factor, *options)

    def extra_repr(self) -> str:
        target = f"size={self.size}" if self.scale_factor is None else f"scale_factor={self.scale_factor}"
        return f"{target}, mode={self.mode}, align_corners={self.align_corners}, align_mode={self.align_mode}"


class UpsamplingNearest2D(Upsample):
    """Resizes images by repeating pixels."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Scales | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "nearest", data_format=data_format)


class UpsamplingBilinear2D(Upsample):
    """Resizes images bilinearly, with their corners aligned."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Scales | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True, data_format=data_format)
