"""Discrete Fourier transforms."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array
from numpy.lib.array_utils import normalize_axis_tuple

from dualmode.ops.registry import register

#: For each transform, the function for the last axis and the one for the others.
_PASSES = {
    "fft": (jnp.fft.fft, jnp.fft.fft),
    "ifft": (jnp.fft.ifft, jnp.fft.ifft),
    "rfft": (jnp.fft.rfft, jnp.fft.fft),
    "irfft": (jnp.fft.irfft, jnp.fft.ifft),
    "hfft": (jnp.fft.hfft, jnp.fft.fft),
    "ihfft": (jnp.fft.ihfft, jnp.fft.ifft),
}


@register("fourier", precision="full", needs_real_sizes=True)
def fourier(x: Array, *, kind: str, sizes: tuple[int, ...] | None, axes: tuple[int, ...], norm: str) -> Array:
    axes = normalize_axis_tuple(axes, x.ndim)
    if sizes is not None and (len(sizes) != len(axes) or min(sizes) < 1):
        raise ValueError(f"each of the axes {axes} needs one positive length, but the lengths are {sizes}.")
    last, other = _PASSES[kind]
    passes = list(zip([other] * (len(axes) - 1) + [last], sizes or [None] * len(axes), axes, strict=True))
    # The pass that takes real numbers must come first, and the one that gives them last.
    for transform, size, axis in reversed(passes) if kind in ("rfft", "ihfft") else passes:
        x = transform(x, size, axis, norm)
    return x
