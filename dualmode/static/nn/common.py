"""Layers as functions. Each call makes new parameters, unless a ParamAttr names earlier ones."""

from __future__ import annotations

import copy
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from dualmode import nn
from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, names, nests
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.initializer import Constant
from dualmode.nn.param_attr import AttrLike, ParamAttr, Untrained, new_parameter

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "continuous_value_model",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "embedding",
    "fc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "prelu",
    "sparse_embedding",
    "spectral_norm",
]


def activate(x: Tensor, act: str | None) -> Tensor:
    if act is None:
        return x
    function = getattr(F, act, None) or getattr(T, act, None)
    if function is None:
        raise ValueError(f"There is no activation named {act!r}.")
    return function(x)


def declared_sizes(x: Tensor, axes: slice | int) -> list[int]:
    """The sizes that a parameter is made for, which must be known while the Program is built."""
    shape = nests.listed(x._value.aval.shape[axes])
    if not all(type(size) is int for size in shape):
        raise ValueError(f"A parameter's shape cannot follow an open size of {x.name}, which is {x._value.aval}.")
    return shape


def _channels(x: Tensor, data_format: str) -> int:
    return declared_sizes(x, 1 if data_format.startswith("NC") else -1)[0]


def _parameter(stem: str, shape: Sequence[int], like: Tensor, attr: AttrLike, start: float | None = None) -> Any:
    initializer = None if start is None else Constant(start)
    return new_parameter(stem, shape, like.dtype, attr, start == 0, initializer)


def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: AttrLike | Sequence[AttrLike] = None,
    bias_attr: AttrLike = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A dense layer over all axes from `num_flatten_dims` on. Several inputs get a weight each, and are summed."""
    stem, inputs = name or names.generate("fc"), nests.listed(x)
    attrs: Sequence[Any] = weight_attr if isinstance(weight_attr, (list, tuple)) else [weight_attr] * len(inputs)
    products = []
    for each, attr in zip(inputs, attrs, strict=True):
        first = num_flatten_dims % each._value.aval.ndim
        weight = _parameter(stem, [math.prod(declared_sizes(each, slice(first, None))), size], each, attr)
        products.append(T.matmul(T.flatten(each, first) if first + 1 < each._value.aval.ndim else each, weight))
    total = functools.reduce(operator.add, products)
    bias = _parameter(stem, [size], total, bias_attr, 0.0)
    return activate(total if bias is None else total + bias, activation)


def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: AttrLike = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Rows of a new table of shape `size`, on a new last axis.

    Args:
        input: Integer ids, of any shape.
        size: The number of rows, and their width.
        is_sparse: Whether the table's gradient holds only the rows that were read.
        is_distributed: Only False.
        padding_idx: An id that gives zeros, and whose row is not trained.
        param_attr: How to make the table.
        dtype: The dtype of the table.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(fluid.Program(), fluid.Program()):
        ...     vectors = fluid.embedding(fluid.data("ids", [2, 5], "int64"), size=[100, 8])
        >>> vectors.shape
        [2, 5, 8]
        >>> paddle.disable_static()
    """
    if is_distributed:
        raise NotImplementedError("Tables on a parameter server (is_distributed=True) are not supported.")
    table = new_parameter(names.generate("embedding"), size, dtype, param_attr, False, None)
    return F.embedding(input, table, padding_idx=padding_idx, sparse=is_sparse)


def sparse_embedding(
    input: Tensor,
    size: Sequence[int],
    padding_idx: int | None = None,
    is_test: bool = False,
    entry: object = None,
    table_class: str = "MemorySparseTable",
    param_attr: AttrLike = None,
    dtype: DTypeLike = "float32",
    slot: int | None = None,
) -> Tensor:
    """Not supported: its table lives on a parameter server."""
    raise NotImplementedError(
        "sparse_embedding needs a parameter server, which is not supported. Use embedding(is_sparse=True)."
    )


def continuous_value_model(input: Tensor, cvm: Tensor, use_cvm: bool = True) -> Tensor:
    """Not supported: its gradient carries click counts to a parameter server."""
    raise NotImplementedError("continuous_value_model needs a parameter server, which is not supported.")


