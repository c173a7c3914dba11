"""Ops made from the user's JAX functions."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax

from dualmode.core.annotations import TensorLike
from dualmode.core.dispatch import apply_many
from dualmode.core.operands import operand
from dualmode.core.tensor import Tensor
from dualmode.ops.registry import OPS, register


def register_op(
    name: str, function: Callable[..., jax.Array | Sequence[jax.Array]] | None = None, *, differentiable: bool = True
) -> Any:
    """Make an op of a pure JAX function, and return the function that calls it on tensors. Also a decorator.

    Positional parameters are arrays, and keyword-only ones are plain data. It returns an array or a tuple of them.
    A saved model holds the op's name and not its code, so register it again before loading one.
    """
    if function is None:
        return functools.partial(register_op, name, differentiable=differentiable)
    if f"user.{name}" in OPS:
        raise ValueError(
            f"An op named {name!r} is registered already. Saved models know it by that name; choose another."
        )
    op = register(f"user.{name}", differentiable=differentiable, is_foreign=True)(function)
    defaults = {key: each.default for key, each in op.attributes.items() if each.default is not inspect.Parameter.empty}

    @functools.wraps(function)
    def call(*inputs: TensorLike, **attrs: object) -> Tensor | tuple[Tensor, ...]:
        if unknown := sorted(attrs.keys() - op.attributes.keys()):
            raise TypeError(f"{name} has no keyword-only parameters {unknown}. Pass tensors by position.")
        results = apply_many(op, *map(operand, inputs), **defaults | attrs)
        return results[0] if len(results) == 1 else tuple(results)

    return call
