"""Arithmetic that XLA cannot rewrite, with no compiler option, so that it holds under a caller's `jax.jit` too.

XLA folds `1 - p + 1e-8` into `1 - p`, divides by multiplying with a reciprocal, and fuses a product with a sum. Each
changes more than the last bit of some results. A select on NaN changes no number, and the compiler cannot see past it.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

_is_needed = contextvars.ContextVar("is_needed", default=True)


@contextlib.contextmanager
def without_a_compiler() -> Iterator[None]:
    """For a trace that will be run as it is written."""
    token = _is_needed.set(False)
    try:
        yield
    finally:
        _is_needed.reset(token)


@jax.custom_jvp
def _sealed(x: Array) -> Array:
    return jnp.where(jnp.isnan(x), np.array(np.nan, x.dtype), x)


_sealed.defjvp(lambda primals, tangents: (_sealed(*primals), tangents[0]))


def sealed(x: Array) -> Array:
    """`x`, as a rounded number whose origin the compiler does not know."""
    return _sealed(x) if _is_needed.get() and jnp.issubdtype(x.dtype, jnp.floating) else x


@jax.custom_jvp
def _quotient(x: Array, y: Array) -> Array:
    if not _is_needed.get():
        return x / y
    # A divisor that depends on the dividend is neither a constant nor a broadcast.
    y = jnp.where(jnp.isnan(x), x, y)
    if x.dtype != jnp.float32 or jax.default_backend() == "cpu":
        return x / y
    return jax.lax.platform_dependent(x, y, cuda=_corrected_quotient, default=jnp.divide)


def _corrected_quotient(x: Array, y: Array) -> Array:
    """XLA's float32 division on CUDA is off by up to two ulps. A fused multiply-add gives the exact remainder."""
    rough = x / y
    excess = (rough * y - x) / y
    return jnp.where(jnp.isfinite(excess) & (excess != 0), rough - excess, rough)


def _quotient_slope(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    """JAX's own rule squares the divisor, which overflows long before the slope does."""
    (x, y), (for_x, for_y) = primals, tangents
    result = _quotient(x, y)
    return result, _total(result, (for_x, lambda: for_x / y), (for_y, lambda: for_y * (-result / y)))


@jax.custom_jvp
def _power(x: Array, y: Array) -> Array:
    return jnp.power(x, y)


def _power_slope(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    """JAX's own rule gives NaN for `x ** 0` at 0."""
    (x, y), (for_x, for_y) = primals, tangents
    result = _power(x, y)
    return result, _total(
        result,
        (for_x, lambda: for_x * (y * _power(x, jnp.where((y == 0) & (x == 0), 1, y) - 1))),
        (for_y, lambda: for_y * (result * jnp.log(jnp.where(x == 0, 1, x)))),
    )


def _total(result: Array, *terms: tuple[Array, Callable[[], Array]]) -> Array:
    """The sum of the terms whose tangent exists. Another's factor may be infinite."""
    first, *others = (term() for tangent, term in terms if not isinstance(tangent, SymbolicZero))
    return jnp.broadcast_to(sum(others, first), result.shape)


_quotient.defjvp(_quotient_slope, symbolic_zeros=True)
_power.defjvp(_power_slope, symbolic_zeros=True)


def quotient(x: Array, y: ArrayLike) -> Array:
    """`x / y`, correctly rounded. `y` is a number, or has the dtype of `x`."""
    return _quotient(x, jnp.asarray(y, x.dtype)) if jnp.issubdtype(x.dtype, jnp.floating) else jnp.true_divide(x, y)


def power(x: Array, y: Array) -> Array:
    return _power(x, y) if jnp.issubdtype(x.dtype, jnp.floating) else jnp.power(x, y)
