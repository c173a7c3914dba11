"""Asking which mode is on."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from dualmode.core.context import state
from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.frame import Frame
from dualmode.static.recorder import Recorder

__all__ = [
    "disable_signal_handler",
    "dygraph_only",
    "in_dygraph_mode",
    "in_dynamic_mode",
    "in_dynamic_or_pir_mode",
    "in_pir_mode",
    "in_to_static_mode",
    "use_pir_api",
]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

in_dygraph_mode = in_dynamic_mode


def in_pir_mode() -> bool:
    """Whether ops are being recorded."""
    return not in_dynamic_mode()


def in_dynamic_or_pir_mode() -> bool:
    """True. In Paddle it is false only for the Programs of releases before 3."""
    return True


def use_pir_api() -> bool:
    """False: as before Paddle 3, a Program's variables have names, and Paddle's format is written as `.pdmodel`."""
    return False


def in_to_static_mode() -> bool:
    """Whether a function is being captured, as opposed to run, or recorded into a Program by hand."""
    mode = state.mode
    while isinstance(mode, Frame) and not isinstance(mode, Recorder):
        mode = mode.outer
    return not in_dynamic_mode() and not isinstance(mode, Recorder)


def dygraph_only(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a function refuse to be recorded."""

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if not in_dynamic_mode():
            raise RuntimeError(f"{function.__name__} works only in eager mode. Call disable_static() first.")
        return function(*args, **kwargs)

    return checked


def disable_signal_handler() -> None:
    """There is nothing to turn off: dualmode installs no handler for crashes."""
