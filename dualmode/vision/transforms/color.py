"""Brightness, contrast, saturation, hue and grey. Floating pixels run from 0 to 1, and integer ones to 255."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualmode import tensor
from dualmode.core.tensor import Tensor
from dualmode.vision.annotations import Pixels, SameImage
from dualmode.vision.transforms.kinds import floating, is_floating, is_pillow, require_choice, rounded_like

__all__ = ["adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation", "to_grayscale"]

# The level about which Paddle stretches the contrast of an array, whatever its mean.
_ARRAY_PIVOT = 74


def _channels(img: Pixels) -> list[Pixels]:
    """The planes of an array or a tensor as floats, each keeping its channel axis."""
    values = floating(img)
    count = img.shape[-3] if isinstance(img, Tensor) else np.atleast_3d(img).shape[2]
    if count not in (1, 3):
        raise ValueError(f"Colours need 1 or 3 channels, but the image of shape {list(img.shape)} has {count}.")
    return [values] if count == 1 else values.split(3, -3) if isinstance(values, Tensor) else np.split(values, 3, -1)


def _joined(planes: list[Pixels], img: Pixels) -> Pixels:
    whole = tensor.concat(planes, -3) if isinstance(img, Tensor) else np.dstack(planes)
    return rounded_like(whole, img)


def _grey(img: Pixels) -> Pixels:
    planes = _channels(img)
    red = 0.2989 if isinstance(img, Tensor) else 0.299
    return planes[0] if len(planes) == 1 else red * planes[0] + 0.587 * planes[1] + 0.114 * planes[2]


def _contrast_pivot(img: np.ndarray | Tensor) -> float | Tensor:
    if isinstance(img, Tensor):
        return _grey(img).mean([-3, -2, -1], keepdim=True)
    return _ARRAY_PIVOT / 255 if is_floating(img) else _ARRAY_PIVOT


def _enhanced(img: SameImage, factor: float, enhancer: str, baseline: Callable[[Any], Any]) -> SameImage:
    """The image `factor` times as far from `baseline(img)` as it was."""
    if factor < 0:
        raise ValueError(f"The factor must not be negative, but it is {factor}.")
    if is_pillow(img):
        from PIL import ImageEnhance

        return getattr(ImageEnhance, enhancer)(img).enhance(factor)
    base = baseline(img)
    return ((floating(img) - base) * factor + base).clip(0, 1.0 if is_floating(img) else 255.0).astype(img.dtype)


def adjust_brightness(img: SameImage, brightness_factor: float) -> SameImage:
    """0 gives black and 1 the same image."""
    return _enhanced(img, brightness_factor, "Brightness", lambda _: 0)


def adjust_contrast(img: SameImage, contrast_factor: float) -> SameImage:
    """0 gives a flat grey and 1 the same image."""
    return _enhanced(img, contrast_factor, "Contrast", _contrast_pivot)


def adjust_saturation(img: SameImage, saturation_factor: float) -> SameImage:
    """0 gives shades of grey and 1 the same image."""
    return _enhanced(img, saturation_factor, "Color", _grey)


def adjust_hue(img: SameImage, hue_factor: float) -> SameImage:
    """Go round the colour wheel by a fraction of a turn, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor must be from -0.5 to 0.5, not {hue_factor}.")
    if is_pillow(img):
        from PIL import Image

        if img.mode in ("L", "1", "I", "F"):
            return img
        hue, *others = img.convert("HSV").split()
        shifted = hue.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
        return Image.merge("HSV", (shifted, *others)).convert(img.mode)
    if len(planes := _channels(img)) == 1:
        return img
    xp: Any = tensor if isinstance(img, Tensor) else np
    red, green, blue = planes
    top = xp.maximum(xp.maximum(red, green), blue)
    spread = top - xp.minimum(xp.minimum(red, green), blue)
    scaled = xp.where(top == green, blue - red + 2 * spread, red - green + 4 * spread)
    sixths = xp.where(top == red, green - blue, scaled) / xp.where(spread > 0, spread, spread + 1) + 6 * hue_factor
    places = [(sixths + offset) % 6 for offset in (5, 3, 1)]
    return _joined([top - spread * xp.minimum(place, 4 - place).clip(0, 1) for place in places], img)


def to_grayscale(img: SameImage, num_output_channels: int = 1) -> SameImage:
    """The luminance, in one channel or repeated in three."""
    require_choice("num_output_channels", num_output_channels, (1, 3))
    if is_pillow(img):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    return _joined([_grey(img)] * num_output_channels, img)
