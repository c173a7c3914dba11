"""GRU and LSTM over sequences with a LoD. Their input is projected to the gates' width already."""

from __future__ import annotations

from dualmode.capture.lod import recurrences
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activations_named
from dualmode.foundation import names
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.param_attr import AttrLike, ParamAttr, new_parameter

__all__ = ["dynamic_gru", "dynamic_lstm", "dynamic_lstmp"]


def _require_width(caller: str, input: Tensor, width: int) -> None:
    if input.ndim != 2 or int(input.shape[1]) not in (width, -1):
        raise ValueError(f"{caller} takes rows of {width} gate inputs, as from fc(x, {width}), not {input.shape}.")


def dynamic_gru(
    input: Tensor,
    size: int,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Tensor | None = None,
    origin_mode: bool = False,
) -> Tensor:
    """The hidden state at each step, from rows of `3 * size` inputs: update gate, reset gate and candidate."""
    _require_width("dynamic_gru", input, 3 * size)
    stem = names.generate("gru")
    weight = new_parameter(stem, [size, 3 * size], input.dtype, param_attr, False, None)
    bias = new_parameter(stem, [1, 3 * size], input.dtype, bias_attr, True, None)
    activations = activations_named(gate_activation, candidate_activation)
    return recurrences.gru(input, weight, bias, h_0, activations, is_reverse, origin_mode)


def _lstm_bias(stem: str, size: int, dtype: DTypeLike, bias_attr: AttrLike, use_peepholes: bool) -> Tensor:
    if bias_attr is False:
        raise ValueError("This LSTM always has a bias, so bias_attr cannot be False.")
    return new_parameter(stem, [1, size // 4 * (7 if use_peepholes else 4)], dtype, bias_attr, True, None)


def dynamic_lstm(
    input: Tensor,
    size: int,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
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
    activations = activations_named(gate_activation, cell_activation, candidate_activation)
    return recurrences.lstm(input, weight, bias, h_0, c_0, activations, is_reverse)


def dynamic_lstmp(
    input: Tensor,
    size: int,
    proj_size: int,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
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
    activations = activations_named(gate_activation, cell_activation, candidate_activation, proj_activation)
    return recurrences.lstmp(input, weight, projection, bias, h_0, c_0, activations, is_reverse, cell_clip, proj_clip)


def suffixed(attr: AttrLike, suffix: str) -> AttrLike:
    """The attribute for one of several parameters, with its name, if it has one, made distinct."""
    attr = ParamAttr._to_attr(attr)
    return ParamAttr(**vars(attr) | {"name": attr.name + suffix}) if attr and attr.name else attr
