"""Entering eager mode, and making its variables."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from dualmode import autograd
from dualmode.core.annotations import TensorLike, Tensors
from dualmode.core.context import Mode, state, using
from dualmode.core.eager_switch import disable_static, in_dynamic_mode
from dualmode.core.grad_mode import no_grad
from dualmode.core.tensor import Tensor
from dualmode.foundation import names, places
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.targets import choice
from dualmode.static import Program
from dualmode.static.building import default_programs, enable_static
from dualmode.static.recorder import Recorder
from dualmode.tensor import to_tensor

__all__ = [
    "BackwardStrategy",
    "disable_dygraph",
    "disable_imperative",
    "enable_dygraph",
    "enable_imperative",
    "enabled",
    "grad",
    "guard",
    "no_grad",
    "to_variable",
]


class BackwardStrategy:
    """Accepted by `backward`. Gradients are always summed in one fixed order, whatever `sort_sum_gradient` says."""

    def __init__(self) -> None:
        self.sort_sum_gradient = False


@contextlib.contextmanager
def guard(place: PlaceLike | None = None) -> Iterator[None]:
    """Run the block eagerly, with new default Programs and parameter names. Intermediates keep their gradients.

    Args:
        place: The device of new tensors inside the block. None keeps the present one.

    Examples:
        >>> from dualmode import fluid
        >>> with fluid.dygraph.guard():
        ...     x = fluid.dygraph.to_variable([1.0, 2.0])
        ...     print((x * 3).tolist())
        [3.0, 6.0]
    """
    earlier = choice.default
    choice.default = earlier if place is None else places.target_unless_default(place)
    try:
        with default_programs(Program(), Program()), names.guard(), using(mode=Mode.eager, keeps_all_gradients=True):
            yield
    finally:
        choice.default = earlier


def enable_dygraph(place: PlaceLike | None = None) -> None:
    """Run eagerly until `disable_dygraph`. Intermediates keep their gradients."""
    disable_static(place)
    state.keeps_all_gradients = True


def disable_dygraph() -> None:
    """Record into the default Program."""
    enable_static()
    state.keeps_all_gradients = False


def to_variable(
    value: TensorLike, name: str | None = None, zero_copy: bool | None = None, dtype: DTypeLike | None = None
) -> Tensor:
    """A copy of an array, in the array's dtype. A variable comes back as it is.

    Args:
        value: An array, a list of numbers, or a variable.
        name: The name of the new variable.
        zero_copy: Must not be True, since memory is never shared.
        dtype: A dtype to convert to.

    Examples:
        >>> from dualmode import fluid
        >>> import numpy as np
        >>> with fluid.dygraph.guard():
        ...     x = fluid.dygraph.to_variable(np.arange(3, dtype="int32"))
        >>> x.tolist(), x.dtype
        ([0, 1, 2], paddle.int32)
    """
    if isinstance(value, Tensor):
        return value if dtype is None else value.astype(dtype)
    if isinstance(state.mode, Recorder):
        raise RuntimeError("to_variable is for dygraph.guard(). In a Program, feed the array or use layers.assign.")
    if zero_copy:
        raise NotImplementedError("A variable never shares memory with an array. Leave zero_copy out.")
    variable = to_tensor(value, dtype)
    if name is not None:
        variable.name = name
    return variable


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | set[Tensor] | None = None,
    backward_strategy: BackwardStrategy | None = None,
) -> list[Any]:
    """The gradients of `outputs` with respect to `inputs`."""
    return autograd.grad(
        outputs, inputs, grad_outputs, retain_graph, create_graph, only_inputs, allow_unused, no_grad_vars
    )


enabled, enable_imperative, disable_imperative = in_dynamic_mode, enable_dygraph, disable_dygraph
