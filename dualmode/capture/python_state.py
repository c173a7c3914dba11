"""The Python variables, attributes and containers that some code can reach, and what has changed among them.

A capture depends on this state and may change it. So may each branch of an `if`, and each turn of a loop.
"""

from __future__ import annotations

import argparse
import collections
import dis
import functools
import itertools
import operator
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.nn.layer.members import Members

#: Larger containers are data, such as a vocabulary, and checking them on every call would cost more than the call.
_MAX_ITEMS = 4096
_MAX_OBJECTS = 50_000
_LIBRARIES = {"dualmode", "jax", "jaxlib", "numpy", "scipy", "tqdm", "pytest", "_pytest", *sys.stdlib_module_names}
#: Our own closures that hold the user's functions and values.
_CALLERS_OF_USER_CODE = ("dualmode.capture.dy2static", "dualmode.static.nn", "dualmode.fluid")
_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, np.dtype, range)


class _Unbound:
    def __repr__(self) -> str:
        return "nothing"


#: The value of a variable, an attribute or a key that does not exist.
UNBOUND = _Unbound()


def is_library(module: str | None) -> bool:
    """Whether a module's code is none of the user's."""
    return (module or "").partition(".")[0] in _LIBRARIES


def is_same(first: Any, second: Any) -> bool:
    """Whether two values are one object, or plain data that no code could tell apart."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    return isinstance(first, _PLAIN) and repr(first) == repr(second)


class Place:
    """A closure's cell, a key of a dict, an attribute of a class, or the contents of a list or an array."""

    def __init__(self, holder: Any, key: Any = None, label: str = "a list") -> None:
        self.holder, self.key, self.label = holder, key, label

    def __hash__(self) -> int:
        return hash((id(self.holder), self.key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.holder is other.holder and is_same(self.key, other.key)

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.holder, (list, collections.deque))

    def get(self) -> Any:
        holder = self.holder
        if isinstance(holder, types.CellType):
            try:
                return holder.cell_contents
            except ValueError:
                return UNBOUND
        if isinstance(holder, (dict, type)):
            return (vars(holder) if isinstance(holder, type) else holder).get(self.key, UNBOUND)
        return holder.tobytes() if isinstance(holder, np.ndarray) else list(holder)

    def set(self, value: Any) -> None:
        holder = self.holder
        if isinstance(holder, types.CellType):
            holder.cell_contents = value
            if value is UNBOUND:
                del holder.cell_contents
        elif isinstance(holder, dict):
            holder.pop(self.key, None) if value is UNBOUND else holder.__setitem__(self.key, value)
        elif isinstance(holder, type):
            delattr(holder, self.key) if value is UNBOUND else setattr(holder, self.key, value)
        elif isinstance(holder, np.ndarray):
            holder[...] = np.frombuffer(value, holder.dtype).reshape(holder.shape)
        else:
            holder.clear()
            holder.extend(value if isinstance(value, list) else [value])


class Snapshot:
    """Remembers what everything reachable from `roots` holds."""

    def __init__(self, *roots: Any) -> None:
        self._seen: dict[int, Any] = {}
        self._singles: dict[Place, Any] = {}
        self._containers: dict[int, tuple[Any, Any]] = {}
        # Live views of the containers and a flat copy of them, to find in one pass in C that nothing has changed.
        self._flat: tuple[list[Any], list[Any]] | None = None
        self.watch(*roots)

    def watch(self, *roots: Any) -> None:
        waiting = list(roots)
        while waiting and len(self._seen) < _MAX_OBJECTS:
            value = waiting.pop()
            if not isinstance(value, (*_PLAIN, Tensor, Symbolic)) and id(value) not in self._seen:
                self._seen[id(value)] = value
                waiting += self._enter(value)

    def watch_globals(self, function: types.FunctionType) -> None:
        self.watch(*self._enter_globals(function))

    def ignore(self, container: Any) -> None:
        self._containers.pop(id(container), None)
        self._flat = None

    def reaches(self, value: Any) -> bool:
        """Whether anything that is watched holds this very object now."""
        now = itertools.chain(*self._flattened()[0], (place.get() for place in self._singles))
        return any(each is value or (type(each) is tuple and any(item is value for item in each)) for each in now)

    def _enter(self, value: Any) -> Iterable[Any]:
        if isinstance(value, (dict, list, collections.deque, tuple)):
            if len(value) > _MAX_ITEMS:
                return ()
            if not isinstance(value, tuple):
                self._containers[id(value)] = value, dict(value) if isinstance(value, dict) else list(value)
                self._flat = None
            return list(value.values() if isinstance(value, dict) else value)
        if isinstance(value, np.ndarray):
            is_watched = value.size <= _MAX_ITEMS and value.dtype.kind != "O"
            return [self._single(Place(value, label="an array"))] if is_watched else ()
        if isinstance(value, types.MethodType):
            return value.__self__, value.__func__
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, types.FunctionType):
            module = value.__globals__.get("__name__", "")
            if is_library(module) and not module.startswith(_CALLERS_OF_USER_CODE):
                return [getattr(value, "__wrapped__", None)]
            cells = zip(value.__closure__ or (), value.__code__.co_freevars, strict=True)
            held = [self._single(Place(cell, label=f"the variable {name!r}")) for cell, name in cells]
            return [*held, value.__defaults__, *(() if is_library(module) else self._enter_globals(value))]
        if isinstance(value, (type, types.ModuleType)) or not hasattr(value, "__dict__"):
            return ()
        is_open = isinstance(value, (Members, argparse.Namespace, types.SimpleNamespace))
        if is_open or not is_library(type(value).__module__):
            return [vars(value)]
        return [vars(value).get("__wrapped__")]

    def _enter_globals(self, function: types.FunctionType) -> list[Any]:
        names, attributes = _names_used(function.__code__)
        held = [self._single(Place(function.__globals__, name, f"the global {name!r}")) for name in names]
        for owner in [each for each in held if isinstance(each, (type, types.ModuleType))]:
            is_class = isinstance(owner, type)
            if not is_library(owner.__module__ if is_class else owner.__name__):
                holder = owner if is_class else vars(owner)
                held += [self._single(Place(holder, name, repr(name))) for name in attributes & vars(owner).keys()]
        return held

    def _single(self, place: Place) -> Any:
        return self._singles.setdefault(place, place.get())

    def _flattened(self) -> tuple[list[Any], list[Any]]:
        def parts(container: Any) -> tuple[Any, ...]:
            return (container.keys(), container.values()) if isinstance(container, dict) else (container,)

        if self._flat is None:
            pairs = self._containers.values()
            views = [view for live, _ in pairs for view in (*parts(live), (live,))]
            self._flat = views, [item for live, old in pairs for view in (*parts(old), (live,)) for item in view]
        return self._flat

    def changes(self) -> dict[Place, Any]:
        """The present value of each place that holds something else than it did."""
        found = {place: new for place, old in self._singles.items() if not is_same(new := place.get(), old)}
        views, saved = self._flattened()
        if all(map(operator.is_, itertools.chain.from_iterable(views), saved)):
            return found
        for live, old in self._containers.values():
            if isinstance(live, dict):
                for key in {**old, **live}:
                    if not is_same(new := live.get(key, UNBOUND), old.get(key, UNBOUND)):
                        found.setdefault(Place(live, key, repr(key)), new)
            elif not is_same(tuple(live), tuple(old)):
                found[Place(live)] = list(live)
        return found

    def before(self, place: Place) -> Any:
        if place in self._singles:
            return self._singles[place]
        old = self._containers[id(place.holder)][1]
        return old.get(place.key, UNBOUND) if isinstance(old, dict) else list(old)

    def restore(self, places: Iterable[Place] | None = None) -> None:
        for place in list(self.changes() if places is None else places):
            place.set(self.before(place))


@functools.lru_cache(4096)
def _names_used(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that some code names."""
    names = frozenset(each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL"))
    inner = [_names_used(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return names.union(*(pair[0] for pair in inner)), frozenset(code.co_names).union(*(pair[1] for pair in inner))
