"""Pooling."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import operand, sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints, PaddingLike
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.nn.annotations import PooledSizes, Sizes
from dualmode.nn.functional.windows import is_channels_last, padding_attr, per_axis, positive_per_axis
from dualmode.ops import pooling
from dualmode.tensor.random import rand

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]


def _window_attrs(
    count: int, kernel_size: Ints, stride: Ints | None, padding: PaddingLike, ceil_mode: bool, data_format: str
) -> dict[str, Any]:
    channels_last = is_channels_last(data_format)
    if ceil_mode and isinstance(padding, str) and padding.upper() == "VALID":
        raise ValueError("padding='VALID' drops partial windows and ceil_mode keeps them. Choose one.")
    return {
        "window": positive_per_axis(kernel_size, count, "kernel_size"),
        "strides": positive_per_axis(kernel_size if stride is None else stride, count, "stride"),
        "padding": padding_attr(padding, count, channels_last),
        "ceil_mode": bool(ceil_mode),
        "channels_last": channels_last,
    }


def _max_pool(x: Tensor, attrs: dict[str, object], return_mask: bool) -> Any:
    if not return_mask:
        return apply(pooling.max_pool, x, **attrs)
    if attrs.pop("channels_last"):
        raise ValueError("return_mask needs a data_format with channels first.")
    return tuple(apply_many(pooling.max_pool_with_mask, x, **attrs))


def _avg_pool(x: Tensor, attrs: Mapping[str, object], exclusive: bool, divisor: float | None) -> Tensor:
    if divisor is not None and divisor <= 0:
        raise ValueError(f"divisor_override must be positive, not {divisor}.")
    return apply(pooling.avg_pool, x, **attrs, exclusive=bool(exclusive), divisor=divisor)


def _lp_pool(x: Tensor, norm_type: float, attrs: dict[str, object]) -> Tensor:
    if norm_type == 0:
        raise ValueError("norm_type cannot be 0.")
    if norm_type == math.inf:
        return _max_pool(x, attrs, False)
    total = _avg_pool(x**norm_type, attrs, False, 1)
    if norm_type <= 1:
        return total ** (1 / norm_type)
    is_zero = total == 0  # the root's slope is infinite there, and the norm's is taken as 0
    return is_zero.where(0, is_zero.where(1, total) ** (1 / norm_type))


def _fractional_max_pool(
    count: int, x: Tensor, sizes: PooledSizes, kernel_size: Ints | None, phase: float | None, return_mask: bool
) -> Any:
    if phase is not None and not 0 < phase < 1:
        raise ValueError(f"random_u must be between 0 and 1, not {phase}.")
    window = (0,) * count if kernel_size is None else positive_per_axis(kernel_size, count, "kernel_size")
    drawn = rand([], "float32") if phase is None else operand(phase, numpy_dtype("float32"))
    y, mask = apply_many(pooling.fractional_max_pool, x, drawn, sizes=per_axis(sizes, count), window=window)
    return (y, mask) if return_mask else y


def _adaptive_avg_pool(count: int, x: Tensor, output_size: PooledSizes, data_format: str) -> Tensor:
    return apply(
        pooling.adaptive_avg_pool, x, sizes=per_axis(output_size, count), channels_last=is_channels_last(data_format)
    )


def _adaptive_max_pool(count: int, x: Tensor, output_size: PooledSizes, return_mask: bool) -> Any:
    values, mask = apply_many(pooling.adaptive_max_pool, x, sizes=per_axis(output_size, count))
    return (values, mask) if return_mask else values


def _max_unpool(x: Tensor, indices: Tensor, attrs: Any, output_size: Sizes | None) -> Tensor:
    if attrs["channels_last"] or isinstance(attrs["padding"], str):
        raise ValueError("Unpooling needs a data_format with channels first, and padding given as numbers.")
    count, sizes = len(attrs["window"]), None if output_size is None else sizes_attr(output_size)
    if sizes is not None:
        sizes = per_axis(sizes[2:] if len(sizes) == count + 2 else sizes, count)
    return apply(
        pooling.max_unpool, x, indices, **{key: attrs[key] for key in ("window", "strides", "padding")}, sizes=sizes
    )


def max_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The largest value in each window, and with `return_mask` its flat position within its channel."""
    return _max_pool(x, _window_attrs(1, kernel_size, stride, padding, ceil_mode, "NCL"), return_mask)


