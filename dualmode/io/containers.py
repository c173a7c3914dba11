"""The containers that a checkpoint may hold."""

from __future__ import annotations

import argparse
import collections
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
KINDS = frozenset({*MAPPINGS, *NAMESPACES, list, tuple, collections.deque})


class Pair(tuple[object, ...]):
    """A user's own `(text, array)`, which as a plain tuple would be read as a tensor and its name."""

    def __reduce__(self) -> tuple[type, tuple[list[object]]]:
        return tuple, (list(self),)


def is_named_array(item: object) -> bool:
    return type(item) is tuple and len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], np.ndarray)


def mapped(function: Callable[[Any, Any], Any], container: Any) -> Any:
    """A container of the same kind, with `function(key, item)` for each item."""
    kind = type(container)
    if kind in NAMESPACES:
        twin = kind()
        vars(twin).update(mapped(function, vars(container)))
        return twin
    if kind in MAPPINGS:
        twin = kind(container.default_factory) if kind is collections.defaultdict else kind()
        for key, item in kind.items(container):
            twin[key] = function(key, item)
        return twin
    items = [function(index, item) for index, item in enumerate(container)]
    return kind(items, container.maxlen) if kind is collections.deque else kind(items)


def walk(item: Any) -> Iterator[object]:
    """The item and everything inside it."""
    yield item
    if type(item) in KINDS:
        inside = vars(item) if type(item) in NAMESPACES else item
        for each in dict.values(inside) if isinstance(inside, dict) else inside:
            yield from walk(each)
