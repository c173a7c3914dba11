"""Numbered names, such as `linear_0`, counted for each key."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

_counting = threading.RLock()


class UniqueNameGenerator:
    """Counts the uses of each key."""

    def __init__(self, prefix: str | None = None) -> None:
        self._prefix = prefix or ""
        self._counters: dict[str, int] = {}

    def __call__(self, key: str) -> str:
        with _counting:
            number = self._counters[key] = self._counters.get(key, -1) + 1
        # A key made from an earlier name, such as `<prefix>fc_0.w`, has the prefix already.
        return f"{self._prefix}{key.removeprefix(self._prefix)}_{number}"


_generator = UniqueNameGenerator()


def generate(key: str) -> str:
    """A name that starts with `key` and has not been given out by the current generator."""
    return _generator(key)


def counts() -> dict[str, int]:
    return dict(_generator._counters)


def rewind(earlier: dict[str, int]) -> None:
    """Give out again the names that were made since `counts` returned `earlier`."""
    _generator._counters = dict(earlier)


def switch(new_generator: UniqueNameGenerator | None = None) -> UniqueNameGenerator:
    """Count with another generator, by default a new one, and return the old one."""
    global _generator
    old, _generator = _generator, new_generator or UniqueNameGenerator()
    return old


@contextlib.contextmanager
def guard(new_generator: UniqueNameGenerator | str | bytes | None = None) -> Iterator[None]:
    """Count from zero inside the block. A string becomes a prefix of every name.

    Args:
        new_generator: A prefix, or a generator whose counts go on from where they are.

    Examples:
        >>> from dualmode import fluid
        >>> with fluid.unique_name.guard():
        ...     fluid.unique_name.generate("fc"), fluid.unique_name.generate("fc")
        ('fc_0', 'fc_1')
        >>> with fluid.unique_name.guard("teacher_"):
        ...     fluid.unique_name.generate("fc")
        'teacher_fc_0'
    """
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    old = switch(UniqueNameGenerator(new_generator) if isinstance(new_generator, str) else new_generator)
    try:
        yield
    finally:
        switch(old)