def avg_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean of each window. With `exclusive`, padding is not counted."""
    return _avg_pool(x, _window_attrs(1, kernel_size, stride, padding, ceil_mode, "NCL"), exclusive, None)


def adaptive_avg_pool1d(x: Tensor, output_size: PooledSizes, name: str | None = None) -> Tensor:
    """The means of windows chosen to give `output_size`, in which None keeps a size."""
    return _adaptive_avg_pool(1, x, output_size, "NCL")


def adaptive_max_pool1d(x: Tensor, output_size: PooledSizes, return_mask: bool = False, name: str | None = None) -> Any:
    """The largest values of windows chosen to give `output_size`, in which None keeps a size."""
    return _adaptive_max_pool(1, x, output_size, return_mask)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    data_format: str = "NCL",
    output_size: Sizes | None = None,
    name: str | None = None,
) -> Tensor:
    """Put values back where `max_pool1d` found them, among zeros."""
    return _max_unpool(x, indices, _window_attrs(1, kernel_size, stride, padding, False, data_format), output_size)


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The largest value in each window, and with `return_mask` its flat position within its channel."""
    return _max_pool(x, _window_attrs(2, kernel_size, stride, padding, ceil_mode, data_format), return_mask)


def avg_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. With `exclusive`, padding is not counted."""
    return _avg_pool(
        x, _window_attrs(2, kernel_size, stride, padding, ceil_mode, data_format), exclusive, divisor_override
    )


def adaptive_avg_pool2d(
    x: Tensor, output_size: PooledSizes, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of windows chosen to give `output_size`, in which None keeps a size."""
    return _adaptive_avg_pool(2, x, output_size, data_format)


def adaptive_max_pool2d(x: Tensor, output_size: PooledSizes, return_mask: bool = False, name: str | None = None) -> Any:
    """The largest values of windows chosen to give `output_size`, in which None keeps a size."""
    return _adaptive_max_pool(2, x, output_size, return_mask)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    data_format: str = "NCHW",
    output_size: Sizes | None = None,
    name: str | None = None,
) -> Tensor:
    """Put values back where `max_pool2d` found them, among zeros."""
    return _max_unpool(x, indices, _window_attrs(2, kernel_size, stride, padding, False, data_format), output_size)


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The largest value in each window, and with `return_mask` its flat position within its channel."""
    return _max_pool(x, _window_attrs(3, kernel_size, stride, padding, ceil_mode, data_format), return_mask)


def avg_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. With `exclusive`, padding is not counted."""
    return _avg_pool(
        x, _window_attrs(3, kernel_size, stride, padding, ceil_mode, data_format), exclusive, divisor_override
    )


def adaptive_avg_pool3d(
    x: Tensor, output_size: PooledSizes, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """The means of windows chosen to give `output_size`, in which None keeps a size."""
    return _adaptive_avg_pool(3, x, output_size, data_format)


def adaptive_max_pool3d(x: Tensor, output_size: PooledSizes, return_mask: bool = False, name: str | None = None) -> Any:
    """The largest values of windows chosen to give `output_size`, in which None keeps a size."""
    return _adaptive_max_pool(3, x, output_size, return_mask)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    data_format: str = "NCDHW",
    output_size: Sizes | None = None,
    name: str | None = None,
) -> Tensor:
    """Put values back where `max_pool3d` found them, among zeros."""
    return _max_unpool(x, indices, _window_attrs(3, kernel_size, stride, padding, False, data_format), output_size)


def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """For each window, `sum(x ** norm_type) ** (1 / norm_type)`."""
    return _lp_pool(x, norm_type, _window_attrs(1, kernel_size, stride, padding, ceil_mode, data_format))


def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """For each window, `sum(x ** norm_type) ** (1 / norm_type)`."""
    return _lp_pool(x, norm_type, _window_attrs(2, kernel_size, stride, padding, ceil_mode, data_format))


def fractional_max_pool2d(
    x: Tensor,
    output_size: PooledSizes,
    kernel_size: Ints | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Max pooling to `output_size` in uneven steps, which `random_u` places. By default it is drawn on each call."""
    return _fractional_max_pool(2, x, output_size, kernel_size, random_u, return_mask)


def fractional_max_pool3d(
    x: Tensor,
    output_size: PooledSizes,
    kernel_size: Ints | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Max pooling to `output_size` in uneven steps, which `random_u` places. By default it is drawn on each call."""
    return _fractional_max_pool(3, x, output_size, kernel_size, random_u, return_mask)
