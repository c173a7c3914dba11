"""Windows as columns, with the padded image stored once."""

from __future__ import annotations

import functools

from dualmode.ops import patches
from dualmode.ops.tuned.shifts import padded

patches.image_to_columns.tunes("cpu", "gpu")(functools.partial(patches.columns_by, padded))
patches.columns_to_image.tunes("cpu", "gpu")(functools.partial(patches.image_by, padded))
