"""Python functions as ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode import tensor as T
from dualmode.core.annotations import Tensors
from dualmode.core.custom_gradient import with_gradient
from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor, snapshot
from dualmode.fluid.layers.results import written
from dualmode.foundation import nests
from dualmode.ops import callbacks

__all__ = ["py_func"]


def _call(function: Callable[..., object], inputs: Sequence[Tensor], like: Sequence[Tensor]) -> list[Tensor]:
    avals = [each._value.aval for each in like]
    results = tuple(
        (tuple(size if type(size) is int and size else None for size in aval.shape), aval.dtype.name) for aval in avals
    )
    return apply_many(callbacks.py_func, *inputs, token=callbacks.token_of(function), results=results)[:-1]


def py_func(
    func: Callable[..., object],
    x: Tensors | None,
    out: Tensors | None,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Tensors | None = None,
) -> Any:
    """Call `func` on the arrays of `x` in each run, and write what it returns to `out`, which gives the shapes.

    `backward_func` gets `x`, `out` and the gradients of `out`, and returns a gradient or None for each of `x`.
    """
    inputs, targets, skipped = (
        [] if each is None else nests.listed(each) for each in (x, out, skip_vars_in_backward_input)
    )
    results = _call(func, inputs, targets)
    if backward_func is not None:
        values = zip([*inputs, *targets], [*map(snapshot, inputs), *results], strict=True)
        kept = [value for variable, value in values if all(variable is not each for each in skipped)]

        def completed(*arrays: np.ndarray) -> list[np.ndarray]:
            gradients = backward_func(*arrays[len(inputs) :])
            pairs = zip(arrays[: len(inputs)], nests.listed(gradients), strict=True)
            return [np.zeros_like(array) if gradient is None else gradient for array, gradient in pairs]

        def pullback(gradients: Sequence[Tensor | None]) -> list[Tensor]:
            pairs = zip(gradients, values_out, strict=True)
            given = [T.zeros_like(value) if gradient is None else gradient for gradient, value in pairs]
            return _call(completed, [*values_in, *kept, *given], values_in)

        values_in, values_out = [snapshot(each) for each in inputs], results
        results = with_gradient(results, inputs, pullback)
    for result, target in zip(results, targets, strict=True):
        written(result, target)
    return out
