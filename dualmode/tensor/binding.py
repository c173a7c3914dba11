"""The one table of Tensor's methods. After changing it, run `make stub`."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, TypeVar

from dualmode.core.aliasing import overwrite, rearrange
from dualmode.core.methods import TensorMethods
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation.dtypes import BOOL
from dualmode.tensor.keywords import with_newer_keywords

Function = TypeVar("Function", bound=Callable[..., Any])

METHODS: dict[str, Any] = {}


def bind(name: str, member: Any) -> None:
    """Make a function, or a property, a member of Tensor."""
    if name in METHODS:
        raise ValueError(f"Tensor.{name} is bound already.")
    METHODS[name] = member
    is_public_function = isinstance(member, types.FunctionType) and not name.startswith("_")
    setattr(TensorMethods, name, with_newer_keywords(member, name) if is_public_function else member)


def method(function: Function) -> Function:
    """Offer `function(x, ...)` as `x.function(...)` too."""
    bind(function.__name__, function)
    return function


def named_method(function: Function, name: str, summary: str, details: str = "") -> Function:
    """`method`, for a function that a factory made. Its docstring is the summary and then the details."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}\n\n{inspect.cleandoc(details)}" if details else summary
    return method(function)


def in_place(function: Callable[..., Tensor], may_reshape: bool = False) -> Callable[..., Tensor]:
    """Make and bind `function_`, which writes its result into its first argument."""

    @functools.wraps(function)
    def write(x: Tensor, *args: object, **kwargs: object) -> Tensor:
        result = function(snapshot(x), *args, **kwargs)
        before, after = x._value.aval, result._value.aval
        if not may_reshape and before.is_fixed and after.is_fixed and before.shape != after.shape:
            raise ValueError(f"{write.__name__} cannot change the shape of its tensor, from {before} to {after}.")
        if may_reshape and result._view is not None:
            return rearrange(x, result)
        is_truth = dtype_of(result) == BOOL  # a comparison changes the dtype, as in Paddle
        return overwrite(x, result if is_truth else cast_to(result, dtype_of(x)))

    write.__name__ = write.__qualname__ = f"{function.__name__}_"
    write.__doc__ = f"`{function.__name__}`, in place."
    return method(write)


def alias(name: str, function: Function) -> Function:
    """Bind a second name for a method."""
    bind(name, function)
    return function
