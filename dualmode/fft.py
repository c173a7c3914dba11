"""Discrete Fourier transforms. `norm` names the direction that divides by the length; "ortho" splits it evenly."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dualmode.core.annotations import IntLike, ShapeLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import Ints
from dualmode.foundation.dtypes import DTypeLike
from dualmode.ops.fourier import fourier
from dualmode.tensor import arange
from dualmode.tensor.complex_numbers import at_least_single

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]


def _family(kind: str, summary: str) -> list[Callable[..., Tensor]]:
    """The forms of one transform for one axis, two axes and any number."""

    def one(
        x: Tensor, n: IntLike | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
    ) -> Tensor:
        return many(x, None if n is None else [n], [axis], norm)

    def two(
        x: Tensor,
        s: ShapeLike | None = None,
        axes: Sequence[int] | None = (-2, -1),
        norm: str = "backward",
        name: str | None = None,
    ) -> Tensor:
        if axes is not None and len(axes) != 2:
            raise ValueError(f"{kind}2 takes two axes, not {axes}. Use {kind}n.")
        return many(x, s, axes, norm)

    def many(
        x: Tensor,
        s: ShapeLike | None = None,
        axes: Sequence[int] | None = None,
        norm: str = "backward",
        name: str | None = None,
    ) -> Tensor:
        if norm not in ("backward", "forward", "ortho"):
            raise ValueError(f'norm must be "backward", "forward" or "ortho", not {norm!r}.')
        sizes = None if s is None else sizes_attr(s)
        chosen = sizes_attr(range(-(x.ndim if sizes is None else len(sizes)), 0) if axes is None else axes)
        if not chosen:
            raise ValueError("A Fourier transform needs at least one axis.")
        return apply(fourier, at_least_single(x), kind=kind, sizes=sizes, axes=chosen, norm=norm)

    forms: list[Callable[..., Tensor]] = [one, two, many]
    for form, suffix, axes in zip(forms, ("", "2", "n"), ("one axis", "two axes", "several axes"), strict=True):
        form.__name__ = form.__qualname__ = kind + suffix
        form.__doc__ = f"{summary}, over {axes}. The signal is cut or padded to the lengths given."
    return forms


fft, fft2, fftn = _family("fft", "The Fourier transform")
ifft, ifft2, ifftn = _family("ifft", "The inverse Fourier transform")
rfft, rfft2, rfftn = _family("rfft", "Half the spectrum of a real signal")
irfft, irfft2, irfftn = _family("irfft", "The real signal with this half of a spectrum")
hfft, hfft2, hfftn = _family("hfft", "The real spectrum of this half of a Hermitian signal")
ihfft, ihfft2, ihfftn = _family("ihfft", "Half the Hermitian signal with this real spectrum")


def _frequencies(cycles: Tensor, n: int, d: float, dtype: DTypeLike | None) -> Tensor:
    return (cycles.astype("float64") / (n * d)).astype(dtypes.public_dtype(dtype))


def fftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _frequencies((arange(n) + n // 2) % n - n // 2, n, d, dtype)


def rfftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(arange(n // 2 + 1), n, d, dtype)


def _shift(x: Tensor, axes: Ints | None, direction: int) -> Tensor:
    axes = sizes_attr(range(x.ndim) if axes is None else axes)
    return x.roll([x.shape[axis] // 2 * direction for axis in axes], axes)


def fftshift(x: Tensor, axes: Ints | None = None, name: str | None = None) -> Tensor:
    """Move the zero frequency to the middle of the axes."""
    return _shift(x, axes, 1)


def ifftshift(x: Tensor, axes: Ints | None = None, name: str | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shift(x, axes, -1)
