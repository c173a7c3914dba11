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
#: With this many rows for each element of a square as wide as the narrower operand, XLA's other product is the faster.
_TALL = 2
_FEW_ROWS, _LARGE_MATRIX = 128, 2**15


def wide_matmul(x: Array, y: Array) -> Array:
    """At least float32. Asked for that, XLA uses a processor's bfloat16 instructions."""
    return jnp.matmul(x, y, preferred_element_type=jnp.promote_types(x.dtype, jnp.float32))


def gram(left: Array, right: Array) -> Array:
    """`left.mT @ right`, in at least float32."""
    (rows, width), work = left.shape[-2:], left.size * right.shape[-1]
    if is_unknown(work) or work < _LEAST_WORK:
        return wide_matmul(left.mT, right)
    if left.ndim == 2 and left.dtype == jnp.float32 and rows >= _TALL * min(width, right.shape[-1]) ** 2:
        return wide_matmul(left.mT, right)
    if rows * width > 2 * (rows + width) * right.shape[-1]:
        return _transposed_apart(gram(right, left))
    # XLA's fast CPU product cannot read its left operand transposed.
    return wide_matmul(_transposed_apart(left), right)


def _transposed_apart(x: Array) -> Array:
    return lax.optimization_barrier(lax.optimization_barrier(x).mT)


def gram_of_rows(left: Array, right: Array) -> Array:
    """`left.T @ right`, summed over all axes but the last of each."""
    rows = math.prod(left.shape[:-1])
    return gram(left.reshape(rows, left.shape[-1]), right.reshape(rows, right.shape[-1])).astype(left.dtype)


def _times(x: Array, matrix: Array, is_transposed: bool) -> Array:
    rows = math.prod(x.shape[:-1])
    if not is_transposed or is_unknown(rows * matrix.size) or not 1 < rows <= _FEW_ROWS or matrix.size < _LARGE_MATRIX:
        return wide_matmul(x, matrix.T if is_transposed else matrix).astype(x.dtype)
    # XLA packs the right operand on every call, so that should be the small one.
    swapped = lax.optimization_barrier(wide_matmul(matrix, x.reshape(rows, -1).T))
    return lax.optimization_barrier(swapped.T.astype(x.dtype)).reshape(*x.shape[:-1], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _times_matrix(x: Array, matrix: Array, is_transposed: bool) -> Array:
    return _times(x, matrix, is_transposed)


def _times_matrix_with_residuals(x: Any, matrix: Any, is_transposed: bool) -> Any:
    for_both = () if x.perturbed and matrix.perturbed else None  # a residual's structure is known while tracing
    return _times_matrix(x.value, matrix.value, is_transposed), (x.value, matrix.value, for_both)


def _times_matrix_pullback(is_transposed: bool, residuals: Any, cotangent: Any) -> Any:
    x, matrix, for_both = residuals
    if isinstance(cotangent, SymbolicZero):
        return None, None
    for_x = _times(cotangent, matrix, not is_transposed)
    gradients = for_x, gram_of_rows(cotangent, x) if is_transposed else gram_of_rows(x, cotangent)
    # Once XLA sees that the matrix is read before its gradient is used, it updates the matrix in place with no copy.
    return gradients if for_both is None else lax.optimization_barrier(gradients)


_times_matrix.defvjp(_times_matrix_with_residuals, _times_matrix_pullback, symbolic_zeros=True)


def _is_by_matrix(x: Array, y: Array) -> bool:
    return y.ndim == 2 and x.ndim >= 2 and x.dtype == y.dtype and x.dtype in (jnp.float32, jnp.bfloat16)


def product(x: Array, y: Array) -> Array:
    return _times_matrix(x, y, False) if _is_by_matrix(x, y) else jnp.matmul(x, y)


def product_with_transposed(x: Array, y: Array) -> Array:
    return _times_matrix(x, y, True) if _is_by_matrix(x, y) else jnp.matmul(x, y.mT)


ON_CPU = products.Products(product, product_with_transposed, gram_of_rows)

products.matmul.tunes("cpu")(functools.partial(products.matmul_by, ON_CPU))
products.linear.tunes("cpu")(functools.partial(products.linear_by, ON_CPU))
