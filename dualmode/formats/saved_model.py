"""A saved model in memory: its methods, the shape of their calls, and its named state."""

from __future__ import annotations

import dataclasses
from typing import Any

from dualmode.capture.variants import Slot, Variant
from dualmode.core.function import Function
from dualmode.core.tensor import Tensor


@dataclasses.dataclass
class Method:
    #: The arguments by name and in order, each a nest of Slots and of plain values that were fixed when saving.
    parameters: dict[str, Any]
    #: Always "eval", and "train" if that could be captured.
    variants: dict[str, Variant]
    #: Why there is no "train" variant. If None as well, the model was saved for inference, and eval serves both.
    train_refusal: str | None = None


@dataclasses.dataclass
class SavedModel:
    methods: dict[str, Method]
    #: Parameters and persistable buffers, by their `state_dict` keys.
    state: dict[str, Tensor]
    metadata: Any = None

    def require_method(self, name: str) -> Method:
        if name not in self.methods:
            raise AttributeError(f"This model was saved with the methods {list(self.methods)}, and has no {name!r}.")
        return self.methods[name]


def flat_method(function: Function) -> Method:
    """An eval-only method that takes the function's arguments and returns its one result, or a list."""
    slots = [Slot(index) for index in range(len(function.graph.outputs) - len(function.writes))]
    parameters = {var.name: Slot(index) for index, var in enumerate(function.arguments)}
    return Method(parameters, {"eval": Variant(function, slots[0] if len(slots) == 1 else slots)})
