"""Square brackets.

A key becomes a few steps, each an op that reads and one that writes back. Integers, slices and None come first and
give views; index arrays and masks come last and give a copy.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dualmode.core.aliasing import overwrite
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, number_attr, operand
from dualmode.core.symbolic import Symbolic, is_fixed, scalar
from dualmode.core.tensor import Tensor
from dualmode.foundation import legacy
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.dtypes import BOOL, INT64, is_integer
from dualmode.foundation.nests import leaves
from dualmode.foundation.sizes import describe
from dualmode.ops import arithmetic, framework_ops, gathering, scattering, shaping
from dualmode.ops.registry import Op
from dualmode.tensor.argument_types import Key, TensorData
from dualmode.tensor.binding import bind
from dualmode.tensor.creation import to_tensor
from dualmode.tensor.manipulation import reshape, unsqueeze
from dualmode.tensor.selection import nonzero

_ALL = (None, None, None)
_WRITES: dict[Op, tuple[Op, dict[str, Any]]] = {
    shaping.window: (scattering.put_window, {}),
    shaping.subscript: (scattering.put_subscript, {}),
    gathering.pick: (scattering.put_at, {"reduce": "assign", "include_self": True}),
    gathering.read_at: (scattering.put_at, {"reduce": "assign", "include_self": True}),
}


class _Step(NamedTuple):
    op: Op
    operands: Sequence[Tensor]
    attrs: dict[str, Any]

    def read(self, x: Tensor) -> Tensor:
        return apply(self.op, x, *self.operands, **self.attrs)

    def write(self, x: Tensor, values: Tensor) -> Tensor:
        op, more = _WRITES[self.op]
        return apply(op, x, values, *self.operands, **self.attrs, **more)


def _as_tensor(data: TensorData, dtype: NumpyDType | None = None) -> Tensor:
    holds_tensors = isinstance(data, (list, tuple)) and not is_fixed(*leaves(data))
    return operand(to_tensor(data) if holds_tensors else data, dtype)


def _item(item: object) -> Any:
    """One part of a key as an int, a `(start, stop, step)`, None, Ellipsis, or a tensor of integers or booleans."""
    if type(item) is int or item is None or item is Ellipsis:
        return item
    if type(item) is slice:
        return number_attr(item.start), number_attr(item.stop), number_attr(item.step)
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, (list, tuple, range)) and not item:
        return operand(item, INT64)
    if isinstance(item, (Tensor, Symbolic, int, np.bool_, np.ndarray, list, tuple, range)):
        item = _as_tensor(item)
        if dtype_of(item) == BOOL or is_integer(dtype_of(item)):
            return item
    given = dtype_of(item) if isinstance(item, Tensor) else type(item).__name__
    raise IndexError(f"An index is an integer, a slice, None, ... or an array of integers or booleans, not {given}.")


def _axes_taken(item: object) -> int:
    if isinstance(item, Tensor):
        return item.ndim if dtype_of(item) == BOOL else 1
    return 0 if item is None or item is Ellipsis else 1


def _items(key: Key, rank: int) -> list[Any]:
    """The parts of a key, with `...` spelled out."""
    items = [*map(_item, key)] if isinstance(key, tuple) else [_item(key)]
    spare = rank - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(f"Too many indices: the tensor has {rank} axes, and {rank - spare} were indexed.")
    gaps = [at for at, item in enumerate(items) if item is Ellipsis]
    if len(gaps) > 1:
        raise IndexError("An index may have only one `...`.")
    if gaps:
        items[gaps[0] : gaps[0] + 1] = [_ALL] * spare
    return items


def _span(item: object, axis: int, size: int) -> tuple[int, int | None] | None:
    """The start and length for the `window` op, if it can take this item."""
    if type(item) is int:
        if not -size <= item < size:
            raise IndexError(f"Index {item} is out of range for axis {axis}, which has size {size}.")
        return item % size, None
    if type(item) is not tuple or not is_fixed(*item) or item == _ALL or item[2] not in (None, 1):
        return None
    span = range(size)[item[0] : item[1]]
    return span.start, len(span)


def _require_mask_fits(mask: Tensor, sizes: Sequence[int]) -> None:
    message = "a mask must have the shape of the axes that it indexes"
    if not is_fixed(*sizes, *mask.shape):
        apply(framework_ops.expect_shape, mask, shape=tuple(sizes), message=f"{message}.")
    elif mask.shape != sizes:
        raise IndexError(f"Cannot index by {describe(mask.shape)}: {message}, which is {describe(sizes)}.")


def _plan(x: Tensor, key: Key) -> tuple[list[_Step], dict[int, Tensor]]:
    """The steps to a view, and the arrays and masks that are left, by their first axis in that view."""
    shape = x.shape
    spans: dict[int, tuple[int, int | None]] = {}
    picks: dict[int, Tensor] = {}
    index: list[Any] = []
    arrays: dict[int, Tensor] = {}
    rest: list[Any]
    axis = windowed_axis = viewed_axis = 0
    for item in _items(key, len(shape)):
        taken = _axes_taken(item)
        span = _span(item, axis, shape[axis]) if taken and type(shape[axis]) is int else None
        if span is not None:
            spans[axis], rest = span, [] if span[1] is None else [_ALL]
        elif not isinstance(item, Tensor):
            rest = [item]
        elif not taken:  # True or False is a mask on a new axis
            arrays[viewed_axis], rest = reshape(item, [1]), [None]
        elif not item.ndim:
            picks[windowed_axis], rest = item, []
        else:
            arrays[viewed_axis], rest = item, [_ALL] * taken
            if dtype_of(item) == BOOL:
                _require_mask_fits(item, shape[axis : axis + taken])
        index += rest
        axis += taken
        windowed_axis += taken if span is None else len(rest)
        viewed_axis += 0 if type(item) is int else len(rest)

    steps = []
    if spans:
        starts = [scalar(start, INT64) for start, _ in spans.values()]
        lengths = tuple([length for _, length in spans.values()])
        steps.append(_Step(shaping.window, starts, {"axes": tuple(spans), "lengths": lengths}))
    if picks:
        steps.append(_Step(gathering.pick, [*picks.values()], {"axes": tuple(picks)}))
    if not (steps or arrays) or not all(
        type(item) is tuple and item[0] is item[1] is item[2] is None for item in index
    ):
        steps.append(_Step(shaping.subscript, (), {"index": tuple(index)}))
    return steps, arrays


def _by_arrays(arrays: dict[int, Tensor]) -> _Step:
    indices: dict[int, Tensor] = {}
    for axis, array in arrays.items():
        indices.update(enumerate(nonzero(array, as_tuple=True) if dtype_of(array) == BOOL else [array], axis))
    return _Step(gathering.read_at, [*indices.values()], {"axes": tuple(indices)})


def _write_arrays(x: Tensor, arrays: dict[int, Tensor], values: Tensor) -> Tensor:
    (axis, mask), *others = arrays.items()
    if others or values.ndim or dtype_of(mask) != BOOL:
        return _by_arrays(arrays).write(x, values)
    # One number under one mask needs no positions, so the host need not see the mask.
    return apply(arithmetic.where, unsqueeze(mask, [-1] * (x.ndim - axis - mask.ndim)), values, x)


def with_item(x: Tensor, key: Key, value: TensorData) -> Tensor:
    """A copy of `x` after `x[key] = value`."""
    steps, arrays = _plan(x, key)
    values = _as_tensor(value, dtype_of(x))
    views = [x]
    for step in steps if arrays else steps[:-1]:
        views.append(step.read(views[-1]))
    if arrays:
        values = _write_arrays(views.pop(), arrays, values)
    for step in reversed(steps):
        values = step.write(views.pop(), values)
    return values


def _slice_at(x: Tensor, key: object) -> Tensor | None:
    """`x[step]` or `x[:, step]`, as a loop over time takes it, without a plan. None for any other key."""
    *whole, last = key if type(key) is tuple and key else (key,)
    if type(last) is not int or len(shape := x.shape) < (axis := len(whole)) + 2:
        return None
    for item in whole:
        if type(item) is not slice or not (item.start is item.stop is item.step is None):
            return None
    if type(shape[axis]) is not int or not 0 <= last < shape[axis]:
        return None
    return apply(shaping.window, x, scalar(last, INT64), axes=(axis,), lengths=(None,))


def _get_item(x: Tensor, key: Key) -> Tensor:
    if (found := _slice_at(x, key)) is not None:
        return found
    steps, arrays = _plan(x, key)
    for step in steps:
        x = step.read(x)
    item = _by_arrays(arrays).read(x) if arrays else x
    # One element has shape [1] for a 1.8 program, but not for our own functions that it calls.
    if (
        legacy.is_on
        and not item._value.aval.shape
        and sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] != "dualmode"
    ):
        return item.reshape([1])
    return item


def _set_item(x: Tensor, key: Key, value: TensorData) -> None:
    overwrite(x, with_item(x, key, value))


def _length(x: Tensor) -> int:
    if x.ndim == 0:
        raise TypeError("A 0-d tensor has no length, and cannot be iterated over.")
    return x.shape[0].__index__()


def _rows(x: Tensor) -> Iterator[Tensor]:
    return (x[index] for index in range(len(x)))


bind("__getitem__", _get_item)
bind("__setitem__", _set_item)
bind("__len__", _length)
bind("__iter__", _rows)
