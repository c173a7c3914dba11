"""Random changes of colour, drawn from Python's `random`."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

from dualmode.vision.annotations import Floats, SameImage
from dualmode.vision.transforms import functional as F
from dualmode.vision.transforms.base import BaseTransform, Compose, Keys, interval

__all__ = ["BrightnessTransform", "ColorJitter", "ContrastTransform", "HueTransform", "SaturationTransform"]


class _Jitter(BaseTransform):
    _adjust: Callable[..., Any]
    _neutral, _limits = 1.0, (0.0, float("inf"))

    def __init__(self, value: Floats, keys: Keys = None) -> None:
        super().__init__(keys)
        low, high = interval(value, "value", self._neutral)
        if not isinstance(value, (list, tuple)):
            low = max(low, self._limits[0])
        if low < self._limits[0] or high > self._limits[1]:
            raise ValueError(f"{type(self).__name__} takes factors within {self._limits}, not {value!r}.")
        self.value = None if low == high == self._neutral else [low, high]

    def _apply_image(self, img: SameImage) -> SameImage:
        return img if self.value is None else self._adjust(img, random.uniform(*self.value))


class BrightnessTransform(_Jitter):
    """Scale the brightness by a factor within `value` of 1."""

    _adjust = staticmethod(F.adjust_brightness)


class ContrastTransform(_Jitter):
    """Scale the contrast by a factor within `value` of 1."""

    _adjust = staticmethod(F.adjust_contrast)


class SaturationTransform(_Jitter):
    """Scale the saturation by a factor within `value` of 1."""

    _adjust = staticmethod(F.adjust_saturation)


class HueTransform(_Jitter):
    """Shift the hue by up to `value` of a turn, either way."""

    _adjust = staticmethod(F.adjust_hue)
    _neutral, _limits = 0.0, (-0.5, 0.5)


class ColorJitter(BaseTransform):
    """Change the brightness, contrast, saturation and hue, in a random order."""

    def __init__(
        self,
        brightness: Floats | None = 0,
        contrast: Floats | None = 0,
        saturation: Floats | None = 0,
        hue: Floats | None = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast, self.saturation, self.hue = brightness, contrast, saturation, hue

    def _apply_image(self, img: SameImage) -> SameImage:
        kinds = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform
        values = self.brightness, self.contrast, self.saturation, self.hue
        steps = [kind(value) for kind, value in zip(kinds, values, strict=True) if value is not None]
        random.shuffle(steps)
        return Compose(steps)(img)
