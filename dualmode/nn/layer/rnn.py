"""Layers that run a cell over a sequence."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeGuard

from dualmode.core.dispatch import apply, apply_many
from dualmode.core.frame import Frame
from dualmode.core.operands import operand
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.annotations import Nest
from dualmode.nn import functional as F
from dualmode.nn.layer.cells import (
    WEIGHT_NAMES,
    GRUCell,
    KernelCell,
    LSTMCell,
    RNNCellBase,
    SimpleRNNCell,
    as_states,
)
from dualmode.nn.layer.container import LayerList
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import AttrLike
from dualmode.ops import recurrence
from dualmode.tensor.manipulation import concat, stack
from dualmode.tensor.selection import where

__all__ = ["GRU", "LSTM", "RNN", "BiRNN", "RNNCellBase", "SimpleRNN"]

#: From inputs and states to outputs and new states. Each cell has nests of its own.
Cell = Callable[..., tuple[Any, Any]]
#: From new and old states to the new ones, but for sequences that have ended.
Keep = Callable[[Nest[Tensor], Nest[Tensor]], Any]
#: A cell that applies `Keep` itself, so that a stack can do so between its layers.
Step = Callable[[Any, Any, Keep], tuple[Any, Any]]
Scan = Callable[[Cell, Nest[Tensor], Nest[Tensor]], tuple[Any, Any]]


def swap_batch_and_time(nest: Nest[Tensor]) -> Any:
    return nests.map_leaves(lambda x: x.transpose([1, 0, *range(2, x.ndim)]), nest)


def stack_steps(steps: Sequence[Nest[Tensor]]) -> Any:
    """One nest of time-major tensors from a nest for each step."""
    return nests.refill(steps[0], [stack(parts) for parts in zip(*map(nests.leaves, steps), strict=True)])


def choose_rows(condition: Tensor, chosen: Nest[Tensor], other: Nest[Tensor]) -> Any:
    """`where` over two nests, with the axes of `condition` leading."""
    pairs = zip(nests.leaves(chosen), nests.leaves(other), strict=True)
    picked = [where(condition[(..., *[None] * (x.ndim - condition.ndim))], x, y) for x, y in pairs]
    return nests.refill(chosen, picked)


def _scan(
    cell: KernelCell,
    weights: Sequence[Tensor],
    inputs: Any,
    states: Nest[Tensor] | None,
    valid: Tensor | None,
    reverse: bool,
) -> list[Tensor]:
    operands = *nests.listed(valid), *cell._states_from(states, inputs, 1), *weights
    return apply_many(
        recurrence.recurrence, inputs, *operands, cell=cell._kind, reverse=reverse, masked=valid is not None
    )


def _is_one_op(cell: Layer) -> TypeGuard[KernelCell]:
    """Whether the kernel does all that calling the cell would."""
    is_stock = getattr(getattr(cell, "forward", None), "__func__", None) is KernelCell.forward
    return is_stock and not (cell._forward_pre_hooks or cell._forward_post_hooks)


def _turn(step: Step, item: list[Any], states: Nest[Tensor]) -> tuple[Any, Any]:
    """`item` holds the step's inputs and, if there are lengths, which sequences go on."""
    return step(item[0], states, lambda new, old: choose_rows(item[1], new, old) if item[1:] else new)


def cell_step(
    cell: Cell, kwargs: Mapping[str, object], inputs: Nest[Tensor], states: Nest[Tensor], keep: Keep
) -> tuple[Any, Any]:
    outputs, new = cell(inputs, states, **kwargs)
    return outputs, keep(new, states)


