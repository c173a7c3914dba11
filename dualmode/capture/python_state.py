"""The Python variables, attributes and containers that some code can reach, and what has changed among them.

A capture depends on this state and may change it. So may each branch of an `if`, and each turn of a loop.
"""

from __future__ import annotations

import collections
import dis
import functools
import io
import itertools
import operator
import random
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from dualmode.capture.locations import BUFFERS, PLAIN, UNBOUND, GeneratorState, Location, is_same
from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.nn.layer.members import Members

#: A larger collection is data, such as a vocabulary. It is dear to check, so an attribute's is only if code names it.
_MOST_UNNAMED_ITEMS = 4096
MAX_OBJECTS = 500_000
_LIBRARIES = {"dualmode", "jax", "jaxlib", "numpy", "scipy", "tqdm", "pytest", "_pytest", *sys.stdlib_module_names}
#: Our own closures that hold the user's functions and values.
_CALLERS_OF_USER_CODE = ("dualmode.capture.dy2static", "dualmode.static.nn", "dualmode.fluid")
#: Libraries whose objects are only holders of the user's values.
_HOLDERS = {"argparse", "collections", "configparser", "types"}
_COLLECTIONS = (dict, list, collections.deque, set, tuple, frozenset)
_LEAVES = (*PLAIN, Tensor, Symbolic)
_RANDOM_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator, np.random.BitGenerator)


def is_library(module: str | None) -> bool:
    """Whether a module's code is none of the user's."""
    return (module or "").partition(".")[0] in _LIBRARIES


