"""Names for the types that recur in the signatures of `static` and `fluid`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from dualmode.core.annotations import TensorLike
from dualmode.foundation.annotations import PlaceLike
from dualmode.nn.initializer import Initializer
from dualmode.nn.param_attr import ParamAttr

if TYPE_CHECKING:
    from dualmode.static.scope import DenseTensor

#: How to make a parameter: in full, by its name or its initializer alone, the default way, or with False not at all.
AttrLike: TypeAlias = ParamAttr | Initializer | str | bool | None
#: One place or several.
Places: TypeAlias = "PlaceLike | Sequence[PlaceLike]"
#: The value of an input or of a variable in a scope.
FeedValue: TypeAlias = "TensorLike | DenseTensor"
#: Values by the names of the inputs, or such a mapping for each device.
Feed: TypeAlias = Mapping[str, FeedValue] | Sequence[Mapping[str, FeedValue]]