def run_steps(
    step: Step, inputs: Nest[Tensor], states: Nest[Tensor], valid: Tensor | None, is_reverse: bool, scan: Scan | None
) -> tuple[Any, Any]:
    """The stacked outputs and the last states of a walk over time-major inputs. `valid` is [time, batch].

    `scan` makes the walk, which in a graph is one op. Without it each step is called, so the length must be fixed.
    """
    # Capturing watches what a partial's arguments reach, but does not look into our closures.
    turn, items = functools.partial(_turn, step), [inputs, *nests.listed(valid)]
    if scan is None:
        sources, by_time = nests.leaves(items), {}
        for at in range(sources[0].shape[0])[:: -1 if is_reverse else 1]:
            by_time[at], states = turn(nests.refill(items, [x[at] for x in sources]), states)
        return stack_steps([by_time[at] for at in sorted(by_time)]), states

    def directed(nest: Nest[Tensor]) -> Nest[Tensor]:
        return nests.map_leaves(lambda x: x.flip(0), nest) if is_reverse else nest

    outputs, states = scan(turn, directed(items), states)
    return directed(outputs), states


class RNN(Layer):
    """Runs any cell over time and returns `(outputs, final states)`. States stop changing after `sequence_length`."""

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Nest[Tensor],
        initial_states: Nest[Tensor] | None = None,
        sequence_length: Tensor | None = None,
        **kwargs: object,
    ) -> tuple[Any, Any]:
        inputs = inputs if self.time_major else swap_batch_and_time(inputs)
        steps = nests.leaves(inputs)[0].shape[0]
        valid = None if sequence_length is None else F.sequence_mask(operand(sequence_length), steps, "bool").T
        if _is_one_op(self.cell) and not kwargs:
            outputs, *last = _scan(
                self.cell, self.cell._weights(), inputs, initial_states, valid, bool(self.is_reverse)
            )
            states = as_states(last)
        else:
            if initial_states is None:
                initial_states = self.cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1)
            if is_fixed(steps) and not steps:
                raise ValueError(f"{type(self.cell).__name__} is called step by step, so it needs a positive length.")
            step, scan = functools.partial(cell_step, self.cell, kwargs), None if is_fixed(steps) else Frame.scan
            outputs, states = run_steps(step, inputs, initial_states, valid, self.is_reverse, scan)
        return outputs if self.time_major else swap_batch_and_time(outputs), states


class BiRNN(Layer):
    """Runs one cell forwards and one backwards, and joins their outputs on the last axis. States come in pairs."""

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        sizes = [getattr(cell, "input_size", None) for cell in (cell_fw, cell_bw)]
        if None not in sizes and sizes[0] != sizes[1]:
            raise ValueError(f"The two cells must have the same input_size, not {sizes[0]} and {sizes[1]}.")
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Nest[Tensor],
        initial_states: Nest[Tensor] | None = None,
        sequence_length: Tensor | None = None,
        **kwargs: object,
    ) -> tuple[Any, tuple[Any, Any]]:
        first = (None, None) if initial_states is None else initial_states
        if not isinstance(first, (list, tuple)) or len(first) != 2:
            raise ValueError("initial_states must be a pair: the forward cell's states, then the backward cell's.")
        (ahead, last_fw), (behind, last_bw) = (
            RNN(cell, is_reverse, self.time_major)(inputs, first[is_reverse], sequence_length, **kwargs)
            for cell, is_reverse in ((self.cell_fw, False), (self.cell_bw, True))
        )
        pairs = zip(nests.leaves(ahead), nests.leaves(behind), strict=True)
        return nests.refill(ahead, [concat(pair, -1) for pair in pairs]), (last_fw, last_bw)


