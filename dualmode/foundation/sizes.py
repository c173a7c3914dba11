"""Axis sizes as shape inference sees them: integers, or JAX expressions over unknown sizes."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jax import export
from jax.errors import InconclusiveDimensionOperation

from dualmode.foundation.caches import BoundedCache

Size = Any  # an int, or one of JAX's dimension expressions, which have no public type

_scope = export.SymbolicScope()
_numbers = itertools.count()
_NAME = re.compile(r"\bs\d+")
_abbreviations: BoundedCache[str, Size] = BoundedCache(4096)
_assumed: contextvars.ContextVar[list[Size] | None] = contextvars.ContextVar("assumed", default=None)


@dataclasses.dataclass(frozen=True)
class Pattern:
    """An expression over unknown sizes, with a format field for each."""

    text: str


def unknown() -> Size:
    """A size that equals no other."""
    return export.symbolic_shape(f"s{next(_numbers)}", scope=_scope)[0]


def is_unknown(size: object) -> bool:
    return type(size) is not int and export.is_symbolic_dim(size)  # type: ignore[arg-type]


@contextlib.contextmanager
def assuming() -> Iterator[list[Size]]:
    """Let `at_least` assume what it cannot decide. The list collects expressions that must then not be negative."""
    assumed: list[Size] = []
    token = _assumed.set(assumed)
    try:
        yield assumed
    finally:
        _assumed.reset(token)


def at_least(size: Size, least: Size) -> bool:
    """`size >= least`, for a condition that nearly always holds. Raises if that is open, except under `assuming`."""
    try:
        return bool(size >= least)
    except InconclusiveDimensionOperation:
        if (assumed := _assumed.get()) is None:
            raise
        assumed.append(size - least)
        return True


def are_equal(first: Sequence[Size], second: Sequence[Size]) -> bool:
    """Whether two shapes are equal. Raises if that is open, where JAX's `==` would answer False."""
    if len(first) != len(second):
        return False
    pairs = sorted(zip(first, second, strict=True), key=lambda pair: is_unknown(pair[0] - pair[1]))
    return not any(a < b or a > b for a, b in pairs)


def simplified(size: Size) -> Size:
    """Keep polynomials, and give one short name to anything with a division or a bound in it.

    Nested divisions, as a stack of strided convolutions makes, slow JAX's comparisons to a crawl.
    """
    if not is_unknown(size):
        return int(size)
    text = str(size)
    return _abbreviations.obtain(text, unknown) if "(" in text else size


class Renaming:
    """Numbers unknown sizes as they are met, so that what was found out about some holds for any others."""

    def __init__(self) -> None:
        self._names: dict[str, int] = {}

    def pattern(self, size: Size) -> object:
        """A Pattern for an unknown size. Anything else is left as it is."""
        if not is_unknown(size):
            return size
        return Pattern(_NAME.sub(lambda name: f"{{{self._names.setdefault(name[0], len(self._names))}}}", str(size)))

    def size(self, pattern: Pattern | int) -> Size:
        if not isinstance(pattern, Pattern):
            return int(pattern)
        return simplified(export.symbolic_shape(pattern.text.format(*self._names), scope=_scope)[0])


def describe(shape: Iterable[Size]) -> str:
    return "[" + ", ".join("?" if size is None or is_unknown(size) else str(size) for size in shape) + "]"


def object_array(values: Iterable[object], shape: Sequence[int]) -> np.ndarray:
    """An array that holds sizes as they are; `np.array` would try to convert unknown ones."""
    array = np.empty(math.prod(shape), object)
    for position, value in enumerate(values):
        array[position] = value
    return array.reshape(shape)
