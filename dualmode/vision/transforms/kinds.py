"""Telling the three kinds of image apart."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.vision.annotations import ImageLike, PillowImage, Pixels

if TYPE_CHECKING:
    from PIL.Image import Resampling
    from typing_extensions import TypeIs


def is_array_image(img: object) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def is_pil_image(img: object) -> bool:
    from PIL import Image

    return isinstance(img, Image.Image)


def kind_of(img: object) -> Literal["pil", "array", "tensor"]:
    if isinstance(img, Tensor) and img.ndim in (3, 4):
        return "tensor"
    if is_array_image(img):
        return "array"
    if is_pil_image(img):
        return "pil"
    found = f"{type(img).__name__} of shape {list(img.shape)}" if hasattr(img, "shape") else type(img).__name__
    raise TypeError(f"An image is a Pillow image, an HW or HWC array, or a CHW or NCHW tensor, not a {found}.")


def is_pillow(img: ImageLike) -> TypeIs[PillowImage]:
    """Like `kind_of`, it rejects what is no image. So what fails this test is a valid array or tensor."""
    return kind_of(img) == "pil"


def size_of(img: ImageLike) -> tuple[int, int]:
    """The height and the width."""
    height, width = img.size[::-1] if is_pillow(img) else img.shape[-2:] if isinstance(img, Tensor) else img.shape[:2]
    return height, width


def pair(size: Any, name: str = "size") -> tuple[Any, Any]:
    if isinstance(size, numbers.Number):
        return size, size
    if len(size) != 2:
        raise ValueError(f"{name} must be one number or two, not {size!r}.")
    return size[0], size[1]


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def pillow_filter(interpolation: str, choices: tuple[str, ...]) -> Resampling:
    from PIL import Image

    require_choice("interpolation", interpolation, choices)
    return Image.Resampling[interpolation.upper()]


def is_floating(img: np.ndarray | Tensor) -> bool:
    return dtypes.is_floating(dtype_of(img) if isinstance(img, Tensor) else img.dtype)


def floating(img: Pixels) -> Pixels:
    return img if is_floating(img) else img.astype("float32")


def rounded_like(values: Pixels, img: Pixels) -> Pixels:
    """Computed values in the dtype of the array or tensor that they came from."""
    if not is_floating(img):
        limits = np.iinfo(dtype_of(img) if isinstance(img, Tensor) else img.dtype)
        values = values.round().clip(float(limits.min), float(limits.max))
    return values.astype(img.dtype)
