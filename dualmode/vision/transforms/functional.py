"""Transforms as functions. Each returns the kind of image that it was given, unless it says otherwise."""

from dualmode.core.tensor import Tensor
from dualmode.vision.transforms import color, conversion, geometry, kinds, warping
from dualmode.vision.transforms.color import *  # noqa: F403
from dualmode.vision.transforms.conversion import *  # noqa: F403
from dualmode.vision.transforms.geometry import *  # noqa: F403
from dualmode.vision.transforms.warping import *  # noqa: F403

__all__ = [*color.__all__, *conversion.__all__, *geometry.__all__, *warping.__all__]


# Transforms that users write ask these.
def _is_tensor_image(img: object) -> bool:
    return isinstance(img, Tensor)


_is_numpy_image, _is_pil_image = kinds.is_array_image, kinds.is_pil_image
