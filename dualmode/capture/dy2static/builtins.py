"""Python's and NumPy's functions of numbers and sequences, for arguments that are known only at run time."""

from __future__ import annotations

import builtins
import functools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, SupportsFloat, TypeVar

import numpy as np

from dualmode import tensor as T
from dualmode.capture import flow
from dualmode.capture.annotations import Truth
from dualmode.core.context import state
from dualmode.core.symbolic import Symbolic, as_symbolic, number_dtype, scalar
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.foundation import dtypes

_Function = TypeVar("_Function", bound=Callable[..., object])
#: By id, since a callee need not be hashable.
REPLACEMENTS: dict[int, Callable[..., object]] = {}


class Counted:
    """A sequence whose length is known only at run time."""

    def __init__(self, length: Any, item: Callable[[Any], Any]) -> None:
        self.length, self.item = length, item

    def __iter__(self) -> Iterator[object]:
        return map(self.item, range(self.length))


def counted(sequence: Any) -> Counted | None:
    """The sequence as a Counted, if its length is not known now."""
    if isinstance(sequence, Counted):
        return sequence
    size = length(sequence) if isinstance(sequence, (Tensor, TensorList)) else 0
    return Counted(size, sequence.__getitem__) if flow.is_dynamic(size) else None


def as_tensor_list(items: Any) -> TensorList:
    first = items[0]
    is_numbers = not isinstance(first, Tensor)
    dtype = functools.reduce(np.promote_types, map(number_dtype, items)) if is_numbers else first._value.aval.dtype
    result = TensorList(dtype, holds_numbers=is_numbers)
    result.extend(items)
    return result


def _replaces(*originals: object) -> Callable[[_Function], _Function]:
    def register(replacement: _Function) -> _Function:
        REPLACEMENTS.update(dict.fromkeys(map(id, originals), replacement))
        return replacement

    return register


def number(value: object) -> Any:
    """A tensor of one element as the Python number that `item` would give."""
    if not isinstance(value, Tensor):
        return as_symbolic(value) if as_symbolic(value) is not None else value
    kind = "float64" if value._value.aval.inexact else "bool" if value.dtype == "bool" else "int64"
    symbolic = Symbolic._of(value.detach().reshape([]).astype(kind))
    return symbolic._read() if state.mode.knows(symbolic._tensor()) else symbolic  # type: ignore[attr-defined]


@_replaces(len)
def length(value: Any) -> Any:
    if isinstance(value, Counted):
        return value.length
    if isinstance(value, TensorList):
        return value._length()
    return value.shape[0] if isinstance(value, Tensor) and value.ndim else len(value)


@_replaces(int)
def _int(*arguments: Any, **options: Any) -> int | Symbolic:
    return math.trunc(number(*arguments) + 0) if _any_dynamic(arguments) else int(*arguments, **options)


@_replaces(float)
def _float(*arguments: SupportsFloat | str) -> float | Symbolic:
    return number(*arguments) * 1.0 if _any_dynamic(arguments) else float(*arguments)


@_replaces(bool)
def _bool(value: object = False) -> Truth:
    return flow.truth(value)


def _any_dynamic(values: object) -> bool:
    return isinstance(values, (list, tuple)) and any(map(flow.is_dynamic, values))


@_replaces(isinstance)
def _isinstance(value: object, kinds: type | tuple[type, ...]) -> bool:
    if type(value) is Symbolic:
        value = value._dtype.type(0).item()
    return isinstance([] if type(value) is TensorList else value, kinds)


