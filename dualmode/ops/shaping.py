"""Ops that rearrange elements without changing them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.foundation.dtypes import numpy_dtype
from dualmode.foundation.sizes import at_least, describe, is_unknown
from dualmode.ops.registry import Operand, register
from dualmode.ops.row_rules import along_axes, along_axis, avoids_rows, first_alone


def _reshaped(old: tuple[Any, ...], shape: tuple[Any, ...]) -> list[Any]:
    """Resolve 0 (copy that size) and -1 (whatever is left). None where unknown sizes hide the answer."""
    fixed = {axis: size for axis, size in enumerate(shape) if not is_unknown(size)}
    if list(fixed.values()).count(-1) > 1 or any(size < -1 for size in fixed.values()):
        raise ValueError(f"a shape may have one -1 and no other negative size, unlike {describe(shape)}.")
    total = math.prod(old)
    new = list(shape)
    if total == 0 and (sizes := _filled_when_empty(old, shape)) is not None:
        return sizes
    if (
        total != 0
        or -1 in fixed.values()
        or math.prod(new) != 0
        or (len(shape) <= len(old) and _copies_fit(old, shape))
    ):
        for axis in [axis for axis, size in fixed.items() if size == 0]:
            if axis >= len(old):
                raise ValueError(f"the 0 at position {axis} of {describe(shape)} has no size to copy.")
            new[axis] = old[axis]
    for axis in [axis for axis, size in fixed.items() if size == -1]:
        rest = math.prod(new[:axis] + new[axis + 1 :])
        if is_unknown(total) or is_unknown(rest):
            new[axis] = total // rest if total % rest == 0 else None
            return new
        new[axis] = total // rest if rest else (_filled_when_empty(old, new) or [0] * len(new))[axis]
    if not is_unknown(total) and not is_unknown(math.prod(new)) and math.prod(new) != total:
        raise ValueError(f"cannot reshape {total} elements to {describe(shape)}.")
    return new


def _filled_when_empty(old: Sequence[Any], shape: Sequence[Any]) -> list[Any] | None:
    """As in Paddle, -1 takes what is left of an empty tensor once its zeros and as many in `shape` are set aside."""
    if -1 not in shape or list(shape).count(0) != list(old).count(0):
        return None
    total, rest = (math.prod(size for size in sizes if size not in (0, -1)) for sizes in (old, shape))
    return None if total % rest != 0 else [total // rest if size == -1 else size for size in shape]


def _copies_fit(old: tuple[Any, ...], shape: tuple[Any, ...]) -> bool:
    """For an empty tensor, a 0 is a real size unless copying keeps the result empty."""
    return any(size == 0 and old[axis] == 0 for axis, size in enumerate(shape))


def _reshapes_by_row(x: Operand, *, shape: object) -> bool:
    """The first size may stand for the batch in any way, so long as the rest account for exactly one row."""
    if not x.has_rows or not isinstance(shape, tuple) or not shape or (type(shape[0]) is int and shape[0] > 0):
        return False
    rest = [x.shape[axis] if size == 0 and axis < len(x.shape) else size for axis, size in enumerate(shape)][1:]
    if shape[0] in (0, None):
        return True
    return shape[0] == -1 and all(type(size) is int for size in rest) and math.prod(rest) == math.prod(x.shape[1:])


@register("reshape", is_view=True, only_reshapes=True, rows_independent=_reshapes_by_row, rows_attr="shape")
def reshape(x: Array, *, shape: tuple[int, ...]) -> Array:
    new = _reshaped(x.shape, shape)
    # JAX does not compare symbolic totals.
    if not (at_least(math.prod(new), x.size) and at_least(x.size, math.prod(new))):
        raise ValueError(f"cannot reshape {describe(x.shape)} to {describe(shape)}.")
    return x.reshape(new)


reshape.infers(lambda x, *, shape: [(_reshaped(x.shape, shape), x.dtype)])
reshape.folds(reshape.kernel)


def _flattens_by_row(x: Operand, *, start: object, stop: object) -> bool:
    return avoids_rows([start], len(x.shape)) or start == stop


@register("flatten", is_view=True, only_reshapes=True, rows_independent=_flattens_by_row)
def flatten(x: Array, *, start: int, stop: int) -> Array:
    shape = x.shape or (1,)
    start, stop = normalize_axis_index(start, len(shape)), normalize_axis_index(stop, len(shape))
    if start > stop:
        raise ValueError("the first axis to flatten comes after the last.")
    return x.reshape((*shape[:start], math.prod(shape[start : stop + 1]), *shape[stop + 1 :]))


flatten.folds(flatten.kernel)


@register("squeeze", is_view=True, only_reshapes=True, rows_independent=along_axes)
def squeeze(x: Array, *, axes: tuple[int, ...] | None) -> Array:
    """Axes whose size is not 1 stay."""
    chosen = range(x.ndim) if axes is None else [normalize_axis_index(axis, max(x.ndim, 1)) for axis in axes]
    return x.reshape([size for axis, size in enumerate(x.shape) if not (axis in chosen and size == 1)])


squeeze.folds(squeeze.kernel)


def _unsqueezes_by_row(x: Operand, *, axes: Sequence[object]) -> bool:
    return all(type(at) is int and (at > 0 or -len(x.shape) <= at < 0) for at in axes)


@register("unsqueeze", is_view=True, only_reshapes=True, rows_independent=_unsqueezes_by_row)
def unsqueeze(x: Array, *, axes: tuple[int, ...]) -> Array:
    """The axes are inserted one after another."""
    shape = list(x.shape)
    for axis in axes:
        shape.insert(normalize_axis_index(axis, len(shape) + 1), 1)
    return x.reshape(shape)


unsqueeze.folds(unsqueeze.kernel)


@register("transpose", is_view=True, rows_independent=lambda x, *, perm: perm[0] == 0)
def transpose(x: Array, *, perm: tuple[int, ...]) -> Array:
    return jnp.transpose(x, perm)


@register("move_axes", is_view=True)
def move_axes(x: Array, *, source: tuple[int, ...], destination: tuple[int, ...]) -> Array:
    return jnp.moveaxis(x, source, destination)


@register("diagonal", is_view=True)
def diagonal(x: Array, *, offset: int, axes: tuple[int, int]) -> Array:
    return jnp.diagonal(x, offset, *axes)


@register("flip", rows_independent=along_axes)
def flip(x: Array, *, axes: tuple[int, ...]) -> Array:
    return lax.rev(x, sorted({normalize_axis_index(axis, x.ndim) for axis in axes})) if x.ndim else x


flip.folds(lambda x, *, axes: np.flip(x, tuple({axis % x.ndim for axis in axes})) if x.ndim else x)


@register("roll")
def roll(x: Array, *, shifts: tuple[int, ...], axes: tuple[int, ...] | None) -> Array:
    """Without `axes`, rolls the flattened tensor."""
    if len(shifts) != (1 if axes is None else len(axes)):
        raise ValueError("there must be one shift for each axis.")
    return jnp.roll(x, shifts, axes)


roll.infers(lambda x, **attrs: [(x.shape, x.dtype)])


@register("reinterpret", differentiable=False)
def reinterpret(x: Array, *, dtype: str) -> Array:
    """The same bytes as another dtype. The last axis grows or shrinks to fit."""
    return x.view(numpy_dtype(dtype))


@register("concat", rows_independent=along_axis)
def concat(*xs: Array, axis: int) -> Array:
    return jnp.concatenate(xs, axis)


concat.folds(lambda *xs, axis: np.concatenate(xs, axis))


def _stacks_by_row(*xs: Operand, axis: object) -> bool:
    return all(x.has_rows and avoids_rows([axis], len(x.shape) + 1) for x in xs)


@register("stack", rows_independent=_stacks_by_row)
def stack(*xs: Array, axis: int) -> Array:
    return jnp.stack(xs, axis)


stack.folds(lambda *xs, axis: np.stack(xs, axis))


def as_subscript(index: tuple[object, ...]) -> tuple[Any, ...]:
    return tuple(slice(*item) if isinstance(item, tuple) else Ellipsis if item == "..." else item for item in index)


def _check_positions(shape: tuple[Any, ...], index: tuple[Any, ...]) -> None:
    """NumPy's range check, for sizes that NumPy cannot take."""
    items = [item for item in index if item is not None]
    split = next((at for at, item in enumerate(items) if isinstance(item, str)), len(items))
    before, after = zip(items[:split], shape, strict=False), zip(items[:split:-1], shape[::-1], strict=False)
    for item, size in (*before, *after):
        if not isinstance(item, tuple) and not (at_least(size - 1, item) and at_least(item, -size)):
            raise IndexError(f"index {item} is out of bounds for an axis with size {size}")


