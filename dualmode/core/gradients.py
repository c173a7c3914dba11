"""The gradient that a tensor holds between a backward pass and an optimizer's step."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from dualmode.core import aliasing
from dualmode.core.backward import propagate
from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to
from dualmode.core.sparse import SparseGradient, add_gradients, map_entries
from dualmode.core.symbolic import scalar
from dualmode.core.tape import Edge
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import legacy
from dualmode.ops import framework_ops

#: A cleared gradient. Real zeros would cost an op and a buffer on every step.
_ZEROS = object()


def checked_seed(output: Tensor, seed: Tensor | None) -> Tensor | None:
    """The gradient that a backward pass starts from at `output`."""
    if seed is None:
        return None
    wanted, given = output._value.aval, seed._value.aval
    if wanted.dtype != given.dtype or (wanted.is_fixed and given.is_fixed and wanted is not given):
        raise ValueError(f"The gradient given for {output.name} must be {wanted} like the tensor, not {given}.")
    return seed


def accumulate(outputs: Sequence[Tensor], seeds: Sequence[Tensor | None], retain_graph: bool) -> None:
    """Run a backward pass and add its results to the tensors' gradients."""
    state.mode.require_training("backward()")
    found = propagate(outputs, seeds, retain_graph=retain_graph, keep_all=state.keeps_all_gradients)
    state.reached = [edge.parameter for edge in found if edge.parameter is not None]
    for output in outputs:
        if output._edge is not None:
            output._edge.reached = state.reached
    with using(grad_enabled=False, autocast=None):
        for edge, gradient in found.items():
            if edge.gradient_dtype is not None:
                gradient = map_entries(functools.partial(cast_to, dtype=edge.gradient_dtype), gradient)
            # In Paddle 1.8, a backward pass replaces the gradients of the one before.
            if edge.gradient is not None and edge.gradient is not _ZEROS and not legacy.is_on:
                total = add_gradients(edge.gradient, gradient)
                if _is_handed_out(edge.gradient):
                    aliasing.store(edge.gradient, total)
                else:
                    edge.gradient = total
            else:  # a handle of its own, since one gradient may arrive at several edges
                edge.gradient = gradient if isinstance(gradient, SparseGradient) else wrap(gradient._value)
        for callback in dict.fromkeys(edge.after_backward for edge in found):
            if callback is not None:
                callback()


def _is_handed_out(gradient: object) -> bool:
    """Whether a user may hold this dense gradient, and so must see it change. Reading `.grad` names it."""
    return type(gradient) is Tensor and gradient._name is not None


def put_gradient(edge: Edge, value: Tensor) -> None:
    """Copy `value` into the edge's gradient."""
    if _is_handed_out(edge.gradient):
        aliasing.store(edge.gradient, value)
    else:
        edge.gradient = wrap(state.mode.current(value)._value)


def reached_parameters(loss: Tensor) -> list[Tensor]:
    """Those that the backward pass from `loss` reached, or the latest pass if that started from a later result."""
    own = None if loss._edge is None else loss._edge.reached
    references = state.reached if own is None else own
    return [parameter for reference in references if (parameter := reference()) is not None]


def gradient_of(tensor: Tensor) -> Tensor | None:
    edge = tensor._edge
    if edge is None:
        return None
    if edge.gradient is not None:
        state.mode.require_training("Reading .grad")
    if edge.gradient is _ZEROS:
        edge.gradient = apply(framework_ops.fill_like, tensor, scalar(0, tensor._value.aval.dtype))
    return edge.gradient


def clear_gradient(tensor: Tensor, set_to_zero: bool = True) -> None:
    edge = tensor._edge
    if edge is not None and edge.gradient is not None:
        if set_to_zero and _is_handed_out(held := edge.gradient) and state.mode is Mode.eager:
            aliasing.store(held, apply(framework_ops.fill_like, held, scalar(0, held._value.aval.dtype)))
        # A cleared sparse gradient touches no row, so it must not come back as a table of zeros.
        edge.gradient = _ZEROS if set_to_zero and not isinstance(edge.gradient, SparseGradient) else None
