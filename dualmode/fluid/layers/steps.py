"""Single steps of recurrent networks."""

from __future__ import annotations

from typing import Any

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.nn import fc
from dualmode.fluid.layers.results import activate
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import names
from dualmode.nn import functional as F
from dualmode.nn.param_attr import new_parameter
from dualmode.static.nn.common import declared_sizes

__all__ = ["gru_unit", "lstm_unit"]


def gru_step(
    input: Tensor,
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str,
    gate_activation: str,
    origin_mode: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """`gru_unit`, for parameters that exist."""
    (width,) = declared_sizes(weight, 0)
    # Whatever its shape says, the weight stores a [width, 2 * width] matrix and then a [width, width] one.
    for_gates, for_candidate = (
        part.reshape([width, -1]) for part in T.split(weight.reshape([-1]), [2 * width**2, width**2])
    )
    to_gates, to_candidate = T.split(input if bias is None else input + bias, [2 * width, width], 1)
    update, reset = T.split(activate(to_gates + T.matmul(hidden, for_gates), gate_activation), 2, 1)
    kept = reset * hidden
    candidate = activate(to_candidate + T.matmul(kept, for_candidate), activation)
    start, end = (candidate, hidden) if origin_mode else (hidden, candidate)
    return start + update * (end - start), kept, T.concat([update, reset, candidate], 1)


def gru_unit(
    input: Tensor,
    hidden: Tensor,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """One GRU step, where `size` is three times the hidden width: the new state, the reset old one, and the gates."""
    if (activation, gate_activation) != ("tanh", "sigmoid") and as_in_1_8("gru_unit ignores its two activations"):
        activation, gate_activation = "tanh", "sigmoid"
    stem, width = names.generate("gru_unit"), size // 3
    weight = new_parameter(stem, [width, 3 * width], input.dtype, param_attr, False, None)
    bias = new_parameter(stem, [1, 3 * width], input.dtype, bias_attr, True, None)
    return gru_step(input, hidden, weight, bias, activation, gate_activation, origin_mode)


def lstm_unit(
    x_t: Tensor,
    hidden_t_prev: Tensor,
    cell_t_prev: Tensor,
    forget_bias: float = 0.0,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """One LSTM step, with a new dense layer for its gates: the new hidden state and the new cell."""
    gates = fc(T.concat([x_t, hidden_t_prev], 1), 4 * declared_sizes(cell_t_prev, 1)[0], 1, param_attr, bias_attr)
    admit, forget, emit, candidate = T.split(gates, 4, 1)
    cell = F.sigmoid(forget + forget_bias) * cell_t_prev + F.sigmoid(admit) * T.tanh(candidate)
    return F.sigmoid(emit) * T.tanh(cell), cell
