"""One location in Python's state that can be read, compared and written back."""

from __future__ import annotations

import array
import collections
import pickle
import types
from typing import Any

import numpy as np

PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, np.dtype, range)
#: Holders of numbers, which are compared as bytes.
BUFFERS = (np.ndarray, bytearray, array.array)


class _Unbound:
    def __repr__(self) -> str:
        return "nothing"


#: The value of a variable, an attribute or a key that does not exist.
UNBOUND = _Unbound()


def is_same(first: Any, second: Any) -> bool:
    """Whether two values are one object, or plain data that no code could tell apart."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    if isinstance(first, (bytes, frozenset)):
        return first == second
    return isinstance(first, PLAIN) and repr(first) == repr(second)


class Location:
    """A closure's cell, a key of a dict, a slot, an attribute of a class, or the contents of a collection."""

    def __init__(self, holder: Any, key: Any = None, label: str = "a list", name: str | None = None) -> None:
        self.holder, self.key, self.label = holder, key, label
        #: What code calls it.
        self.name = name or key

    def __hash__(self) -> int:
        return hash((id(self.holder), self.key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.holder is other.holder and is_same(self.key, other.key)

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.holder, (list, collections.deque))

    def get(self) -> object:
        holder = self.holder
        if isinstance(holder, types.CellType):
            try:
                return holder.cell_contents
            except ValueError:
                return UNBOUND
        if isinstance(holder, (dict, type)):
            return (vars(holder) if isinstance(holder, type) else holder).get(self.key, UNBOUND)
        if self.key is not None:
            return getattr(holder, self.key, UNBOUND)
        if isinstance(holder, BUFFERS):
            return _as_bytes(holder)
        return frozenset(holder) if isinstance(holder, set) else list(holder)

    def set(self, value: Any) -> None:
        holder = self.holder
        if isinstance(holder, types.CellType):
            holder.cell_contents = value
            if value is UNBOUND:
                del holder.cell_contents
        elif isinstance(holder, dict):
            holder.pop(self.key, None) if value is UNBOUND else holder.__setitem__(self.key, value)
        elif self.key is not None:
            delattr(holder, self.key) if value is UNBOUND else setattr(holder, self.key, value)
        elif isinstance(holder, np.ndarray):
            items = np.fromiter(value, object) if holder.dtype == object else np.frombuffer(value, holder.dtype)
            holder[...] = items.reshape(holder.shape)
        elif isinstance(holder, BUFFERS):
            holder[:] = array.array(holder.typecode, value) if isinstance(holder, array.array) else value
        elif isinstance(holder, set):
            holder.clear()
            holder.update(value)
        else:
            holder.clear()
            holder.extend(value if isinstance(value, list) else [value])


class GeneratorState:
    """Where a generator of `random` or `numpy.random` stands, or the module's own."""

    def __init__(self, generator: Any) -> None:
        self.generator = generator.bit_generator if isinstance(generator, np.random.Generator) else generator
        self.state = self._read()

    def _read(self) -> Any:
        if isinstance(self.generator, np.random.BitGenerator):
            return self.generator.state
        return (getattr(self.generator, "get_state", None) or self.generator.getstate)()

    def has_drawn(self) -> bool:
        return pickle.dumps(self._read()) != pickle.dumps(self.state)

    def restore(self) -> None:
        if isinstance(self.generator, np.random.BitGenerator):
            self.generator.state = self.state
        else:
            (getattr(self.generator, "set_state", None) or self.generator.setstate)(self.state)


def _as_bytes(buffer: np.ndarray | bytearray | array.array) -> bytes | tuple[object, ...]:
    if isinstance(buffer, np.ndarray):
        return tuple(buffer.flat) if buffer.dtype == object else buffer.tobytes()
    return bytes(buffer)
