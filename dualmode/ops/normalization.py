"""Normalisation. Statistics of half-precision inputs are taken in float32."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops.layouts import along, channel_axis
from dualmode.ops.registry import Kernel, Operand, PaddedForm, register
from dualmode.ops.row_rules import Counts, first_alone, is_real, on_features


def _widened(x: Array) -> Array:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _standardized(x: Array, axes: tuple[int, ...], epsilon: float, centered: bool = True) -> Array:
    x = _widened(x)
    x = x - jnp.mean(x, axes, keepdims=True) if centered else x
    return x * lax.rsqrt(jnp.mean(jnp.square(x), axes, keepdims=True) + epsilon)


def _with_affine(y: Array, affine: tuple[Array, ...], scaled: bool, shape: tuple[int, ...]) -> Array:
    """`affine` holds a scale if `scaled`, and then perhaps a bias."""
    for position, part in enumerate(affine):
        if part.size != math.prod(shape):
            raise ValueError(f"the weight and the bias must have {math.prod(shape)} elements, not {part.size}.")
        y = y * part.reshape(shape) if scaled and position == 0 else y + part.reshape(shape)
    return y


def other_axes(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(each for each in range(x.ndim) if each != axis)


def by_batch_with_residuals(
    x: Array, scale: Array, bias: Array, epsilon: float, axis: int
) -> tuple[tuple[Array, Array, Array], tuple[Array, Array, Array]]:
    """Each channel of `axis` normalised, with the means and the variances. Then what a pullback would need."""
    axes, per_channel = other_axes(x, axis), functools.partial(along, axis=axis, ndim=x.ndim)
    mean = jnp.mean(x, axes)
    centered = x - per_channel(mean)
    variance = jnp.mean(centered * centered, axes)  # biased, in the running average too, as in Paddle
    spread = lax.rsqrt(variance + epsilon)
    return (centered * per_channel(scale * spread) + per_channel(bias), mean, variance), (centered, spread, scale)


def by_batch(x: Array, scale: Array, bias: Array, epsilon: float, axis: int) -> tuple[Array, Array, Array]:
    return by_batch_with_residuals(x, scale, bias, epsilon, axis)[0]


def _uses_running_statistics(*operands: Operand, training: bool, **attrs: object) -> bool:
    return on_features(*operands) and not training


@register(
    "batch_norm",
    is_opaque=True,
    precision="kept",
    has_wide_weights=True,
    writes=(3, 4),
    training_attr="training",
    rows_independent=_uses_running_statistics,
)
def batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    running_mean: Array,
    running_variance: Array,
    *,
    training: bool,
    momentum: float,
    epsilon: float,
    channels_last: bool,
) -> tuple[Array, Array, Array]:
    attrs: dict[str, Any] = {"momentum": momentum, "epsilon": epsilon, "channels_last": channels_last}
    return batch_norm_by(by_batch, x, scale, bias, running_mean, running_variance, training=training, **attrs)


def batch_norm_by(
    normalize: Kernel, x: Array, *state: Array, training: bool, momentum: float, epsilon: float, channels_last: bool
) -> tuple[Array, Array, Array]:
    """`normalize` is `by_batch`, or a tuned form of it."""
    (scale, bias, running_mean, running_variance), wide, axis = state, _widened(x), channel_axis(x, channels_last)
    if (x.shape[axis],) != scale.shape:
        raise ValueError(f"the input must have {scale.shape[0]} channels, but it has {x.shape[axis]}.")
    if training and x.shape[0] != 0:  # a branch with no rows leaves the statistics alone
        y, mean, variance = normalize(wide, scale.astype(wide.dtype), bias.astype(wide.dtype), epsilon, axis)
        running_mean, running_variance = (
            _blend(running_mean, mean, momentum),
            _blend(running_variance, variance, momentum),
        )
    else:
        centered = wide - along(running_mean, axis, x.ndim)
        factor = scale * lax.rsqrt(running_variance.astype(wide.dtype) + epsilon)
        y = centered * along(factor, axis, x.ndim) + along(bias, axis, x.ndim)
    return y.astype(x.dtype), running_mean, running_variance


def _blend(running: Array, batch: Array, momentum: float) -> Array:
    return (momentum * running + (1 - momentum) * lax.stop_gradient(batch)).astype(running.dtype)


def _of_real_rows(
    counts: Counts, x: Array, *state: Array, training: bool, momentum: float, epsilon: float, channels_last: bool
) -> tuple[Array, ...]:
    wide, axis = _widened(x), channel_axis(x, channels_last)
    axes, real = other_axes(x, axis), is_real(jnp.maximum(counts[0], 1), wide)
    mean = jnp.mean(wide, axes, where=real)
    variance = jnp.mean(jnp.square(wide - along(mean, axis, x.ndim)), axes, where=real)
    options = {"training": False, "momentum": momentum, "epsilon": epsilon, "channels_last": channels_last}
    y = batch_norm.kernel(x, *state[:2], mean, variance, **options)[0]
    pairs = zip(state[2:], (mean, variance), strict=True)
    return y, *(jnp.where(counts[0] > 0, _blend(running, batch, momentum), running) for running, batch in pairs)


batch_norm.padded_form = padded_batch_norm = PaddedForm(on_features, _of_real_rows, rows_like=0)


def _normalizes_by_row(x: Operand, *affine: Operand, shape: Sequence[int], **attrs: object) -> bool:
    return first_alone(x, *affine) and len(x.shape) > len(shape)


@register("layer_norm", precision="kept", rows_independent=_normalizes_by_row, has_wide_weights=True)
def layer_norm(x: Array, *affine: Array, scaled: bool, shape: tuple[int, ...], epsilon: float, centered: bool) -> Array:
    """Over the last axes, whose sizes are `shape`. Without `centered`, this is RMS normalisation."""
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"the input's shape must end with the normalized shape, {list(shape)}.")
    y = _standardized(x, tuple(range(-len(shape), 0)), epsilon, centered)
    return _with_affine(y, affine, scaled, shape).astype(x.dtype)


@register("group_norm", precision="kept", rows_independent=on_features, has_wide_weights=True)
def group_norm(
    x: Array, *affine: Array, scaled: bool, groups: int | None, epsilon: float, channels_last: bool
) -> Array:
    """With `groups` of None, each channel is a group: instance normalisation."""
    first = jnp.moveaxis(x, -1, 1) if channels_last else x
    rows, channels, *space = first.shape
    count = channels if groups is None else groups
    if groups is not None and (groups < 1 or channels % groups):
        raise ValueError(f"the number of groups must divide the {channels} channels, but it is {groups}.")
    grouped = first.reshape(rows, count, channels // count, *space)
    y = _standardized(grouped, tuple(range(2, grouped.ndim)), epsilon).reshape(first.shape)
    y = _with_affine(y, affine, scaled, (channels, *[1] * len(space))).astype(x.dtype)
    return jnp.moveaxis(y, 1, -1) if channels_last else y


@register("local_response_norm", rows_independent=on_features)
def local_response_norm(x: Array, *, size: int, alpha: float, beta: float, k: float, channels_last: bool) -> Array:
    axis = x.ndim - 1 if channels_last else 1
    padding = [(size // 2, (size - 1) // 2) if each == axis else (0, 0) for each in range(x.ndim)]
    squares = jnp.pad(jnp.square(_widened(x)), padding)
    energy = sum(lax.slice_in_dim(squares, start, start + x.shape[axis], axis=axis) for start in range(size))
    return (x / (k + alpha / size * energy) ** beta).astype(x.dtype)
