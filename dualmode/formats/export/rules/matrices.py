"""Fourier transforms as products, and solvers as loops over columns. Both suit the small sizes that models have."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import complex_numbers, control, formulas
from dualmode.formats.export.rules.layers import turned
from dualmode.formats.export.rules.table import writes
from dualmode.formats.export.values import Dim, Value, elementwise


def _at(x: Value, position: Dim, axis: int) -> Value:
    """One row or column, with its axis kept."""
    return ops.span(x, axis, position, 1)


def _identity(x: Value) -> Value:
    numbers = ops.arange(ops.size(x, -1))
    return ops.expand(ops.cast(ops.equal(numbers, ops.unsqueeze(numbers, [1])), x.dtype), ops.sizes(x))


def _eliminated(x: Value, y: Value) -> tuple[Value, Value]:
    """Gauss-Jordan with row pivoting: the solution, and the pivots, whose product is the determinant."""
    count, batch = (
        ops.size(x, -1),
        ops.broadcast_sizes(*(ops.gather(ops.gather(each, 0, -1), 0, -1) for each in (x, y))),
    )
    both = ops.concat([ops.expand(each, [*batch, *ops.sizes(each)[-2:]]) for each in (x, y)], -1)
    rows = ops.unsqueeze(ops.arange(count), [1])

    def turn(at: Value, both: Value, pivots: Value) -> list[Value]:
        best = ops.unsqueeze(ops.position_of("Max", ops.where(rows < at, -1, abs(_at(both, at, -1))), -2), [-1])
        is_here, is_best = ops.equal(rows, at), ops.equal(rows, best)
        leading = ops.reduced("Sum", ops.where(is_best, both, 0), [-2], keepdims=True)
        both, pivot = ops.where(is_best, _at(both, at, -2), both), _at(leading, at, -1)
        leading = leading / ops.where(ops.equal(pivot, 0), 1, pivot)
        signed = ops.where(ops.equal(best, at), pivot, -pivot)
        return [ops.where(is_here, leading, both - _at(both, at, -1) * leading), ops.where(is_here, signed, pivots)]

    both, pivots = control.repeat(count, [both, _at(both, 0, -1)], turn)
    return ops.sliced(both, {both.ndim - 1: (count, ops.END, 1)}), ops.squeeze(pivots, [-1])


@writes("solve", checks=True)
def _solve(x: Value, y: Value) -> Value:
    if y.ndim == 1 or y.shape == x.shape[:-1]:
        return ops.squeeze(_solve_matrices(x, ops.unsqueeze(y, [-1])), [-1])
    return _solve_matrices(x, y)


def _solve_matrices(x: Value, y: Value) -> Value:
    solution, pivots = _eliminated(x, y)
    control.require(~ops.equal(pivots, 0), "a matrix is singular")
    return solution


@writes("inverse", checks=True)
def _inverse(x: Value) -> Value:
    return _solve_matrices(x, _identity(x))


@writes("triangular_solve")
def _triangular_solve(x: Value, y: Value, *, upper: bool, transpose: bool, unit: bool) -> Value:
    numbers = ops.arange(ops.size(x, -1))
    offsets = numbers - ops.unsqueeze(numbers, [1])
    x = ops.where(offsets >= 0 if upper else offsets <= 0, ops.where(ops.equal(offsets, 0), 1, x) if unit else x, 0)
    return _eliminated(turned(x) if transpose else x, y)[0]


@writes("fourier")
def _fourier(x: Value, *, kind: str, sizes: Sequence[int | None] | None, axes: Sequence[int], norm: str) -> Value:
    other = "ifft" if kind.startswith("i") else "fft"
    passes = list(zip([other] * (len(axes) - 1) + [kind], sizes or [None] * len(axes), axes, strict=True))
    for name, size, axis in reversed(passes) if kind in ("rfft", "ihfft") else passes:
        x = complex_numbers.transformed(x, name, size and operator.index(size), axis, norm)
    return x


@writes("det")
def _det(x: Value) -> Value:
    return ops.reduced("Prod", _eliminated(x, _at(x, 0, -1))[1], [-1])


@writes("slogdet")
def _slogdet(x: Value) -> Value:
    pivots = _eliminated(x, _at(x, 0, -1))[1]
    sign, size = ops.reduced("Prod", elementwise("Sign", pivots), [-1]), formulas.log(abs(pivots))
    return ops.stack([sign, ops.reduced("Sum", size, [-1])], 0)


@writes("cholesky", checks=True)
def _cholesky(x: Value, *, upper: bool) -> Value:
    count = ops.size(x, -1)
    columns, rest = ops.arange(count), turned(x) if upper else x

    def turn(at: Value, rest: Value, factor: Value) -> list[Value]:
        column = _at(rest, at, -1)
        pivot = _at(column, at, -2)
        control.require(pivot > 0, "a matrix is not positive definite")
        column = ops.where(ops.unsqueeze(columns, [1]) < at, 0, column / formulas.sqrt(pivot))
        return [rest - column * turned(column), ops.where(ops.equal(columns, at), column, factor)]

    factor = control.repeat(count, [rest, ops.full(ops.sizes(x), np.nan, x.dtype)], turn)[1]
    return turned(factor) if upper else factor
