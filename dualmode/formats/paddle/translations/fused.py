"""The ops that Paddle's optimiser and its fused layers put in place of several others."""

from __future__ import annotations

import functools
from typing import Any, Literal

from dualmode import tensor as T
from dualmode.capture.lod.levels import Level, with_levels
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.translations import images, layers, sequences
from dualmode.formats.paddle.translations.sequences import ACTIVATIONS, RUNTIME_SHAPE, Activation, Pooling
from dualmode.formats.paddle.values import Ints, Tensors, Unsupported
from dualmode.nn import functional as F

_FUNCTIONS: dict[str, Any] = {**ACTIVATIONS, "none": ACTIVATIONS["identity"], "gelu": F.gelu, "swish": F.silu}
#: How oneDNN's integer kernels scale their input, and which of two loop orders a kernel takes.
_RECURRENT_TUNING = "use_seq Scale_data Shift_data scale_data shift_data scale_weights"


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return F.linear(x, weight, None if bias is None else bias.reshape([-1]))


@translates("fc", "x:Input weight:W bias:Bias", ignored=f"{RUNTIME_SHAPE} scale_in scale_weights")
def fc(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    in_num_col_dims: int = 1,
    activation_type: Literal["", "relu"] = "",
    padding_weights: bool = False,
) -> Tensor:
    x = x if x.ndim == in_num_col_dims + 1 else x.flatten(in_num_col_dims)
    return ACTIVATIONS[activation_type](_affine(x, weight[:-4, :-4] if padding_weights else weight, bias))


@translates("fused_gemm_epilogue", "x:X y:Y bias:Bias")
def gemm_epilogue(
    x: Tensor,
    y: Tensor,
    bias: Tensor,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: Literal["none", "relu", "gelu"] = "none",
) -> Tensor:
    result = T.matmul(x, y, trans_x, trans_y) + bias
    return F.gelu(result, approximate=True) if activation == "gelu" else _FUNCTIONS[activation](result)


@translates("fusion_repeated_fc_relu", "x:X weights:W biases:Bias", "- Out")
def repeated_fc_relu(x: Tensor, weights: Tensors, biases: Tensors) -> tuple[None, Tensor]:
    for weight, bias in zip(weights, biases, strict=True):
        x = F.relu(_affine(x, weight, bias))
    return None, x


@translates("fusion_squared_mat_sub", "x:X y:Y", "- - - Out")
def squared_mat_sub(x: Tensor, y: Tensor, scalar: float = 1.0) -> tuple[Any, ...]:
    return None, None, None, (T.square(x @ y) - T.square(x) @ T.square(y)) * scalar


@translates("fusion_transpose_flatten_concat")
def transpose_flatten_concat(x: Tensors, trans_axis: Ints, flatten_axis: int, concat_axis: int) -> Tensor:
    rows = [each.transpose(trans_axis).unsqueeze([0, -1]).flatten(flatten_axis + 1) for each in x]
    return T.concat([each.flatten(0, flatten_axis) for each in rows], concat_axis)


@translates(
    "old:fused_elemwise_activation old:fused_elemwise_add_activation",
    "x:X y:Y",
    "Out IntermediateOut",
    ignored="save_intermediate_out",
)
def elementwise_activation(
    x: Tensor, y: Tensor, functor_list: Any, axis: int = -1, scale: float = 0.0
) -> tuple[Tensor, Tensor]:
    """`functor_list` has the outer function and then the inner. If that takes one operand, it is `y`."""
    unary = {**_FUNCTIONS, "scale": lambda each: each * scale, "gelu": functools.partial(F.gelu, approximate=True)}
    binary = {"elementwise_add": T.add, "elementwise_mul": T.multiply}

    def combined(name: str, right: Tensor) -> Tensor:
        spare = 0 if axis == -1 else x.ndim - axis - right.ndim
        return binary[name](x, right.unsqueeze([-1] * spare) if spare > 0 else right)

    outer, inner = functor_list
    if axis != -1 and x.ndim < y.ndim:
        raise Unsupported("an axis, and an X of lower rank than Y")
    if outer in binary and inner in unary:
        return combined(outer, middle := unary[inner](y)), middle
    if outer in unary and inner in binary:
        return unary[outer](middle := combined(inner, y)), middle
    raise Unsupported(f"functor_list={functor_list}")


