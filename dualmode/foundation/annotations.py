"""Names for the types that recur in signatures, and need no Tensor. `core/annotations.py` has the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import jax
import numpy as np

if TYPE_CHECKING:
    from dualmode.foundation.places import Place

_Leaf = TypeVar("_Leaf")

#: A leaf, or lists, tuples and dicts of them to any depth.
Nest: TypeAlias = _Leaf | Sequence["Nest[_Leaf]"] | Mapping[Any, "Nest[_Leaf]"]
Number: TypeAlias = bool | int | float
#: One integer for every axis, or one for each.
Ints: TypeAlias = int | Sequence[int]
#: "SAME" or "VALID", one size, one for each axis, or a pair for each axis.
PaddingLike: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]
#: A place, or its name such as "gpu:1".
PlaceLike: TypeAlias = "Place | str"
NumpyDType: TypeAlias = np.dtype[Any]
#: An array of either engine.
AnyArray: TypeAlias = np.ndarray | jax.Array
