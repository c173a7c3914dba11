"""Resizing sequences, images and volumes."""

from __future__ import annotations

from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.nn.annotations import Scales, Sizes
from dualmode.nn.functional.windows import is_channels_last, per_axis
from dualmode.ops import resizing

__all__ = ["interpolate", "upsample"]

#: Each mode's filter, and the numbers of axes that its input may have.
_MODES = {
    "nearest": ("nearest", (3, 4, 5)),
    "area": ("area", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
}


def interpolate(
    x: Tensor,
    size: Sizes | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the spatial axes to `size` or by `scale_factor`.

    Without `align_corners`, the linear modes match the centres of pixels if `align_mode` is 0, and their starts if 1.

    Args:
        x: A batch with channels and one to three spatial axes.
        size: The new size: one for all spatial axes, or one for each.
        scale_factor: The factor, likewise. Give this or `size`.
        mode: "nearest", "area", "linear", "bilinear", "trilinear" or "bicubic".
        align_corners: The first and last pixels keep their values.
        align_mode: 0 or 1, as above.
        data_format: A layout such as "NHWC". By default the channels come first.
        recompute_scale_factor: Sample by the ratio of the whole sizes, and not by `scale_factor` itself.
        antialias: Widen the filter when shrinking. For "bilinear" and "bicubic".

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[[0.0, 4.0]]])
        >>> paddle.nn.functional.interpolate(x, size=5, mode="linear", align_corners=True).tolist()
        [[[0.0, 1.0, 2.0, 3.0, 4.0]]]
    """
    if mode.lower() not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}.")
    kind, ranks = _MODES[mode.lower()]
    if x.ndim not in ranks:
        raise ValueError(f"Mode {mode!r} takes an input of {' or '.join(map(str, ranks))} axes, not {x.ndim}.")
    if (size is None) == (scale_factor is None):
        raise ValueError("Give exactly one of size and scale_factor.")
    if align_mode not in (0, 1):
        raise ValueError(f"align_mode must be 0 or 1, not {align_mode!r}.")
    if align_corners and kind == "nearest":
        raise ValueError("align_corners applies only to the linear, bilinear, bicubic and trilinear modes.")
    if antialias and mode.lower() not in ("bilinear", "bicubic"):
        raise ValueError("antialias applies only to the bilinear and bicubic modes.")
    return apply(
        resizing.resize,
        x,
        sizes=None if size is None else per_axis(size, x.ndim - 2),
        scales=None if scale_factor is None else per_axis(scale_factor, x.ndim - 2),
        mode=kind,
        align_corners=bool(align_corners),
        half_pixel=not align_corners and (align_mode == 0 or kind == "cubic"),
        channels_last=data_format is not None and is_channels_last(data_format.upper()),
        recompute_scales=bool(recompute_scale_factor),
        antialias=bool(antialias),
    )


def upsample(
    x: Tensor,
    size: Sizes | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Another name for `interpolate`."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)
