"""Recurrent layers whose gradient leaves the weights' part until after the loop."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops import loops
from dualmode.ops.products import PLAIN, Products
from dualmode.ops.recurrence import (
    CELLS,
    States,
    Weights,
    held,
    recurrence,
    recurrence_by,
    recurrent_step,
    recurrent_step_by,
    scan_steps,
)
from dualmode.ops.tuned.products import ON_CPU


def _scan(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Any
) -> States:
    recurrent = lax.optimization_barrier(weights[0].T)  # or XLA transposes it again at every step
    return scan_steps(products, cell, reverse, projected, first, (recurrent, *weights[1:]), mask)


def _scan_with_history(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Any
) -> Any:
    recurrent = lax.optimization_barrier(weights[0].T)

    def advance(states: States, inputs: tuple[Array, Array | None]) -> Any:
        from_state = jnp.matmul(states[0], recurrent) + weights[1]
        new = CELLS[cell][0](inputs[0], from_state, states)
        return held(inputs[1], new, states), (new[0], from_state, states)

    last, (outputs, from_states, earlier) = loops.scan(advance, first, (projected, mask), reverse=reverse)
    return (outputs, *last), (projected, from_states, earlier, weights[0], mask)


def _scan_pullback(products: Products, cell: str, reverse: bool, history: Any, cotangents: States) -> Any:
    """The derived gradient would add to the weights' at every step. Here that is one product after the loop."""
    projected, from_states, earlier, weight, mask = history

    def retreat(seeds: States, inputs: Any) -> Any:
        from_input, from_state, states, valid, output_seed = inputs

        def update(from_input: Array, from_state: Array, states: States) -> Any:
            new = CELLS[cell][0](from_input, from_state, states)
            return held(valid, new, states), new[0]

        for_input, for_state, (hidden, *others) = jax.vjp(update, from_input, from_state, states)[1](
            (seeds, output_seed)
        )
        # Except in a GRU, the two are only added.
        return (hidden + jnp.matmul(for_state, weight), *others), (for_input, for_state)[cell != "gru" :]

    inputs = projected, from_states, earlier, mask, cotangents[0]
    for_first, stacked = loops.scan(retreat, tuple(cotangents[1:]), inputs, reverse=not reverse)
    return stacked[0], for_first, (products.gram(stacked[-1], earlier[0]), stacked[-1].sum((0, 1))), None


_scan_without_projection = jax.custom_vjp(_scan, nondiff_argnums=(0, 1, 2))
_scan_without_projection.defvjp(_scan_with_history, _scan_pullback)


def _any_scan(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Any
) -> States:
    return (_scan if weights[2:] else _scan_without_projection)(
        products, cell, reverse, projected, first, weights, mask
    )


recurrent_step.tunes("cpu")(functools.partial(recurrent_step_by, ON_CPU))
recurrence.tunes("cpu")(functools.partial(recurrence_by, ON_CPU, _any_scan))
for _platform in ("gpu", "numpy"):
    recurrence.tunes(_platform)(functools.partial(recurrence_by, PLAIN, _any_scan))
