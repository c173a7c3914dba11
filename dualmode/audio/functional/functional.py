"""The mel scale, decibels, and the matrices that turn a spectrum into features."""

from __future__ import annotations

import math
from typing import TypeVar

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.tensor import maximum, to_tensor, where

__all__ = [
    "compute_fbank_matrix",
    "create_dct",
    "fft_frequencies",
    "hz_to_mel",
    "mel_frequencies",
    "mel_to_hz",
    "power_to_db",
]

Pitch = TypeVar("Pitch", float, Tensor)

#: Slaney's scale is linear up to this point, and from there grows by 27 mels for each factor of 6.4.
_KNEE_HZ, _KNEE_MEL = 1000.0, 15.0
_LOG_HZ_PER_MEL = math.log(6.4) / 27


def hz_to_mel(freq: Pitch, htk: bool = False) -> Pitch:
    """Frequencies on Slaney's mel scale, or on that of HTK."""
    if isinstance(freq, Tensor):
        if htk:
            return 2595 * (1 + freq / 700).log10()
        high = _KNEE_MEL + (freq / _KNEE_HZ).clip(min=1).log() / _LOG_HZ_PER_MEL
        return where(freq > _KNEE_HZ, high, freq * (_KNEE_MEL / _KNEE_HZ))
    if htk:
        return 2595 * math.log10(1 + freq / 700)
    return _KNEE_MEL + math.log(freq / _KNEE_HZ) / _LOG_HZ_PER_MEL if freq > _KNEE_HZ else freq * _KNEE_MEL / _KNEE_HZ


def mel_to_hz(mel: Pitch, htk: bool = False) -> Pitch:
    """The inverse of `hz_to_mel`."""
    if htk:
        return 700 * (10.0 ** (mel / 2595) - 1)
    low, high = mel * (_KNEE_HZ / _KNEE_MEL), _KNEE_HZ * math.e ** ((mel - _KNEE_MEL) * _LOG_HZ_PER_MEL)
    if isinstance(mel, Tensor):
        return where(mel > _KNEE_MEL, high, low)
    return high if mel > _KNEE_MEL else low


def _mel_points(count: int, f_min: float, f_max: float, htk: bool) -> np.ndarray:
    return np.array([mel_to_hz(mel, htk) for mel in np.linspace(hz_to_mel(f_min, htk), hz_to_mel(f_max, htk), count)])


def _bin_centres(sr: float, n_fft: int) -> np.ndarray:
    return np.linspace(0, sr / 2, n_fft // 2 + 1)


def mel_frequencies(
    n_mels: int = 64, f_min: float = 0.0, f_max: float = 11025.0, htk: bool = False, dtype: DTypeLike = "float32"
) -> Tensor:
    """Frequencies in Hz that are evenly spaced in mels."""
    return to_tensor(_mel_points(n_mels, f_min, f_max, htk), dtype)


def fft_frequencies(sr: float, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """The frequency of each bin of a one-sided spectrum, at the sample rate `sr`."""
    return to_tensor(_bin_centres(sr, n_fft), dtype)


def compute_fbank_matrix(
    sr: float,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Triangular filters, as `[n_mels, bins]`. Each has unit area for "slaney", and for a number that norm of 1."""
    corners = _mel_points(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk)
    bins = _bin_centres(sr, n_fft)
    filters = np.array([np.interp(bins, corners[at : at + 3], [0, 1, 0]) for at in range(n_mels)])
    if norm == "slaney":
        filters *= 2 / (corners[2:] - corners[:-2])[:, None]
    elif isinstance(norm, str):
        raise ValueError(f"norm must be 'slaney', a number or None, not {norm!r}.")
    elif norm is not None:
        filters /= np.linalg.norm(filters, norm, axis=1, keepdims=True).clip(min=1e-12)
    return to_tensor(filters, dtype)


def power_to_db(spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0) -> Tensor:
    """Decibels above `ref_value`. Powers count as at least `amin`, and as at most `top_db` below the greatest."""
    if amin <= 0 or ref_value <= 0:
        raise ValueError(f"amin and ref_value must be positive, not {amin} and {ref_value}.")
    if top_db is not None and top_db < 0:
        raise ValueError(f"top_db must be None or at least 0, not {top_db}.")
    decibels = 10 * (spect.clip(min=amin).log10() - math.log10(max(ref_value, amin)))
    return decibels if top_db is None else maximum(decibels, decibels.max() - top_db)


def create_dct(n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32") -> Tensor:
    """The first basis vectors of the type-II cosine transform, as `[n_mels, n_mfcc]`."""
    if norm not in ("ortho", None):
        raise ValueError(f"norm must be 'ortho' or None, not {norm!r}.")
    orders = np.arange(n_mfcc)
    basis = np.cos(np.outer(np.arange(n_mels) + 0.5, orders) * np.pi / n_mels)
    return to_tensor(basis * (np.sqrt(np.where(orders, 2, 1) / n_mels) if norm else 2), dtype)
