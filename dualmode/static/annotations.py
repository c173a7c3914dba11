"""Names for the types that recur in the signatures of `static` and `fluid`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from dualmode.core.annotations import TensorLike
from dualmode.foundation.annotations import PlaceLike

if TYPE_CHECKING:
    from dualmode.static.scope import DenseTensor

#: One place or several.
Places: TypeAlias = "PlaceLike | Sequence[PlaceLike]"
#: The value of an input or of a variable in a scope.
FeedValue: TypeAlias = "TensorLike | DenseTensor"
#: Values by the names of the inputs, or such a mapping for each device.
Feed: TypeAlias = Mapping[str, FeedValue] | Sequence[Mapping[str, FeedValue]]
