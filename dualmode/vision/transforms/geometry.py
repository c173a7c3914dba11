"""Cropping, padding, flipping, resizing and erasing."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from dualmode import tensor
from dualmode.core.annotations import TensorLike
from dualmode.foundation.annotations import Ints
from dualmode.nn import functional as F
from dualmode.vision.annotations import Floats, PillowImage, SameImage
from dualmode.vision.transforms.kinds import (
    floating,
    is_pillow,
    pair,
    pillow_filter,
    require_choice,
    rounded_like,
    size_of,
)
from dualmode.vision.transforms.resampling import resize_array

__all__ = ["center_crop", "crop", "erase", "hflip", "pad", "resize", "vflip"]


def resize(img: SameImage, size: Ints, interpolation: str = "bilinear") -> SameImage:
    """Resize to `(height, width)`, or in proportion so that the short side is `size`."""
    height, width = size_of(img)
    if isinstance(size, numbers.Integral):
        size = [side * int(size) // min(height, width) for side in (height, width)]
    height, width = pair(size)
    if min(height, width) < 1:
        raise ValueError(f"An image cannot be resized to {height} by {width}.")
    if is_pillow(img):
        choices = ("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming")
        return img.resize((width, height), pillow_filter(interpolation, choices))
    if isinstance(img, np.ndarray):
        return resize_array(img, (height, width), interpolation)
    batch = F.interpolate(floating(img if img.ndim == 4 else img[None]), [height, width], mode=interpolation)
    return rounded_like(batch if img.ndim == 4 else batch[0], img)


def crop(img: SameImage, top: int, left: int, height: int, width: int) -> SameImage:
    """The box whose upper left corner is at `top`, `left`."""
    if is_pillow(img):
        return img.crop((left, top, left + width, top + height))
    if min(top, left) < 0:
        raise ValueError(f"The crop starts at ({top}, {left}), outside the {size_of(img)} image. Pad it first.")
    rows, columns = slice(top, top + height), slice(left, left + width)
    return img[rows, columns] if isinstance(img, np.ndarray) else img[..., rows, columns]


def center_crop(img: SameImage, output_size: Ints) -> SameImage:
    """The middle box of `(height, width)`."""
    box = [int(side) for side in pair(output_size, "output_size")]
    top, left = (round((whole - part) / 2) for whole, part in zip(size_of(img), box, strict=True))
    return crop(img, top, left, *box)


def _flipped(img: SameImage, axis: int) -> SameImage:
    if is_pillow(img):
        from PIL import ImageOps

        return ImageOps.mirror(img) if axis else ImageOps.flip(img)
    return np.flip(img, axis).copy() if isinstance(img, np.ndarray) else img.flip([axis - 2])


def hflip(img: SameImage) -> SameImage:
    """Swap left and right."""
    return _flipped(img, 1)


def vflip(img: SameImage) -> SameImage:
    """Swap top and bottom."""
    return _flipped(img, 0)


def pad(img: SameImage, padding: Ints, fill: Floats = 0, padding_mode: str = "constant") -> SameImage:
    """Add a border: one width for all sides, two for (sides, ends), or four for (left, top, right, bottom)."""
    require_choice("padding_mode", padding_mode, ("constant", "edge", "reflect", "symmetric"))
    widths = np.ravel(padding)
    if widths.size not in (1, 2, 4):
        raise ValueError(f"padding must be one, two or four numbers, not {padding!r}.")
    left, top, right, bottom = np.resize(widths, 4).tolist()
    height, width = size_of(img)
    if is_pillow(img):
        from PIL import ImageOps

        color: Any = tuple(fill) if isinstance(fill, list) else fill
        padded = ImageOps.expand(img, (left, top, right, bottom), color)
        if padding_mode != "constant":
            _fill(padded, pad(np.asarray(img), padding, 0, padding_mode))
        return padded
    options: dict[str, Any] = {"constant_values": -1} if padding_mode == "constant" else {}
    options["mode"] = padding_mode
    rows, columns = (
        np.pad(np.arange(height), (top, bottom), **options),
        np.pad(np.arange(width), (left, right), **options),
    )
    is_border = (rows < 0)[:, None] | (columns < 0)
    if isinstance(img, np.ndarray):
        padded = img[rows][:, columns]
        padded[is_border] = fill
        return padded
    padded = img.index_select(tensor.to_tensor(rows.clip(0)), -2).index_select(tensor.to_tensor(columns.clip(0)), -1)
    return tensor.where(tensor.to_tensor(is_border), tensor.to_tensor(np.reshape(fill, (-1, 1, 1)), img.dtype), padded)


def erase(img: SameImage, i: int, j: int, h: int, w: int, v: TensorLike, inplace: bool = False) -> SameImage:
    """Fill the box of `h` by `w` at row `i`, column `j` with `v`."""
    rows, columns = slice(i, i + h), slice(j, j + w)
    if is_pillow(img):
        img, pixels = img if inplace else img.copy(), np.array(img)
        pixels[rows, columns] = v
        _fill(img, pixels)
    elif isinstance(img, np.ndarray):
        img = img if inplace else img.copy()
        img[rows, columns] = v
    else:
        img = img if inplace else img.clone()
        img[..., rows, columns] = tensor.to_tensor(v).astype(img.dtype)
    return img


def _fill(img: PillowImage, pixels: np.ndarray) -> None:
    """Replace a Pillow image's pixels, keeping its mode and palette."""
    from PIL import Image

    img.paste(Image.fromarray(pixels) if img.mode == "1" else Image.frombytes(img.mode, img.size, pixels.tobytes()))
