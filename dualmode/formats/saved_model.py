"""A saved model in memory: its methods, the shape of their calls, and its named state."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from dualmode.capture.annotations import Example
from dualmode.capture.signatures import bind
from dualmode.capture.variants import Slot, Variant
from dualmode.core.feeds import checked_array
from dualmode.core.function import Function
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.errors import ExportError, SpecError


@dataclasses.dataclass
class Method:
    #: The arguments by name and in order, each a nest of Slots and of plain values that were fixed when saving.
    parameters: Mapping[str, object]
    #: Always "eval", and "train" if that could be captured.
    variants: dict[str, Variant]
    #: Why there is no "train" variant. If None as well, the model was saved for inference, and eval serves both.
    train_refusal: str | None = None


@dataclasses.dataclass
class SavedModel:
    methods: dict[str, Method]
    #: Parameters and persistable buffers, by their `state_dict` keys.
    state: dict[str, Tensor]
    metadata: object = None

    def require_method(self, name: str) -> Method:
        if name not in self.methods:
            raise AttributeError(f"This model was saved with the methods {list(self.methods)}, and has no {name!r}.")
        return self.methods[name]

    def exportable(self) -> Function:
        """`forward` in eval mode, for a format whose inputs and results are flat tensors."""
        variant = self.require_method("forward").variants["eval"]
        if any(
            isinstance(leaf, Slot) and leaf.kind in ("tensors", "numbers") for leaf in nests.leaves(variant.results)
        ):
            raise ExportError("A result is a list whose length depends on data. Stack or concatenate it to export it.")
        if len(variant.function.graph.outputs) == len(variant.function.writes):
            raise ExportError("The model returns no tensor, so there is nothing to export.")
        return variant.function

    def flat_arguments(self, examples: Sequence[Example] | None) -> list[np.ndarray] | None:
        """An array for each argument of `exportable`, from a value for each of `forward`."""
        return None if examples is None else self.arrays_of(examples)

    def arrays_of(self, call: Sequence[Example] | Mapping[str, Example]) -> list[np.ndarray]:
        """Likewise, or from a dict by the names of the model's inputs."""
        method = self.require_method("forward")
        declared = method.variants["eval"].function.arguments
        if not isinstance(call, Mapping):
            values = bind(method.parameters, call, {})
        elif set(call) == {var.name for var in declared}:
            values = [call[var.name] for var in declared]
        else:
            raise SpecError(f"The model's inputs are {[var.name for var in declared]}, not {list(call)}.")
        return [checked_array(value, var.name, var) for value, var in zip(values, declared, strict=True)]


def flat_method(function: Function) -> Method:
    """An eval-only method that takes the function's arguments and returns its one result, or a list."""
    slots = [Slot(index) for index in range(len(function.graph.outputs) - len(function.writes))]
    parameters = {var.name: Slot(index) for index, var in enumerate(function.arguments)}
    return Method(parameters, {"eval": Variant(function, slots[0] if len(slots) == 1 else slots)})
