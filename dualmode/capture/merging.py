"""Merging the Python values that different paths leave in one variable.

A Form covers all of them. It takes a value apart into tensors, which a `cond` or a `while` op can carry, and builds
the merged value from that op's results.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import numbers
from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np

from dualmode.capture.locations import UNBOUND, is_same
from dualmode.core.blocks import widened
from dualmode.core.context import state
from dualmode.core.dispatch import apply
from dualmode.core.symbolic import Symbolic, as_symbolic, number_dtype, scalar
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import Forecast, TensorList, forecast_of, resolved
from dualmode.foundation import dtypes, sizes
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import Site, user_site
from dualmode.ir.graph import Aval
from dualmode.ops import framework_ops, lists


class Perhaps:
    """A variable that holds `value` on the paths where `flag` is true, and None or nothing on the others."""

    __slots__ = ("absent", "flag", "value")
    _depends_on_path = True

    def __init__(self, value: object, flag: Symbolic, absent: object) -> None:
        self.value, self.flag, self.absent = value, flag, absent


@dataclasses.dataclass(frozen=True)
class Conflict:
    """Values that no tensor can stand for. That is an error only if the variable is used afterwards."""

    first: str
    second: str
    site: Site
    _depends_on_path = True


def present(value: object) -> Any:
    """A variable's value, for code that is about to use it."""
    if isinstance(value, Conflict):
        raise CaptureError(
            f"{user_site()}: a value used here is {value.first} or {value.second}, by the path taken at {value.site}, "
            "and that path depends on a tensor. Give it one type and structure on every path."
        )
    if not isinstance(value, Perhaps):
        return resolved(value)
    if value.absent is None and state.may_run_eagerly:
        raise CaptureError(f"{user_site()}: a value used here may be None, by a path that depends on a tensor.")
    message = f"a variable is used that holds {value.absent!r} on the path that this input took."
    apply(framework_ops.expect, scalar(value.flag, dtypes.BOOL), message=message)
    return present(value.value)


class Form:
    def avals(self) -> list[Aval]:
        return []

    def parts(self, value: object) -> list[Tensor]:
        return []

    def build(self, tensors: Iterator[Tensor]) -> object:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False)
class Same(Form):
    """One value on every path."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and is_same(self.value, other.value)

    def build(self, tensors: Iterator[Tensor]) -> object:
        return self.value


@dataclasses.dataclass(frozen=True)
class _Number(Form):
    dtype: np.dtype

    def avals(self) -> list[Aval]:
        return [Aval((), self.dtype)]

    def parts(self, value: Any) -> list[Tensor]:
        return [scalar(value, self.dtype)]

    def build(self, tensors: Iterator[Tensor]) -> Symbolic:
        return Symbolic._of(next(tensors))


@dataclasses.dataclass(frozen=True)
class _Tensor(Form):
    aval: Aval

    def avals(self) -> list[Aval]:
        return [self.aval]

    def parts(self, value: Any) -> list[Tensor]:
        return [value if isinstance(value, Tensor) else scalar(value, self.aval.dtype)]

    def build(self, tensors: Iterator[Tensor]) -> Tensor:
        return next(tensors)


@dataclasses.dataclass(frozen=True)
class _Nest(Form):
    """A tuple, a list, a dict or a dataclass with the same keys on every path."""

    kind: type
    keys: tuple[Any, ...]
    items: tuple[Form, ...]
    example: object = dataclasses.field(compare=False)

    def avals(self) -> list[Aval]:
        return [aval for item in self.items for aval in item.avals()]

    def parts(self, value: object) -> list[Tensor]:
        contents = _contents(value)
        return [part for key, item in zip(self.keys, self.items, strict=True) for part in item.parts(contents[key])]

    def build(self, tensors: Iterator[Tensor]) -> object:
        values: list[Any] = [item.build(tensors) for item in self.items]
        if issubclass(self.kind, (list, tuple)):
            return self.kind(*values) if hasattr(self.kind, "_fields") else self.kind(values)
        built = copy.copy(self.example)
        _contents(built).update(zip(self.keys, values, strict=True))
        return built


@dataclasses.dataclass(frozen=True)
class _Growing(Form):
    """A list whose length differs between paths."""

    dtype: np.dtype
    forecast: Forecast | None
    holds_numbers: bool

    def avals(self) -> list[Aval]:
        return [Aval((sizes.unknown(),), self.dtype), Aval((sizes.unknown(), lists.TABLE_WIDTH), dtypes.INT64)]

    def parts(self, value: Any) -> list[Tensor]:
        items = resolved(value)
        if not isinstance(items, TensorList):
            items = TensorList(self.dtype, self.forecast, self.holds_numbers)
            items.extend(value)
        return items._parts()

    def build(self, tensors: Iterator[Tensor]) -> TensorList:
        return TensorList._of(next(tensors), next(tensors), self.forecast, self.holds_numbers)


@dataclasses.dataclass(frozen=True)
class _Optional(Form):
    inner: Form
    absent: object

    def avals(self) -> list[Aval]:
        return [Aval((), dtypes.BOOL), *self.inner.avals()]

    def parts(self, value: object) -> list[Tensor]:
        if value is UNBOUND or value is None:
            shapes = [([size if type(size) is int else 0 for size in each.shape], each) for each in self.inner.avals()]
            return [scalar(False, dtypes.BOOL), *(state.mode.constant(np.zeros(s, each.dtype)) for s, each in shapes)]
        flag, value = (value.flag, value.value) if isinstance(value, Perhaps) else (True, value)
        return [scalar(flag, dtypes.BOOL), *self.inner.parts(value)]

    def build(self, tensors: Iterator[Tensor]) -> Perhaps:
        flag = Symbolic._of(next(tensors))
        return Perhaps(self.inner.build(tensors), flag, self.absent)


def _contents(value: object) -> Any:
    return value if isinstance(value, (list, tuple, dict)) else vars(value)


def _opened(form: Form) -> Form:
    """One level of a value's structure, for when another path has another value."""
    if not isinstance(form, Same):
        return form
    value = resolved(form.value)
    if isinstance(value, Tensor):
        return _Tensor(state.mode.peek(value)._value.aval)
    if isinstance(value, (Symbolic, numbers.Real, np.bool_)):
        return _Number(number_dtype(value))
    if isinstance(value, TensorList):
        return _Growing(value._dtype, value._forecast, value._holds_numbers)
    if isinstance(value, Perhaps):
        return _Optional(Same(value.value), value.absent)
    is_dataclass = (
        dataclasses.is_dataclass(value) and hasattr(value, "__dict__") and not isinstance(value, (type, Conflict))
    )
    if not (is_dataclass or isinstance(value, (list, tuple, dict))):
        return form
    contents = _contents(value)
    keys = tuple(contents if isinstance(contents, dict) else range(len(contents)))
    return _Nest(type(value), keys, tuple(Same(contents[key]) for key in keys), value)


