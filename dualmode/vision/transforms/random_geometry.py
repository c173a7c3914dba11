"""Random crops, flips, warps and erasures, drawn from Python's `random` and `numpy.random`."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.foundation.annotations import Ints
from dualmode.vision.annotations import Floats, ImageLike, SameImage
from dualmode.vision.transforms import functional as F
from dualmode.vision.transforms.base import BaseTransform, Keys, interval, probability
from dualmode.vision.transforms.kinds import kind_of, pair, size_of

__all__ = [
    "RandomAffine",
    "RandomCrop",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
]

_ATTEMPTS = 10


def _draw_sides(area: int, scale: tuple[float, float], ratio: tuple[float, float]) -> tuple[int, int]:
    """Two sides, the first `ratio` times the second, that cover a `scale` share of the area."""
    share = np.random.uniform(*scale) * area
    aspect = math.exp(np.random.uniform(*np.log(ratio)))
    return round(math.sqrt(share * aspect)), round(math.sqrt(share / aspect))


class RandomHorizontalFlip(BaseTransform):
    """Swap left and right with probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = probability(prob)

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.hflip(img) if random.random() < self.prob else img


class RandomVerticalFlip(BaseTransform):
    """Swap top and bottom with probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = probability(prob)

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.vflip(img) if random.random() < self.prob else img


class RandomCrop(BaseTransform):
    """Keep a box of `size` from anywhere in the image, after padding it."""

    def __init__(
        self,
        size: Ints,
        padding: Ints | None = None,
        pad_if_needed: bool = False,
        fill: Floats = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding, self.pad_if_needed = pair(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _get_param(self, img: ImageLike, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        (height, width), (rows, columns) = size_of(img), output_size
        if rows > height or columns > width:
            raise ValueError(f"A crop of {output_size} does not fit an image of {height, width}. Set pad_if_needed.")
        if (rows, columns) == (height, width):
            return 0, 0, rows, columns
        return random.randint(0, height - rows), random.randint(0, width - columns), rows, columns

    def _apply_image(self, img: SameImage) -> SameImage:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        lacking = [max(wanted - had, 0) for wanted, had in zip(self.size, size_of(img), strict=True)]
        if self.pad_if_needed and any(lacking):
            img = F.pad(img, lacking[::-1], self.fill, self.padding_mode)
        return F.crop(img, *self._get_param(img, self.size))


class RandomResizedCrop(BaseTransform):
    """Take a box with a `scale` share of the area and a width `ratio` times its height, and resize it to `size`."""

    def __init__(
        self,
        size: Ints,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.scale, self.ratio = pair(size), interval(scale, "scale"), interval(ratio, "ratio")
        self.interpolation = interpolation

    def _draw_box(self, height: int, width: int) -> tuple[int, int, int, int]:
        for _ in range(_ATTEMPTS):
            columns, rows = _draw_sides(height * width, self.scale, self.ratio)
            if 0 < rows <= height and 0 < columns <= width:
                return random.randint(0, height - rows), random.randint(0, width - columns), rows, columns
        rows, columns = min(height, round(width / self.ratio[0])), min(width, round(height * self.ratio[1]))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.resize(F.crop(img, *self._draw_box(*size_of(img))), self.size, self.interpolation)


class RandomRotation(BaseTransform):
    """Turn by up to `degrees` either way, or by an angle in a (low, high) range."""

    def __init__(
        self,
        degrees: Floats,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Floats = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.interpolation = interval(degrees, "degrees"), interpolation
        self.expand, self.center, self.fill = expand, center, fill

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.rotate(img, random.uniform(*self.degrees), self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(BaseTransform):
    """Turn, move, scale and shear. `translate` holds the largest shares of the width and the height to move by."""

    def __init__(
        self,
        degrees: Floats,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Floats | None = None,
        interpolation: str = "nearest",
        fill: Floats = 0,
        center: Sequence[float] | None = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if translate is not None and not all(0 <= share <= 1 for share in pair(translate, "translate")):
            raise ValueError(f"translate must hold two shares from 0 to 1, not {translate!r}.")
        self.degrees, self.translate, self.scale = interval(degrees, "degrees"), translate, scale
        self.shear = shear if shear is None or np.size(shear) == 4 else interval(shear, "shear")
        self.interpolation, self.fill, self.center = interpolation, fill, center

    def _apply_image(self, img: SameImage) -> SameImage:
        angle, move, shear = random.uniform(*self.degrees), [0, 0], [0.0, 0.0]
        if self.translate is not None:
            move = [int(random.uniform(-most, most)) for most in np.multiply(self.translate, size_of(img)[::-1])]
        scale = 1.0 if self.scale is None else random.uniform(*self.scale)
        for axis, (low, high) in enumerate(np.reshape(() if self.shear is None else self.shear, (-1, 2))):
            shear[axis] = random.uniform(low, high)
        return F.affine(img, angle, move, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(BaseTransform):
    """With probability `prob`, pull each corner inwards by up to `distortion_scale` of half the image."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Floats = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if not 0 <= distortion_scale <= 1:
            raise ValueError(f"distortion_scale must be from 0 to 1, not {distortion_scale}.")
        self.prob, self.distortion_scale = probability(prob), distortion_scale
        self.interpolation, self.fill = interpolation, fill

    def _moved(self, at_end: int, side: int) -> int:
        reach = int(self.distortion_scale * (side // 2))
        return int(random.uniform(side - reach - 1, side) if at_end else random.uniform(0, reach + 1))

    def _apply_image(self, img: SameImage) -> SameImage:
        if random.random() >= self.prob:
            return img
        (height, width), corners = size_of(img), ((0, 0), (1, 0), (1, 1), (0, 1))
        start = [(x * (width - 1), y * (height - 1)) for x, y in corners]
        end = [(self._moved(x, width), self._moved(y, height)) for x, y in corners]
        return F.perspective(img, start, end, self.interpolation, self.fill)


class RandomErasing(BaseTransform):
    """With probability `prob`, fill a box with `value`: a number, one for each channel, or "random"."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Floats | str = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if isinstance(value, str) and value != "random":
            raise ValueError(f"The only text that value can be is 'random', not {value!r}.")
        self.prob, self.scale, self.ratio = probability(prob), interval(scale, "scale"), interval(ratio, "ratio")
        self.value, self.inplace = value, inplace

    def _filling(self, img: Any, rows: int, columns: int) -> np.ndarray:
        is_tensor = kind_of(img) == "tensor"
        if not isinstance(self.value, str):
            return np.reshape(self.value, (-1, 1, 1) if is_tensor else -1)
        if is_tensor:
            return np.random.normal(size=(img.shape[-3], rows, columns))
        return np.random.normal(size=(rows, columns, *np.shape(img)[2:])) * 255

    def _apply_image(self, img: SameImage) -> SameImage:
        height, width = size_of(img)
        for _ in range(_ATTEMPTS if random.random() < self.prob else 0):
            rows, columns = _draw_sides(height * width, self.scale, self.ratio)
            if rows < height and columns < width:
                top, left = np.random.randint(height - rows + 1), np.random.randint(width - columns + 1)
                return F.erase(img, top, left, rows, columns, self._filling(img, rows, columns), self.inplace)
        return img
