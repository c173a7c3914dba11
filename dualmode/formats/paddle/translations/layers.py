"""Normalisation, dropout, embeddings and recurrent layers."""

from __future__ import annotations

from typing import Literal

from dualmode import tensor as T
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Tensors, Unsupported
from dualmode.nn import functional as F
from dualmode.ops import recurrence

Layout = Literal["NCHW", "NHWC", "NCDHW", "NDHWC", "NCL", "NLC", "NC", "AnyLayout"]
_CELLS = {"LSTM": "lstm", "GRU": "gru", "RNN_TANH": "tanh", "RNN_RELU": "relu"}


def _layout(layout: str, rank: int) -> str:
    """Ops name a layout of four axes whatever the rank."""
    axes = ["", "L", "HW", "DHW"][rank - 2]
    return f"N{axes}C" if layout.endswith("C") else f"NC{axes}"


@translates(
    "batch_norm sync_batch_norm",
    "x:X mean:Mean variance:Variance scale:Scale bias:Bias momentum:MomentumTensor",
    "Y",
    renamed="data_layout:data_format",
)
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    training: bool,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: Layout = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> Tensor:
    # Exporting sets use_global_stats on every layer, so it marks a frozen one only if the scale is frozen too.
    is_frozen = use_global_stats and scale is not None and scale.stop_gradient
    uses_batch = not is_frozen if training else trainable_statistics and not use_global_stats
    return F.batch_norm(x, mean, variance, scale, bias, uses_batch, momentum, epsilon, _layout(data_format, x.ndim))


@translates("layer_norm", "x:X scale:Scale bias:Bias", "Y")
def layer_norm(
    x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, epsilon: float = 1e-5, begin_norm_axis: int = 1
) -> Tensor:
    flat = x if begin_norm_axis in (-1, x.ndim - 1) else x.flatten(begin_norm_axis)
    scale, bias = (each if each is None or each.ndim == 1 else each.flatten() for each in (scale, bias))
    result = F.layer_norm(flat, (flat if scale is None else scale).shape[-1:], scale, bias, epsilon)
    return result if flat is x else result.reshape(x.shape)


@translates("instance_norm", "x:X scale:Scale bias:Bias", "Y")
def instance_norm(x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, epsilon: float = 1e-5) -> Tensor:
    return F.instance_norm(x, weight=scale, bias=bias, eps=epsilon, data_format=_layout("NCHW", x.ndim))


@translates("group_norm", "x:X scale:Scale bias:Bias", "Y", renamed="data_layout:data_format")
def group_norm(
    x: Tensor,
    groups: int,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
    data_format: Layout = "NCHW",
) -> Tensor:
    return F.group_norm(x, groups, epsilon, scale, bias, _layout(data_format, x.ndim))


@translates("lrn")
def lrn(x: Tensor, n: int, k: float, alpha: float, beta: float, data_format: Layout = "NCHW") -> Tensor:
    """The op sums the squares where the function averages them."""
    return F.local_response_norm(x, n, alpha * n, beta, k, _layout(data_format, x.ndim))


@translates("affine_channel", "x:X scale:Scale bias:Bias")
def affine_channel(x: Tensor, scale: Tensor, bias: Tensor, data_layout: Layout = "NCHW") -> Tensor:
    shape = [-1] if data_layout.endswith("C") else [-1, *[1] * (x.ndim - 2)]
    return x * scale.reshape(shape) + bias.reshape(shape)


@translates(
    "dropout", "x:X seed:Seed p", renamed="dropout_prob:p dropout_implementation:mode", ignored="seed fix_seed"
)  # masks follow `dualmode.seed`
def dropout(
    x: Tensor,
    training: bool,
    p: float = 0.5,
    mode: Literal["upscale_in_train", "downgrade_in_infer", "downscale_in_infer"] = "downgrade_in_infer",
) -> Tensor:
    return F.dropout(x, p, training=training, mode=mode.replace("downgrade", "downscale"))


#: How a table's gradient is stored and where the table lives while training on parameter servers.
_TABLE_PLACEMENT = (
    "sparse is_sparse is_distributed remote_prefetch grad_inplace trainer_id epmap table_names height_sections "
    "entry entry_config table_class slot"
)


@translates("old:lookup_table_v2 pir:embedding", "ids:Ids table:W", ignored=_TABLE_PLACEMENT)
def embedding(ids: Tensor, table: Tensor, padding_idx: int = -1) -> Tensor:
    return F.embedding(ids, table, None if padding_idx == -1 else padding_idx)


@translates("old:lookup_table", "ids:Ids table:W", ignored=_TABLE_PLACEMENT)
def embedding_of_column(ids: Tensor, table: Tensor, padding_idx: int = -1) -> Tensor:
    return embedding(ids.squeeze(-1), table, padding_idx)


@translates(
    "rnn",
    "x:Input first:PreState weights:WeightList lengths:SequenceLength dropout_state",
    "Out - State",
    ignored="input_size hidden_size seed",
)
def rnn(
    x: Tensor,
    first: Tensors,
    weights: Tensors,
    training: bool,
    mode: Literal["LSTM", "GRU", "RNN_TANH", "RNN_RELU"],
    lengths: Tensor | None = None,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
) -> tuple[Tensor, None, list[Tensor]]:
    """`weights` has the two matrices of every layer and direction, and then their biases."""
    directions = 1 + is_bidirec
    count = num_layers * directions
    if len(weights) != 4 * count:
        raise Unsupported("a projection, or without biases")
    valid = [] if lengths is None else [apply(recurrence.valid_steps, lengths, steps=x.shape[0])]
    last = []
    for depth in range(num_layers):
        x, outputs = F.dropout(x, dropout_prob, training=training) if depth else x, []
        for row in range(depth * directions, (depth + 1) * directions):
            own = [weights[start + 2 * row + at] for start in (0, 2 * count) for at in (0, 1)]
            operands = [x, *valid, *(each[row] for each in first), *own]
            output, *states = apply_many(
                recurrence.recurrence, *operands, cell=_CELLS[mode], reverse=bool(row % directions), masked=bool(valid)
            )
            outputs.append(output)
            last.append(states)
        x = T.concat(outputs, -1) if is_bidirec else outputs[0]
    x = T.where(valid[0].unsqueeze(-1), x, 0) if valid else x
    return x, None, [T.stack(list(rows)) for rows in zip(*last, strict=True)]
