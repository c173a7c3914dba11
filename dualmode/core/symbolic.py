"""Python numbers that are known only when a graph runs, such as an open batch size."""

from __future__ import annotations

import contextvars
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from dualmode.core.context import state, using
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.sites import Site
from dualmode.ir.graph import Literal
from dualmode.ops import arithmetic, framework_ops, unary
from dualmode.ops.registry import Op

#: While capturing, the lines that have turned a Symbolic into text.
formatted_at: contextvars.ContextVar[list[Site] | None] = contextvars.ContextVar("formatted_at", default=None)


class Symbolic:
    """A stand-in for an int, a float or a bool. Arithmetic on it becomes ops, once the result is used."""

    __array_ufunc__ = None  # so that `np.int64(2) * size` comes to us

    def __init__(self, make: Callable[[], Tensor], dtype: NumpyDType) -> None:
        self._make, self._dtype = make, dtype
        self._made: Tensor | None = None

    @classmethod
    def _of(cls, tensor: Tensor) -> Symbolic:
        return cls(lambda: tensor, tensor._value.aval.dtype)

    def _tensor(self, dtype: NumpyDType | None = None) -> Tensor:
        if self._made is None or not state.mode.sees(self._made):
            with using(autocast=None):
                self._made = self._make()
        if dtype is None or dtype == self._dtype:
            return self._made
        return _call(framework_ops.cast, self._made, dtype=dtype.name)

    def _read(self) -> Any:
        return state.mode.read(self._tensor()).item()

    def __bool__(self) -> bool:
        return bool((self if self._dtype == dtypes.BOOL else _combine(arithmetic.not_equal, self, 0))._read())

    def __int__(self) -> int:
        return int(self._read())

    def __index__(self) -> int:
        return operator.index(self._read())

    def __float__(self) -> float:
        return float(self._read())

    def __hash__(self) -> int:
        return hash(self._read())

    def __repr__(self) -> str:
        return _placeholder()

    def __format__(self, specification: str) -> str:
        return _placeholder()

    def __deepcopy__(self, memo: dict[int, object]) -> Symbolic:
        return self

    def __pos__(self) -> Symbolic:
        return self

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Symbolic:
        return Symbolic(lambda: _call(unary.absolute, self._tensor()), self._dtype)

    def _to_integer(self, op: Op) -> Symbolic:
        if self._dtype == dtypes.INT64:
            return self
        return Symbolic(
            lambda: _call(framework_ops.cast, _call(op, self._tensor(dtypes.FLOAT64)), dtype="int64"), dtypes.INT64
        )

    def __floor__(self) -> Symbolic:
        return self._to_integer(unary.floor)

    def __ceil__(self) -> Symbolic:
        return self._to_integer(unary.ceil)

    def __trunc__(self) -> Symbolic:
        return self._to_integer(framework_ops.assign)

    def __round__(self, digits: None = None) -> Any:
        if digits is not None:
            return round(self * 10**digits) / 10**digits
        up = (self + 0.5).__floor__()
        return up - (up - self == 0.5) * (up % 2)  # a tie goes to the even side, as in Python

    def __divmod__(self, other: object) -> tuple[Any, Any]:
        return self // other, self % other

    def __getattr__(self, name: str) -> Any:
        # Paddle's converter makes an open size a tensor, and model code calls tensor methods on it.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._tensor(), name)

    # Bound below.
    __add__: Any
    __rsub__: Any
    __mul__: Any
    __floordiv__: Any
    __mod__: Any


def _placeholder() -> str:
    caller, sites = sys._getframe(2), formatted_at.get()
    package = caller.f_globals.get("__name__", "").partition(".")[0]
    if sites is not None and package != "dualmode" and package not in sys.stdlib_module_names:
        sites.append(Site(caller.f_code.co_filename, caller.f_lineno))
    return "?"


