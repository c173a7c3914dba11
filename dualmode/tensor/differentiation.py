"""Tensor's methods for autograd."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from dualmode.core import aliasing, gradients
from dualmode.core.context import state
from dualmode.core.sparse import SparseGradient, is_sparse
from dualmode.core.tape import Edge
from dualmode.core.tensor import Tensor
from dualmode.tensor.binding import bind, method

_hook_ids = itertools.count()


@method
def backward(x: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    """Add the gradient of this tensor, weighted by `grad_tensor` or by ones, to `.grad` of each leaf behind it.

    Args:
        grad_tensor: The gradient that arrives at this tensor, in its shape.
        retain_graph: Whether to keep the history, for another backward pass through it.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([1.0, 3.0], stop_gradient=False)
        >>> (x * x).sum().backward()
        >>> x.grad.tolist()
        [2.0, 6.0]
        >>> x.sum().backward()
        >>> x.grad.tolist()
        [3.0, 7.0]
    """
    if hasattr(grad_tensor, "sort_sum_gradient"):  # Paddle 1.8's BackwardStrategy: sums have one order here anyway
        grad_tensor = None
    gradients.accumulate([x], [gradients.checked_seed(x, grad_tensor)], retain_graph)


@method
def detach(x: Tensor) -> Tensor:
    """A tensor that shares this one's storage, and through which no gradient flows.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([3.0], stop_gradient=False)
        >>> (x * x.detach()).backward()  # the second factor counts as a constant
        >>> x.grad.tolist()
        [3.0]
    """
    return aliasing.detach(x)


@method
def detach_(x: Tensor) -> Tensor:
    """Cut this tensor off from its history."""
    alias = aliasing.detach(x)
    state.mode.rebind(x, alias, tracked=True)
    if x._view is not None:
        x._view = alias._view
    return x


@method
def gradient(x: Tensor) -> Any:
    """`.grad` as an array, or None. A sparse gradient is two arrays: its rows, and their indices, which may repeat."""
    found = gradients.gradient_of(x)
    if isinstance(found, SparseGradient) and is_sparse(found):
        return found._values.numpy(), found._rows.numpy()
    return None if found is None else found.numpy()


@method
def clear_gradient(x: Tensor, set_to_zero: bool = True) -> None:
    """Reset `.grad` to zeros, or to None."""
    gradients.clear_gradient(x, set_to_zero)


class TensorHookRemoveHelper:
    """The handle of a gradient hook."""

    def __init__(self, hooks: dict[int, Callable[[Tensor], Tensor | None]], hook_id: int) -> None:
        self._hooks, self._hook_id = hooks, hook_id

    def remove(self) -> bool:
        """Stop calling the hook. False if it was removed already."""
        return self._hooks.pop(self._hook_id, None) is not None


def _edge_for(x: Tensor, action: str) -> Edge:
    if not state.mode.reads_stop_gradient_late:
        state.mode.require_training(action)
    edge = state.mode.current(x)._edge
    if edge is None or x._stop:
        raise RuntimeError(f"{action} needs a tensor that gets a gradient, and {x.name} has stop_gradient=True.")
    return edge


@method
def register_hook(x: Tensor, hook: Callable[[Tensor], Tensor | None]) -> TensorHookRemoveHelper:
    """Call `hook` on this tensor's gradient in each backward pass. What it returns, unless None, replaces it."""
    edge = _edge_for(x, "register_hook")
    edge.hooks = {} if edge.hooks is None else edge.hooks
    hook_id = next(_hook_ids)
    edge.hooks[hook_id] = hook
    return TensorHookRemoveHelper(edge.hooks, hook_id)


@method
def retain_grads(x: Tensor) -> None:
    """Keep `.grad` on this tensor, even though it is not a leaf."""
    if not x._stop:
        _edge_for(x, "retain_grads").keeps_gradient = True


def _set_gradient(x: Tensor, value: Tensor | None) -> None:
    state.mode.require_training("Setting .grad")
    if value is None:
        gradients.clear_gradient(x, set_to_zero=False)
        return
    gradients.checked_seed(x, value)
    x._edge = x._edge or Edge()
    gradients.put_gradient(x._edge, value)


def _named_gradient(x: Tensor) -> Tensor | None:
    found = gradients.gradient_of(x)
    if found is not None and found._name is None:
        found._name = f"{x.name}@GRAD"
    return found


bind("clear_grad", clear_gradient)
bind("retain_grad", retain_grads)
bind("_grad_ivar", _named_gradient)
bind("grad", property(_named_gradient, _set_gradient))
