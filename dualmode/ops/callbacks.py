"""Calling a Python function while a Program runs."""

from __future__ import annotations

import uuid
from collections.abc import Callable

import numpy as np

from dualmode.ops.registry import Fault, register

_functions: dict[str, Callable[..., object]] = {}
_tokens: dict[Callable[..., object], str] = {}


def token_of(function: Callable[..., object]) -> str:
    """An attribute that stands for `function` in this process, and for nothing in any other."""
    if function not in _tokens:
        _tokens[function] = f"{getattr(function, '__name__', 'function')}:{uuid.uuid4().hex}"
        _functions[_tokens[function]] = function
    return _tokens[function]


_SAVE_REFUSAL = (
    "py_func calls a Python function, which a saved model cannot hold, so no other process could run it. Write it "
    "with tensor ops or interop.register_op, or leave it out of the model that is saved."
)


@register("py_func", differentiable=False, on_host=True, save_refusal=_SAVE_REFUSAL)
def py_func(
    *inputs: np.ndarray, token: str, results: tuple[tuple[tuple[int | None, ...], str], ...]
) -> tuple[np.ndarray, ...]:
    """`results` holds each result's shape, where None is an open size, and its dtype. A flag follows the results."""
    name = token.partition(":")[0]
    if token not in _functions:
        raise ValueError(f"this model calls the Python function {name}, which only the process that built it has.")
    returned = _functions[token](*map(np.array, inputs))
    values = [] if not results else list(returned) if isinstance(returned, (list, tuple)) else [returned]
    if len(values) != len(results):
        raise ValueError(f"{name} returned {len(values)} values for {len(results)} variables.")
    arrays = []
    for value, (shape, dtype) in zip(values, results, strict=True):
        array = np.array(value, dtype, ndmin=min(len(shape), 1))
        if array.ndim != len(shape) or any(a not in (None, b) for a, b in zip(shape, array.shape, strict=True)):
            raise ValueError(f"{name} returned shape {list(array.shape)} for a variable of shape {list(shape)}.")
        arrays.append(array)
    return *arrays, np.array(True)


py_func.infers(
    lambda *inputs, token, results: [*((shape, np.dtype(dtype)) for shape, dtype in results), ((), np.bool_)]
)
py_func.checks(lambda *inputs, **attrs: Fault(False, 0, ""))  # having a check keeps it from being pruned