@_replaces(range)
def _range(*arguments: Any) -> range | Counted:
    if _any_dynamic(arguments):
        arguments = tuple(map(number, arguments))
    if not _any_dynamic(arguments):
        return range(*arguments)
    if any(number_dtype(each) == dtypes.FLOAT64 for each in arguments):
        raise TypeError("range takes integers.")
    start, stop, step = (0, *arguments, 1) if len(arguments) == 1 else (*arguments, 1)[:3]
    return Counted(_extreme(max, 0, -((start - stop) // step)), lambda index: start + index * step)


@_replaces(enumerate)
def _enumerate(iterable: Iterable[object], start: Any = 0) -> Iterator[object] | Counted:
    items = counted(iterable)
    return (
        enumerate(iterable, start) if items is None else Counted(items.length, lambda at: (at + start, items.item(at)))
    )


@_replaces(reversed)
def _reversed(sequence: Sequence[object]) -> Iterator[object] | Counted:
    items = counted(sequence)
    return reversed(sequence) if items is None else Counted(items.length, lambda at: items.item(items.length - 1 - at))


@_replaces(zip)
def _zip(*iterables: Iterable[object], strict: bool = False) -> Iterator[object] | Counted:
    if not any(map(counted, iterables)):
        return zip(*iterables, strict=strict)
    sequences = [counted(each) or indexable(each) for each in iterables]
    lengths = [each.length for each in sequences]
    for other in lengths[1:] if strict else ():
        flow.require(other == lengths[0], "zip was given sequences of different lengths.")
    return Counted(_extreme(min, lengths), lambda at: tuple(each.item(at) for each in sequences))


def indexable(sequence: Iterable[object]) -> Counted:
    if isinstance(sequence, range):
        return Counted(len(sequence), lambda at: sequence.start + at * sequence.step)
    items = sequence if isinstance(sequence, Tensor) else as_tensor_list(list(sequence))
    return Counted(length(items), items.__getitem__)


@_replaces(list)
def _list(*arguments: Iterable[object]) -> list[object] | TensorList:
    return arguments[0].copy() if arguments and isinstance(arguments[0], TensorList) else list(*arguments)


@_replaces(sum)
def total(items: Any, start: Any = 0) -> Any:
    if not isinstance(items, TensorList):
        return sum(items, start)
    summed = flow.branch(
        items, lambda: items._joined(0, stacks=True)[0].sum(0, items._dtype), lambda: scalar(0, items._dtype)
    )
    return start + (Symbolic._of(summed) if items._holds_numbers else summed)


def _extreme(function: Callable[..., object], *arguments: Any, **options: object) -> Any:
    if len(arguments) == 1 and not options:
        arguments = (list(arguments[0]),)
    values = arguments[0] if len(arguments) == 1 else arguments
    if options or not _any_dynamic(values):
        return function(*arguments, **options)
    beats = operator.lt if function is min else operator.gt

    def better(best: Any, other: Any) -> object:
        if isinstance(best, Tensor) or isinstance(other, Tensor):
            return flow.branch(beats(other, best), lambda: other, lambda: best)
        dtype = np.promote_types(number_dtype(best), number_dtype(other))
        return Symbolic._of((T.minimum if function is min else T.maximum)(scalar(best, dtype), scalar(other, dtype)))

    return functools.reduce(better, values)


def _quantifier(stops_at: bool, iterable: Iterable[object]) -> Truth:
    remaining = iter(iterable)
    for value in remaining:
        holds = flow.truth(value)
        if type(holds) is not bool:
            arms = (lambda: stops_at), (lambda: _quantifier(stops_at, remaining))
            return flow.branch(holds, *(arms if stops_at else arms[::-1]))
        if holds == stops_at:
            return stops_at
    return not stops_at


def _on_numbers(original: Callable[..., object], function: Callable[[Tensor], Tensor]) -> None:
    def replacement(*arguments: object, **options: object) -> object:
        is_number = len(arguments) == 1 and (
            isinstance(original, np.ufunc) is False or as_symbolic(arguments[0]) is not None
        )
        if options or not is_number or not _any_dynamic(arguments):
            return original(*arguments, **options)
        return Symbolic._of(function(scalar(number(*arguments), dtypes.FLOAT64)))

    _replaces(original)(replacement)


@_replaces(np.prod)
def _product(*arguments: Any, **options: Any) -> object:
    is_sizes = len(arguments) == 1 and not options and _any_dynamic(arguments[0])
    if is_sizes and all(isinstance(each, (Symbolic, numbers.Number)) for each in arguments[0]):
        return math.prod(arguments[0])
    return np.prod(*arguments, **options)


@_replaces(math.log)
def _log(*arguments: SupportsFloat) -> float | Symbolic:
    if not _any_dynamic(arguments):
        return math.log(*arguments)
    logarithms = [Symbolic._of(T.log(scalar(number(each), dtypes.FLOAT64))) for each in arguments]
    return functools.reduce(operator.truediv, logarithms)  # the second is of the base


for _function in (builtins.min, builtins.max):
    _replaces(_function)(functools.partial(_extreme, _function))
_replaces(any)(functools.partial(_quantifier, True))
_replaces(all)(functools.partial(_quantifier, False))
for _name in ("sqrt", "exp", "log2", "log10", "sin", "cos", "tanh"):
    _on_numbers(getattr(math, _name), getattr(T, _name))
for _name in ("sqrt", "exp", "log", "log2", "ceil", "floor"):
    _on_numbers(getattr(np, _name), getattr(T, _name))