def _built(kind: type[nn.Layer], name: str | None, like: Tensor, *args: Any, **kwargs: Any) -> nn.Layer:
    """A layer in the dtype of its input, whose parameters are called after `name`."""
    earlier = dtypes.get_default_dtype()
    dtypes.set_default_dtype(like.dtype)
    try:
        if name is not None:
            for key, letter in (("weight_attr", "w"), ("bias_attr", "b")):
                if key in kwargs and (attr := ParamAttr._to_attr(kwargs[key])) and attr.name is None:
                    kwargs[key] = copy.copy(attr)
                    kwargs[key].name = names.generate(f"{name}.{letter}")
        return kind(*args, **kwargs)
    finally:
        dtypes.set_default_dtype(earlier)


_CONVOLUTION_DOC = """A convolution with new filters.

Args:
    input: A batch, with the channels where `data_format` says.
    num_filters: The number of output channels.
    filter_size: The window: one size, or one for each axis.
    stride: How far the window moves.
    padding: The width of a border of zeros, or "SAME" or "VALID".
    dilation: The distance between the window's elements.
    groups: Into how many independent groups the channels are divided.
    param_attr: How to make the filters.
    bias_attr: How to make the bias. False leaves it out.
    use_cudnn: Ignored.
    act: The name of an activation to apply, such as "relu".
    name: What the parameters' names start with.
    data_format: Channels first, as by default, or last.

Examples:
    >>> import dualmode as paddle
    >>> paddle.enable_static()
    >>> with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
    ...     x = paddle.static.data("x", {given})
    ...     features = paddle.static.nn.conv{rank}d(x, num_filters=4, filter_size=3)
    >>> features.shape
    {result}
    >>> paddle.disable_static()
"""


def _convolution(kind: type[nn.Layer], rank: int) -> Callable[..., Tensor]:
    def convolve(
        input: Tensor,
        num_filters: int,
        filter_size: Ints,
        stride: Ints = 1,
        padding: PaddingLike = 0,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = "NCHW" if rank == 2 else "NCDHW",
    ) -> Tensor:
        sizes = _channels(input, data_format), num_filters, filter_size, stride, padding, dilation, groups or 1
        options = {"weight_attr": param_attr, "bias_attr": bias_attr, "data_format": data_format}
        return activate(_built(kind, name, input, *sizes, **options)(input), act)

    convolve.__name__ = convolve.__qualname__ = f"conv{rank}d"
    convolve.__doc__ = _CONVOLUTION_DOC.format(rank=rank, given=[1, 3] + [8] * rank, result=[1, 4] + [6] * rank)
    return convolve


