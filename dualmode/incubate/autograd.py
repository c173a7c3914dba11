"""Derivatives of functions, in forward and in reverse mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dualmode import autograd
from dualmode import tensor as T
from dualmode.core.annotations import Tensors
from dualmode.core.context import state, using
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation.nests import listed

__all__ = ["Hessian", "Jacobian", "jvp", "vjp"]


def _tracked(x: Tensor) -> Tensor:
    """A handle of its own, so that one tensor may be passed twice, and the caller's is left as it was."""
    own = wrap(state.mode.current(x)._value) if x.stop_gradient else x.clone()
    own.stop_gradient = False
    return own


def _pulled_back(outputs: Sequence[Tensor], inputs: Sequence[Tensor], seeds: Tensors | None) -> list[Tensor]:
    found = autograd.grad(outputs, inputs, seeds, create_graph=True, allow_unused=True)
    return [T.zeros_like(x) if each is None else each for each, x in zip(found, inputs, strict=True)]


def _like(model: Tensors, items: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
    return items[0] if isinstance(model, Tensor) else tuple(items)


def vjp(func: Callable[..., Tensors], xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """`func(*xs)`, and the product of `v` with its Jacobian. `v` is shaped as the results, and is ones by default."""
    with using(grad_enabled=True):
        inputs = [_tracked(x) for x in listed(xs)]
        ys = func(*inputs)
        return ys, _like(xs, _pulled_back(listed(ys), inputs, v))


def jvp(func: Callable[..., Tensors], xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """`func(*xs)`, and the product of its Jacobian with `v`, which has the shapes of `xs`, and is ones by default."""
    with using(grad_enabled=True):
        inputs = [_tracked(x) for x in listed(xs)]
        ys = func(*inputs)
        # A pullback is linear in its seeds, and its own pullback is the forward derivative.
        seeds = [_tracked(T.zeros_like(y)) for y in listed(ys)]
        return ys, _like(ys, _pulled_back(_pulled_back(listed(ys), inputs, seeds), seeds, v))


def _flat(tensors: Tensors, is_batched: bool) -> Tensor:
    return T.concat([each.reshape([0, -1] if is_batched else [-1]) for each in listed(tensors)], -1)


class Jacobian:
    """The derivatives of all that `func(*xs)` gives by all of `xs`, as a matrix, or one a row if `is_batched`."""

    def __init__(self, func: Callable[..., Tensors], xs: Tensors, is_batched: bool = False) -> None:
        with using(grad_enabled=True):
            inputs = [_tracked(x) for x in listed(xs)]
            ys = _flat(func(*inputs), is_batched)
            self._matrix = T.concat(autograd.jacobian(ys, inputs, 0 if is_batched else None), -1)

    @property
    def shape(self) -> list[int]:
        return self._matrix.shape

    def __getitem__(self, index: Any) -> Tensor:
        return self._matrix[index]


class Hessian(Jacobian):
    """The second derivatives of a function that gives one number, or one for each row if `is_batched`."""

    def __init__(self, func: Callable[..., Tensor], xs: Tensors, is_batched: bool = False) -> None:
        def gradients(*inputs: Tensor) -> list[Tensor]:
            y = func(*inputs)
            if y.size != (len(y) if is_batched else 1):
                raise ValueError(f"Hessian needs one number{' a row' * is_batched}, not shape {y.shape}.")
            return _pulled_back([y], inputs, None)

        super().__init__(gradients, xs, is_batched)
