"""Primitives that move elements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from dualmode.formats.export import basics as ops
from dualmode.formats.export import running
from dualmode.formats.export.primitives.table import dim, dims, primitive
from dualmode.formats.export.rules import shaping
from dualmode.formats.export.values import Operand, Value
from dualmode.runtime.interpreter.equations import Term


@primitive("broadcast_in_dim")
def _broadcast(x: Value, *, broadcast_dimensions: Sequence[int], result: Term) -> Value:
    added = [axis for axis in range(len(result.shape)) if axis not in broadcast_dimensions]
    return ops.expand(ops.unsqueeze(x, added), dims(result.shape))


@primitive("reshape")
def _reshape(x: Value, *, dimensions: Sequence[int] | None, result: Term) -> Value:
    return ops.reshape(x if dimensions is None else ops.transpose(x, dimensions), dims(result.shape))


@primitive("squeeze")
def _squeeze(x: Value, *, dimensions: Sequence[int]) -> Value:
    return ops.squeeze(x, dimensions)


@primitive("transpose")
def _transpose(x: Value, *, permutation: Sequence[int]) -> Value:
    return ops.transpose(x, permutation)


@primitive("rev")
def _reverse(x: Value, *, dimensions: Sequence[int]) -> Value:
    return ops.flip(x, dimensions)


@primitive("concatenate")
def _concatenate(*xs: Value, dimension: int) -> Value:
    return ops.concat(xs, dimension)


@primitive("stack")
def _stack(*xs: Value, axis: int) -> Value:
    return ops.stack(xs, axis)


@primitive("unstack")
def _unstack(x: Value, *, axis: int) -> list[Value]:
    return [ops.gather(x, at, axis) for at in range(ops.size(x, axis))]


@primitive("split")
def _split(x: Value, *, sizes: Sequence[object], axis: int) -> list[Value]:
    starts = itertools.accumulate(dims(sizes), initial=0)
    return [ops.span(x, axis, start, length) for start, length in zip(starts, dims(sizes), strict=False)]


@primitive("tile")
def _tile(x: Value, *, reps: Sequence[object]) -> Value:
    return shaping.tile(x, times=tuple(dims(reps)))


@primitive("slice")
def _slice(
    x: Value, *, start_indices: Sequence[object], limit_indices: Sequence[object], strides: Sequence[int]
) -> Value:
    spans = zip(dims(start_indices), dims(limit_indices), strides or [1] * x.ndim, strict=True)
    return ops.sliced(x, {at: each for at, each in enumerate(spans) if each != (0, ops.size(x, at), 1)})


@primitive("iota")
def _iota(*, dimension: int, result: Term) -> Value:
    numbers = ops.arange(dim(result.shape[dimension]), result.dtype)
    return ops.expand(ops.along(numbers, dimension, len(result.shape)), dims(result.shape))


def spread(x: Value, axis: int, gap: int, number: Operand) -> Value:
    """With `gap` copies of `number` between neighbours."""
    if not gap:
        return x
    shape, amounts = ops.sizes(x), [(0, gap * (at == axis + 1)) for at in range(x.ndim + 1)]
    shape[axis] = shape[axis] * (gap + 1)
    return ops.sliced(ops.reshape(ops.pad(ops.unsqueeze(x, [axis + 1]), amounts, number), shape), {axis: (0, -gap, 1)})


@primitive("pad")
def _pad(x: Value, number: Value, *, padding_config: Sequence[tuple[object, object, int]]) -> Value:
    for axis, (_, _, gap) in enumerate(padding_config):
        x = spread(x, axis, gap, number)
    return ops.pad(x, [(dim(before), dim(after)) for before, after, _ in padding_config], number)


@primitive("sort")
def _sort(*xs: Value, dimension: int, num_keys: int) -> list[Value]:
    positions = running.order_by(xs[:num_keys], dimension)
    return [ops.take_along(x, positions, dimension) for x in xs]


@primitive("top_k")
def _top_k(x: Value, *, k: object, axis: int = -1) -> list[Value]:
    positions = ops.order(x, axis, descending=True, count=dim(k))
    return [ops.take_along(x, positions, axis), ops.cast(positions, "int32")]
