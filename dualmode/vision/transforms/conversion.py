"""From pixels to a network's input."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.tensor import creation
from dualmode.vision.annotations import Floats, ImageLike
from dualmode.vision.transforms.kinds import floating, is_pillow, kind_of, require_choice

__all__ = ["normalize", "to_tensor"]


def _is_channel_first(data_format: str) -> bool:
    require_choice("data_format", data_format.upper(), ("CHW", "HWC"))
    return data_format.upper() == "CHW"


def to_tensor(pic: ImageLike, data_format: str = "CHW") -> Tensor:
    """The image as a tensor. Bytes of an array or a Pillow image become float32 from 0 to 1.

    Unsigned 16-bit pixels become int32.
    """
    is_channel_first = _is_channel_first(data_format)
    if is_pillow(pic) and pic.mode == "1":
        pic = pic.convert("L")
    if isinstance(pic, Tensor):
        return pic if is_channel_first else pic.transpose([1, 2, 0])
    pixels = np.atleast_3d(np.asarray(pic))
    if pixels.dtype == np.uint8:
        pixels = pixels.astype(np.float32) / 255
    elif pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:  # in either byte order
        pixels = pixels.astype(np.int32)
    return creation.to_tensor(pixels.transpose(2, 0, 1) if is_channel_first else pixels)


def normalize(
    img: ImageLike, mean: Floats | np.ndarray, std: Floats | np.ndarray, data_format: str = "CHW", to_rgb: bool = False
) -> Any:
    """`(img - mean) / std` for each channel, after reversing the channels if `to_rgb`. Pillow images give arrays."""
    shape, axis = ((-1, 1, 1), -3) if _is_channel_first(data_format) else ((1, 1, -1), -1)
    mean, std = (np.asarray(each, np.float32).reshape(shape) for each in (mean, std))
    if isinstance(img, Tensor):
        img = floating(img.flip([axis]) if to_rgb else img)
        return (img - creation.to_tensor(mean, img.dtype)) / creation.to_tensor(std, img.dtype)
    pixels = np.asarray(img, np.float32 if kind_of(img) == "pil" else None)
    if pixels.ndim == 3 and len({pixels.shape[axis], mean.size, std.size} - {1}) > 1:
        raise ValueError(
            f"A {data_format} image of shape {pixels.shape} does not fit {mean.size} means and {std.size} deviations. "
            "Set data_format, or apply Transpose or ToTensor first."
        )
    if pixels.ndim == 2 and axis == -1:
        pixels = pixels[..., None]
    return ((np.flip(pixels, axis) if to_rgb else pixels) - mean) / std
