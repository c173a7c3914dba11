"""Linear systems, inverses and other functions of the matrices on the last two axes."""

from __future__ import annotations

import numpy as np

from dualmode.core.annotations import TensorOrNumber
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, floating, operand, promoted
from dualmode.core.tensor import Tensor
from dualmode.ops import linalg
from dualmode.tensor.binding import method
from dualmode.tensor.creation import zeros
from dualmode.tensor.decompositions import adjoint, eigvalsh, identity_like, lu_unpack, svd, svdvals
from dualmode.tensor.norms import matrix_norm

__all__ = ["inverse"]

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


@method
def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse. Raises if a matrix is singular."""
    return apply(linalg.inverse, floating(x))


@method
def pinv(x: Tensor, rcond: float = 1e-15, hermitian: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    return apply(linalg.pinv, floating(x), rcond=rcond, hermitian=bool(hermitian))


def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant."""
    return apply(linalg.det, floating(x))


@method
def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant's sign and the logarithm of its magnitude, stacked along a new first axis."""
    return apply(linalg.slogdet, floating(x))


@method
def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None) -> Tensor:
    """The `z` with `x @ z = y`, or with `z @ x = y` unless `left`. Raises if `x` is singular."""
    return apply(linalg.solve, *map(floating, promoted(x, y))) if left else solve(x.mT, y.mT).mT


@method
def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """The `z` with `x @ z = y`, reading one triangle of `x`."""
    x, y = map(floating, promoted(x, y))
    return apply(linalg.triangular_solve, x, y, upper=bool(upper), transpose=bool(transpose), unit=bool(unitriangular))


@method
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The `z` with `A @ z = x`, where `y` is the Cholesky factor of `A`."""
    lower = adjoint(y) if upper else y
    return triangular_solve(adjoint(lower), triangular_solve(lower, x, upper=False))


@method
def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `x`."""
    return cholesky_solve(identity_like(x), x, upper)


def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None) -> Tensor:
    """The `z` with `A @ z = b`, given the results of `lu` for `A`. "T" transposes `A`, and "C" conjugates it too."""
    if trans not in ("N", "T", "C"):
        raise ValueError(f'trans must be "N", "T" or "C", not {trans!r}.')
    permutation = lu_unpack(lu, pivots, unpack_ludata=False)[0]
    if trans == "N":
        return triangular_solve(lu, triangular_solve(lu, permutation.mT @ b, upper=False, unitriangular=True))
    lu = lu.mT if trans == "T" else adjoint(lu)
    return permutation @ triangular_solve(lu, triangular_solve(lu, b, upper=False), unitriangular=True)


def _rounding_error(x: Tensor) -> Tensor:
    """The relative size below which a singular value of `x` is noise."""
    return operand(x.shape[-2]).maximum(x.shape[-1]) * float(np.finfo(dtype_of(x)).eps)


def matrix_rank(
    x: Tensor,
    tol: TensorOrNumber | None = None,
    hermitian: bool = False,
    atol: TensorOrNumber | None = None,
    rtol: TensorOrNumber | None = None,
    name: str | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, or both `atol` and `rtol` times the largest."""
    if tol is not None:
        if atol is not None or rtol is not None:
            raise ValueError("Pass either tol, or atol and rtol.")
        atol, rtol = tol, 0
    x = floating(x).detach()
    values = abs(eigvalsh(x)) if hermitian else svdvals(x)
    atol = operand(0 if atol is None else atol, dtype_of(values))
    if rtol is None:
        rtol = (atol > 0).where(0, _rounding_error(x))
    return (values > (values.max(-1) * rtol).maximum(atol).unsqueeze(-1)).sum(-1)


@method
def lstsq(
    x: Tensor, y: Tensor, rcond: float | None = None, driver: str | None = None, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The least-squares solution of `x @ z = y`, the squared residuals, the rank and the singular values.

    Every driver solves by SVD. As in LAPACK, `driver` decides which of the other results are empty.
    """
    driver = driver or "gelsy"
    if driver not in _DRIVERS:
        raise ValueError(f"driver must be one of {_DRIVERS}, not {driver!r}.")
    x, y = map(floating, promoted(x, y))
    u, values, vh = svd(x)
    kept = values > values[..., :1] * (_rounding_error(x) if rcond is None else rcond)
    solution = adjoint(vh) @ (kept.where(1 / kept.where(values, 1), 0).unsqueeze(-1) * (adjoint(u) @ y))
    empty = zeros([0], values.dtype)
    has_residuals = driver != "gelsy" and x.shape[-2] > x.shape[-1]
    return (
        solution,
        abs(x @ solution - y).square().sum(-2) if has_residuals else empty,
        zeros([0], "int64") if driver == "gels" else kept.sum(-1, "int32"),
        values if driver in ("gelsd", "gelss") else empty.clone(),
    )


@method
def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """`x` multiplied by itself `n` times. A negative power is that of the inverse."""
    if n < 0:
        return matrix_power(inverse(x), -n)
    if n < 2:
        return x.clone() if n else identity_like(x).clone()
    even = matrix_power(x @ x, n // 2)
    return even @ x if n % 2 else even


def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """The matrix exponential."""
    return apply(linalg.matrix_exp, floating(x)) if x.ndim else x.exp()


@method
def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """The condition number in the matrix norm `p`, by default 2."""
    if p in (None, 2, -2):
        values = svdvals(x)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    assert p is not None
    return matrix_norm(x, p) * matrix_norm(inverse(x), p)
