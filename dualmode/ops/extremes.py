"""Extremes whose gradients survive fusion.

XLA may compute a value anew for each of its consumers, and round each copy differently. Then no element equals the
maximum, and a gradient that looks for one goes astray.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


def settled(x: Array) -> Array:
    """`x`, computed once."""
    return lax.optimization_barrier(x)


def _by_comparing_operands(extreme: Callable[..., Array], wins: Callable[..., Array]) -> Callable[[Any, Any], Array]:
    function = jax.custom_jvp(extreme)

    @function.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
        (x, y), (for_x, for_y) = primals, tangents
        return function(x, y), jnp.where(x == y, (for_x + for_y) / 2, jnp.where(wins(x, y), for_x, for_y))

    def call(x: Any, y: Any) -> Array:
        dtype = jnp.result_type(x, y)
        if not jnp.issubdtype(dtype, jnp.floating):
            return extreme(x, y)
        return function(jnp.asarray(x, dtype), jnp.asarray(y, dtype))

    return call


maximum = _by_comparing_operands(lambda x, y: jnp.maximum(x, y), jnp.greater)
minimum = _by_comparing_operands(lambda x, y: jnp.minimum(x, y), jnp.less)
