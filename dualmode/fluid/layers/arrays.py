"""Tensor arrays, whose items keep their LoD."""

from __future__ import annotations

from typing import Any

from dualmode import tensor as T
from dualmode.capture.lod.levels import Level, levels_of, with_levels
from dualmode.core.annotations import IntLike
from dualmode.core.context import state, using
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList, resolved
from dualmode.fluid.layers.results import at_least_1d
from dualmode.foundation.dtypes import DTypeLike
from dualmode.tensor import array as arrays

__all__ = ["array_length", "array_read", "array_write", "create_array", "tensor_array_to_tensor"]


def measured(lengths: Tensor) -> Level:
    """A level whose bound is known only from its lengths."""
    return Level(lengths, T.concat([lengths, T.ones([1], "int64")]).max())


def level_arrays(array: object) -> list[TensorList]:
    """For each level of the items, an array of their lengths."""
    items = resolved(array)
    return vars(items._table).setdefault("_level_arrays", []) if isinstance(items, TensorList) else []


def create_array(dtype: DTypeLike) -> Any:
    """An empty array for tensors of this dtype."""
    return arrays.create_array(dtype)


def array_write(x: Tensor, i: IntLike, array: Any = None) -> Any:
    """Put `x` at position `i`, and return the array."""
    array = arrays.array_write(x, i, array)
    levels, stored = levels_of(x), level_arrays(array)
    if levels and not stored and isinstance(array, TensorList):
        owner = state.mode
        while isinstance(owner, Frame) and not owner.owns(array._table):
            owner = owner.outer
        with using(mode=owner):
            stored += [create_array("int64") for _ in levels]
    for at, lengths in enumerate(reversed(stored), 1):
        arrays.array_write(levels[-at].lengths if at <= len(levels) else T.zeros([0], "int64"), i, lengths)
    return array


def array_read(array: TensorList | list[Tensor], i: IntLike) -> Tensor:
    """The item at position `i`."""
    item, stored = arrays.array_read(array, i), level_arrays(array)
    return with_levels(item, [measured(lengths[i]) for lengths in stored]) if stored else item


def array_length(array: TensorList | list[Tensor]) -> Any:
    """The number of items: an int in dygraph mode, and a variable of shape [1] in a Program."""
    length = arrays.array_length(array)
    return at_least_1d(length) if isinstance(length, Tensor) else length


def tensor_array_to_tensor(
    input: TensorList | list[Tensor], axis: int = 1, name: str | None = None, use_stack: bool = False
) -> tuple[Tensor, Tensor]:
    """The items concatenated or stacked along `axis`, and each one's size on that axis."""
    items = resolved(input)
    if isinstance(items, TensorList):
        joined, parts = items._joined(axis, use_stack)
        return joined, parts.astype("int32")
    parts = T.to_tensor([1 if use_stack else item.shape[axis] for item in items], "int32")
    return T.stack(items, axis) if use_stack else T.concat(items, axis), parts