class ShownSize(int):
    """A size in a hand-built Program that is open (shown as -1) or only a hint.

    To Python it is the number shown, as in Paddle. An op that receives it, or a result of arithmetic on it, gets the
    real size.
    """

    _symbolic: Symbolic

    @classmethod
    def _of(cls, shown: int, symbolic: Symbolic) -> ShownSize:
        size = cls(shown)
        size._symbolic = symbolic
        return size

    def __deepcopy__(self, memo: dict[int, object]) -> ShownSize:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return int, (int(self),)

    def __neg__(self) -> int:
        return 0 - self


def as_symbolic(number: object) -> Symbolic | None:
    """The run-time number behind `number`, or None if it is just what it seems."""
    if type(number) is ShownSize:
        return number._symbolic
    return number if type(number) is Symbolic else None


def is_fixed(*sizes: object) -> bool:
    """Whether all these are ordinary Python numbers, which may be compared and computed with freely."""
    return not any(isinstance(size, (Symbolic, ShownSize, Tensor)) for size in sizes)


def number_dtype(number: object) -> NumpyDType:
    if isinstance(number, Symbolic):
        return number._dtype
    if isinstance(number, (bool, np.bool_)):
        return dtypes.BOOL
    if isinstance(number, numbers.Integral):
        return dtypes.INT64
    return dtypes.COMPLEX128 if isinstance(number, (complex, np.complexfloating)) else dtypes.FLOAT64


def scalar(number: Any, dtype: NumpyDType) -> Tensor:
    """A Python or symbolic number as an op's operand. Unlike an attribute, it can change without a new compile."""
    symbolic = as_symbolic(number)
    if symbolic is not None:
        return symbolic._tensor(dtype)
    return wrap(Literal(number.item() if isinstance(number, np.generic) else number, dtype))


def _call(op: Op, *inputs: Tensor, **attrs: object) -> Tensor:
    return state.mode.apply(op, inputs, attrs)[0]


def _combine(op: Op, left: Any, right: Any) -> Any:
    if not all(isinstance(each, (Symbolic, numbers.Real, np.bool_)) for each in (left, right)):
        return NotImplemented
    kinds = {number_dtype(left), number_dtype(right)}
    is_root = op is arithmetic.power and is_fixed(right) and right < 0
    common = dtypes.FLOAT64 if dtypes.FLOAT64 in kinds or op is arithmetic.divide or is_root else dtypes.INT64
    if op in (arithmetic.logical_and, arithmetic.logical_or) and kinds != {dtypes.BOOL}:
        return NotImplemented
    result = common if op.differentiable or op is arithmetic.floor_divide else dtypes.BOOL
    return Symbolic(lambda: _call(op, scalar(left, common), scalar(right, common)), result)


def _combine_shown(op: Op, function: Callable[[int, int], object], left: Any, right: Any) -> Any:
    if not isinstance(left, int) or not isinstance(right, int):
        return _combine(op, left, right)
    shown = function(int(left), int(right))
    return ShownSize._of(shown, _combine(op, left, right)) if isinstance(shown, int) else _combine(op, left, right)


def _bind(name: str, op: Op, is_arithmetic: bool) -> None:
    setattr(Symbolic, f"__{name}__", lambda self, other: _combine(op, self, other))
    if is_arithmetic:
        function = getattr(operator, name)
        setattr(Symbolic, f"__r{name}__", lambda self, other: _combine(op, other, self))
        setattr(ShownSize, f"__{name}__", lambda self, other: _combine_shown(op, function, self, other))
        setattr(ShownSize, f"__r{name}__", lambda self, other: _combine_shown(op, function, other, self))


for _name, _op in {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "pow": arithmetic.power,
}.items():
    _bind(_name, _op, is_arithmetic=True)
for _name, _op in {
    "eq": arithmetic.equal,
    "ne": arithmetic.not_equal,
    "lt": arithmetic.less_than,
    "le": arithmetic.less_equal,
    "gt": arithmetic.greater_than,
    "ge": arithmetic.greater_equal,
    "and": arithmetic.logical_and,
    "rand": arithmetic.logical_and,
    "or": arithmetic.logical_or,
    "ror": arithmetic.logical_or,
}.items():
    _bind(_name, _op, is_arithmetic=False)
