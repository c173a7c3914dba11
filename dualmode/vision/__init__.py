"""Datasets, transforms, models and ops for images."""

import typing as _typing

if _typing.TYPE_CHECKING:  # at run time each is imported on first use: see compat/deferred.py
    from dualmode.vision import datasets, models, ops, transforms
    from dualmode.vision.datasets import *
    from dualmode.vision.image import get_image_backend, image_load, set_image_backend
    from dualmode.vision.models import *
    from dualmode.vision.transforms import *
