"""Fourier transforms, and decompositions by the LAPACK routines that XLA calls, so that signs and pivots agree."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType

import numpy as np
from jax import lax

from dualmode.foundation.annotations import NumpyDType
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function, NoNumpyForm, chooses, primitive


def _scipy() -> ModuleType:
    return importlib.import_module("scipy.linalg")


def _for_each_matrix(
    function: Callable[..., Sequence[np.ndarray]], *operands: np.ndarray
) -> np.ndarray | list[np.ndarray]:
    """XLA gets whatever LAPACK would refuse, for which it has conventions of its own."""
    if any(not each.size or each.dtype.char not in "fdFD" or not np.isfinite(each).all() for each in operands):
        raise NoNumpyForm("an empty matrix, or one that is not finite")
    batch = operands[0].shape[:-2]
    try:
        found = [function(*(each[at] for each in operands)) for at in np.ndindex(batch)]
    except np.linalg.LinAlgError as error:
        raise NoNumpyForm(str(error)) from None
    results = [np.stack(parts).reshape((*batch, *parts[0].shape)) for parts in zip(*found, strict=True)]
    return results if len(results) > 1 else results[0]


@primitive("cholesky", nanoseconds=20)
def _cholesky(x: np.ndarray) -> np.ndarray | list[np.ndarray]:
    return _for_each_matrix(lambda matrix: [np.linalg.cholesky(matrix)], x)


def _order(pivots: np.ndarray, size: int) -> np.ndarray:
    order = list(range(size))
    for row, other in enumerate(pivots.tolist()):
        if 0 <= other < size:
            order[row], order[other] = order[other], order[row]
    return np.array(order, np.int32)


@primitive("lu", nanoseconds=20)
def _lu(x: np.ndarray) -> np.ndarray | list[np.ndarray]:
    def factor(matrix: np.ndarray) -> Sequence[np.ndarray]:
        packed, pivots, _ = _scipy().get_lapack_funcs("getrf", [matrix])(matrix)
        return packed, pivots.astype(np.int32), _order(pivots, len(matrix))

    return _for_each_matrix(factor, x)


@primitive("lu_pivots_to_permutation", nanoseconds=100)
def _pivots_to_order(pivots: np.ndarray, *, result_shape: Sequence[int]) -> np.ndarray:
    orders = [_order(pivots[at], result_shape[-1]) for at in np.ndindex(pivots.shape[:-1])]
    return np.array(orders, np.int32).reshape(result_shape)


@primitive("triangular_solve", nanoseconds=20)
def _triangular_solve(
    a: np.ndarray,
    b: np.ndarray,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> np.ndarray | list[np.ndarray]:
    def solve(matrix: np.ndarray, right: np.ndarray) -> Sequence[np.ndarray]:
        options = {"side": not left_side, "lower": lower, "trans_a": transpose_a, "diag": unit_diagonal}
        return [_scipy().get_blas_funcs("trsm", [matrix])(1, matrix, right, **options)]

    return _for_each_matrix(solve, a.conj() if conjugate_a else a, b)


def _require_defaults(equation: Equation, *names: str) -> None:
    if any(equation.params.get(name) for name in names):
        raise NoNumpyForm(f"these options of {equation.name}")


@chooses("qr", nanoseconds=40)
def _qr(equation: Equation) -> Function:
    _require_defaults(equation, "pivoting")
    mode = "full" if equation.params["full_matrices"] else "economic"
    return lambda x: _for_each_matrix(lambda matrix: _scipy().qr(matrix, mode=mode), x)


@chooses("eigh", nanoseconds=100)
def _eigh(equation: Equation) -> Function:
    _require_defaults(equation, "subset_by_index", "algorithm")
    lower = equation.params["lower"]
    return lambda x: _for_each_matrix(lambda matrix: _scipy().eigh(matrix, lower=lower, driver="evd")[::-1], x)


@chooses("svd", nanoseconds=200)
def _svd(equation: Equation) -> Function:
    _require_defaults(equation, "subset_by_index", "algorithm")

    def factor(matrix: np.ndarray) -> Sequence[np.ndarray]:
        if not equation.params["compute_uv"]:
            return [_scipy().svd(matrix, compute_uv=False)]
        left, values, right = _scipy().svd(matrix, equation.params["full_matrices"])
        return values, left, right

    return lambda x: _for_each_matrix(factor, x)


@primitive("fft", nanoseconds=10)
def _fourier(
    x: np.ndarray,
    *,
    fft_type: lax.FftType,
    fft_lengths: Sequence[int],
    result_shape: Sequence[int],
    result_dtype: NumpyDType,
) -> np.ndarray:
    if not x.size or 0 in fft_lengths:
        return np.zeros(result_shape, result_dtype)
    transform = getattr(np.fft, f"{fft_type.name.lower()}n")
    return transform(x, fft_lengths, range(-len(fft_lengths), 0)).astype(result_dtype, copy=False)
