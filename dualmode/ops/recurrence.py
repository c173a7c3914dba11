"""Recurrent cells, for one step and for a whole sequence."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from dualmode.ops import loops
from dualmode.ops.products import PLAIN, Products
from dualmode.ops.registry import Fault, Kernel, register

States = tuple[Array, ...]
#: weight_hh, bias_hh, and any output projection.
Weights = tuple[Array, ...]


def _lstm(from_input: Array, from_state: Array, states: States) -> States:
    entry, forget, candidate, out = jnp.split(from_input + from_state, 4, axis=-1)
    memory = jax.nn.sigmoid(forget) * states[1] + jax.nn.sigmoid(entry) * jnp.tanh(candidate)
    return jax.nn.sigmoid(out) * jnp.tanh(memory), memory


def _gru(from_input: Array, from_state: Array, states: States) -> States:
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    candidate = jnp.tanh(x_new + jax.nn.sigmoid(x_reset + h_reset) * h_new)
    return ((states[0] - candidate) * jax.nn.sigmoid(x_update + h_update) + candidate,)


#: For each kind of cell: its update, and its numbers of gates and of states.
CELLS: dict[str, tuple[Callable[[Array, Array, States], States], int, int]] = {
    "tanh": (lambda x, h, states: (jnp.tanh(x + h),), 1, 1),
    "relu": (lambda x, h, states: (jax.nn.relu(x + h),), 1, 1),
    "gru": (_gru, 3, 1),
    "lstm": (_lstm, 4, 2),
}


def _prepare(products: Products, x: Array, operands: Sequence[Array], cell: str) -> tuple[Array, States, Weights]:
    """The projected input, the first states, and the weights of a step."""
    _, gates, count = CELLS[cell]
    states, (weight_ih, weight_hh, bias_ih, bias_hh, *projection) = tuple(operands[:count]), operands[count:]
    if x.shape[-1] != weight_ih.shape[1]:
        raise ValueError(f"the last axis of the input must have size {weight_ih.shape[1]}, the layer's input_size.")
    for each, width in zip(states, (weight_hh.shape[1], weight_hh.shape[0] // gates), strict=False):
        if each.shape != (x.shape[-2], width):
            raise ValueError(f"a state must be [batch, size], here {[x.shape[-2], width]}, not {list(each.shape)}.")
    if any(each.dtype != weight_ih.dtype for each in (x, *states)):
        raise TypeError(f"input and states must have the weights' dtype. Convert with astype('{weight_ih.dtype}').")
    return products.transposed(x, weight_ih) + bias_ih, states, (weight_hh, bias_hh, *projection)


def _step(
    products: Products, cell: str, states: States, projected: Array, from_state: Array, weights: Weights
) -> States:
    hidden, *others = CELLS[cell][0](projected, from_state + weights[1], states)
    return (products.straight(hidden, weights[2]) if weights[2:] else hidden, *others)


def held(valid: Array | None, new: States, old: States) -> States:
    return new if valid is None else tuple(jnp.where(valid[:, None], *pair) for pair in zip(new, old, strict=True))


def scan_steps(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Array | None
) -> States:
    """Here `weights` start with the transpose of weight_hh."""

    def advance(states: States, inputs: tuple[Array, Array | None]) -> tuple[States, Array]:
        new = _step(products, cell, states, inputs[0], products.straight(states[0], weights[0]), weights)
        return held(inputs[1], new, states), new[0]

    last, outputs = loops.scan(advance, first, (projected, mask), reverse=reverse)
    return outputs, *last


def _scan(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Array | None
) -> States:
    return scan_steps(products, cell, reverse, projected, first, (weights[0].T, *weights[1:]), mask)


@register("recurrent_step", precision="full")
def recurrent_step(x: Array, *operands: Array, cell: str) -> States:
    """The next states. `operands` are the states, weight_ih, weight_hh, bias_ih, bias_hh and any output projection."""
    return recurrent_step_by(PLAIN, x, *operands, cell=cell)


def recurrent_step_by(products: Products, x: Array, *operands: Array, cell: str) -> States:
    if x.ndim != 2:
        raise ValueError("the input of a cell must be [batch, input_size].")
    projected, states, weights = _prepare(products, x, operands, cell)
    return _step(products, cell, states, projected, products.transposed(states[0], weights[0]), weights)


@register("recurrence", precision="full")
def recurrence(x: Array, *operands: Array, cell: str, reverse: bool, masked: bool) -> States:
    """The outputs for a time-major `x`, then the last states. `operands` are those of `recurrent_step`.

    If `masked`, a boolean [time, batch] comes before them, and the states stand still where it is False.
    """
    return recurrence_by(PLAIN, _scan, x, *operands, cell=cell, reverse=reverse, masked=masked)


def recurrence_by(
    products: Products, scan: Kernel, x: Array, *operands: Array, cell: str, reverse: bool, masked: bool
) -> States:
    if x.ndim != 3:
        raise ValueError("the input must have three axes: batch, time and features.")
    mask, operands = (operands[0], operands[1:]) if masked else (None, operands)
    if mask is not None and mask.shape != x.shape[:2]:
        raise ValueError("sequence_length must hold one length for each sequence of the batch.")
    projected, first, weights = _prepare(products, x, operands, cell)
    return scan(products, cell, reverse, projected, first, weights, mask)


@register("valid_steps", differentiable=False)
def valid_steps(lengths: Array, *, steps: int) -> Array:
    """A boolean [time, batch] that is True within each sequence."""
    if lengths.ndim != 1 or not jnp.issubdtype(lengths.dtype, jnp.integer):
        raise ValueError("the lengths must be one integer for each sequence of the batch.")
    return jnp.arange(steps)[:, None] < lengths


@valid_steps.checks
def _lengths_fit(lengths: Array, *, steps: int) -> Fault:
    return Fault((lengths < 0) | (lengths > steps), lengths, f"length {{value}} does not fit in {steps} time steps.")
