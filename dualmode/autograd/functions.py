"""Taking gradients of chosen tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.core import gradients
from dualmode.core.annotations import Tensors
from dualmode.core.backward import propagate
from dualmode.core.context import state
from dualmode.core.tape import Edge
from dualmode.core.tensor import Tensor, snapshot, wrap
from dualmode.foundation.nests import listed

#: The gradient that arrives at each output. None is ones.
Seeds = Tensor | Sequence[Tensor | None] | None


def _tensors(value: Tensors, name: str) -> list[Tensor]:
    items = listed(value)
    if not items or not all(isinstance(each, Tensor) for each in items):
        raise TypeError(f"`{name}` must be a tensor, or a list of at least one.")
    return items


def _seeds(outputs: Sequence[Tensor], given: Seeds, name: str) -> list[Tensor | None]:
    seeds = listed(given) or [None] * len(outputs)
    if len(seeds) != len(outputs):
        raise ValueError(f"`{name}` has {len(seeds)} entries for {len(outputs)} outputs. Give one each, or None.")
    return [gradients.checked_seed(output, seed) for output, seed in zip(outputs, seeds, strict=True)]


def _edge(tensor: Tensor) -> Edge | None:
    tensor = state.mode.current(tensor)
    return None if tensor._stop else tensor._edge


def backward(tensors: Tensors, grad_tensors: Seeds = None, retain_graph: bool = False) -> None:
    """One backward pass from several tensors, which adds to `.grad` of each leaf behind them."""
    outputs = _tensors(tensors, "tensors")
    gradients.accumulate(outputs, _seeds(outputs, grad_tensors, "grad_tensors"), retain_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | set[Tensor] | None = None,
) -> list[Any]:
    """The gradients of `outputs` for `inputs`, leaving `.grad` alone. With `create_graph` they are differentiable."""
    if not only_inputs:
        raise NotImplementedError("grad supports only only_inputs=True. Use backward() to fill every leaf's .grad.")
    roots, edges = _tensors(outputs, "outputs"), [_edge(each) for each in _tensors(inputs, "inputs")]
    excluded = no_grad_vars if isinstance(no_grad_vars, set) else listed(no_grad_vars)
    found = propagate(
        roots,
        _seeds(roots, grad_outputs, "grad_outputs"),
        targets={edge for edge in edges if edge is not None},
        blocked={edge for each in excluded if (edge := _edge(each))},
        create_graph=create_graph,
        retain_graph=create_graph if retain_graph is None else retain_graph,
    )
    results: list[Tensor | None] = []
    for position, edge in enumerate(edges):
        if edge is not None and edge in found:
            result = snapshot(found[edge]) if create_graph else wrap(found[edge]._value)
            if create_graph and result._stop:  # a constant, whose own gradient is then merely unused
                result.stop_gradient = False
            results.append(result)
        elif allow_unused:
            results.append(None)
        else:
            cause = "has stop_gradient=True" if edge is None else "was not used to compute the outputs"
            raise ValueError(f"Input {position} of grad {cause}. Pass allow_unused=True to get None for it.")
    return results


def _jacobian(y: Tensor, x: Tensor, batch_axis: int | None) -> Tensor:
    lead = [] if batch_axis is None else [x.shape[0]]
    flat = y.reshape([*lead, -1])
    rows = [grad(flat[..., index], x, create_graph=True, allow_unused=True)[0] for index in range(flat.shape[-1])]
    return T.stack([(T.zeros_like(x) if row is None else row).reshape([*lead, -1]) for row in rows], axis=len(lead))


def jacobian(ys: Tensors, xs: Tensors, batch_axis: int | None = None) -> Any:
    """The matrix of derivatives of `ys` by `xs`, one for each row if `batch_axis` is 0. Lists give nested tuples."""
    if batch_axis not in (None, 0):
        raise ValueError(f"batch_axis must be None or 0, not {batch_axis!r}.")
    if not isinstance(ys, Tensor):
        return tuple(jacobian(y, xs, batch_axis) for y in ys)
    return _jacobian(ys, xs, batch_axis) if isinstance(xs, Tensor) else tuple(_jacobian(ys, x, batch_axis) for x in xs)


def hessian(ys: Tensor, xs: Tensors, batch_axis: int | None = None) -> Any:
    """The second derivatives of one number, or of one for each row if `batch_axis` is 0."""
    if ys.size != (1 if batch_axis is None else ys.shape[0]):
        raise ValueError(f"hessian needs one number{' a row' if batch_axis == 0 else ''}, not shape {ys.shape}.")
    return jacobian(jacobian(ys, xs, batch_axis), xs, batch_axis)