def _transposed_convolution(kind: type[nn.Layer], rank: int) -> Callable[..., Tensor]:
    def each_axis(value: Any) -> list[int]:
        return [value] * rank if isinstance(value, int) else list(value)

    def convolve(
        input: Tensor,
        num_filters: int,
        output_size: Ints | None = None,
        filter_size: Ints | None = None,
        padding: PaddingLike = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = "NCHW" if rank == 2 else "NCDHW",
    ) -> Tensor:
        """A transposed convolution with new filters, whose size may follow from `output_size`."""
        if filter_size is None:
            if output_size is None:
                raise ValueError("A transposed convolution needs filter_size or output_size.")
            given = declared_sizes(input, slice(2, None) if data_format.startswith("NC") else slice(1, -1))
            axes = zip(given, *map(each_axis, (output_size, stride, padding, dilation)), strict=True)
            filter_size = [(out - (size - 1) * step + 2 * pad - 1) // gap + 1 for size, out, step, pad, gap in axes]
        sizes = _channels(input, data_format), num_filters, filter_size, stride, padding
        options = {"weight_attr": param_attr, "bias_attr": bias_attr, "data_format": data_format}
        layer = _built(kind, name, input, *sizes, dilation=dilation, groups=groups or 1, **options)
        return activate(layer(input, output_size), act)

    convolve.__name__ = convolve.__qualname__ = f"conv{rank}d_transpose"
    return convolve


conv2d, conv3d = _convolution(nn.Conv2D, 2), _convolution(nn.Conv3D, 3)
conv2d_transpose = _transposed_convolution(nn.Conv2DTranspose, 2)
conv3d_transpose = _transposed_convolution(nn.Conv3DTranspose, 3)


def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """Batch normalisation, with new running statistics.

    Args:
        input: A batch, with the channels where `data_layout` says.
        act: The name of an activation to apply, such as "relu".
        is_test: Whether to use the running statistics, and leave them alone.
        momentum: The share of the running statistics that each run keeps.
        epsilon: Added to the variance.
        param_attr: How to make the scale.
        bias_attr: How to make the shift.
        data_layout: "NCHW" or "NHWC".
        in_place: Ignored, as is `do_model_average_for_mean_and_var`.
        name: What the parameters' names start with.
        moving_mean_name: The name of the running mean.
        moving_variance_name: The name of the running variance.
        use_global_stats: The same as `is_test`.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.enable_static()
        >>> main, startup = paddle.static.Program(), paddle.static.Program()
        >>> with paddle.static.program_guard(main, startup):
        ...     y = paddle.static.nn.batch_norm(paddle.to_tensor([[10.0], [30.0]]))
        >>> executor = paddle.static.Executor()
        >>> _ = executor.run(startup)
        >>> executor.run(main, fetch_list=[y])[0].round(3).tolist()
        [[-1.0], [1.0]]
        >>> paddle.disable_static()
    """
    stem, shape = name or names.generate("batch_norm"), [_channels(input, data_layout)]
    dtype = input.dtype if input.dtype == "float64" else "float32"
    scale = new_parameter(stem, shape, dtype, param_attr, False, Constant(1.0))
    shift = new_parameter(stem, shape, dtype, bias_attr, True, None)
    mean, variance = (
        new_parameter(stem, shape, dtype, Untrained(label, Constant(start)), False, None)
        for label, start in ((moving_mean_name, 0.0), (moving_variance_name, 1.0))
    )
    training = not (is_test or use_global_stats)
    return activate(F.batch_norm(input, mean, variance, scale, shift, training, momentum, epsilon, data_layout), act)


def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise over all axes from `begin_norm_axis` on."""
    stem, shape = name or names.generate("layer_norm"), declared_sizes(input, slice(begin_norm_axis, None))
    weight = _parameter(stem, [math.prod(shape)], input, param_attr if scale else False, 1.0)
    bias = _parameter(stem, [math.prod(shape)], input, bias_attr if shift else False, 0.0)
    return activate(F.layer_norm(input, shape, weight, bias, epsilon), act)


def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each group of channels."""
    stem, shape = name or names.generate("group_norm"), [_channels(input, data_layout)]
    weight, bias = _parameter(stem, shape, input, param_attr, 1.0), _parameter(stem, shape, input, bias_attr, 0.0)
    return activate(F.group_norm(input, groups, epsilon, weight, bias, data_layout), act)


def instance_norm(
    input: Tensor,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample."""
    stem, shape = name or names.generate("instance_norm"), [_channels(input, "NCHW")]
    weight, bias = _parameter(stem, shape, input, param_attr, 1.0), _parameter(stem, shape, input, bias_attr, 0.0)
    return F.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """`weight` divided by an estimate of its largest singular value."""
    return _built(nn.SpectralNorm, name, weight, declared_sizes(weight, slice(None)), dim, power_iters, eps)(weight)


def prelu(
    x: Tensor, mode: str, param_attr: AttrLike = None, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """A leaky ReLU with learned slopes: one for "all", or one for each "channel" or "element"."""
    if mode not in ("all", "channel", "element"):
        raise ValueError(f"mode must be 'all', 'channel' or 'element', not {mode!r}.")
    stem = name or names.generate("prelu")
    if mode == "element":
        return T.where(x > 0, x, x * _parameter(stem, [1, *declared_sizes(x, slice(1, None))], x, param_attr, 0.25))
    shape = [1 if mode == "all" else _channels(x, data_format)]
    return F.prelu(x, _parameter(stem, shape, x, param_attr, 0.25), data_format)


def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
) -> Tensor:
    """`x @ weight[i] @ y` for each of `size` new matrices."""
    stem = name or names.generate("bilinear_tensor_product")
    weight = _parameter(stem, [size, *declared_sizes(x, 1), *declared_sizes(y, 1)], x, param_attr)
    return activate(F.bilinear(x, y, weight, _parameter(stem, [1, size], x, bias_attr, 0.0)), act)
