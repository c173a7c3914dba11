"""Making complex tensors, and taking them apart."""

from __future__ import annotations

from dualmode.core.aliasing import reread
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, floating, promoted
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.ops import arithmetic, unary
from dualmode.tensor.binding import alias, method
from dualmode.tensor.manipulation import stack
from dualmode.tensor.unary import unary_function

__all__ = [
    "angle",
    "as_complex",
    "as_real",
    "complex",
    "conj",
    "imag",
    "isreal",
    "polar",
    "real",
    "view_as_complex",
    "view_as_real",
]

real = unary_function("real", unary.real, "The real part", keeps_integers=True)
imag = unary_function("imag", unary.imag, "The imaginary part", keeps_integers=True)
conj = unary_function("conj", unary.conj, "The complex conjugate", keeps_integers=True)


def at_least_single(x: Tensor) -> Tensor:
    """Complex numbers have no half-precision form."""
    x = floating(x)
    return cast_to(x, dtypes.FLOAT32) if dtype_of(x).itemsize < 4 else x


def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    """`real + 1j * imag`, with broadcasting."""
    return apply(arithmetic.make_complex, *map(at_least_single, promoted(real, imag)))


@method
def polar(abs: Tensor, angle: Tensor, name: str | None = None) -> Tensor:
    """The complex numbers with these magnitudes and angles."""
    return complex(abs * angle.cos(), abs * angle.sin())


@method
def angle(x: Tensor, name: str | None = None) -> Tensor:
    """The angle to the positive real axis, in radians. The gradient at zero is zero."""
    return imag(x).atan2((x == 0).where(1, real(x))) * (x != 0)


@method
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Whether the imaginary part of each element is zero."""
    return imag(x) == 0


def _paired(x: Tensor) -> Tensor:
    first, second = x.unstack(-1, 2)
    return complex(first, second)


def _parts(x: Tensor) -> Tensor:
    return stack([real(x), imag(x)], -1)


@method
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """A view that reads a last axis of size 2 as the real and imaginary parts."""
    return reread(x, _paired, _parts) if dtype_of(x) in (dtypes.FLOAT32, dtypes.FLOAT64) else _paired(x)


@method
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the real and imaginary parts, along a new last axis."""
    return reread(x, _parts, _paired) if dtype_of(x).kind == "c" else _parts(x)


view_as_complex = alias("view_as_complex", as_complex)
view_as_real = alias("view_as_real", as_real)
