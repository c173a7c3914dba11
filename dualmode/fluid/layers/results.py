"""The conventions that all results of `fluid.layers` follow."""

from __future__ import annotations

import functools
from collections.abc import Callable

from dualmode.core import aliasing
from dualmode.core.context import state
from dualmode.core.tensor import Tensor


def at_least_1d(x: Tensor) -> Tensor:
    """Paddle 1.8 has no tensors without axes: a single number has shape [1]."""
    return x if x._value.aval.shape != () else aliasing.unshare(x.reshape([1]))


def separate(x: Tensor) -> Tensor:
    """A view that was just made, as a tensor that later writes to its base do not reach."""
    return at_least_1d(aliasing.unshare(x))


def written(result: Tensor, out: Tensor | None) -> Tensor:
    """`result`, or `out` once it has been overwritten with it."""
    if out is None:
        return result
    aliasing.store(out, result, tracked=state.grad_enabled and not out.persistable)
    return out


def activate(x: Tensor, act: str | None) -> Tensor:
    """Apply the function of `fluid.layers` that `act` names, with its 1.8 defaults."""
    from dualmode.fluid import layers

    if act is None:
        return x
    if act == "identity":
        return x
    if not isinstance(act, str) or not hasattr(layers, act):
        raise ValueError(f"There is no activation named {act!r}.")
    return getattr(layers, act)(x)


def activations_named(*acts: str) -> list[Callable[[Tensor], Tensor]]:
    return [functools.partial(activate, act=act) for act in acts]
