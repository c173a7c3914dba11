"""The one door through which every op is called."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode.core.context import state
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import Value
from dualmode.ops.registry import Op

#: The seed and the number of draws so far. To captures and Programs it is state like any other.
random_state = wrap(Value.of(np.array([np.random.SeedSequence().generate_state(1)[0], 0], np.int64)))
random_state._name, random_state.persistable = "@random_state", True


def apply(op: Op, /, *inputs: Tensor, **attrs: object) -> Tensor:
    """Call an op that has one result. Where an attribute is a number, it may be a tensor or a symbolic size."""
    if op.writes:
        return apply_many(op, *inputs, **attrs)[0]
    if state.autocast is None:
        try:
            return state.mode.apply(op, inputs, attrs)[0]
        except AttributeError:
            _require_tensors(op, inputs)
            raise
    return dispatch(op, inputs, attrs)[0]


def apply_many(op: Op, /, *inputs: Tensor, **attrs: object) -> list[Tensor]:
    """Call an op, commit the state that it writes, and return its other results."""
    if op.random:
        inputs = (*inputs, random_state)
    outputs = dispatch(op, inputs, attrs)
    if not op.writes:
        return outputs
    count = len(outputs) - len(op.writes)
    if op.training_attr is None or attrs[op.training_attr]:
        state.mode.commit([inputs[position] for position in op.writes], outputs[count:])
    return outputs[:count]


def dispatch(op: Op, inputs: Sequence[Tensor], attrs: dict[str, object]) -> list[Tensor]:
    """Call an op as a pure function: state goes in and comes out like any other operand."""
    if state.autocast is not None:
        inputs = state.autocast(op, inputs)
    try:
        return state.mode.apply(op, inputs, attrs)
    except AttributeError:
        _require_tensors(op, inputs)
        raise


def _require_tensors(op: Op, inputs: Sequence[object]) -> None:
    for position, each in enumerate(inputs):
        if not isinstance(each, Tensor):
            raise TypeError(
                f"{op.name} takes tensors, but input {position} is of type {type(each).__name__}. "
                "Convert it with to_tensor."
            ) from None
