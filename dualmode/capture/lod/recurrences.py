"""The GRU and LSTM of Paddle 1.x, for parameters that exist. Their input is projected to the gates' width already."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, scan, size_of
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Nest
from dualmode.nn import functional as F
from dualmode.nn.layer.rnn import choose_rows, swap_batch_and_time

Activations = Sequence[Callable[[Tensor], Tensor]]


def _recur(
    caller: str,
    input: Tensor,
    update: Callable[..., list[Tensor]],
    first: Sequence[tuple[Tensor | None, int]],
    is_reverse: bool,
) -> list[Tensor]:
    """Every state at every step. `first` has each state's first value, or None for zeros, and its width."""
    batch = Batch.of(input, caller)
    states = [T.zeros([size_of(batch.lengths), width], input.dtype) if each is None else each for each, width in first]

    def step(item: Sequence[Tensor], states: list[Tensor]) -> tuple[Nest[Tensor], list[Tensor]]:
        new = choose_rows(item[1], update(item[0], *states), states)
        return new, new

    def directed(x: Tensor) -> Tensor:  # backwards, the states stand still until their sequence's last step comes
        return x.flip(0) if is_reverse else x

    steps = [directed(each) for each in swap_batch_and_time([batch.values, batch.valid()])]
    return [batch.packed(swap_batch_and_time(directed(each))) for each in scan(step, steps, states)[0]]


def gru_step(weight: Tensor, activations: Activations, origin_mode: bool) -> Callable[..., list[Tensor]]:
    """From an input and the state to the new state, the reset old one, the two gates and the candidate.

    `activations` are those of the gates and of the candidate.
    """
    size, (on_gates, on_candidate) = int(weight.shape[0]), activations
    # The two matrices lie one after the other in the parameter's memory, and not side by side.
    matrices = T.split(weight.reshape([-1]), [2 * size * size, size * size])
    to_gates, to_candidate = (each.reshape([size, -1]) for each in matrices)

    def step(x: Tensor, hidden: Tensor) -> list[Tensor]:
        gate, reset = T.split(on_gates(x[:, : 2 * size] + hidden @ to_gates), 2, 1)
        kept = reset * hidden
        candidate = on_candidate(x[:, 2 * size :] + kept @ to_candidate)
        new = gate * hidden + (1 - gate) * candidate if origin_mode else (1 - gate) * hidden + gate * candidate
        return [new, kept, gate, reset, candidate]

    return step


def gru_unit(
    x: Tensor, hidden: Tensor, weight: Tensor, bias: Tensor | None, activations: Activations, origin_mode: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The new state, the reset old one, and the gates."""
    new, kept, *gates = gru_step(weight, activations, origin_mode)(x if bias is None else x + bias, hidden)
    return new, kept, T.concat(gates, 1)


def gru(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    h_0: Tensor | None,
    activations: Activations,
    is_reverse: bool,
    origin_mode: bool,
) -> Tensor:
    step, first = gru_step(weight, activations, origin_mode), [(h_0, int(weight.shape[0]))]
    return _recur("dynamic_gru", x if bias is None else x + bias, lambda *both: step(*both)[:1], first, is_reverse)[0]


def lstm_unit(gates: Tensor, cell: Tensor, forget_bias: float) -> tuple[Tensor, Tensor]:
    """The new hidden state and the new cell."""
    admit, forget, emit, candidate = T.split(gates, 4, 1)
    cell = F.sigmoid(forget + forget_bias) * cell + F.sigmoid(admit) * T.tanh(candidate)
    return F.sigmoid(emit) * T.tanh(cell), cell


def _lstm_update(
    weight: Tensor, bias: Tensor, activations: Activations, cell_clip: float | None = None
) -> Callable[..., list[Tensor]]:
    size = weight.shape[1] // 4
    on_gates, on_cell, on_candidate = activations
    peepholes = T.split(bias[:, 4 * size :], 3, 1) if bias.shape[1] > 4 * size else None

    def gate(x: Tensor, cell: Tensor, number: int) -> Tensor:
        return on_gates(x if peepholes is None else x + cell * peepholes[number])

    def update(x: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        candidate, entry, forget, out = T.split(x + hidden @ weight + bias[:, : 4 * size], 4, 1)
        cell = on_candidate(candidate) * gate(entry, cell, 0) + cell * gate(forget, cell, 1)
        cell = T.clip(cell, -cell_clip, cell_clip) if cell_clip else cell
        return [gate(out, cell, 2) * on_cell(cell), cell]

    return update


def lstm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    h_0: Tensor | None,
    c_0: Tensor | None,
    activations: Activations,
    is_reverse: bool,
) -> tuple[Tensor, Tensor]:
    """`activations` are those of the gates, the cell and the candidate. A longer bias ends with the peepholes."""
    size, update = int(weight.shape[0]), _lstm_update(weight, bias, activations)
    hidden, cell = _recur("dynamic_lstm", x, update, [(h_0, size), (c_0, size)], is_reverse)
    return hidden, cell


def lstmp(
    x: Tensor,
    weight: Tensor,
    projection: Tensor,
    bias: Tensor,
    h_0: Tensor | None,
    c_0: Tensor | None,
    activations: Activations,
    is_reverse: bool,
    cell_clip: float | None,
    proj_clip: float | None,
) -> tuple[Tensor, Tensor]:
    """`lstm`, with the hidden state projected. The fourth activation is that of the projection."""
    plain, (size, proj_size) = _lstm_update(weight, bias, activations[:3], cell_clip), map(int, projection.shape)

    def update(x: Tensor, projected: Tensor, cell: Tensor) -> list[Tensor]:
        hidden, cell = plain(x, projected, cell)
        projected = activations[3](hidden @ projection)
        return [T.clip(projected, -proj_clip, proj_clip) if proj_clip else projected, cell]

    projected, cell = _recur("dynamic_lstmp", x, update, [(h_0, proj_size), (c_0, size)], is_reverse)
    return projected, cell
