"""GRU and LSTM over sequences with a LoD. Their input is projected to the gates' width already."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activate
from dualmode.foundation import names
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.layer.rnn import choose_rows, swap_batch_and_time
from dualmode.nn.param_attr import ParamAttr, new_parameter
from dualmode.static.nn.sequence_batches import Batch, scan, size_of

__all__ = ["dynamic_gru", "dynamic_lstm", "dynamic_lstmp"]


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

    def step(item: Sequence[Tensor], states: list[Tensor]) -> tuple[Any, Any]:
        new = choose_rows(item[1], update(item[0], *states), states)
        return new, new

    def directed(x: Tensor) -> Tensor:  # backwards, the states stand still until their sequence's last step comes
        return x.flip(0) if is_reverse else x

    steps = [directed(each) for each in swap_batch_and_time([batch.values, batch.valid()])]
    return [batch.packed(swap_batch_and_time(directed(each))) for each in scan(step, steps, states)[0]]


def _require_width(caller: str, input: Tensor, width: int) -> None:
    if input.ndim != 2 or int(input.shape[1]) not in (width, -1):
        raise ValueError(f"{caller} takes rows of {width} gate inputs, as from fc(x, {width}), not {input.shape}.")


def dynamic_gru(
    input: Tensor,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Tensor | None = None,
    origin_mode: bool = False,
) -> Tensor:
    """The hidden state at each step, from rows of `3 * size` inputs: update gate, reset gate and candidate."""
    _require_width("dynamic_gru", input, 3 * size)
    stem = names.generate("gru")
    weight = new_parameter(stem, [size, 3 * size], input.dtype, param_attr, False, None).reshape([-1])
    bias = new_parameter(stem, [1, 3 * size], input.dtype, bias_attr, True, None)
    # The two matrices lie one after the other in the parameter's memory, and not side by side.
    to_gates, to_candidate = (each.reshape([size, -1]) for each in T.split(weight, [2 * size * size, size * size]))

    def update(x: Tensor, hidden: Tensor) -> list[Tensor]:
        gate, reset = T.split(activate(x[:, : 2 * size] + hidden @ to_gates, gate_activation), 2, 1)
        candidate = activate(x[:, 2 * size :] + (reset * hidden) @ to_candidate, candidate_activation)
        return [gate * hidden + (1 - gate) * candidate if origin_mode else (1 - gate) * hidden + gate * candidate]

    return _recur("dynamic_gru", input if bias is None else input + bias, update, [(h_0, size)], is_reverse)[0]


def _lstm_update(
    weight: Tensor, bias: Tensor, activations: Sequence[str], cell_clip: float | None = None
) -> Callable[..., list[Tensor]]:
    size = weight.shape[1] // 4
    on_gates, on_cell, on_candidate = activations
    peepholes = T.split(bias[:, 4 * size :], 3, 1) if bias.shape[1] > 4 * size else None

    def gate(x: Tensor, cell: Tensor, number: int) -> Tensor:
        return activate(x if peepholes is None else x + cell * peepholes[number], on_gates)

    def update(x: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        candidate, entry, forget, out = T.split(x + hidden @ weight + bias[:, : 4 * size], 4, 1)
        cell = activate(candidate, on_candidate) * gate(entry, cell, 0) + cell * gate(forget, cell, 1)
        cell = T.clip(cell, -cell_clip, cell_clip) if cell_clip else cell
        return [gate(out, cell, 2) * activate(cell, on_cell), cell]

    return update


def _lstm_bias(stem: str, size: int, dtype: DTypeLike, bias_attr: Any, use_peepholes: bool) -> Tensor:
    if bias_attr is False:
        raise ValueError("This LSTM always has a bias, so bias_attr cannot be False.")
    return new_parameter(stem, [1, size // 4 * (7 if use_peepholes else 4)], dtype, bias_attr, True, None)


def dynamic_lstm(
    input: Tensor,
    size: int,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The hidden and cell states at each step. `size` is four times theirs: candidate, input, forget and output."""
    _require_width("dynamic_lstm", input, size)
    stem = name or names.generate("lstm")
    weight = new_parameter(stem, [size // 4, size], dtype, param_attr, False, None)
    bias = _lstm_bias(stem, size, dtype, bias_attr, use_peepholes)
    update = _lstm_update(weight, bias, (gate_activation, cell_activation, candidate_activation))
    hidden, cell = _recur("dynamic_lstm", input, update, [(h_0, size // 4), (c_0, size // 4)], is_reverse)
    return hidden, cell


def dynamic_lstmp(
    input: Tensor,
    size: int,
    proj_size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`dynamic_lstm`, with the hidden state projected to `proj_size`. Gives the projections and the cell states."""
    _require_width("dynamic_lstmp", input, size)
    stem = name or names.generate("lstmp")
    weight = new_parameter(stem, [proj_size, size], dtype, param_attr, False, None)
    projection = new_parameter(stem, [size // 4, proj_size], dtype, suffixed(param_attr, "_proj"), False, None)
    bias = _lstm_bias(stem, size, dtype, bias_attr, use_peepholes)
    plain = _lstm_update(weight, bias, (gate_activation, cell_activation, candidate_activation), cell_clip)

    def update(x: Tensor, projected: Tensor, cell: Tensor) -> list[Tensor]:
        hidden, cell = plain(x, projected, cell)
        projected = activate(hidden @ projection, proj_activation)
        return [T.clip(projected, -proj_clip, proj_clip) if proj_clip else projected, cell]

    projected, cell = _recur("dynamic_lstmp", input, update, [(h_0, proj_size), (c_0, size // 4)], is_reverse)
    return projected, cell


def suffixed(attr: Any, suffix: str) -> Any:
    """The attribute for one of several parameters, with its name, if it has one, made distinct."""
    attr = ParamAttr._to_attr(attr)
    return ParamAttr(**vars(attr) | {"name": attr.name + suffix}) if attr and attr.name else attr
