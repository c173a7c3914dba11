"""What the built-in layers share: the name scope that Paddle took as their first argument until 1.6."""

from __future__ import annotations

import functools
from collections.abc import Callable

from dualmode.nn import Layer


def _without_scope(initialize: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialize)
    def call(self: BuiltIn, *args: object, **kwargs: object) -> None:
        is_first = bool(args) and isinstance(args[0], str) and self._is_scope(args[0])
        if is_first or "name_scope" in kwargs:
            kwargs.pop("name_scope", None)
            vars(self)["_is_old_style"] = True
            args, kwargs = self._old_arguments(args[is_first:], kwargs)
        initialize(self, *args, **kwargs)

    return call


class BuiltIn(Layer):
    """A layer that accepts a name scope before its arguments. The scope changes no parameter's name."""

    #: Whether a scope was given, which marks a program written for 1.6 or earlier.
    _is_old_style = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls) and cls.__module__.startswith("dualmode."):
            cls.__init__ = _without_scope(cls.__init__)  # type: ignore[method-assign]

    def _is_scope(self, first: str) -> bool:
        return True

    def _old_arguments(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        """The arguments that followed a scope, as those of 1.8."""
        return args, kwargs

    _w = _filter_param = property(lambda self: self.weight)
    _b = _bias_param = property(lambda self: self.bias)
