"""Convolutions, their normalisations, and pooling."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activate
from dualmode.foundation import legacy, names
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.nn import functional as F
from dualmode.nn.functional.windows import per_axis
from dualmode.nn.initializer import Normal
from dualmode.nn.param_attr import AttrLike, new_parameter
from dualmode.static.nn import common

__all__ = [
    "adaptive_pool2d",
    "adaptive_pool3d",
    "batch_norm",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "deformable_conv",
    "group_norm",
    "layer_norm",
    "pool2d",
    "pool3d",
]


def _with_legacy_activation(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> Tensor:
        arguments = signature.bind(*args, **kwargs).arguments
        act = arguments.pop("act", None)
        return activate(function(**arguments), act)

    return call


conv2d, conv3d = _with_legacy_activation(common.conv2d), _with_legacy_activation(common.conv3d)
conv2d_transpose = _with_legacy_activation(common.conv2d_transpose)
conv3d_transpose = _with_legacy_activation(common.conv3d_transpose)
batch_norm, layer_norm = _with_legacy_activation(common.batch_norm), _with_legacy_activation(common.layer_norm)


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
    """Normalise each group of channels. As in 1.8, there is a scale or a shift only if its attribute is given."""
    attrs = param_attr or False, bias_attr or False
    return activate(common.group_norm(input, groups, epsilon, *attrs, None, data_layout, name), act)


def _check_pool_type(pool_type: str) -> None:
    if pool_type not in ("max", "avg"):
        raise ValueError(f"pool_type must be 'max' or 'avg', not {pool_type!r}.")


_POOL_DOC = """The maximum or the mean of each window. The stride is 1 by default. `global_pooling` ignores the window.

Args:
    input: A batch, with the channels where `data_format` says.
    pool_size: The window: one size, or one for each axis.
    pool_type: "max" or "avg".
    pool_stride: How far the window moves.
    pool_padding: The width of the border, or "SAME" or "VALID".
    global_pooling: Whether to pool each whole channel into one value.
    use_cudnn: Ignored, as is `name`.
    ceil_mode: Whether a last window that overhangs is kept.
    exclusive: Whether a mean leaves the border out of its count.
    data_format: Channels first, as by default, or last.

Examples:
    >>> import dualmode as paddle
    >>> from dualmode import fluid
    >>> x = paddle.arange(4.0).reshape({shape})
    >>> fluid.layers.pool{rank}d(x, {window}, "avg", pool_stride=2).flatten().tolist()
    [0.5, 2.5]
"""


def _pooling(rank: int) -> Callable[..., Tensor]:
    def pool(
        input: Tensor,
        pool_size: Ints = -1,
        pool_type: str = "max",
        pool_stride: Ints = 1,
        pool_padding: PaddingLike = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
        exclusive: bool = True,
        data_format: str = "NCHW" if rank == 2 else "NCDHW",
    ) -> Tensor:
        _check_pool_type(pool_type)
        if global_pooling:
            first = 2 if data_format.startswith("NC") else 1
            return (T.max if pool_type == "max" else T.mean)(input, list(range(first, first + rank)), keepdim=True)
        if pool_size == -1:
            raise ValueError("Pooling needs a pool_size, or global_pooling=True.")
        options = {"ceil_mode": ceil_mode, "data_format": data_format} | (
            {"exclusive": exclusive} if pool_type == "avg" else {}
        )
        if legacy.is_on and pool_type == "avg" and not exclusive:  # 1.8 counts what ceil_mode adds too
            options["divisor_override"] = math.prod(per_axis(pool_size, rank))
        return getattr(F, f"{pool_type}_pool{rank}d")(input, pool_size, pool_stride, pool_padding, **options)

    pool.__name__ = pool.__qualname__ = f"pool{rank}d"
    pool.__doc__ = _POOL_DOC.format(rank=rank, shape=[1] * (rank + 1) + [4], window=[1] * (rank - 1) + [2])
    return pool


def _adaptive_pooling(rank: int) -> Callable[..., Any]:
    def pool(
        input: Tensor, pool_size: Ints, pool_type: str = "max", require_index: bool = False, name: str | None = None
    ) -> Any:
        """Pool to an output of `pool_size`. `require_index` also gives the place of each maximum."""
        _check_pool_type(pool_type)
        if pool_type == "max":
            return getattr(F, f"adaptive_max_pool{rank}d")(input, pool_size, return_mask=require_index)
        if require_index:
            raise ValueError("require_index is for pool_type='max' only.")
        return getattr(F, f"adaptive_avg_pool{rank}d")(input, pool_size)

    pool.__name__ = pool.__qualname__ = f"adaptive_pool{rank}d"
    return pool


pool2d, pool3d = _pooling(2), _pooling(3)
adaptive_pool2d, adaptive_pool3d = _adaptive_pooling(2), _adaptive_pooling(3)


def deformable_conv(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: Ints,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int | None = None,
    deformable_groups: int | None = None,
    im2col_step: int | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    modulated: bool = True,
    name: str | None = None,
) -> Tensor:
    """A convolution with new filters, whose taps are moved by `offset` and, if `modulated`, weighted by `mask`."""
    from dualmode.vision.ops import deform_conv2d

    stem, window = name or names.generate("deformable_conv"), per_axis(filter_size, 2)
    (channels,) = common.declared_sizes(input, 1)
    spread = Normal(0.0, math.sqrt(2 / (channels * math.prod(window))))
    weight = new_parameter(
        stem, [num_filters, channels // (groups or 1), *window], input.dtype, param_attr, False, spread
    )
    bias = new_parameter(stem, [num_filters], input.dtype, bias_attr, True, None)
    options = stride, padding, dilation, deformable_groups or 1, groups or 1, mask if modulated else None
    return deform_conv2d(input, offset, weight, bias, *options)
