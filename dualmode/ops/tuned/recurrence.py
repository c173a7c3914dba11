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


def _scan_with_history(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Array | None
) -> Any:
    weight, bias = weights
    # Except in a GRU, the two parts of the gates are only added, so only their sum is kept.
    is_summed = cell != "gru"
    projected = projected + bias if is_summed else projected

    def advance(states: States, inputs: tuple[Array, Array | None]) -> Any:
        from_input, valid = inputs
        gates = lax.optimization_barrier(products.transposed(states[0], weight) + (from_input if is_summed else bias))
        new = _update(cell, [gates] if is_summed else [from_input, gates], states)
        return held(valid, new, states), (new[0], gates, states)

    last, (outputs, gates, earlier) = loops.scan(advance, first, (projected, mask), reverse=reverse)
    return (outputs, *last), ([gates] if is_summed else [projected, gates], earlier, weight, mask)


def _update(cell: str, gates: list[Array], states: States) -> States:
    return CELLS[cell][0](gates[0], gates[1] if gates[1:] else jnp.zeros((), gates[0].dtype), states)


def _scan_pullback(products: Products, cell: str, reverse: bool, history: Any, cotangents: States) -> Any:
    """The derived gradient would add to the weights' at every step. Here that is one product after the loop."""
    gates, earlier, weight, mask = history
    backwards = lax.optimization_barrier(weight.T)  # or XLA transposes it again at every step

    def retreat(seeds: States, inputs: Any) -> Any:
        gates, states, valid, output_seed = inputs

        def update(gates: list[Array], states: States) -> tuple[States, Array]:
            new = _update(cell, gates, states)
            return held(valid, new, states), new[0]

        for_gates, (hidden, *others) = jax.vjp(update, gates, states)[1]((seeds, output_seed))
        return (hidden + products.transposed(for_gates[-1], backwards), *others), for_gates

    inputs = gates, earlier, mask, cotangents[0]
    for_first, stacked = loops.scan(retreat, tuple(cotangents[1:]), inputs, reverse=not reverse)
    return stacked[0], for_first, (products.gram(stacked[-1], earlier[0]), stacked[-1].sum((0, 1))), None


def _scan(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Array | None
) -> States:
    if not weights[2:]:
        return _scan_with_history(products, cell, reverse, projected, first, weights, mask)[0]
    recurrent = lax.optimization_barrier(weights[0].T)
    return scan_steps(products, cell, reverse, projected, first, (recurrent, *weights[1:]), mask)


_scan_without_projection = jax.custom_vjp(_scan, nondiff_argnums=(0, 1, 2))
_scan_without_projection.defvjp(_scan_with_history, _scan_pullback)


def _any_scan(
    products: Products, cell: str, reverse: bool, projected: Array, first: States, weights: Weights, mask: Array | None
) -> States:
    return (_scan if weights[2:] else _scan_without_projection)(
        products, cell, reverse, projected, first, weights, mask
    )


recurrent_step.tunes("cpu")(functools.partial(recurrent_step_by, ON_CPU))
recurrence.tunes("cpu")(functools.partial(recurrence_by, ON_CPU, _any_scan))
for _platform in ("gpu", "numpy"):
    recurrence.tunes(_platform)(functools.partial(recurrence_by, PLAIN, _any_scan))