class RNNBase(LayerList):
    """A stack of recurrent layers. States are [layers * directions, batch, size], and padded steps give zeros."""

    def __init__(
        self,
        make_cell: Callable[..., KernelCell],
        input_size: int,
        hidden_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: Sequence[AttrLike],
    ) -> None:
        super().__init__()
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(f"direction must be 'forward', 'bidirect' or 'bidirectional', not {direction!r}.")
        if num_layers < 1 or not 0 <= dropout <= 1:
            raise ValueError(f"Expected num_layers above 0 and dropout from 0 to 1, not {num_layers} and {dropout}.")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.time_major, self.dropout, self.num_directions = time_major, dropout, 1 if direction == "forward" else 2
        options = {f"{name}_attr": attr for name, attr in zip(WEIGHT_NAMES, attrs, strict=True)}
        width = input_size
        for depth in range(num_layers):
            cells = [make_cell(width, hidden_size, **options) for _ in range(self.num_directions)]
            self.append(BiRNN(cells[0], cells[1], time_major) if cells[1:] else RNN(cells[0], False, time_major))
            width = self.num_directions * (cells[0].proj_size or hidden_size)
            # As in Paddle's checkpoints, each weight has a second, flat name.
            for reverse, cell in enumerate(cells):
                for name, attr in zip(WEIGHT_NAMES, attrs, strict=True):
                    if attr is not False or name.startswith("weight"):
                        self.add_parameter(_flat_name(name, depth, reverse), getattr(cell, name))
        kind = cells[0]._kind
        self.mode = kind.upper() if kind in ("lstm", "gru") else f"RNN_{kind.upper()}"
        self.proj_size, self.state_components = cells[0].proj_size, 2 if kind == "lstm" else 1

    def forward(
        self, inputs: Tensor, initial_states: Nest[Tensor] | None = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        count, given = self.num_layers * self.num_directions, nests.listed(initial_states)
        if inputs.ndim != 3:
            raise ValueError(f"The input must have three axes (batch, time, features), not shape {inputs.shape}.")
        if any(each.ndim != 3 for each in given):
            raise ValueError(f"initial_states must be [{count}, batch, size]: one row for each layer and direction.")
        rows: Sequence[Nest[Tensor] | None] = (
            list(zip(*(each.unstack(0, count) for each in given), strict=True)) or [None] * count
        )
        x = inputs if self.time_major else swap_batch_and_time(inputs)
        valid = None
        if sequence_length is not None:
            valid = apply(recurrence.valid_steps, operand(sequence_length), steps=x.shape[0])
        last: list[list[Tensor]] = []
        for depth, level in enumerate(self):
            x = F.dropout(x, self.dropout, training=self.training) if depth else x
            outputs = []
            for reverse, cell in enumerate(level._sub_layers.values()):
                weights = [self._weight(cell, name, depth, reverse) for name in cell._weight_names]
                output, *states = _scan(cell, weights, x, rows[len(last)], valid, bool(reverse))
                outputs.append(output)
                last.append(states)
            x = concat(outputs, -1) if outputs[1:] else outputs[0]
        x = x if valid is None else where(valid.unsqueeze(-1), x, 0)
        return x if self.time_major else swap_batch_and_time(x), as_states(stack_steps(last))

    def _weight(self, cell: KernelCell, name: str, depth: int, reverse: int) -> Tensor:
        """A weight may be replaced or normalised under either of its names."""
        flat_name = _flat_name(name, depth, reverse)
        is_flat = name not in cell._derived and hasattr(self, flat_name)
        return getattr(self, flat_name) if is_flat else getattr(cell, name)

    def flatten_parameters(self) -> None:
        """Does nothing: only cuDNN needs the weights side by side."""

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = [f"{name}={getattr(self, name)}" for name, usual in defaults.items() if getattr(self, name) != usual]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


def _flat_name(name: str, depth: int, reverse: int) -> str:
    return f"{name}_l{depth}{'_reverse' if reverse else ''}"


class SimpleRNN(RNNBase):
    """Layers of `SimpleRNNCell`. Returns `(outputs, h)`. `dropout` applies between layers."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        cell = functools.partial(SimpleRNNCell, activation=activation)
        super().__init__(cell, input_size, hidden_size, num_layers, direction, time_major, dropout, attrs)
        self.activation = activation


class LSTM(RNNBase):
    """Layers of `LSTMCell`. Returns `(outputs, (h, c))`. `dropout` applies between layers."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        cell = functools.partial(LSTMCell, proj_size=proj_size)
        super().__init__(cell, input_size, hidden_size, num_layers, direction, time_major, dropout, attrs)


class GRU(RNNBase):
    """Layers of `GRUCell`. Returns `(outputs, h)`. `dropout` applies between layers."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(GRUCell, input_size, hidden_size, num_layers, direction, time_major, dropout, attrs)