@translates("old:conv2d_fusion fused_conv2d_add_act", "x:Input weight:Filter bias:Bias residual:ResidualData", "Output")
def conv_add_activation(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    groups: int = 1,
    padding_algorithm: images.Padding = "EXPLICIT",
    data_format: Literal["NCHW", "AnyLayout"] = "NCHW",
    activation: Literal["identity", "relu", "sigmoid", "tanh", "swish"] = "relu",
    split_channels: Ints = (),
) -> Tensor:
    """`split_channels` only shapes a second output, which is refused where it is read."""
    bias = None if bias is None else bias.reshape([-1])
    result = images.conv(x, weight, strides, paddings, dilations, bias, groups, padding_algorithm)
    return _FUNCTIONS[activation](result if residual is None else result + residual)


@translates("skip_layernorm", "x:X y:Y scale:Scale bias:Bias", ignored="begin_norm_axis")  # always the last
def skip_layer_norm(x: Tensor, y: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-5) -> Tensor:
    return layers.layer_norm(x + y, scale, bias, epsilon, -1)


@translates("fused_fc_elementwise_layernorm", "x:X weight:W y:Y bias:Bias0 scale:Scale shift:Bias1")
def fc_add_layer_norm(
    x: Tensor,
    weight: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    x_num_col_dims: int = 1,
    activation_type: Literal["", "relu"] = "",
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Tensor:
    total = fc(x, weight, bias, x_num_col_dims, activation_type) + y
    return layers.layer_norm(total, scale, shift, epsilon, begin_norm_axis)


@translates("fused_embedding_eltwise_layernorm", "ids:Ids tables:Embs bias:Bias scale:Scale")
def embeddings_layer_norm(ids: Tensors, tables: Tensors, bias: Tensor, scale: Tensor, epsilon: float = 1e-5) -> Tensor:
    found = [F.embedding(each.flatten(1), table) for each, table in zip(ids, tables, strict=True)]
    return layers.layer_norm(T.add_n(found), scale, bias, epsilon, -1)


@translates("old:fused_embedding_seq_pool", "table:W ids:Ids", ignored=f"{RUNTIME_SHAPE} grad_inplace is_sparse")
def embedding_pool(table: Tensor, ids: Tensor, combiner: Literal["sum"] = "sum", padding_idx: int = -1) -> Tensor:
    return sequences.sequence_pool(layers.embedding(ids.flatten(1), table, padding_idx).flatten(1), "SUM")


@translates("old:fusion_seqpool_concat")
def pool_concat(x: Tensors, pooltype: Pooling = "SUM", axis: Literal[1] = 1) -> Tensor:
    """Unlike the ops that it stands for, it makes each row of its result a sequence."""
    pooled = T.concat([sequences.sequence_pool(each, pooltype) for each in x], 1)
    return with_levels(pooled, [Level(T.ones([pooled.shape[0]], "int64"), T.ones([], "int64"))])


@translates(
    "old:fusion_seqconv_eltadd_relu",
    "x:X weight:Filter bias:Bias",
    renamed="contextLength:length contextStart:start contextStride:stride",
)
def sequence_conv_relu(
    x: Tensor, weight: Tensor, bias: Tensor, length: int, start: int = 0, stride: Literal[1] = 1
) -> Tensor:
    return F.relu(sequences.sequence_conv(x, weight, length, start) + bias.reshape([-1]))


@translates("old:fusion_seqexpand_concat_fc", "x:X weight:FCWeight bias:FCBias")
def expand_concat_fc(
    x: Tensors, weight: Tensor, bias: Tensor | None = None, fc_activation: Activation = "identity"
) -> Tensor:
    joined = T.concat([x[0], *(sequences.sequence_expand_as(each, x[0]) for each in x[1:])], 1)
    return ACTIVATIONS[fc_activation](_affine(joined, weight, bias))


@translates("old:fusion_gru", "x:X h_0:H0 entry:WeightX weight:WeightH bias:Bias", "Hidden", ignored=_RECURRENT_TUNING)
def gru(
    x: Tensor,
    entry: Tensor,
    weight: Tensor,
    h_0: Tensor | None = None,
    bias: Tensor | None = None,
    activation: Activation = "tanh",
    gate_activation: Activation = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> Tensor:
    return sequences.gru(x @ entry, weight, h_0, bias, activation, gate_activation, is_reverse, origin_mode)


@translates(
    "old:fusion_lstm",
    "x:X entry:WeightX weight:WeightH bias:Bias h_0:H0 c_0:C0",
    "Hidden Cell",
    ignored=_RECURRENT_TUNING,
)
def lstm(
    x: Tensor,
    entry: Tensor,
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
    activations = gate_activation, cell_activation, candidate_activation
    return sequences.lstm(x @ entry, weight, bias, h_0, c_0, use_peepholes, is_reverse, *activations)
