"""Taking the leaves out of nested lists, tuples and dicts, and putting them back."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[[Any], Any], nest: object, is_leaf: Callable[[Any], bool] | None = None) -> Any:
    """The same containers around `function` of each leaf. Dicts are visited in their own order."""
    if not isinstance(nest, (dict, list, tuple)) or (is_leaf is not None and is_leaf(nest)):
        return function(nest)
    if isinstance(nest, dict):
        mapped = copy.copy(nest)
        for key, item in nest.items():
            mapped[key] = map_leaves(function, item, is_leaf)
        return mapped
    items = [map_leaves(function, item, is_leaf) for item in nest]
    return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)


def leaves(nest: object) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest)
    return found


def refill(nest: object, new_leaves: Iterable[object]) -> Any:
    remaining = iter(new_leaves)
    return map_leaves(lambda _: next(remaining), nest)


def listed(value: object) -> list[Any]:
    """For arguments that take one thing or several. None is none."""
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]
