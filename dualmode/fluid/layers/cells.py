"""Recurrent cells, which make their parameters at their first call, and running one over padded sequences."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.capture.lod.batches import scan, size_of
from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.dynamic_rnn import suffixed
from dualmode.foundation import names, nests
from dualmode.foundation.annotations import Nest
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import Layer
from dualmode.nn import functional as F
from dualmode.nn.layer.rnn import Step, cell_step, run_steps, swap_batch_and_time
from dualmode.nn.param_attr import AttrLike, Fill, new_parameter
from dualmode.ops import recurrence

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "lstm", "rnn"]

Activation = Callable[[Tensor], Tensor] | None


class _Unit(Layer):
    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self._stem = names.generate(f"{name_scope}/{type(self).__name__}")
        self._hidden_size, self._attrs, self._unit_dtype = hidden_size, (param_attr, bias_attr), dtype
        self._gate_activation, self._activation = gate_activation or F.sigmoid, activation or T.tanh
        self._is_built = False

    def _weight_for(self, input: Tensor, gates: int, suffix: str = "") -> Tensor:
        shape = [int(input.shape[-1]) + self._hidden_size, gates * self._hidden_size]
        return new_parameter(self._stem, shape, self._unit_dtype, suffixed(self._attrs[0], suffix), False, None)

    def _bias_for(self, gates: int, suffix: str = "") -> Tensor:
        attr = suffixed(self._attrs[1], suffix)
        return new_parameter(self._stem, [gates * self._hidden_size], self._unit_dtype, attr, True, None)


class BasicGRUUnit(_Unit):
    """One step of a GRU, from an input of any width and the last hidden state."""

    def forward(self, input: Tensor, pre_hidden: Tensor) -> Tensor:
        if not self._is_built:
            self._gate_weight = self._weight_for(input, 2, "_gate")
            self._candidate_weight = self._weight_for(input, 1, "_candidate")
            self._gate_bias, self._candidate_bias = self._bias_for(2, "_gate"), self._bias_for(1, "_candidate")
            self._is_built = True
        gates = F.linear(T.concat([input, pre_hidden], 1), self._gate_weight, self._gate_bias)
        reset, kept = T.split(self._gate_activation(gates), 2, 1)
        candidate = F.linear(T.concat([input, reset * pre_hidden], 1), self._candidate_weight, self._candidate_bias)
        return kept * pre_hidden + (1 - kept) * self._activation(candidate)


class BasicLSTMUnit(_Unit):
    """One step of an LSTM, from an input of any width and the last states. Gives the hidden and the cell state."""

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        forget_bias: float = 1.0,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(name_scope, hidden_size, param_attr, bias_attr, gate_activation, activation, dtype)
        self._forget_bias = forget_bias

    def forward(self, input: Tensor, pre_hidden: Tensor, pre_cell: Tensor) -> tuple[Tensor, Tensor]:
        if not self._is_built:
            self._weight, self._bias, self._is_built = self._weight_for(input, 4), self._bias_for(4), True
        gates = F.linear(T.concat([input, pre_hidden], 1), self._weight, self._bias)
        entry, candidate, forget, out = T.split(gates, 4, 1)
        gate, squash = self._gate_activation, self._activation
        cell = pre_cell * gate(forget + self._forget_bias) + gate(entry) * squash(candidate)
        return squash(cell) * gate(out), cell


def _is_shape(value: object) -> bool:
    return isinstance(value, (list, tuple)) and all(isinstance(size, int) for size in value)


class RNNCell:
    """A step function for `rnn`: `call` maps an input and the states to outputs and new states."""

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any]:
        raise NotImplementedError(f"{type(self).__name__} needs a call method.")

    def __call__(self, inputs: Nest[Tensor], states: Nest[Tensor], **kwargs: object) -> tuple[Any, Any]:
        return self.call(inputs, states, **kwargs)

    @property
    def state_shape(self) -> Any:
        """The shape of each state, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} needs a state_shape, or else initial states.")

    @property
    def state_dtype(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no state_dtype.")

    def get_initial_states(
        self,
        batch_ref: Nest[Tensor],
        shape: Nest[int] | None = None,
        dtype: Nest[DTypeLike] | None = "float32",
        init_value: float = 0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of `init_value`, with the batch size of `batch_ref`."""
        rows = size_of(nests.leaves(batch_ref)[0], batch_dim_idx)
        kinds = iter(nests.leaves(self.state_dtype if dtype is None else dtype))
        kind = None

        def filled(sizes: Sequence[int]) -> Tensor:
            nonlocal kind
            kind = next(kinds, kind)
            return T.full([rows, *(sizes[1:] if sizes[0] == -1 else sizes)], init_value, kind)

        return nests.map_leaves(filled, self.state_shape if shape is None else shape, is_leaf=_is_shape)


class GRUCell(RNNCell):
    """A GRU, whose state is its output."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        dtype: DTypeLike = "float32",
        name: str = "GRUCell",
    ) -> None:
        self.hidden_size = hidden_size
        self.gru_unit = BasicGRUUnit(name, hidden_size, param_attr, bias_attr, gate_activation, activation, dtype)

    def call(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        hidden = self.gru_unit(inputs, states)
        return hidden, hidden

    @property
    def state_shape(self) -> list[int]:
        return [self.hidden_size]


class LSTMCell(RNNCell):
    """An LSTM, whose states are `[hidden, cell]`."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        forget_bias: float = 1.0,
        dtype: DTypeLike = "float32",
        name: str = "LSTMCell",
    ) -> None:
        self.hidden_size = hidden_size
        options = param_attr, bias_attr, gate_activation, activation, forget_bias, dtype
        self.lstm_unit = BasicLSTMUnit(name, hidden_size, *options)

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:  # type: ignore[override]
        hidden, cell = self.lstm_unit(inputs, *states)
        return hidden, [hidden, cell]

    @property
    def state_shape(self) -> list[list[int]]:
        return [[self.hidden_size], [self.hidden_size]]


def scan_steps(
    step: Step, inputs: Nest[Tensor], states: Nest[Tensor], lengths: Tensor | None, is_reverse: bool
) -> tuple[Any, Any]:
    """`run_steps` as one op at any length, since a step of 1.x may make parameters each time that it is called."""
    steps = size_of(nests.leaves(inputs)[0])
    valid = None if lengths is None else F.sequence_mask(lengths.reshape([-1]), steps, "bool").transpose([1, 0])
    return run_steps(step, inputs, states, valid, is_reverse, scan)


def rnn(
    cell: RNNCell,
    inputs: Nest[Tensor],
    initial_states: Nest[Tensor] | None = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: object,
) -> tuple[Any, Any]:
    """The cell's outputs at each step, and its last states. States stand still past `sequence_length`."""
    if initial_states is None:
        initial_states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=int(time_major))
    step = functools.partial(cell_step, cell, kwargs)
    inputs = inputs if time_major else swap_batch_and_time(inputs)
    outputs, states = scan_steps(step, inputs, initial_states, sequence_length, is_reverse)
    return outputs if time_major else swap_batch_and_time(outputs), states


def lstm(
    input: Tensor,
    init_h: Tensor,
    init_c: Tensor,
    max_len: int,
    hidden_size: int,
    num_layers: int,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    is_test: bool = False,
    name: str | None = None,
    default_initializer: Fill | None = None,
    seed: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """A stack of LSTMs over [time, batch, size], with cuDNN's one flat parameter: all matrices, then all biases."""
    if seed != -1 and dropout_prob:
        raise NotImplementedError("lstm has no seed of its own. Set the Program's random_seed.")
    directions, gates = 1 + is_bidirec, 4 * hidden_size
    widths = [int(input.shape[-1]), *[directions * hidden_size] * (num_layers - 1)]
    parts = [gates * each for width in widths for _ in range(directions) for each in (width, hidden_size)]
    stem, sections = name or names.generate("cudnn_lstm"), parts + [gates] * len(parts)
    flat = T.split(new_parameter(stem, [sum(sections)], input.dtype, None, False, default_initializer), sections)
    last = []
    for layer in range(num_layers):
        outputs = []
        for at in range(layer * directions, (layer + 1) * directions):
            matrices = [each.reshape([gates, -1]) for each in flat[2 * at : 2 * at + 2]]
            operands = input, init_h[at], init_c[at], *matrices, *flat[len(parts) + 2 * at :][:2]
            steps, *states = apply_many(
                recurrence.recurrence, *operands, cell="lstm", reverse=bool(at % directions), masked=False
            )
            outputs.append(steps)
            last.append(states)
        input = T.concat(outputs, 2)
        if dropout_prob and layer < num_layers - 1:
            input = F.dropout(input, dropout_prob, training=not is_test)
    return input, T.stack([each[0] for each in last]), T.stack([each[1] for each in last])
