"""Giving results a gradient rule that is Python code: a step on the tape, or a block of the graph being captured."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dualmode.core.backward import linked
from dualmode.core.blocks import BlockFrame
from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to
from dualmode.core.symbolic import scalar
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import user_site
from dualmode.ir import blocks
from dualmode.ops import framework_ops

#: From each output's gradient to each input's. None stands for zeros on both sides.
Pullback = Callable[[Sequence[Tensor | None]], Sequence[Tensor | None]]


def with_gradient(outputs: Sequence[Tensor], inputs: Sequence[Tensor], pullback: Pullback) -> list[Tensor]:
    """New handles for `outputs`, whose gradients reach `inputs` through `pullback` alone."""
    if state.grad_enabled and state.mode is not Mode.eager:
        return _captured([wrap(state.mode.current(output)._value) for output in outputs], inputs, pullback)
    count = len(outputs)

    def on_tape(cotangents: dict[int, Tensor]) -> list[Tensor | None]:
        gradients = pullback([cotangents.get(index) for index in range(count)])
        return [_fitted(gradient, each) for gradient, each in zip(gradients, inputs, strict=True)]

    return linked(outputs, inputs, on_tape)


def _fitted(gradient: Tensor | None, tensor: Tensor) -> Tensor | None:
    wanted = tensor._value.aval
    if gradient is None or not wanted.inexact:
        return None
    given = gradient._value.aval
    if given.is_fixed and wanted.is_fixed and given.shape != wanted.shape:
        raise ValueError(f"A custom gradient has shape {list(given.shape)}, but its input has {list(wanted.shape)}.")
    return cast_to(gradient, wanted.dtype)


def _captured(outputs: Sequence[Tensor], inputs: Sequence[Tensor], pullback: Pullback) -> list[Tensor]:
    frame, varied = BlockFrame(), [each for each in inputs if each._value.aval.inexact]
    with using(mode=frame, autocast=None):
        cotangents = [frame.argument(each._value.aval, frame.name_op("cotangent"), False) for each in outputs]
        gradients = [
            fitted if (fitted := _fitted(gradient, each)) is not None else _zeros_like(each)
            for gradient, each in zip(pullback(cotangents), inputs, strict=True)
            if each._value.aval.inexact
        ]
    if frame.written():
        raise CaptureError(
            f"{user_site()}: a custom gradient that changes state or draws at random cannot be captured."
        )
    atoms, handles = frame.atoms(gradients), [capture.handle for capture in frame.captures.values()]
    rule = frame.graph([*(var for var, _ in frame.arguments), *map(frame.input_for, handles)], atoms)
    attrs = {"rule": rule, "count": len(outputs)}
    return state.mode.apply(blocks.custom_gradient, [*outputs, *handles, *varied], attrs)


def _zeros_like(tensor: Tensor) -> Tensor:
    return apply(framework_ops.fill_like, tensor, scalar(0, tensor._value.aval.dtype))
