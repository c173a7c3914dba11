"""Ops that reduce axes. `axes` of None means all of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.foundation.dtypes import numpy_dtype
from dualmode.foundation.sizes import are_equal
from dualmode.ops.exact import quotient
from dualmode.ops.extremes import settled
from dualmode.ops.registry import Operand, PaddedForm, register
from dualmode.ops.row_rules import Counts, along_axes, along_axis, is_real

Axes = tuple[int, ...] | None


def checked_axes(x: Array | np.ndarray, axes: Axes) -> Axes:
    """A 0-d tensor accepts the axes 0 and -1."""
    chosen = None if axes is None else tuple(normalize_axis_index(axis, max(x.ndim, 1)) for axis in axes)
    return chosen if x.ndim else None


def _reduces_rows(x: Operand, *, axes: object, **attrs: object) -> bool:
    return axes is None or (isinstance(axes, tuple) and (0 in axes or -len(x.shape) in axes))


def _over_real_rows(function: Callable[..., Array]) -> PaddedForm:
    def kernel(counts: Counts, x: Array, *, axes: Axes, keepdim: bool) -> Array:
        return function(x, axes, keepdims=keepdim, where=is_real(counts[0], x))

    return PaddedForm(_reduces_rows, kernel)


def _sum(x: Array, axes: Axes, **options: Any) -> Array:
    return jnp.sum(x, axes, promote_integers=False, **options)


@register("sum", precision="full", rows_independent=along_axes, padded_form=_over_real_rows(_sum))
def reduce_sum(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return _sum(x, checked_axes(x, axes), keepdims=keepdim)


@register("mean", precision="full", rows_independent=along_axes, padded_form=_over_real_rows(jnp.mean))
def reduce_mean(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    chosen = checked_axes(x, axes)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.mean(x, chosen, keepdims=keepdim)
    total = jnp.sum(x, chosen, jnp.promote_types(x.dtype, jnp.float32), keepdims=keepdim)
    count = x.size if chosen is None else math.prod(x.shape[axis] for axis in chosen)
    return quotient(total, count).astype(x.dtype)


@register("prod", precision="full", rows_independent=along_axes)
def reduce_prod(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.prod(x, checked_axes(x, axes), keepdims=keepdim, promote_integers=False)


@register("amax", rows_independent=along_axes)
def reduce_amax(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.max(settled(x), checked_axes(x, axes), keepdims=keepdim)


@register("amin", rows_independent=along_axes)
def reduce_amin(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.min(settled(x), checked_axes(x, axes), keepdims=keepdim)


@register("all", differentiable=False, rows_independent=along_axes, padded_form=_over_real_rows(jnp.all))
def reduce_all(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.all(x, checked_axes(x, axes), keepdims=keepdim)


@register("any", differentiable=False, rows_independent=along_axes, padded_form=_over_real_rows(jnp.any))
def reduce_any(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jnp.any(x, checked_axes(x, axes), keepdims=keepdim)


@register("logsumexp", precision="full", rows_independent=along_axes)
def logsumexp(x: Array, *, axes: Axes, keepdim: bool) -> Array:
    return jax.nn.logsumexp(x, checked_axes(x, axes), keepdims=keepdim)


@register("variance", precision="full", rows_independent=along_axes)
def variance(x: Array, *, axes: Axes, keepdim: bool, correction: float) -> Array:
    return jnp.var(x, checked_axes(x, axes), ddof=correction, keepdims=keepdim)  # type: ignore[arg-type]


def _position(find: Callable[..., Array], x: Array, axis: int | None, keepdim: bool, dtype: str) -> Array:
    axes = checked_axes(x, None if axis is None else (axis,))
    # An int32 index, since XLA's argmax is built after tracing, when a caller's jit may have x64 off again.
    found = find(x.ravel() if axes is None else x, 0 if axes is None else axes[0], jnp.int32)
    found = found.astype(numpy_dtype(dtype))
    return jnp.expand_dims(found, axes or range(x.ndim)) if keepdim else found


@register("argmax", differentiable=False, rows_independent=along_axis)
def argmax(x: Array, *, axis: int | None, keepdim: bool, dtype: str) -> Array:
    return _position(lax.argmax, x, axis, keepdim, dtype)


@register("argmin", differentiable=False, rows_independent=along_axis)
def argmin(x: Array, *, axis: int | None, keepdim: bool, dtype: str) -> Array:
    return _position(lax.argmin, x, axis, keepdim, dtype)


@register("equal_all", differentiable=False)
def equal_all(x: Array, y: Array) -> Array:
    return jnp.array_equal(x, y) if are_equal(x.shape, y.shape) else jnp.array(False)


@register("sum_like", precision="full")
def sum_like(x: Array, target: Array) -> Array:
    if jnp.broadcast_shapes(x.shape, target.shape) != x.shape:
        raise ValueError("the target's shape must broadcast to that of the input.")
    padded = (1,) * (x.ndim - target.ndim) + target.shape
    return jnp.sum(x, [axis for axis, size in enumerate(padded) if size == 1], x.dtype).reshape(target.shape)
