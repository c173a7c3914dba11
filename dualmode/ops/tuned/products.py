"""Matrix products whose gradients suit XLA on the CPU."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from dualmode.foundation.sizes import is_unknown
from dualmode.ops import products

#: Below this many multiplications, making a transpose real costs more than it gains.
_LEAST_WORK = 2**22


def gram(left: Array, right: Array) -> Array:
    """`left.T @ right`, summed over all axes but the last of each."""
    rows = math.prod(left.shape[:-1])
    left, right = left.reshape(rows, left.shape[-1]), right.reshape(rows, right.shape[-1])
    work = left.size * right.shape[1]
    if is_unknown(work) or work < _LEAST_WORK:
        return jnp.matmul(left.T, right)
    # XLA's fast CPU product cannot read its left operand transposed, so the transpose is made real, and by itself.
    return jnp.matmul(lax.optimization_barrier(lax.optimization_barrier(left).T), right)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _times_matrix(x: Array, matrix: Array, is_transposed: bool) -> Array:
    return jnp.matmul(x, matrix.T if is_transposed else matrix)


def _times_matrix_with_residuals(x: Any, matrix: Any, is_transposed: bool) -> Any:
    for_both = () if x.perturbed and matrix.perturbed else None  # a residual's structure is known while tracing
    return _times_matrix(x.value, matrix.value, is_transposed), (x.value, matrix.value, for_both)


def _times_matrix_pullback(is_transposed: bool, residuals: Any, cotangent: Any) -> Any:
    x, matrix, for_both = residuals
    if isinstance(cotangent, SymbolicZero):
        return None, None
    if is_transposed:
        gradients = jnp.matmul(cotangent, matrix), gram(cotangent, x)
    else:
        gradients = jnp.matmul(cotangent, matrix.T), gram(x, cotangent)
    # Once XLA sees that the matrix is read before its gradient is used, it updates the matrix in place with no copy.
    return gradients if for_both is None else lax.optimization_barrier(gradients)


_times_matrix.defvjp(_times_matrix_with_residuals, _times_matrix_pullback, symbolic_zeros=True)


def _is_by_matrix(x: Array, y: Array) -> bool:
    return y.ndim == 2 and x.ndim >= 2 and x.dtype == y.dtype == jnp.float32


def product(x: Array, y: Array) -> Array:
    return _times_matrix(x, y, False) if _is_by_matrix(x, y) else jnp.matmul(x, y)


def product_with_transposed(x: Array, y: Array) -> Array:
    return _times_matrix(x, y, True) if _is_by_matrix(x, y) else jnp.matmul(x, y.mT)


ON_CPU = products.Products(product, product_with_transposed, gram)

products.matmul.tunes("cpu")(functools.partial(products.matmul_by, ON_CPU))
products.linear.tunes("cpu")(functools.partial(products.linear_by, ON_CPU))
