"""Which device a tensor is on, and moving it."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.core.value import Contents, Value
from dualmode.foundation import places
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.targets import Target, choice
from dualmode.ops import framework_ops


def place_of(tensor: Tensor) -> places.Place:
    value = tensor._value
    return places.place_of(value.target) if type(value) is Value else places.default_place()


def moved(tensor: Tensor, place: PlaceLike | None) -> Tensor:
    """The tensor if it is there already, or else a copy through which gradients flow back. A graph has no places."""
    is_sharded = getattr(getattr(tensor._value, "target", None), "is_sharded", False)
    if place is None or (places.normalised(place) == place_of(tensor) and not is_sharded):
        return tensor
    target = places.target_of(place)
    if state.mode is not Mode.eager:
        return tensor
    with using(target=target, autocast=None):
        return apply(framework_ops.assign, tensor)


def move_in_place(tensors: Sequence[Tensor], place: PlaceLike | None) -> None:
    places.require_available(place)
    if place is not None and state.mode is Mode.eager:
        with using(grad_enabled=False):
            for tensor in tensors:
                if tensor._layout is None or places.normalised(place) != place_of(tensor):
                    tensor._value, tensor._layout = moved(tensor, place)._value, None


def target_for(values: Sequence[Contents]) -> Target | None:
    """Where an op on these values runs: where it is told to, or else on the first mesh or device of theirs."""
    if state.target is not None:
        return state.target
    held = [value.target for value in values if type(value) is Value]
    placed = [each for each in held if each is not None]
    mesh = next((each for each in placed if each.is_sharded), None)
    if mesh is not None and mesh.spans_processes and any(each.is_per_process for each in placed):
        raise ValueError(
            "This op mixes a result for this trainer's own rows with a tensor that the trainers share, such as a "
            "parameter. Compute it inside the model's forward."
        )
    return mesh or (placed[0] if placed else None if held else choice.default)
