"""The one gradient op, derived from any other op's kernel."""

from __future__ import annotations

from collections.abc import Sequence

from jax import Array

from dualmode.ir.graph import Attrs
from dualmode.ir.host import Held, Host
from dualmode.ir.lowering import Lowered, Stage, linearise
from dualmode.ops.registry import OPS, ResultShapes, Shaped, register


@register("grad", staged=True, is_gradient=True)
def grad(
    stage: Stage, *arguments: Array, op: str, attrs: Attrs, wrt: tuple[int, ...], outs: tuple[int, ...]
) -> Lowered:
    """Takes the inputs of `op`, then cotangents of its outputs `outs`; gives gradients of its inputs `wrt`."""
    count = len(arguments) - len(outs)
    _, _, pullback = linearise(OPS[op], arguments[:count], attrs, stage, wrt, outs)
    return pullback(arguments[count:]), None


@grad.infers
def _grad_shapes(*inputs: Shaped, wrt: tuple[int, ...], **attrs: object) -> ResultShapes:
    return [(inputs[position].shape, inputs[position].dtype) for position in wrt]


def _drive_grad(
    host: Host[Held], *arguments: Held, op: str, attrs: Attrs, wrt: tuple[int, ...], outs: tuple[int, ...]
) -> Sequence[Held]:
    count = len(arguments) - len(outs)
    return host.pullback(OPS[op], arguments[:count], attrs, wrt, outs, arguments[count:])


grad.drive = _drive_grad
