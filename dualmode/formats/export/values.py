"""What an exported graph is made of, whatever its format."""

from __future__ import annotations

import contextvars
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from dualmode.formats.export.builder import Builder

#: None is a size that only the running model knows.
Shape = tuple[int | None, ...]
#: A size or a position: a number, or a 0-d int64 Value.
Dim: TypeAlias = "int | Value"
Dims: TypeAlias = "Sequence[Dim]"
#: What goes before and after, on each axis.
Margins: TypeAlias = "Sequence[tuple[Dim, Dim]]"
#: A Value, or numbers that become a constant beside one.
Operand: TypeAlias = "Value | float | np.generic | np.ndarray"

building: contextvars.ContextVar[Builder] = contextvars.ContextVar("building")


class Unwritable(Exception):
    """This way of writing an op does not apply. The message completes "cannot hold it, because ..."."""


class Value:
    """A tensor of the exported graph. Its operators add steps, and `==` is identity."""

    __slots__ = ("dtype", "items", "known", "maker", "name", "shape")
    __array_ufunc__ = None  # so that `np.int64(2) * value` comes to us

    def __init__(
        self, shape: Iterable[object], dtype: DTypeLike, name: str = "", known: np.ndarray | None = None
    ) -> None:
        self.shape: Shape = tuple(size if type(size) is int else None for size in shape)
        self.dtype, self.name = np.dtype(dtype), name
        #: The contents of a weight or a constant.
        self.known = known
        #: The contents as an object array of Dims, for a short list of sizes.
        self.items: np.ndarray | None = None
        self.maker: Step | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind in "fV"

    def __repr__(self) -> str:
        return f"<{self.name} {self.dtype}{list(self.shape)}>"

    def __index__(self) -> int:
        raise Unwritable("one of its attributes is computed while the model runs")

    def __bool__(self) -> bool:
        return bool(self.__index__())

    def __add__(self, other: Operand) -> Value:
        return self if self._is_neutral(other, 0) else elementwise("Add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self if self._is_neutral(other, 0) else elementwise("Sub", self, other)

    def __mul__(self, other: Operand) -> Value:
        return self if self._is_neutral(other, 1) else elementwise("Mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self if self._is_neutral(other, 1) else elementwise("Div", self, other)

    def __floordiv__(self, other: Operand) -> Value:
        return self if self._is_neutral(other, 1) else (self - self % other) / other

    def __mod__(self, other: Operand) -> Value:
        return elementwise("Mod", self, other)

    def __pow__(self, other: Operand) -> Value:
        if type(other) is int and 1 <= other <= 3:
            return self if other == 1 else self * self ** (other - 1)
        return elementwise("Pow", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Operand) -> Value:
        return elementwise("Sub", other, self)

    def __rtruediv__(self, other: Operand) -> Value:
        return elementwise("Div", other, self)

    def __rmod__(self, other: Operand) -> Value:
        return elementwise("Mod", other, self)

    def __rfloordiv__(self, other: Operand) -> Value:
        return (other - other % self) / self

    def __neg__(self) -> Value:
        return elementwise("Neg", self)

    def __abs__(self) -> Value:
        return elementwise("Abs", self)

    def __lt__(self, other: Operand) -> Value:
        return elementwise("Less", self, other)

    def __le__(self, other: Operand) -> Value:
        return elementwise("LessOrEqual", self, other)

    def __gt__(self, other: Operand) -> Value:
        return elementwise("Less", other, self)

    def __ge__(self, other: Operand) -> Value:
        return elementwise("LessOrEqual", other, self)

    def __and__(self, other: Operand) -> Value:
        return elementwise("And" if self.dtype == bool else "BitwiseAnd", self, other)

    def __or__(self, other: Operand) -> Value:
        return elementwise("Or" if self.dtype == bool else "BitwiseOr", self, other)

    def __xor__(self, other: Operand) -> Value:
        return elementwise("Xor" if self.dtype == bool else "BitwiseXor", self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Value:
        return elementwise("Not", self) if self.dtype == bool else np.array(-1).astype(self.dtype) - self

    @staticmethod
    def _is_neutral(other: object, neutral: int) -> bool:
        return isinstance(other, (int, float)) and other == neutral


class Pair(Value):
    """A complex tensor. No step makes or reads it, only its parts."""

    __slots__ = ("imag", "real")

    def __init__(self, real: Value, imag: Value) -> None:
        super().__init__(real.shape, np.promote_types(real.dtype, np.complex64))
        self.real, self.imag = real, imag


@dataclasses.dataclass(eq=False)
class Step:
    """One op of the format. An attribute may be a Block."""

    kind: str
    inputs: list[Value | None]
    outputs: list[Value]
    attrs: dict[str, Any]
    #: The layer that it came from, or what its failure means.
    label: str = ""

    @property
    def blocks(self) -> list[Block]:
        return [each for each in self.attrs.values() if isinstance(each, Block)]


@dataclasses.dataclass(eq=False)
class Block:
    """The whole model, a branch or a loop's body. It may read the Values of the blocks around it."""

    inputs: list[Value]
    steps: list[Step] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for block in step.blocks:
                yield from block.walk()

    def prune(self) -> set[Value]:
        """Drop the steps that no output needs, and return everything that the others read."""
        wanted, kept = set(self.outputs), []
        for step in reversed(self.steps):
            if not wanted.isdisjoint(step.outputs):
                kept.append(step)
                wanted.update(each for each in step.inputs if each is not None)
                wanted.update(*(block.prune() for block in step.blocks))
        self.steps = kept[::-1]
        return wanted


def constant(contents: object, dtype: DTypeLike | None = None) -> Value:
    with np.errstate(over="ignore"):
        array = np.asarray(contents) if dtype is None else np.asarray(contents).astype(dtype, copy=False)
    return Value(array.shape, array.dtype, known=array)


def broadcast_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(
        next((size for size in sizes if size not in (1, None)), None if None in sizes else 1) for sizes in columns
    )


_PREDICATES = frozenset(("Equal", "Less", "LessOrEqual", "IsNaN", "IsInf"))


def elementwise(kind: str, *operands: Operand) -> Value:
    """A basic op that broadcasts. Numbers take the dtype of the other operands."""
    dtype = next(each.dtype for each in operands if isinstance(each, Value))
    inputs = [each if isinstance(each, Value) else constant(each, dtype) for each in operands]
    if any(each.dtype != dtype for each in inputs):
        raise Unwritable("its operands have different dtypes")
    shape = broadcast_shape(*(each.shape for each in inputs))
    return building.get().basic(kind, inputs, shape, bool if kind in _PREDICATES else dtype)
