"""Dense layers, normalisation and recurrent cells."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control, formulas
from dualmode.formats.export.rules.elementwise import sigmoid, tanh
from dualmode.formats.export.rules.reductions import widened
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Dims, Value, building, constant, elementwise
from dualmode.ops.recurrence import CELLS


def turned(x: Value) -> Value:
    """With its last two axes swapped."""
    return ops.move_axes(x, [-1], [-2]) if x.ndim > 1 else x


@writes("matmul", "bmm")
def matmul(x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    x, y = (ops.cast(each, np.promote_types(x.dtype, y.dtype)) for each in (x, y))
    return ops.matmul(turned(x) if transpose_x else x, turned(y) if transpose_y else y)


@writes("linear")
def _linear(x: Value, weight: Value, *bias: Value) -> Value:
    return sum(bias, ops.matmul(x, weight))


def _standardized(x: Value, axes: Iterable[int], epsilon: float, centered: bool = True) -> Value:
    """In the form that runtimes recognise and fuse."""
    x = x - ops.reduced("Mean", x, axes, True) if centered else x
    return x / formulas.sqrt(ops.reduced("Mean", elementwise("Pow", x, 2), axes, True) + epsilon)


def with_affine(y: Value, affine: Sequence[Value], scaled: bool, shape: Sequence[Dim]) -> Value:
    for position, part in enumerate(affine):
        part = ops.reshape(ops.cast(part, y.dtype), shape)
        y = y * part if scaled and position == 0 else y + part
    return y


@writes("batch_norm")
def _batch_norm(
    x: Value, *state: Value, training: bool, momentum: float, epsilon: float, channels_last: bool
) -> Value | tuple[Value, ...]:
    wide, axis = widened(x), x.ndim - 1 if channels_last else 1
    scale, bias, mean, variance = (ops.along(ops.cast(each, wide.dtype), 0, x.ndim - axis) for each in state)
    statistics = state[2:]
    if training:  # the new statistics are refused only if something keeps them
        axes = [at for at in range(x.ndim) if at != axis]
        mean = ops.reduced("Mean", wide, axes, True)
        variance = ops.reduced("Mean", (wide - mean) ** 2, axes, True)
        pairs = zip(statistics, (mean, variance), strict=True)
        statistics = tuple(old * momentum + ops.cast(ops.ravel(new), old.dtype) * (1 - momentum) for old, new in pairs)
    return ops.cast((wide - mean) * (scale / formulas.sqrt(variance + epsilon)) + bias, x.dtype), *statistics


@writes("layer_norm")
def _layer_norm(x: Value, *affine: Value, scaled: bool, shape: Dims, epsilon: float, centered: bool) -> Value:
    y = _standardized(widened(x), range(-len(shape), 0), epsilon, centered)
    return ops.cast(with_affine(y, affine, scaled, shape), x.dtype)


@writes("group_norm")
def group_norm(
    x: Value, *affine: Value, scaled: bool, groups: int | None, epsilon: float, channels_last: bool, by: Any = None
) -> Value:
    """`by` standardises the last axis of [rows, groups, elements]."""
    first = widened(ops.move_axes(x, [-1], [1]) if channels_last else x)
    rows, channels, *space = ops.sizes(first)
    count = channels if groups is None else groups
    grouped = ops.reshape(first, [rows, count, ops.product([channels // count, *space])])
    y = ops.reshape(by(grouped) if by else _standardized(grouped, [2], epsilon), ops.sizes(first))
    y = ops.cast(with_affine(y, affine, scaled, [channels, *[1] * len(space)]), x.dtype)
    return ops.move_axes(y, [1], [-1]) if channels_last else y


@writes("valid_steps", checks=True)
def _valid_steps(lengths: Value, *, steps: Dim) -> Value:
    lengths = ops.cast(lengths, np.int64)
    control.require((lengths >= 0) & (lengths <= steps), "a sequence's length does not fit in the time steps")
    return ops.unsqueeze(ops.arange(steps), [1]) < lengths


def _times(x: Value, weight: Value) -> Value:
    is_kept = weight.known is None or building.get().keeps_weights
    return ops.matmul(x, turned(weight) if is_kept else constant(np.asarray(weight.known).T))


def next_states(cell: str, projected: Value, states: Sequence[Value], weights: Sequence[Value]) -> list[Value]:
    """`weights` are those of the op."""
    _, weight_hh, _, bias_hh, *projection = weights
    from_state, gates = _times(states[0], weight_hh) + bias_hh, CELLS[cell][1]
    width = ops.size(weight_hh, 0) // gates

    def parts(x: Value) -> list[Value]:
        return [ops.span(x, -1, width * at, width) for at in range(gates)]

    if cell == "gru":
        (x_reset, x_update, x_new), (h_reset, h_update, h_new) = parts(projected), parts(from_state)
        candidate = tanh(x_new + sigmoid(x_reset + h_reset) * h_new)
        new = [(states[0] - candidate) * sigmoid(x_update + h_update) + candidate]
    elif cell == "lstm":
        entry, forget, candidate, out = parts(projected + from_state)
        memory = sigmoid(forget) * states[1] + sigmoid(entry) * tanh(candidate)
        new = [sigmoid(out) * tanh(memory), memory]
    else:
        new = [tanh(projected + from_state) if cell == "tanh" else ops.maximum(projected + from_state, 0)]
    return [ops.matmul(new[0], *projection) if projection else new[0], *new[1:]]


@writes("recurrent_step")
def recurrent_step(x: Value, *operands: Value, cell: str) -> list[Value]:
    states, weights = operands[: CELLS[cell][2]], operands[CELLS[cell][2] :]
    return next_states(cell, _times(x, weights[0]) + weights[2], states, weights)


@writes("recurrence")
def _recurrence(x: Value, *operands: Value, cell: str, reverse: bool, masked: bool) -> list[Value]:
    count = CELLS[cell][2]
    mask, first, weights = operands[:masked], operands[masked : masked + count], operands[masked + count :]

    def step(*values: Value) -> list[Value]:
        states, (projected, *valid) = values[:count], values[count:]
        new = next_states(cell, projected, states, weights)
        held = [
            ops.where(ops.unsqueeze(valid[0], [1]), *pair) if valid else pair[0]
            for pair in zip(new, states, strict=True)
        ]
        return [*held, new[0]]

    scanned = [ops.flip(each, [0] * reverse) for each in (_times(x, weights[0]) + weights[2], *mask)]
    *last, outputs = control.scan(ops.size(x, 0), first, scanned, step)
    return [ops.flip(outputs, [0] * reverse), *last]
