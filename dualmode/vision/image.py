"""Reading image files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dualmode.tensor.creation import to_tensor

if TYPE_CHECKING:
    from dualmode.io.paths import PathLike

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

_backend = "pil"


def resolve_backend(backend: str | None, allowed: tuple[str, ...] = ("pil", "cv2", "tensor")) -> str:
    backend = _backend if backend is None else backend
    if backend not in allowed:
        raise ValueError(f"The image backend must be one of {allowed}, not {backend!r}.")
    return backend


def set_image_backend(backend: str) -> None:
    """Choose what datasets yield: Pillow images (`pil`) or arrays (`cv2`, which does not need OpenCV)."""
    global _backend
    _backend = resolve_backend(backend)


def get_image_backend() -> str:
    """The backend that `set_image_backend` chose."""
    return _backend


def image_load(path: PathLike, backend: str | None = None) -> Any:
    """A file as a Pillow image (`pil`), an HWC array in BGR order (`cv2`) or a CHW tensor in RGB order (`tensor`)."""
    from PIL import Image, ImageOps

    backend = resolve_backend(backend)
    if backend == "pil":
        return Image.open(path)
    with Image.open(path) as image:
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    return pixels[..., ::-1].copy() if backend == "cv2" else to_tensor(pixels.transpose(2, 0, 1))
