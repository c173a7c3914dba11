"""`to_static` and its switches."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

from dualmode.capture import conversion
from dualmode.capture.annotations import SpecLike
from dualmode.core.tensor import Tensor
from dualmode.jit.static_function import StaticFunction
from dualmode.nn.layer.layers import Layer

__all__ = ["enable_to_static", "ignore_module", "not_to_static", "set_code_level", "set_verbosity", "to_static"]


def to_static(
    function: Callable[..., object] | None = None,
    input_spec: Sequence[SpecLike] | None = None,
    build_strategy: object = None,
    backend: str | None = None,
    *,
    full_graph: bool | None = False,
    property: bool = False,
) -> Any:
    """Capture a function, a method or a Layer's `forward`, and run the capture in its place.

    Python that depends on tensors is converted. Code that cannot be captured runs eagerly, with one warning.

    Args:
        function: What to capture. Without it, the result is a decorator.
        input_spec: An InputSpec or an example for each argument. One capture serves all sizes of an open axis.
        build_strategy: Ignored, and so is `backend`: XLA does the compiling.
        full_graph: Raise if the code cannot be captured.
        property: Not supported. Give the value to `jit.save` as `metadata`.

    Returns:
        A callable with the same arguments. A Layer is changed in place, and returned.

    Examples:
        >>> import dualmode as paddle
        >>> @paddle.jit.to_static(full_graph=True)
        ... def upright(x):
        ...     return x if x.sum() > 0 else -x
        >>> upright(paddle.to_tensor([1.0, -3.0])).tolist()
        [-1.0, 3.0]
    """
    if property:
        raise NotImplementedError("to_static does not save properties. Pass the value to jit.save as `metadata`.")
    if input_spec is not None and not isinstance(input_spec, (list, tuple)):
        raise TypeError(
            f"input_spec must be a list with an entry for each argument, not a {type(input_spec).__name__}."
        )
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, full_graph=full_graph)
    if isinstance(function, Layer):
        vars(function)["forward"] = to_static(function.forward, input_spec, full_graph=full_graph)
        return function
    if not callable(function):
        raise TypeError(f"to_static takes a function or a Layer, not a {type(function).__name__}.")
    if isinstance(function, StaticFunction):
        input_spec = function._input_spec if input_spec is None else input_spec
        function = function._function
    return StaticFunction(function, input_spec, bool(full_graph))


def not_to_static(func: Callable[..., object] | None = None) -> Any:
    """Leave a function's Python as it is. Its ops are still captured when converted code calls it."""
    if func is None:
        return not_to_static
    vars(getattr(func, "__func__", func))["_not_to_static"] = True
    return func


def ignore_module(modules: Sequence[types.ModuleType]) -> None:
    """Treat every function of these modules as `not_to_static`."""
    conversion.ignored_modules.update(module.__name__ for module in modules)


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, converted functions run eagerly, which is the way to debug them."""
    StaticFunction._is_enabled = bool(enable_to_static_bool)


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """Accepted for compatibility: conversion keeps no log."""


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """Accepted for compatibility: conversion keeps no log."""


def set_dynamic_shape(variable: Tensor, shape_list: Sequence[int]) -> None:
    """Accepted for compatibility: a converted loop finds by itself which sizes change from turn to turn."""