class Snapshot:
    """Remembers what everything reachable from `roots` holds.

    Of a class, a module or a library's object, that is the attributes that the code which was reached names.
    """

    def __init__(self, *roots: object) -> None:
        self._seen: dict[int, object] = {}
        self._singles: dict[Location, object] = {}
        self._containers: dict[int, tuple[Any, Any]] = {}
        # Live views of the containers and a flat copy of them, to find in one pass in C that nothing has changed.
        self._flat: tuple[list[Iterable[object]], list[object]] | None = None
        self._names = {"forward", "__call__"}
        #: By attribute, the places that will be watched if code turns out to name it.
        self._unnamed: dict[str, list[Location]] = {}
        #: The user's code that was reached, and what holds state that cannot be watched as places.
        self.codes: dict[types.CodeType, None] = {}
        self.generators: list[GeneratorState] = []
        self.iterators: set[int] = set()
        self.watch(*roots)

    @property
    def is_whole(self) -> bool:
        return len(self._seen) < MAX_OBJECTS

    def watch(self, *roots: object) -> None:
        waiting = list(roots)
        while waiting and self.is_whole:
            value = waiting.pop()
            if not isinstance(value, _LEAVES) and id(value) not in self._seen:
                self._seen[id(value)] = value
                waiting += self._enter(value)

    def watch_globals(self, function: types.FunctionType) -> None:
        self.watch(*self._enter_globals(function))

    def watch_inside(self, owner: object) -> None:
        """Watch all attributes of one of our own objects, such as a scheduler, whose method is being called."""
        is_ours = type(owner).__module__.startswith("dualmode.") and not isinstance(owner, Members)
        if is_ours and id(owner) in self._seen and hasattr(owner, "__dict__"):
            self.watch(*self._enter_attributes(vars(owner)))

    def ignore(self, container: object) -> None:
        self._containers.pop(id(container), None)
        self._flat = None

    def reaches(self, value: object) -> bool:
        """Whether anything that is watched holds this very object now."""
        now = itertools.chain(*self._flattened()[0], (place.get() for place in self._singles))
        return any(each is value or (type(each) is tuple and any(item is value for item in each)) for each in now)

    def _enter(self, value: object) -> Iterable[object]:
        if isinstance(value, types.MethodType):
            return value.__self__, value.__func__
        if isinstance(value, (types.BuiltinMethodType, types.MethodWrapperType)):
            return [value.__self__]
        if isinstance(value, (staticmethod, classmethod, property)):
            return [value.fget if isinstance(value, property) else value.__func__]
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, types.FunctionType):
            return self._enter_function(value)
        if isinstance(value, type):
            owners = [each for each in value.__mro__ if not is_library(each.__module__)]
            names = {name for each in owners for name in vars(each)}
            return self._once_named(Location(each, name, repr(name)) for each in owners for name in names)
        if isinstance(value, types.ModuleType):
            return () if is_library(value.__name__) else self._enter_by_name(vars(value))
        if isinstance(value, _RANDOM_GENERATORS) and not isinstance(value, random.SystemRandom):
            self.generators.append(GeneratorState(value))
            return ()
        return [*self._enter_contents(value), *self._enter_object(value)]

    def _enter_contents(self, value: object) -> Iterable[object]:
        if isinstance(value, BUFFERS):
            return [self._single(Location(value, label="an array"))]
        if not isinstance(value, _COLLECTIONS):
            return ()
        if not isinstance(value, (tuple, frozenset)):
            self._keep(value)
        items = value.values() if isinstance(value, dict) else value
        return () if all(issubclass(kind, _LEAVES) for kind in set(map(type, items))) else items

    def _enter_object(self, value: object) -> Iterable[object]:
        kind, attributes = type(value), getattr(value, "__dict__", None)
        if is_library(kind.__module__) and not isinstance(value, Members) and kind.__module__ not in _HOLDERS:
            if hasattr(kind, "__next__") and not isinstance(value, io.IOBase):
                self.iterators.add(id(value))
            return [attributes.get("__wrapped__"), *self._enter_by_name(attributes)] if type(attributes) is dict else ()
        held = [self._single(Location(value, name, repr(name))) for name in slots_of(kind)]
        return [kind, *held, *(self._enter_attributes(attributes) if isinstance(attributes, dict) else ())]

    def _enter_attributes(self, attributes: dict[str, object]) -> Iterable[object]:
        if id(attributes) in self._containers:
            return ()
        self._keep(attributes)
        large = [name for name, value in attributes.items() if _is_large(value)]
        named = self._once_named(Location(attributes, name, repr(name)) for name in large)
        return [*named, *(value for name, value in attributes.items() if name not in large)]

    def _enter_by_name(self, attributes: dict[str, object]) -> list[object]:
        return self._once_named(Location(attributes, name, repr(name)) for name in attributes)

    def _once_named(self, places: Iterable[Location]) -> list[object]:
        held = []
        for place in places:
            if place.key in self._names:
                held.append(self._single(place))
            else:
                self._unnamed.setdefault(place.key, []).append(place)
        return held

    def _enter_function(self, function: types.FunctionType) -> list[object]:
        module = function.__globals__.get("__name__", "")
        if is_library(module) and not module.startswith(_CALLERS_OF_USER_CODE):
            return [getattr(function, "__wrapped__", None)]
        cells = zip(function.__closure__ or (), function.__code__.co_freevars, strict=True)
        held = [self._single(Location(cell, label=f"the variable {name!r}", name=name)) for cell, name in cells]
        held += function.__defaults__, *(function.__kwdefaults__ or {}).values()
        return (
            held
            if is_library(module)
            else [*held, *self._enter_by_name(vars(function)), *self._enter_globals(function)]
        )

    def _enter_globals(self, function: types.FunctionType) -> list[object]:
        names, attributes = _names_used(function.__code__)
        self.codes[function.__code__] = None
        self._names |= attributes
        places = [Location(function.__globals__, name, f"the global {name!r}") for name in names]
        places += [place for name in attributes for place in self._unnamed.pop(name, ())]
        return list(map(self._single, places))

    def _keep(self, container: Iterable[object]) -> None:
        if id(container) not in self._containers:
            self._containers[id(container)] = (
                container,
                dict(container) if isinstance(container, dict) else list(container),
            )
            self._flat = None

    def _single(self, place: Location) -> object:
        if place not in self._singles:
            self._singles[place] = place.get()
        return self._singles[place]

    def _flattened(self) -> tuple[list[Iterable[object]], list[object]]:
        if self._flat is None:
            pairs = self._containers.values()
            views = [view for live, _ in pairs for view in (*_parts(live), (live,))]
            self._flat = views, [item for live, old in pairs for view in (*_parts(old), (live,)) for item in view]
        return self._flat

    def changes(self) -> dict[Location, Any]:
        """The present value of each place that holds something else than it did."""
        found = {place: new for place, old in self._singles.items() if not is_same(new := place.get(), old)}
        views, saved = self._flattened()
        if all(map(operator.is_, itertools.chain.from_iterable(views), saved)):
            return found
        for live, old in self._containers.values():
            if len(live) == len(old) and all(map(operator.is_, *(itertools.chain(*_parts(x)) for x in (live, old)))):
                continue
            if isinstance(live, set):
                if live != set(old):
                    found[Location(live, label="a set")] = frozenset(live)
            elif isinstance(live, dict):
                for key in {**old, **live}:
                    if not is_same(new := live.get(key, UNBOUND), old.get(key, UNBOUND)):
                        found.setdefault(Location(live, key, repr(key)), new)
            elif not is_same(tuple(live), tuple(old)):
                found[Location(live)] = list(live)
        return found

    def before(self, place: Location) -> Any:
        if place in self._singles:
            return self._singles[place]
        old = self._containers[id(place.holder)][1]
        if isinstance(place.holder, set):
            return frozenset(old)
        return old.get(place.key, UNBOUND) if isinstance(old, dict) else list(old)

    def restore(self, places: Iterable[Location] | None = None) -> None:
        for place in list(self.changes() if places is None else places):
            place.set(self.before(place))


def _parts(container: Iterable[object]) -> tuple[Iterable[object], ...]:
    return (container.keys(), container.values()) if isinstance(container, dict) else (container,)


def _is_large(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.size > _MOST_UNNAMED_ITEMS
    return isinstance(value, (*_COLLECTIONS, *BUFFERS)) and len(value) > _MOST_UNNAMED_ITEMS


def slots_of(kind: type) -> list[str]:
    owners = [each for each in kind.__mro__ if not is_library(each.__module__)]
    return [name for each in owners for name, value in vars(each).items() if type(value) is types.MemberDescriptorType]


@functools.lru_cache(4096)
def _names_used(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that some code names."""
    names = frozenset(each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL"))
    inner = [_names_used(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)]
    words = frozenset([*code.co_names, *(each for each in code.co_consts if isinstance(each, str))])  # for `getattr`
    return names.union(*(pair[0] for pair in inner)), words.union(*(pair[1] for pair in inner))
