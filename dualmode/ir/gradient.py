"""The one gradient op, derived from any other op's kernel."""

from __future__ import annotations

from typing import Any

from dualmode.ir.graph import Attrs
from dualmode.ir.lowering import Stage, linearise
from dualmode.ops.registry import OPS, register


@register("grad", staged=True, is_gradient=True)
def grad(stage: Stage, *arguments: Any, op: str, attrs: Attrs, wrt: tuple[int, ...], outs: tuple[int, ...]) -> Any:
    """Takes the inputs of `op`, then cotangents of its outputs `outs`; gives gradients of its inputs `wrt`."""
    count = len(arguments) - len(outs)
    _, _, pullback = linearise(OPS[op], arguments[:count], attrs, stage, wrt, outs)
    return pullback(arguments[count:]), None


@grad.infers
def _grad_shapes(*inputs: Any, wrt: tuple[int, ...], **attrs: Any) -> Any:
    return [(inputs[position].shape, inputs[position].dtype) for position in wrt]


def _drive_grad(host: Any, *arguments: Any, op: str, attrs: Attrs, wrt: Any, outs: Any) -> Any:
    count = len(arguments) - len(outs)
    return host.pullback(OPS[op], arguments[:count], attrs, wrt, outs, arguments[count:])


grad.drive = _drive_grad
