"""Ordering work that XLA would otherwise merge with earlier work."""

from __future__ import annotations

from jax import Array, lax

from dualmode.ops.registry import Op


def _after(*operands: Array) -> tuple[Array, ...]:
    return lax.optimization_barrier(operands)


#: Its operands, none of which is ready before all are. It is not in the registry, since no file may name it.
after = Op("after", _after, differentiable=False, precision="kept")