def _subscripts_by_row(x: Operand, *, index: tuple[object, ...]) -> bool:
    if index[:1] == ("...",):
        return sum(item is not None for item in index[1:]) < len(x.shape)
    return not index or index[0] in ((None, None, None), (None, None, 1), (0, None, None), (0, None, 1))


@register("subscript", is_view=True, rows_independent=_subscripts_by_row)
def subscript(x: Array, *, index: tuple[object, ...]) -> Array:
    """Basic indexing. Each item is an integer, None, "..." or `(start, stop, step)`."""
    if any(map(is_unknown, x.shape)):
        _check_positions(x.shape, index)
    else:
        np.broadcast_to(0, x.shape)[as_subscript(index)]  # raises where JAX would clamp
    return x[as_subscript(index)]


subscript.folds(lambda x, *, index: x[as_subscript(index)])


def _slices_by_row(x: Operand, *starts: Operand, axes: Sequence[object], lengths: Sequence[object]) -> bool:
    return first_alone(x, *starts) and along_axes(x, axes=axes)


@register("window", is_view=True, rows_independent=_slices_by_row)
def window(x: Array, *starts: Array, axes: tuple[int, ...], lengths: tuple[int | None, ...]) -> Array:
    """A slice known to be in range. A length of None drops the axis.

    Its starts are operands, so that a loop over `x[i]` compiles once and not for every `i`.
    """
    for start, axis, length in zip(starts, axes, lengths, strict=True):
        x = lax.dynamic_slice_in_dim(x, start, 1 if length is None else length, axis, allow_negative_indices=False)
    return lax.squeeze(x, [axis for axis, length in zip(axes, lengths, strict=True) if length is None])


@window.folds
def _window_of_sizes(
    x: np.ndarray, *starts: np.ndarray, axes: Sequence[int], lengths: Sequence[int | None]
) -> np.ndarray:
    index: list[int | slice] = [slice(None)] * x.ndim
    for start, axis, length in zip(starts, axes, lengths, strict=True):
        index[axis] = start.item() if length is None else slice(start.item(), start.item() + length)
    return x[tuple(index)]