def of_one_path(form: Form) -> Form:
    """The form of a value that only one path has, whose tensors must therefore be carried out of that path."""
    is_constant = isinstance(form, Same) and isinstance(form.value, numbers.Real) and as_symbolic(form.value) is None
    form = form if is_constant else _opened(form)
    if isinstance(form, _Nest):
        return dataclasses.replace(form, items=tuple(map(of_one_path, form.items)))
    return _Optional(of_one_path(form.inner), form.absent) if isinstance(form, _Optional) else form


def _is_absent(form: Form) -> TypeGuard[Same]:
    return isinstance(form, Same) and (form.value is UNBOUND or form.value is None)


def join(first: Form, second: Form) -> Form:
    """The form that covers both. It equals `first` if that does already."""
    if first == second:
        return first
    for form in (first, second):
        if isinstance(form, Same) and isinstance(form.value, Conflict):
            return form
    a, b = _opened(first), _opened(second)
    if _is_absent(a) or _is_absent(b) or isinstance(a, _Optional) or isinstance(b, _Optional):
        return _join_optional(first, second)
    return _join_alike(a, b) or Same(Conflict(_describe(a), _describe(b), user_site()))


def _join_optional(*forms: Form) -> Form:
    opened = [_opened(form) for form in forms]
    absents = [each.value if _is_absent(each) else getattr(each, "absent", UNBOUND) for each in opened]
    inners = [
        each.inner if isinstance(each, _Optional) else form
        for form, each in zip(forms, opened, strict=True)
        if not _is_absent(each)
    ]
    if not inners:
        return Same(None)
    inner = of_one_path(functools.reduce(join, inners))
    if isinstance(inner, Same) and isinstance(inner.value, Conflict):
        return inner
    return _Optional(inner, None if any(absent is None for absent in absents) else UNBOUND)


def _join_alike(a: Form, b: Form) -> Form | None:
    if isinstance(a, _Number) and isinstance(b, _Number):
        return _Number(np.promote_types(a.dtype, b.dtype))
    if isinstance(a, _Tensor) and isinstance(b, _Tensor):
        return _Tensor(widened(a.aval, b.aval)) if a.aval.dtype == b.aval.dtype else None
    for tensor, number in ((a, b), (b, a)):
        if isinstance(tensor, _Tensor) and isinstance(number, _Number):
            return tensor if tensor.aval.inexact or np.can_cast(number.dtype, tensor.aval.dtype, "same_kind") else None
    if isinstance(a, _Nest) and isinstance(b, _Nest) and a.kind is b.kind and set(a.keys) == set(b.keys):
        others = dict(zip(b.keys, b.items, strict=True))
        items = tuple(join(item, others[key]) for key, item in zip(a.keys, a.items, strict=True))
        return dataclasses.replace(a, items=items)
    if all(isinstance(each, _Growing) or (isinstance(each, _Nest) and each.kind is list) for each in (a, b)):
        return _join_lists([_opened(item) for each in (a, b) for item in getattr(each, "items", [each])])
    return None


def _join_lists(items: list[Form]) -> Form | None:
    def as_list(item: Form) -> _Growing | None:
        if isinstance(item, _Tensor):
            return _Growing(item.aval.dtype, forecast_of(item.aval.shape), holds_numbers=False)
        if isinstance(item, _Number):
            return _Growing(item.dtype, (), holds_numbers=True)
        return item if isinstance(item, _Growing) else None

    each_list = [each for item in items if (each := as_list(item)) is not None]
    kinds = {None if each.holds_numbers else each.dtype for each in each_list}
    if len(each_list) < len(items) or len(kinds) != 1:
        return None
    forecasts = [each.forecast for each in each_list if each.forecast is not None]
    dtype = functools.reduce(np.promote_types, [each.dtype for each in each_list])
    return _Growing(dtype, forecast_of(*forecasts) if forecasts else None, each_list[0].holds_numbers)


def _describe(form: Form) -> str:
    if isinstance(form, _Tensor):
        return f"a {form.aval.dtype} tensor"
    if isinstance(form, _Nest):
        return f"a {form.kind.__name__} of {len(form.keys)}"
    if isinstance(form, Same):
        return repr(form.value) if isinstance(form.value, str) else f"one {type(form.value).__name__}"
    return "a number" if isinstance(form, _Number) else "a list"


def conflict_in(value: object) -> Conflict | None:
    """The first part of a merged value that could not be merged."""
    if isinstance(value, (list, tuple, dict)):
        return next(filter(None, map(conflict_in, value.values() if isinstance(value, dict) else value)), None)
    return value if isinstance(value, Conflict) else None
