"""Pausing Python's cycle collector."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """For work that makes many objects and drops none, such as reading a Program. Collections would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def making_lasting_objects() -> Iterator[None]:
    """For imports. What they make goes straight to the oldest generation, and is not searched once in each younger."""
    with paused():
        yield
        if not gc.get_freeze_count():  # unfreezing would undo the program's own `gc.freeze()`
            gc.freeze()
            gc.unfreeze()
