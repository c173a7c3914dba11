"""What a capture gives: a Function, and where its tensors belong among Python's values."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from dualmode.core.function import Function

#: A sublayer's path, and the nests of its inputs and results, with "%name" for a variable.
LayerCall = tuple[str, object, object]


@dataclasses.dataclass(frozen=True)
class Slot:
    """The place of a tensor in nested arguments or results."""

    index: int
    #: What Python gets: a "tensor", a "number", or a list of "tensors" or "numbers", which fills the next index too.
    kind: str = "tensor"


@dataclasses.dataclass
class Variant:
    """A method in train or in eval mode. `results` is a nest of Slots and plain values."""

    function: Function
    results: object
    #: The calls of sublayers, in order.
    layer_calls: Sequence[LayerCall] = ()
