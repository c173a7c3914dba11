"""Rotation, affine and perspective warps.

Each is a 3 by 3 matrix from output to input positions, in which the first pixel covers 0 to 1.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.tensor.creation import to_tensor
from dualmode.vision.annotations import Floats, ImageLike, PillowImage, Points, SameImage
from dualmode.vision.transforms.kinds import (
    floating,
    is_pillow,
    pair,
    pillow_filter,
    require_choice,
    rounded_like,
    size_of,
)
from dualmode.vision.transforms.resampling import taps

__all__ = ["affine", "perspective", "rotate"]

_INTERPOLATIONS = ("nearest", "bilinear", "bicubic")


def _pillow_options(img: PillowImage, interpolation: str, fill: Floats | None) -> dict[str, Any]:
    color = tuple(fill) if isinstance(fill, (list, tuple)) else (fill,) * len(img.getbands())
    return {
        "resample": pillow_filter(interpolation, _INTERPOLATIONS),
        "fillcolor": None if fill is None else color[0] if len(color) == 1 else color,
    }


def _warp(img: Any, matrix: np.ndarray, size: tuple[int, int], interpolation: str, fill: Floats | None) -> Any:
    height, width = size_of(img)
    if is_pillow(img):
        from PIL.Image import Transform

        method = Transform.PERSPECTIVE if matrix[2, :2].any() else Transform.AFFINE
        return img.transform(size[::-1], method, matrix.ravel().tolist(), **_pillow_options(img, interpolation, fill))
    require_choice("interpolation", interpolation, _INTERPOLATIONS)
    rows, columns = np.indices(size).reshape(2, -1) + 0.5
    x, y, depth = matrix @ np.stack([columns, rows, np.ones_like(rows)])
    planes: Any = floating(img) if isinstance(img, Tensor) else floating(np.atleast_3d(img).transpose(2, 0, 1))
    flat = planes.reshape([*planes.shape[:-2], height * width])

    def constant(values: Any) -> Any:
        return to_tensor(values, flat.dtype) if isinstance(img, Tensor) else values.astype(flat.dtype)

    background = constant(np.reshape(0 if fill is None else fill, (-1, 1)))
    total, covered = 0, 0
    along_y, along_x = (zip(*taps(each / depth - 0.5, interpolation), strict=True) for each in (y, x))
    for (row, row_weight), (column, column_weight) in itertools.product(along_y, along_x):
        is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        index, weight = (row * width + column) * is_inside, row_weight * column_weight * is_inside
        picked = flat.index_select(to_tensor(index), -1) if isinstance(img, Tensor) else flat[:, index]
        total, covered = total + picked * constant(weight), covered + weight
    warped = rounded_like(total + background * constant(1 - covered), img).reshape([*planes.shape[:-2], *size])
    return warped if isinstance(img, Tensor) else warped.transpose(1, 2, 0).reshape(*size, *img.shape[2:])


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _about_center(
    img: ImageLike, angle: float, scale: float, shear: Sequence[float], center: Sequence[float] | None
) -> np.ndarray:
    """From input to output positions: shear along y and then x, scale, and turn clockwise."""
    height, width = size_of(img)
    x, y = (width / 2, height / 2) if center is None else pair(center, "center")
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    along_x, along_y = np.tan(np.radians(shear))
    linear = np.eye(3)
    linear[:2, :2] = scale * np.array([[cos, -sin], [sin, cos]]) @ [[1, 0], [-along_y, 1]] @ [[1, -along_x], [0, 1]]
    return _shift(x, y) @ linear.round(15) @ _shift(-x, -y)


def _both_shears(shear: Any) -> tuple[float, float]:
    """A number shears along x alone, and a list of one along both axes."""
    return pair(shear * 2 if len(shear) == 1 else shear, "shear") if np.ndim(shear) else (shear, 0)


def rotate(
    img: SameImage,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Floats | None = 0,
) -> SameImage:
    """Turn anticlockwise by `angle` degrees about `center`, as (x, y). With `expand`, no corner is cut off."""
    if is_pillow(img):
        options = _pillow_options(img, interpolation, fill)
        options.update(expand=expand, center=center)
        return img.rotate(angle, **options)
    height, width = size = size_of(img)
    matrix = np.linalg.inv(_about_center(img, -angle, 1, (0, 0), center))
    if expand:
        corners = (matrix @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])[:2].round(9)
        new_width, new_height = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int).tolist()
        matrix, size = matrix @ _shift((width - new_width) / 2, (height - new_height) / 2), (new_height, new_width)
    return _warp(img, matrix, size, interpolation, fill)


def affine(
    img: SameImage,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Floats,
    interpolation: str = "nearest",
    fill: Floats | None = 0,
    center: Sequence[float] | None = None,
) -> SameImage:
    """Shear, scale and turn clockwise about `center`, then move by `translate`, as (x, y). Angles are in degrees."""
    if scale <= 0:
        raise ValueError(f"scale must be positive, not {scale}.")
    forward = _shift(*pair(translate, "translate")) @ _about_center(img, angle, scale, _both_shears(shear), center)
    return _warp(img, np.linalg.inv(forward), size_of(img), interpolation, fill)


def perspective(
    img: SameImage, startpoints: Points, endpoints: Points, interpolation: str = "nearest", fill: Floats | None = 0
) -> SameImage:
    """Warp so that each of four `startpoints`, as (x, y), moves to its end point."""
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError("startpoints and endpoints must each be four (x, y) pairs.")
    equations = []
    for (x, y), (u, v) in zip(endpoints, startpoints, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    entries = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints).astype(float))[0]
    return _warp(img, np.append(entries, 1).reshape(3, 3), size_of(img), interpolation, fill)
