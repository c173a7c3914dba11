"""A list of tensors that a captured loop or branch can grow."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dualmode.core import aliasing
from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import cast_to, operand
from dualmode.core.symbolic import Symbolic, number_dtype, scalar
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import user_site
from dualmode.ops import framework_ops, lists

#: The sizes that all items are expected to have, with None where they differ.
Forecast = tuple[int | None, ...]


def forecast_of(shape: Iterable[object], *others: Forecast | None) -> Forecast:
    known = [other for other in others if other is not None]
    return tuple(
        size if type(size) is int and all(other[axis : axis + 1] == (size,) for other in known) else None
        for axis, size in enumerate(shape)
    )


class TensorList:
    """Its contents are two tensors that change in place, so a block carries them like any other written tensor."""

    __slots__ = ("_buffer", "_forecast", "_holds_numbers", "_table")

    def __init__(self, dtype: NumpyDType, forecast: Forecast | None = None, holds_numbers: bool = False) -> None:
        self._buffer = state.mode.constant(np.zeros(0, dtype))
        self._table = state.mode.constant(np.zeros((0, lists.TABLE_WIDTH), np.int64))
        self._forecast, self._holds_numbers = forecast, holds_numbers

    @classmethod
    def _of(cls, buffer: Tensor, table: Tensor, forecast: Forecast | None, holds_numbers: bool) -> TensorList:
        items = object.__new__(cls)
        items._buffer, items._table, items._forecast, items._holds_numbers = buffer, table, forecast, holds_numbers
        return items

    def _parts(self) -> list[Tensor]:
        return [self._buffer, self._table]

    @property
    def _dtype(self) -> NumpyDType:
        return state.mode.peek(self._buffer)._value.aval.dtype

    def _length(self) -> Symbolic:
        return Symbolic._of(apply(framework_ops.size, self._table, axis=0))

    def _write(self, index: object, item: object, may_grow: bool) -> None:
        if self._holds_numbers and np.can_cast(number_dtype(item), self._dtype) and not isinstance(item, Tensor):
            item = scalar(item, self._dtype)
        elif self._holds_numbers or not isinstance(item, Tensor) or item._value.aval.dtype != self._dtype:
            given = item.dtype if isinstance(item, Tensor) else type(item).__name__
            raise CaptureError(
                f"{user_site()}: a list whose length depends on data holds {self._dtype} "
                f"{'numbers' if self._holds_numbers else 'tensors'} alone, and this item is {given}. Use two lists."
            )
        self._forecast = forecast_of(state.mode.peek(item)._value.aval.shape, self._forecast)
        with using(autocast=None):
            shape = apply(framework_ops.shape, item)
            table, where, size = apply_many(lists.list_reserve, self._table, _index(index), shape, may_grow=may_grow)
        item = item if state.grad_enabled else wrap(state.mode.current(item)._value)
        with using(autocast=None, grad_enabled=True):  # the other items keep their history, even under no_grad
            buffer = apply(lists.list_store, self._buffer, where, item, capacity=size)
        aliasing.store(self._buffer, buffer, tracked=True)
        aliasing.store(self._table, table)

    def _joined(self, axis: int, stacks: bool) -> tuple[Tensor, Tensor]:
        """The items stacked or concatenated, and the size of each along the axis."""
        axis, sizes = operator.index(axis), list(self._forecast or ())
        if stacks:
            sizes.insert(axis % (len(sizes) + 1), None)
        elif sizes:
            sizes[axis] = None
        where, parts = apply_many(lists.list_joined, self._table, axis=axis, stacks=stacks, forecast=tuple(sizes))
        return apply(lists.list_load, self._buffer, where), parts

    def append(self, item: object) -> None:
        self._write(self._length(), item, may_grow=True)

    def extend(self, items: Iterable[object]) -> None:
        for item in items:
            self.append(item)

    def pop(self, index: int = -1) -> Any:
        if index not in (0, -1):
            raise CaptureError(f"{user_site()}: a list whose length depends on data can pop only its ends.")
        item = self[index]
        aliasing.store(self._table, aliasing.unshare(self._table[:-1] if index else self._table[1:]))
        return item

    def copy(self) -> TensorList:
        return self[:]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            table = aliasing.unshare(self._table[index])
            return self._of(apply(framework_ops.assign, self._buffer), table, self._forecast, self._holds_numbers)
        where = apply(lists.list_item, self._table, _index(index), forecast=self._forecast or ())
        item = apply(lists.list_load, self._buffer, where)
        if not self._holds_numbers:
            return item
        return state.mode.read(item).item() if state.mode is Mode.eager else Symbolic._of(item)

    def __setitem__(self, index: object, item: object) -> None:
        self._write(index, item, may_grow=False)

    def __iadd__(self, items: Iterable[object]) -> TensorList:
        self.extend(items)
        return self

    def __add__(self, items: Iterable[object]) -> TensorList:
        return self.copy().__iadd__(items)

    def __len__(self) -> int:
        return int(self._length())

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


def _index(index: object) -> Tensor:
    return cast_to(operand(index), dtypes.INT64)


def resolved(value: Any) -> Any:
    """The TensorList that a Python list has become, or else the value itself.

    When a captured loop appends to a list, the list is left holding the TensorList alone, so all its names follow.
    """
    return value[0] if type(value) is list and len(value) == 1 and type(value[0]) is TensorList else value
