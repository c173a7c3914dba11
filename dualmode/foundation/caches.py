"""The bounded cache that every memo in the package uses."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class BoundedCache(Generic[K, V]):
    """Holds at most `limit` entries, or that much weight of keys, and forgets those not used lately.

    Two generations of plain dicts make a hit one dictionary lookup, with no lock and no reordering.
    A race between threads can only lose an entry.
    """

    def __init__(self, limit: int, weigh: Callable[[K], int] | None = None) -> None:
        self._generation_size, self._weigh, self._weight = max(1, limit // 2), weigh, 0
        self._recent: dict[K, V] = {}
        self._older: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        value = self._recent.get(key)
        if value is None:
            value = self._older.pop(key, None)
            if value is not None:
                self.put(key, value)
        return value

    def put(self, key: K, value: V) -> V:
        if self._weight >= self._generation_size:
            self._older, self._recent, self._weight = self._recent, {}, 0
        self._recent[key] = value
        self._weight = len(self._recent) if self._weigh is None else self._weight + self._weigh(key)
        return value

    def obtain(self, key: K, make: Callable[[], V]) -> V:
        value = self.get(key)
        return self.put(key, make()) if value is None else value

    def clear(self) -> None:
        self._recent, self._older, self._weight = {}, {}, 0

    def __len__(self) -> int:
        return len(self._recent) + len(self._older)
