"""Single steps of recurrent networks."""

from __future__ import annotations

from dualmode import tensor as T
from dualmode.capture.lod import recurrences
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.nn import fc
from dualmode.fluid.layers.results import activations_named
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import names
from dualmode.nn.param_attr import AttrLike, new_parameter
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
    activations = activations_named(gate_activation, activation)
    return recurrences.gru_unit(input, hidden, weight, bias, activations, origin_mode)


def gru_unit(
    input: Tensor,
    hidden: Tensor,
    size: int,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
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
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """One LSTM step, with a new dense layer for its gates: the new hidden state and the new cell."""
    gates = fc(T.concat([x_t, hidden_t_prev], 1), 4 * declared_sizes(cell_t_prev, 1)[0], 1, param_attr, bias_attr)
    return recurrences.lstm_unit(gates, cell_t_prev, forget_bias)
