"""Complex tensors inside a model, as pairs of real ones. No format takes them as inputs or results."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import formulas
from dualmode.formats.export.values import Pair, Unwritable, Value, constant

#: A transform is a product with a matrix of this length squared.
_LONGEST_TRANSFORM = 4096


def parts(x: Value) -> tuple[Value, Value]:
    if isinstance(x, Pair):
        return x.real, x.imag
    if x.dtype.kind != "c":
        return x, ops.full(ops.sizes(x), 0, x.dtype)
    if x.known is None:
        raise Unwritable("it works on complex numbers that come from outside the model, or from a branch or a loop")
    return constant(x.known.real), constant(x.known.imag)


def on_each_part(write: Callable[..., Sequence[Value]], operands: Sequence[Value]) -> list[Value]:
    """For an op that is linear in its complex operands, with real coefficients."""
    halves = [write(*(parts(x)[side] if x.dtype.kind == "c" else x for x in operands)) for side in (0, 1)]
    return [Pair(*pair) for pair in zip(*halves, strict=True)]


def product(multiply: Callable[[Value, Value], Value], x: Value, y: Value) -> Pair:
    (a, b), (c, d) = parts(x), parts(y)
    return Pair(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))


def _magnitude(x: Value) -> Value:
    real, imag = (ops.cast(each, np.float64) for each in parts(x))
    return ops.cast(formulas.sqrt(real * real + imag * imag), parts(x)[0].dtype)


def _conjugate(x: Value) -> Pair:
    return Pair(parts(x)[0], -parts(x)[1])


def _quotient(x: Value, y: Value) -> Pair:
    above, below = product(Value.__mul__, x, _conjugate(y)), _magnitude(y)
    return Pair(above.real / below / below, above.imag / below / below)


def _exponential(x: Value) -> Pair:
    size, angle = formulas.exp(parts(x)[0]), parts(x)[1]
    return Pair(size * formulas.cos(angle), size * formulas.sin(angle))


def _logarithm(x: Value) -> Pair:
    return Pair(formulas.log(_magnitude(x)), formulas.atan2(*parts(x)[::-1]))


def _power(x: Value, y: Value) -> Pair:
    (real, imag), is_zero = parts(_exponential(product(Value.__mul__, y, _logarithm(x)))), ops.equal(_magnitude(x), 0)
    return Pair(
        ops.where(is_zero, ops.cast(ops.equal(_magnitude(y), 0), real.dtype), real), ops.where(is_zero, 0, imag)
    )


def _equal(x: Value, y: Value) -> Value:
    return ops.equal(parts(x)[0], parts(y)[0]) & ops.equal(parts(x)[1], parts(y)[1])


def converted(x: Value, dtype: np.dtype) -> Value:
    if dtype.kind == "c":
        return Pair(*(ops.cast(each, np.finfo(dtype).dtype) for each in parts(x)))
    return ops.cast(_magnitude(x) if dtype.kind == "b" else parts(x)[0], dtype)


#: By the names of JAX's primitives.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "complex": Pair,
    "real": lambda x: parts(x)[0],
    "imag": lambda x: parts(x)[1],
    "conj": _conjugate,
    "abs": _magnitude,
    "mul": lambda x, y: product(Value.__mul__, x, y),
    "square": lambda x: product(Value.__mul__, x, x),
    "div": _quotient,
    "exp": _exponential,
    "log": _logarithm,
    "pow": _power,
    "eq": _equal,
    "ne": lambda x, y: ~_equal(x, y),
}


def transformed(x: Value, kind: str, length: int | None, axis: int, norm: str) -> Value:
    """One of NumPy's transforms along one axis. Its matrix is what NumPy makes of the unit vectors."""
    if (size := x.shape[axis]) is None or max(size, length or 0) > _LONGEST_TRANSFORM:
        raise Unwritable(f"a transformed axis needs a fixed size of at most {_LONGEST_TRANSFORM}")
    real, imag = (ops.move_axes(each, [axis], [-1]) for each in parts(x))
    terms = [(real, 1), (imag, 1j)] if x.dtype.kind == "c" else [(real, 1)]
    matrices = [getattr(np.fft, kind)(np.eye(size) * unit, length, -1, norm) for _, unit in terms]

    def side(take: Callable[[np.ndarray], np.ndarray]) -> Value:
        first, *rest = (
            ops.matmul(x, constant(take(each), x.dtype)) for (x, _), each in zip(terms, matrices, strict=True)
        )
        return ops.move_axes(sum(rest, first), [-1], [axis])

    return Pair(side(np.real), side(np.imag)) if matrices[0].dtype.kind == "c" else side(np.real)
