"""Optimizer steps that update their slots in place."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops import updates

if TYPE_CHECKING:
    from dualmode.ir.lowering import Stage


def _stored(stage: Stage, slots: tuple[Array, ...], updated: tuple[Array, ...]) -> tuple[Array, ...]:
    """The slots' final values. Unless the step is computed from these, XLA copies each old slot to keep it."""
    if stage.earlier is not None:
        updated = tuple(jnp.where(stage.earlier[0] != 0, old, new) for old, new in zip(slots, updated, strict=True))
    updated = lax.optimization_barrier(updated)
    for new, old in zip(updated, slots, strict=True):
        stage.spare(new, old)
    return updated


updates.momentum.tunes("cpu", "gpu")(updates.storing(_stored, updates.momentum_rule))
updates.adam.tunes("cpu", "gpu")(updates.storing(_stored, updates.adam_rule))
