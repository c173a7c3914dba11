"""Matrix decompositions and solvers. All work on the last two axes."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.sizes import are_equal
from dualmode.ops import loops
from dualmode.ops.loops import with_jit
from dualmode.ops.registry import Fault, register


def _require_square(x: Array) -> Array:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError("the last two axes must form square matrices.")
    return x


def _is_invertible(x: Array, *others: Array) -> Fault:
    pivots = jnp.diagonal(lax.linalg.lu(x)[0], axis1=-2, axis2=-1)
    return Fault(jnp.any(pivots == 0), 0, "the matrix is singular. For a least-squares answer, use pinv.")


@register("inverse", precision="full")
def inverse(x: Array) -> Array:
    return jnp.linalg.inv(_require_square(x))


@register("solve", precision="full")
def solve(x: Array, y: Array) -> Array:
    """`y` holds vectors if it is one, or has the shape of `x` without its last axis."""
    if y.ndim == 1 or are_equal(y.shape, _require_square(x).shape[:-1]):
        return jnp.linalg.solve(x, y[..., None])[..., 0]
    return jnp.linalg.solve(x, y)


inverse.checks(_is_invertible)
solve.checks(_is_invertible)


@register("triangular_solve", precision="full")
def triangular_solve(x: Array, y: Array, *, upper: bool, transpose: bool, unit: bool) -> Array:
    batch = jnp.broadcast_shapes(_require_square(x).shape[:-2], y.shape[:-2])
    x, y = (jnp.broadcast_to(each, (*batch, *each.shape[-2:])) for each in (x, y))
    return lax.linalg.triangular_solve(x, y, left_side=True, lower=not upper, transpose_a=transpose, unit_diagonal=unit)


@register("det", precision="full")
def det(x: Array) -> Array:
    return jnp.linalg.det(_require_square(x))


@register("slogdet", precision="full")
def slogdet(x: Array) -> Array:
    return jnp.stack(jnp.linalg.slogdet(_require_square(x)))


def _mirrored(x: Array) -> Array:
    """The Hermitian matrix with the lower triangle of `x`. As in Paddle, both triangles share the gradient."""
    lower = jnp.tril(_require_square(x)) + jnp.tril(x, -1).mT.conj()
    return lax.stop_gradient(lower) + (x - lax.stop_gradient(x))


@register("cholesky", precision="full")
def cholesky(x: Array, *, upper: bool) -> Array:
    factor = jnp.linalg.cholesky(_mirrored(x.mT.conj() if upper else x))
    return factor.mT.conj() if upper else factor


@cholesky.checks
def _is_positive_definite(x: Array, **attrs: object) -> Fault:
    return Fault(jnp.any(jnp.isnan(cholesky.kernel(x, **attrs))), 0, "the matrix is not positive definite.")


@register("eigh", precision="full")
def eigh(x: Array, *, upper: bool) -> list[Array]:
    return list(jnp.linalg.eigh(_mirrored(x.mT.conj() if upper else x)))


@register("qr", precision="full")
def qr(x: Array, *, complete: bool) -> list[Array]:
    return list(jnp.linalg.qr(x, "complete" if complete else "reduced"))


@register("svd", precision="full")
def svd(x: Array, *, full_matrices: bool) -> list[Array]:
    return list(jnp.linalg.svd(x, full_matrices))


@register("svdvals", precision="full")
def svdvals(x: Array) -> Array:
    return jnp.linalg.svdvals(x)


@register("pinv", precision="full")
def pinv(x: Array, *, rcond: float, hermitian: bool) -> Array:
    return jnp.linalg.pinv(x, rcond, hermitian)


@register("eig", precision="full")
def eig(x: Array) -> list[Array]:
    options = {"compute_left_eigenvectors": False, "enable_eigvec_derivs": True}
    return list(lax.linalg.eig(_require_square(x), **options))  # type: ignore[arg-type]


@register("lu", precision="full")
def lu(x: Array) -> tuple[Array, Array]:
    """The packed factors, and the row swaps counted from 1."""
    factors, pivots, _ = lax.linalg.lu(x)
    return factors, pivots + 1


@register("pivots_to_order", differentiable=False)
def pivots_to_order(pivots: Array, *, size: int) -> Array:
    return lax.linalg.lu_pivots_to_permutation(pivots.astype(jnp.int32) - 1, size)


@pivots_to_order.checks
def _pivots_in_range(pivots: Array, *, size: int) -> Fault:
    return Fault((pivots < 1) | (pivots > size), pivots, f"pivots count rows from 1 to {size}, but one is {{value}}.")


@register("matrix_exp", precision="full")
def matrix_exp(x: Array) -> Array:
    from jax.scipy.linalg import expm

    return with_jit(expm)(_require_square(x), max_squarings=32)


@register("reflect", precision="full")
def reflect(vectors: Array, scales: Array, y: Array, *, adjoint: bool) -> Array:
    """`Q @ y`, where `Q` is the product of the Householder reflections that a QR factorisation packs."""
    count = scales.shape[-1]
    if vectors.shape[:-2] != scales.shape[:-1] or count > min(vectors.shape[-2:]):
        raise ValueError("tau must have the batch shape of x, and at most one entry for each of its rows and columns.")
    columns = jnp.tril(vectors[..., :count], -1) + jnp.eye(vectors.shape[-2], count, dtype=vectors.dtype)

    def step(result: Array, reflection: tuple[Array, Array]) -> tuple[Array, None]:
        column, scale = reflection[0][..., None], reflection[1][..., None, None]
        return result - scale * column * (column.mT.conj() @ result), None

    reflections = jnp.moveaxis(columns, -1, 0), jnp.moveaxis(scales.conj() if adjoint else scales, -1, 0)
    start = jnp.broadcast_to(y, (*vectors.shape[:-2], *y.shape[-2:]))
    return loops.scan(step, start, reflections, reverse=not adjoint)[0]
