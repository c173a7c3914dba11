"""The types of arguments that recur among the tensor functions. `core/annotations.py` has the general ones."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from dualmode.core.annotations import IntLike, ShapeLike, TensorLike

#: What a tensor can be made from: `TensorLike`, or an array of another library.
TensorData: TypeAlias = TensorLike | ArrayLike
#: One size, count or position, or one for each axis. mypy takes a list of ints and tensors for a `list[object]`.
Sizes: TypeAlias = IntLike | ShapeLike | list[object]
#: What may stand between square brackets.
Key: TypeAlias = TensorData | slice | EllipsisType | Sequence["Key"] | None
#: What happens to an integer that the other operands' dtype cannot hold; see `promoted`.
Overflow: TypeAlias = Literal["wrap", "widen", "unseen"]
