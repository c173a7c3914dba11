"""Names for the types that recur in the signatures of layers and their functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from dualmode.core.annotations import IntLike, ShapeLike, TensorOrNumber

#: One size for every axis, or one for each. Any may be known only when the code runs.
Sizes: TypeAlias = IntLike | ShapeLike
#: `Sizes`, in which None keeps an axis as it is.
PooledSizes: TypeAlias = Sizes | Sequence[IntLike | None]
#: One factor for every axis, or one for each.
Scales: TypeAlias = TensorOrNumber | Sequence[TensorOrNumber] | np.ndarray
