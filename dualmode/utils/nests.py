"""Nested lists, tuples and dicts, in Paddle's order: dicts go by sorted key."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Sized
from typing import Any, TypeVar

__all__ = [
    "assert_same_structure",
    "convert_to_list",
    "flatten",
    "is_sequence",
    "map_structure",
    "pack_sequence_as",
    "to_sequence",
]

_Item = TypeVar("_Item")


def is_sequence(seq: object) -> bool:
    """Whether this is a list, a tuple or a dict."""
    return isinstance(seq, (list, tuple, dict))


def to_sequence(nest: object) -> Sequence[object] | Mapping[Hashable, object]:
    """A container as it is, and anything else in a list."""
    return nest if isinstance(nest, (list, tuple, dict)) else [nest]


def _keys(nest: Sized) -> list[Hashable]:
    return sorted(nest) if isinstance(nest, dict) else list(range(len(nest)))


def flatten(nest: Any) -> list[Any]:
    """The leaves."""
    return [leaf for key in _keys(nest) for leaf in flatten(nest[key])] if is_sequence(nest) else [nest]


def pack_sequence_as(structure: object, flat_sequence: Iterable[object]) -> Any:
    """Undo `flatten`: the containers of `structure` around other leaves."""
    remaining = list(flat_sequence)[::-1]
    if len(remaining) != len(flatten(structure)):
        raise ValueError(f"The structure has {len(flatten(structure))} leaves, but {len(remaining)} were given.")

    def pack(nest: Any) -> object:
        if not is_sequence(nest):
            return remaining.pop()
        items = {key: pack(nest[key]) for key in _keys(nest)}
        if isinstance(nest, dict):
            packed = nest.copy()
            packed.update(items)
            return packed
        return type(nest)(*items.values()) if hasattr(nest, "_fields") else type(nest)(items.values())

    return pack(structure)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise ValueError unless the two are nested alike, and TypeError if two containers differ in type."""
    if not (is_sequence(nest1) or is_sequence(nest2)):
        return
    if not (is_sequence(nest1) and is_sequence(nest2)) or _keys(nest1) != _keys(nest2):
        raise ValueError(f"The structures differ: {nest1!r} against {nest2!r}.")
    if check_types and type(nest1) is not type(nest2):
        raise TypeError(f"The structures differ: a {type(nest1).__name__} against a {type(nest2).__name__}.")
    for key in _keys(nest1):
        assert_same_structure(nest1[key], nest2[key], check_types)


def map_structure(func: Callable[..., object], *structure: object) -> Any:
    """`func` of the matching leaves of each structure, in the containers of the first."""
    return pack_sequence_as(structure[0], [func(*leaves) for leaves in zip(*map(flatten, structure), strict=True)])


def convert_to_list(value: _Item | Iterable[_Item], n: int, name: str, dtype: type = int) -> list[_Item]:
    """One number `n` times, or a sequence of `n` numbers, as a list."""
    values = list(value) if isinstance(value, Iterable) else [value] * n
    if len(values) != n:
        raise ValueError(f"{name} must be one {dtype.__name__} or {n} of them, not {value!r}.")
    return values
