"""Extremes whose gradients survive fusion.

XLA may compute a value anew for each of its consumers, and round each copy differently. Then no element equals the
maximum, and a gradient that looks for one goes astray.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from dualmode.ops import loops

_keeps_barriers = contextvars.ContextVar("keeps_barriers", default=True)


@contextlib.contextmanager
def keeping_barriers(is_kept: bool) -> Iterator[None]:
    """Say whether what is traced will be compiled with the option by which the CPU keeps its barriers."""
    token = _keeps_barriers.set(is_kept)
    try:
        yield
    finally:
        _keeps_barriers.reset(token)


def settled(x: Array) -> Array:
    """`x`, computed once."""
    return (
        lax.optimization_barrier(x)
        if _keeps_barriers.get() or not jnp.issubdtype(x.dtype, jnp.floating)
        else _stored(x)
    )


@jax.custom_jvp
def _stored(x: Array) -> Array:
    return lax.platform_dependent(x, cpu=_through_an_idle_loop, default=lax.optimization_barrier)


_stored.defjvp(lambda primals, tangents: (_stored(*primals), tangents[0]))


def _through_an_idle_loop(x: Array) -> Array:
    """Nothing is fused into or out of a loop, and XLA cannot tell that this one never turns."""

    def is_impossible(x: Array) -> Array:
        first = x[(slice(1),) * x.ndim]
        return jnp.any((first < 0) & (first > 0))

    return loops.while_loop(is_impossible, jnp.negative, x)


def _by_comparing_operands(
    extreme: Callable[..., Array], wins: Callable[..., Array]
) -> Callable[[ArrayLike, ArrayLike], Array]:
    function = jax.custom_jvp(extreme)

    @function.defjvp
    def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
        (x, y), (for_x, for_y) = primals, tangents
        return function(x, y), jnp.where(x == y, (for_x + for_y) / 2, jnp.where(wins(x, y), for_x, for_y))

    def call(x: ArrayLike, y: ArrayLike) -> Array:
        dtype = jnp.result_type(x, y)
        if not jnp.issubdtype(dtype, jnp.floating):
            return extreme(x, y)
        return function(jnp.asarray(x, dtype), jnp.asarray(y, dtype))

    return call


maximum = _by_comparing_operands(lambda x, y: jnp.maximum(x, y), jnp.greater)
minimum = _by_comparing_operands(lambda x, y: jnp.minimum(x, y), jnp.less)
