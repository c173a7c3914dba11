"""Names for the types that recur in the signatures of `vision`. Pillow is not imported for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from dualmode.core.tensor import Tensor

if TYPE_CHECKING:
    import PIL.Image

PillowImage: TypeAlias = "PIL.Image.Image"
#: A Pillow image, an HW or HWC array, or a CHW or NCHW tensor.
ImageLike: TypeAlias = "PillowImage | np.ndarray | Tensor"
#: An image, where the result is of the same kind.
SameImage = TypeVar("SameImage", "PillowImage", np.ndarray, Tensor)
#: An array or a tensor, where the result is of the same kind.
Pixels = TypeVar("Pixels", np.ndarray, Tensor)
#: One number, or one for each channel, axis or bound.
Floats: TypeAlias = float | Sequence[float]
#: (x, y) pairs.
Points: TypeAlias = Sequence[Sequence[float]] | np.ndarray
