"""Small networks made of `fluid.layers`."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid import layers
from dualmode.fluid.layers.results import separate
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.nn import functional as F
from dualmode.nn.param_attr import AttrLike
from dualmode.static.nn import sequence_lod

__all__ = ["glu", "img_conv_group", "scaled_dot_product_attention", "sequence_conv_pool", "simple_img_conv_pool"]


def simple_img_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: Ints,
    pool_size: Ints,
    pool_stride: Ints,
    pool_padding: PaddingLike = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: Ints = 1,
    conv_padding: PaddingLike = 0,
    conv_dilation: Ints = 1,
    conv_groups: int = 1,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: str | None = None,
    use_cudnn: bool = True,
) -> Tensor:
    """A convolution, then pooling."""
    window = filter_size, conv_stride, conv_padding, conv_dilation
    features = layers.conv2d(input, num_filters, *window, conv_groups, param_attr, bias_attr, act=act)
    return layers.pool2d(features, pool_size, pool_type, pool_stride, pool_padding, global_pooling)


def img_conv_group(
    input: Tensor,
    conv_num_filter: Sequence[int],
    pool_size: Ints,
    conv_padding: PaddingLike | Sequence[PaddingLike] = 1,
    conv_filter_size: int | Sequence[Ints] = 3,
    conv_act: str | None = None,
    param_attr: AttrLike | Sequence[AttrLike] = None,
    conv_with_batchnorm: bool | Sequence[bool] = False,
    conv_batchnorm_drop_rate: float | Sequence[float] = 0.0,
    pool_stride: Ints = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Tensor:
    """Convolutions, each with optional batch normalisation and dropout, then pooling. A list has a setting for each."""
    settings = conv_filter_size, conv_padding, param_attr, conv_with_batchnorm, conv_batchnorm_drop_rate
    columns = [each if isinstance(each, (list, tuple)) else [each] * len(conv_num_filter) for each in settings]
    for filters, size, padding, attr, is_normalized, rate in zip(conv_num_filter, *columns, strict=True):
        input = layers.conv2d(
            input, filters, size, padding=padding, param_attr=attr, act=None if is_normalized else conv_act
        )
        if is_normalized:
            input = layers.batch_norm(input, conv_act)
            input = layers.dropout(input, rate) if rate else input
    return layers.pool2d(input, pool_size, pool_type, pool_stride)


def sequence_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: int,
    param_attr: AttrLike = None,
    act: str | None = "sigmoid",
    pool_type: str = "max",
    bias_attr: AttrLike = None,
) -> Tensor:
    """A convolution along each sequence, then pooling over all of it."""
    features = sequence_lod.sequence_conv(
        input, num_filters, filter_size, param_attr=param_attr, bias_attr=bias_attr, act=act
    )
    return sequence_lod.sequence_pool(features, pool_type)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, times the sigmoid of the second."""
    return F.glu(input, dim)


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, num_heads: int = 1, dropout_rate: float = 0.0
) -> Tensor:
    """Attention over [batch, length, width]. With several heads, each input first passes a new dense layer."""

    def heads(x: Tensor) -> Tensor:
        width = x.shape[-1]
        x = layers.fc(x, width, num_flatten_dims=2) if num_heads > 1 else x
        return x.reshape([0, 0, num_heads, width // num_heads]).transpose([0, 2, 1, 3])

    queries, keys, values = heads(queries), heads(keys), heads(values)
    weights = F.softmax(T.matmul(queries * int(keys.shape[-1]) ** -0.5, keys, transpose_y=True))
    weights = layers.dropout(weights, dropout_rate) if dropout_rate else weights
    return separate(T.matmul(weights, values).transpose([0, 2, 1, 3]).flatten(2))
