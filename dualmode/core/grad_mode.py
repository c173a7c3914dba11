"""Switching the recording of gradients on and off."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

from dualmode.core.context import state, using


class _GradMode:
    """A context manager and a decorator, with or without parentheses."""

    _enabled: bool

    def __new__(cls, func: Callable[..., object] | None = None) -> Any:
        self = super().__new__(cls)
        return self(func) if callable(func) else self

    def __init__(self, func: Callable[..., object] | None = None) -> None:
        self._earlier: list[bool] = []

    def __enter__(self) -> None:
        self._earlier.append(state.grad_enabled)
        state.grad_enabled = self._enabled

    def __exit__(self, *exception: object) -> None:
        state.grad_enabled = self._earlier.pop()

    def __call__(self, func: Callable[..., Any]) -> Any:
        def call(*args: object, **kwargs: object) -> object:
            with using(grad_enabled=self._enabled):
                return (func if state.convert is None else state.convert(func))(*args, **kwargs)

        def generate(*args: object, **kwargs: object) -> Generator[object, object, object]:
            generator, sent = func(*args, **kwargs), None
            while True:
                try:
                    with using(grad_enabled=self._enabled):
                        item = generator.send(sent)
                except StopIteration as end:
                    return end.value
                sent = yield item

        return functools.wraps(func)(generate if inspect.isgeneratorfunction(func) else call)


class no_grad(_GradMode):
    """Record no gradients in a block or a function.

    Args:
        func: The function, when this is a decorator without parentheses.

    Examples:
        >>> import dualmode as paddle
        >>> w = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> with paddle.no_grad():
        ...     y = w * 3
        >>> y.stop_gradient, (w * 3).stop_gradient
        (True, False)
        >>> @paddle.no_grad()
        ... def halved(x):
        ...     return x / 2
        >>> halved(w).stop_gradient
        True
    """

    _enabled = False


class enable_grad(_GradMode):
    """Record gradients again inside `no_grad`."""

    _enabled = True


class set_grad_enabled(_GradMode):
    """Switch recording on or off, at once; as a context manager, until the block ends."""

    def __init__(self, mode: bool) -> None:
        self._enabled, self._earlier = bool(mode), [state.grad_enabled]
        state.grad_enabled = self._enabled

    def __enter__(self) -> None:
        if not self._earlier:
            super().__enter__()

    def __call__(self, func: Callable[..., Any]) -> Any:
        self.__exit__()
        return super().__call__(func)


def is_grad_enabled() -> bool:
    """Whether ops are recording gradients."""
    return state.grad_enabled
