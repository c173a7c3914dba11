"""Stacks of recurrent units. With `bidirectional`, each direction is a stack of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dualmode import tensor as T
from dualmode.capture.lod.batches import size_of
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.cells import Activation, BasicGRUUnit, BasicLSTMUnit, scan_steps
from dualmode.fluid.layers.dynamic_rnn import suffixed
from dualmode.foundation import nests
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import Layer
from dualmode.nn import functional as F
from dualmode.nn.layer.rnn import Keep, swap_batch_and_time
from dualmode.nn.param_attr import AttrLike

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]


def _stacks(
    name: str, depth: int, both: bool, attrs: Sequence[AttrLike], make: Callable[[str, AttrLike, AttrLike], Layer]
) -> list[list[Layer]]:
    """The units of each direction, from the bottom up."""
    return [
        [
            make(
                f"{name}{word}_layers_{at}", suffixed(attrs[0], f"_{way}_w_{at}"), suffixed(attrs[1], f"_{way}_b_{at}")
            )
            for at in range(depth)
        ]
        for word, way in [("", "fw"), ("_reverse", "bw")][: 1 + both]
    ]


def _run(
    stacks: list[list[Layer]],
    input: Tensor,
    given: Sequence[Tensor | None],
    lengths: Tensor | None,
    batch_first: bool,
    dropout: Callable[[Tensor], Tensor],
) -> tuple[Tensor, ...]:
    """The top outputs, and then each kind of last state as [layers * directions, batch, size]."""
    input = swap_batch_and_time(input) if batch_first else input
    depth, width = len(stacks[0]), stacks[0][0]._hidden_size
    shape = [depth, len(stacks), size_of(input, 1), width]
    first = [T.zeros(shape, input.dtype) if each is None else each.reshape(shape) for each in given]
    outputs, last = [], []
    for direction, units in enumerate(stacks):

        def step(
            x: Tensor, states: list[list[Tensor]], keep: Keep, units: list[Layer] = units
        ) -> tuple[Tensor, list[list[Tensor]]]:
            new = []
            for unit, old in zip(units, states, strict=True):
                new.append(keep(nests.listed(unit(x, *old)), old))
                x = dropout(new[-1][0])
            return x, new

        states = [[each[layer, direction] for each in first] for layer in range(depth)]
        steps, states = scan_steps(step, input, states, lengths, is_reverse=bool(direction))
        outputs.append(steps)
        last.append(states)
    joined = T.concat(outputs, 2)
    finals = [T.stack([each[layer][kind] for layer in range(depth) for each in last]) for kind in range(len(given))]
    return swap_batch_and_time(joined) if batch_first else joined, *finals


def basic_gru(
    input: Tensor,
    init_hidden: Tensor | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Tensor | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    gate_activation: Activation = None,
    activation: Activation = None,
    dtype: DTypeLike = "float32",
    name: str = "basic_gru",
) -> tuple[Tensor, ...]:
    """The outputs and the last hidden states of a stack of GRUs."""

    def unit(scope: str, weight: AttrLike, bias: AttrLike) -> BasicGRUUnit:
        return BasicGRUUnit(scope, hidden_size, weight, bias, gate_activation, activation, dtype)

    def dropout(x: Tensor) -> Tensor:
        return F.dropout(x, dropout_prob, mode="downscale_in_infer") if dropout_prob else x

    stacks = _stacks(name, num_layers, bidirectional, (param_attr, bias_attr), unit)
    return _run(stacks, input, [init_hidden], sequence_length, batch_first, dropout)


def basic_lstm(
    input: Tensor,
    init_hidden: Tensor | None,
    init_cell: Tensor | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Tensor | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    gate_activation: Activation = None,
    activation: Activation = None,
    forget_bias: float = 1.0,
    dtype: DTypeLike = "float32",
    name: str = "basic_lstm",
) -> tuple[Tensor, ...]:
    """The outputs, and the last hidden and cell states, of a stack of LSTMs."""

    def unit(scope: str, weight: AttrLike, bias: AttrLike) -> BasicLSTMUnit:
        return BasicLSTMUnit(scope, hidden_size, weight, bias, gate_activation, activation, forget_bias, dtype)

    def dropout(x: Tensor) -> Tensor:
        return F.dropout(x, dropout_prob) if dropout_prob else x

    stacks = _stacks(name, num_layers, bidirectional, (param_attr, bias_attr), unit)
    return _run(stacks, input, [init_hidden, init_cell], sequence_length, batch_first, dropout)
