"""Functions of sequences that are laid end to end, and whose lengths are their LoD."""

from __future__ import annotations

from dualmode.capture.lod.batches import Batch
from dualmode.capture.lod.sequences import (
    contexts,
    looking_ahead,
    sequence_concat,
    sequence_enumerate,
    sequence_expand,
    sequence_expand_as,
    sequence_first_step,
    sequence_last_step,
    sequence_pad,
    sequence_pool,
    sequence_reshape,
    sequence_reverse,
    sequence_scatter,
    sequence_slice,
    sequence_softmax,
    sequence_unpad,
)
from dualmode.core.tensor import Tensor
from dualmode.foundation import names
from dualmode.nn import functional as F
from dualmode.nn.param_attr import AttrLike, new_parameter
from dualmode.static.nn.common import activate

__all__ = [
    "row_conv",
    "sequence_concat",
    "sequence_conv",
    "sequence_enumerate",
    "sequence_expand",
    "sequence_expand_as",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_pad",
    "sequence_pool",
    "sequence_reshape",
    "sequence_reverse",
    "sequence_scatter",
    "sequence_slice",
    "sequence_softmax",
    "sequence_unpad",
]


def sequence_conv(
    input: Tensor,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: AttrLike = None,
    param_attr: AttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A convolution along each sequence, padded with zeros. A window starts `padding_start` steps from its step."""
    if filter_stride != 1:
        raise ValueError(f"sequence_conv keeps every step, so filter_stride must be 1, not {filter_stride}.")
    batch, stem = Batch.of(input, "sequence_conv"), name or names.generate("sequence_conv")
    weight = new_parameter(stem, [filter_size * int(input.shape[1]), num_filters], input.dtype, param_attr, False, None)
    bias = new_parameter(stem, [num_filters], input.dtype, bias_attr, True, None)
    start = -(filter_size // 2) if padding_start is None else padding_start
    return activate(F.linear(contexts(batch, start, filter_size), weight, bias), act)


def row_conv(input: Tensor, future_context_size: int, param_attr: AttrLike = None, act: str | None = None) -> Tensor:
    """A weighted sum, feature by feature, of each step and those after it. Takes sequences or [batch, time, size]."""
    shape = [future_context_size + 1, int(input.shape[-1])]
    weight = new_parameter(names.generate("row_conv"), shape, input.dtype, param_attr, False, None)
    return activate(looking_ahead(input, weight), act)
