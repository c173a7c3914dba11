"""Windows for spectral analysis. SciPy computes them."""

from __future__ import annotations

from typing import Any

from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.tensor import to_tensor
from dualmode.tensor.factories import factory

__all__ = ["bartlett_window", "blackman_window", "get_window", "hamming_window", "hann_window", "kaiser_window"]


def get_window(
    window: str | tuple[Any, ...], win_length: int, fftbins: bool = True, dtype: DTypeLike = "float64"
) -> Tensor:
    """A window by name, or as a name and its parameters, such as `("gaussian", 7)`. It is periodic if `fftbins`."""
    from scipy.signal import windows

    name, *parameters = window if isinstance(window, tuple) else (window,)
    if name not in windows.__all__ or name == "get_window":
        raise ValueError(f"{name!r} is not a window. Use a name in scipy.signal.windows, such as 'hann'.")
    try:
        return to_tensor(getattr(windows, name)(win_length, *parameters, sym=not fftbins), dtype)
    except TypeError as error:
        raise ValueError(f"Pass the {name} window as a tuple of its name and its parameters: {error}") from None


def _window(spec: str | tuple[Any, ...], length: int, periodic: bool, dtype: DTypeLike, layout: str | None) -> Tensor:
    if layout not in (None, "strided"):
        raise ValueError(f"layout must be None or 'strided', not {layout!r}.")
    return get_window(spec, length, periodic, dtype)


@factory
def bartlett_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike = "float32", layout: str | None = None
) -> Tensor:
    """A triangle that starts at 0."""
    return _window("bartlett", window_length, periodic, dtype, layout)


@factory
def blackman_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike = "float32", layout: str | None = None
) -> Tensor:
    """Blackman's sum of three cosines."""
    return _window("blackman", window_length, periodic, dtype, layout)


@factory
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike = "float32",
    layout: str | None = None,
) -> Tensor:
    """`alpha - beta * cos(t)` over one turn."""
    return _window(("general_cosine", [alpha, beta]), window_length, periodic, dtype, layout)


@factory
def hann_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike = "float32", layout: str | None = None
) -> Tensor:
    """`(1 - cos(t)) / 2` over one turn."""
    return _window("hann", window_length, periodic, dtype, layout)


@factory
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DTypeLike = "float32",
    layout: str | None = None,
) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    return _window(("kaiser", beta), window_length, periodic, dtype, layout)
