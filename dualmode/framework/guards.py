"""The guards with which Paddle's programs choose between its two kinds of Program. dualmode has one kind."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from dualmode.core.eager_switch import disable_static, in_dynamic_mode
from dualmode.static.building import enable_static


@contextlib.contextmanager
def static_guard() -> Iterator[None]:
    """Record ops into the default Program for the block."""
    if not in_dynamic_mode():
        yield
        return
    enable_static()
    try:
        yield
    finally:
        disable_static()


@contextlib.contextmanager
def idle_guard() -> Iterator[None]:
    """Leave the mode as it is."""
    yield
