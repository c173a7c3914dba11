"""Transforms that draw nothing at random."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints
from dualmode.vision.annotations import Floats, ImageLike, SameImage
from dualmode.vision.transforms import functional as F
from dualmode.vision.transforms.base import BaseTransform, Keys
from dualmode.vision.transforms.kinds import is_pillow, pair

__all__ = ["CenterCrop", "Grayscale", "Normalize", "Pad", "Resize", "ToTensor", "Transpose"]


def _for_each_channel(value: Any) -> Any:
    return [value] * 3 if isinstance(value, numbers.Number) else value


class ToTensor(BaseTransform):
    """Make a tensor of an image, with bytes scaled to run from 0 to 1."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: ImageLike) -> Tensor:
        return F.to_tensor(img, self.data_format)


class Resize(BaseTransform):
    """Resize to `(height, width)`, or in proportion so that the short side is `size`."""

    def __init__(self, size: Ints, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.resize(img, self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """Keep the middle of the image."""

    def __init__(self, size: Ints, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = pair(size)

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.center_crop(img, self.size)


class Transpose(BaseTransform):
    """Reorder the axes, by default from HWC to CHW. A Pillow image gives an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: ImageLike) -> np.ndarray | Tensor:
        if is_pillow(img) or isinstance(img, np.ndarray):
            img = np.atleast_3d(np.asarray(img))
        return img.transpose(list(self.order))


class Normalize(BaseTransform):
    """Subtract `mean` and divide by `std`. A single number stands for three channels."""

    def __init__(
        self,
        mean: Floats | np.ndarray = 0.0,
        std: Floats | np.ndarray = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = _for_each_channel(mean), _for_each_channel(std)
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: ImageLike) -> np.ndarray | Tensor:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


class Pad(BaseTransform):
    """Add a border, as `pad` does."""

    def __init__(self, padding: Ints, fill: Floats = 0, padding_mode: str = "constant", keys: Keys = None) -> None:
        super().__init__(keys)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class Grayscale(BaseTransform):
    """Keep the luminance, in one channel or three."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: SameImage) -> SameImage:
        return F.to_grayscale(img, self.num_output_channels)
