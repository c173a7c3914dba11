"""Choosing what runs in place of a function that captured code calls."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable

from dualmode.capture import freezing
from dualmode.capture.annotations import Converter
from dualmode.capture.dy2static import runtime
from dualmode.capture.dy2static.source import rewritten
from dualmode.capture.python_state import is_library

ignored_modules: set[str] = set()


def converter() -> Converter:
    """A function for `state.convert`. The globals of whatever it converts are watched by the capture."""

    def convert(callee: Callable[..., object]) -> Callable[..., object]:
        before = freezing.watched.get()
        if isinstance(callee, types.MethodType):
            if before is not None:
                before.watch_inside(callee.__self__)
            return types.MethodType(convert(callee.__func__), callee.__self__)
        if isinstance(callee, functools.partial):
            return functools.partial(convert(callee.func), *callee.args, **callee.keywords)
        if not isinstance(callee, types.FunctionType):
            call = None if isinstance(callee, type) else getattr(type(callee), "__call__", None)  # noqa: B004
            return convert(types.MethodType(call, callee)) if isinstance(call, types.FunctionType) else callee
        module = callee.__globals__.get("__name__", "")
        if is_library(module):
            return callee
        if before is not None:
            before.watch_globals(callee)
        is_ignored = any(f"{module}.".startswith(f"{each}.") for each in ignored_modules)
        return callee if is_ignored or hasattr(callee, "_not_to_static") else rewritten(callee, runtime)

    return convert
