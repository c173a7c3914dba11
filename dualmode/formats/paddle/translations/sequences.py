"""The ops of 1.x that work on sequences laid end to end (LoD)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from dualmode import tensor as T
from dualmode.capture.lod import levels, recurrences, sequences, tagging
from dualmode.capture.lod.batches import Batch, as_sequences
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Tensors
from dualmode.nn import functional as F
from dualmode.nn.functional import early

#: Asks Paddle to work out shapes at each run.
RUNTIME_SHAPE = "@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@"
Pooling = Literal["SUM", "AVERAGE", "SQRT", "MAX", "FIRST", "LAST"]
Activation = Literal["", "identity", "sigmoid", "tanh", "relu"]
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "sigmoid": F.sigmoid,
    "tanh": T.tanh,
    "relu": F.relu,
    "": lambda x: x,
}


def _named(*names: str) -> recurrences.Activations:
    return [ACTIVATIONS[name] for name in names]


@translates("old:sequence_pool")
def sequence_pool(x: Tensor, pooltype: Pooling = "AVERAGE", pad_value: float = 0.0) -> Tensor:
    return sequences.sequence_pool(x, pooltype, pad_value=pad_value)


@translates(
    "old:sequence_conv",
    "x:X weight:Filter",
    renamed="contextLength:length contextStart:start contextStride:stride paddingTrainable:learns_padding",
)
def sequence_conv(
    x: Tensor,
    weight: Tensor,
    length: int,
    start: int = 0,
    stride: Literal[1] = 1,
    learns_padding: Literal[False] = False,
) -> Tensor:
    return T.matmul(sequences.contexts(Batch.of(x, "sequence_conv"), start, length), weight)


@translates("old:row_conv", "x:X weight:Filter")
def row_conv(x: Tensor, weight: Tensor) -> Tensor:
    return sequences.looking_ahead(x, weight)


@translates("old:sequence_softmax", ignored="data_format")
def sequence_softmax(x: Tensor) -> Tensor:
    return sequences.sequence_softmax(x)


@translates("old:sequence_reverse", outputs="Y")
def sequence_reverse(x: Tensor) -> Tensor:
    return sequences.sequence_reverse(x)


@translates("old:sequence_expand", "x:X y:Y")
def sequence_expand(x: Tensor, y: Tensor, ref_level: int = -1) -> Tensor:
    return sequences.sequence_expand(x, y, ref_level)


@translates("old:sequence_expand_as", "x:X y:Y")
def sequence_expand_as(x: Tensor, y: Tensor) -> Tensor:
    return sequences.sequence_expand_as(x, y)


@translates("old:sequence_concat")
def sequence_concat(x: Tensors) -> Tensor:
    return sequences.sequence_concat(x)


@translates("old:sequence_pad", "x:X value:PadValue", "Out Length")
def sequence_pad(x: Tensor, value: Tensor, padded_length: int = -1) -> tuple[Tensor, Tensor]:
    return sequences.sequence_pad(x, value, padded_length)


@translates("old:sequence_unpad", "x:X length:Length")
def sequence_unpad(x: Tensor, length: Tensor) -> Tensor:
    return sequences.sequence_unpad(x, length)


@translates("old:sequence_reshape")
def sequence_reshape(x: Tensor, new_dim: int) -> Tensor:
    return sequences.sequence_reshape(x, new_dim)


@translates("old:sequence_slice", "x:X offset:Offset length:Length")
def sequence_slice(x: Tensor, offset: Tensor, length: Tensor) -> Tensor:
    return sequences.sequence_slice(x, offset, length)


@translates("old:sequence_scatter", "x:X index:Ids updates:Updates")
def sequence_scatter(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    return sequences.sequence_scatter(x, index, updates)


@translates("old:sequence_enumerate", ignored=RUNTIME_SHAPE)
def sequence_enumerate(x: Tensor, win_size: int, pad_value: int = 0) -> Tensor:
    return sequences.sequence_enumerate(x, win_size, pad_value)


@translates("old:sequence_erase")
def sequence_erase(x: Tensor, tokens: Ints) -> Tensor:
    ids = tagging.padded_ids(x, "sequence_erase", None)
    kept = ids.only(~tagging.among(ids.values, tokens))
    return as_sequences(kept.values.unsqueeze(2).astype(x.dtype), kept.lengths, ids.levels[:-1])


@translates("old:lod_reset", "x:X y:Y")
def lod_reset(x: Tensor, y: Tensor | None = None, target_lod: Ints = (), append: bool = False) -> Tensor:
    if not append or (y is not None and levels.levels_of(y)):
        return sequences.lod_reset(x, y, target_lod)
    return sequences.lod_append(x, target_lod if y is None else y)


@translates("old:im2sequence", ignored="out_stride")  # which goes with the input Y
def im2sequence(x: Tensor, kernels: Ints, strides: Ints = (1, 1), paddings: Ints = (0, 0, 0, 0)) -> Tensor:
    return sequences.im2sequence(x, list(kernels), list(strides), list(paddings))


@translates("old:gru", "x:Input h_0:H0 weight:Weight bias:Bias", "Hidden")
def gru(
    x: Tensor,
    weight: Tensor,
    h_0: Tensor | None = None,
    bias: Tensor | None = None,
    activation: Activation = "tanh",
    gate_activation: Activation = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> Tensor:
    return recurrences.gru(x, weight, bias, h_0, _named(gate_activation, activation), is_reverse, origin_mode)


@translates("old:gru_unit", "x:Input hidden:HiddenPrev weight:Weight bias:Bias", "Hidden ResetHiddenPrev Gate")
def gru_unit(
    x: Tensor,
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: Literal[0, 1, 2, 3] = 2,
    gate_activation: Literal[0, 1, 2, 3] = 1,
    origin_mode: bool = False,
) -> tuple[Tensor, ...]:
    numbered = _named("identity", "sigmoid", "tanh", "relu")
    return recurrences.gru_unit(x, hidden, weight, bias, [numbered[gate_activation], numbered[activation]], origin_mode)


@translates("old:lstm_unit", "x:X cell:C_prev", "H C")
def lstm_unit(x: Tensor, cell: Tensor, forget_bias: float = 0.0) -> tuple[Tensor, Tensor]:
    return recurrences.lstm_unit(x, cell, forget_bias)


def _lstm_bias(bias: Tensor, weight: Tensor, use_peepholes: bool) -> Tensor:
    return bias if use_peepholes else bias[:, : int(weight.shape[1])]


@translates("old:lstm", "x:Input h_0:H0 c_0:C0 weight:Weight bias:Bias", "Hidden Cell")
def lstm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: Activation = "sigmoid",
    cell_activation: Activation = "tanh",
    candidate_activation: Activation = "tanh",
) -> tuple[Tensor, Tensor]:
    activations = _named(gate_activation, cell_activation, candidate_activation)
    return recurrences.lstm(x, weight, _lstm_bias(bias, weight, use_peepholes), h_0, c_0, activations, is_reverse)


@translates("old:lstmp", "x:Input h_0:H0 c_0:C0 weight:Weight projection:ProjWeight bias:Bias", "Projection Cell")
def lstmp(
    x: Tensor,
    weight: Tensor,
    projection: Tensor,
    bias: Tensor,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    gate_activation: Activation = "sigmoid",
    cell_activation: Activation = "tanh",
    candidate_activation: Activation = "tanh",
    proj_activation: Activation = "tanh",
) -> tuple[Tensor, Tensor]:
    # Unless the projection is to have no activation, Paddle's kernel gives it that of the cell.
    on_projection = "identity" if proj_activation in ("", "identity") else cell_activation
    activations = _named(gate_activation, cell_activation, candidate_activation, on_projection)
    bias = _lstm_bias(bias, weight, use_peepholes)
    return recurrences.lstmp(x, weight, projection, bias, h_0, c_0, activations, is_reverse, cell_clip, proj_clip)


@translates("old:crf_decoding", "x:Emission transitions:Transition label:Label length:Length", "ViterbiPath")
def crf_decoding(x: Tensor, transitions: Tensor, label: Tensor | None = None, length: Tensor | None = None) -> Tensor:
    return tagging.likeliest_tags(x, transitions, label, length)


@translates("old:ctc_align", "x:Input length:InputLength", "Output OutputLength")
def ctc_align(
    x: Tensor, length: Tensor | None = None, blank: int = 0, merge_repeated: bool = True, padding_value: int = 0
) -> Any:
    ids = tagging.collapsed(tagging.padded_ids(x, "ctc_align", length), blank, merge_repeated)
    if length is None:
        return as_sequences(ids.values.unsqueeze(2).astype(x.dtype), ids.lengths)
    return ids.filled(padding_value).astype(x.dtype), ids.lengths.unsqueeze(1).astype(x.dtype)


@translates("old:cos_sim", "x:X y:Y", ignored=RUNTIME_SHAPE)
def cos_sim(x: Tensor, y: Tensor) -> Tensor:
    return levels.with_levels_of(x, F.cosine_similarity(x.flatten(1), y.flatten(1), eps=0).unsqueeze(1))


@translates("old:bilinear_tensor_product pir:bilinear", "x:X y:Y weight:Weight bias:Bias")
def bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.bilinear(x, y, weight, bias)


@translates("add_position_encoding")
def add_position_encoding(x: Tensor, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    if x.ndim == 3:
        return early.with_position_encoding(x, alpha, beta)
    batch = Batch.of(x, "add_position_encoding")
    return batch.packed(early.with_position_encoding(batch.values, alpha, beta))
