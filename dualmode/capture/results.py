"""What captured code returns, as a nest of Slots, and the same nest filled with the tensors of a later call."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import types
from collections.abc import Callable, Sequence
from typing import Any

from dualmode.capture.locations import PLAIN
from dualmode.capture.merging import present
from dualmode.capture.python_state import slots_of
from dualmode.capture.variants import Slot, Variant
from dualmode.core.context import Mode, state
from dualmode.core.symbolic import Symbolic, as_symbolic
from dualmode.core.tensor import Tensor, snapshot
from dualmode.core.tensor_list import TensorList, resolved
from dualmode.foundation import nests
from dualmode.ir.graph import Graph, Var
from dualmode.nn.layer.members import Members

_DEEPEST_RECORD = 4


def _map(function: Callable[[object], object], nest: object, within: tuple[int, ...] = ()) -> Any:
    """Like `map_leaves`, and also inside plain objects, such as a dataclass, that hold captured values."""

    def visit(leaf: object) -> object:
        if not _is_record(leaf, within):
            return function(leaf)
        twin = copy.copy(leaf)
        for name, value in _map(function, _fields(leaf), (*within, id(leaf))).items():
            object.__setattr__(twin, name, value)  # it may be frozen
        return twin

    return nests.map_leaves(visit, nest, is_leaf=lambda each: resolved(each) is not each)


def _fields(value: object) -> dict[str, object]:
    slotted = {name: getattr(value, name) for name in slots_of(type(value)) if hasattr(value, name)}
    return {**getattr(value, "__dict__", {}), **slotted}


def _is_record(value: object, within: tuple[int, ...] = ()) -> bool:
    if isinstance(value, (Tensor, Symbolic, Slot, Members, type, types.ModuleType, *PLAIN)):
        return False
    if id(value) in within or len(within) > _DEEPEST_RECORD:
        return False
    inner = (*within, id(value))
    leaves = nests.leaves(_fields(value))
    return any(isinstance(leaf, Slot) or is_captured(leaf) or _is_record(leaf, inner) for leaf in leaves)


def is_captured(leaf: object) -> bool:
    """Whether a value exists only inside a capture."""
    if isinstance(leaf, Tensor):
        return isinstance(leaf._value, Var) and not leaf.persistable
    return as_symbolic(leaf) is not None or isinstance(leaf, TensorList) or hasattr(type(leaf), "_depends_on_path")


def holds_captured(nest: object) -> bool:
    return any(is_captured(leaf) or _is_record(leaf) for leaf in nests.leaves(nest))


def holds_slots(nest: object) -> bool:
    return any(isinstance(leaf, Slot) or _is_record(leaf) for leaf in nests.leaves(nest))


def with_slots(nest: object, outputs: list[Tensor], keeps_outer: bool = False) -> object:
    """The nest with a Slot for each tensor, which is appended to `outputs`."""

    def take(leaf: object) -> object:
        if (value := present(leaf)) is not leaf:
            return with_slots(value, outputs, keeps_outer)
        index, symbolic = len(outputs), as_symbolic(leaf)
        if symbolic is not None:
            outputs.append(symbolic._tensor())
            return Slot(index, "number")
        if isinstance(leaf, TensorList):
            outputs.extend(map(snapshot, leaf._parts()))
            return Slot(index, "numbers" if leaf._holds_numbers else "tensors")
        if not isinstance(leaf, Tensor) or (keeps_outer and not is_captured(leaf)):
            return leaf
        outputs.append(snapshot(leaf))
        return Slot(index)

    return _map(take, nest)


def _slots_by_key(nest: object) -> list[Slot]:
    if isinstance(nest, dict):
        keys = list(nest)
        with contextlib.suppress(TypeError):  # keys of several types have no order
            keys = sorted(keys)
        nest = [nest[key] for key in keys]
    if isinstance(nest, (list, tuple)):
        return [slot for item in nest for slot in _slots_by_key(item)]
    if _is_record(nest):
        found: list[object] = []
        _map(found.append, nest)
        return [leaf for leaf in found if isinstance(leaf, Slot)]
    return [nest] if isinstance(nest, Slot) else []


def ordered_by_key(variant: Variant) -> Variant:
    """With a dict's results in the order of its sorted keys, which is how Paddle's programs pick a model's outputs."""
    graph, slots = variant.function.graph, _slots_by_key(variant.results)
    order = [slot.index + at for slot in slots for at in range(2 if slot.kind in ("tensors", "numbers") else 1)]
    if order == sorted(order):
        return variant
    moved = {slot: Slot(order.index(slot.index), slot.kind) for slot in slots}
    results = _map(lambda leaf: moved[leaf] if isinstance(leaf, Slot) else leaf, variant.results)
    outputs = [*(graph.outputs[at] for at in order), *graph.outputs[len(order) :]]
    function = dataclasses.replace(variant.function, graph=Graph(graph.inputs, graph.nodes, outputs))
    return dataclasses.replace(variant, function=function, results=results)


def filled(nest: object, outputs: Sequence[Tensor]) -> Any:
    def fill(leaf: object) -> object:
        if not isinstance(leaf, Slot):
            return leaf
        tensor, is_eager = outputs[leaf.index], state.mode is Mode.eager
        if leaf.kind == "tensor":
            return tensor
        if leaf.kind == "number":
            return state.mode.read(tensor).item() if is_eager else Symbolic._of(tensor)
        items = TensorList._of(tensor, outputs[leaf.index + 1], None, leaf.kind == "numbers")
        return list(items) if is_eager else items

    return _map(fill, nest)


def call_variant(variant: Variant, arguments: Sequence[Tensor]) -> Any:
    return filled(variant.results, variant.function(arguments))
