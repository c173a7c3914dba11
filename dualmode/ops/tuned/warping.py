"""RoI align that reads only the pixels around its samples, where the plain kernel weighs a whole image per box."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from dualmode.ops.warping import clamped, read_between, roi_align, roi_align_by, sum_of_terms


def _bin_sample(x: Array, bins: Any, number: Array) -> Array:
    """Sample `number` of every bin of every box, or zeros where a box has fewer."""
    images, starts, steps, counts = bins
    positions, is_real = [], number < counts[0] * counts[1]
    places = jnp.divmod(number.astype(steps[0].dtype), jnp.maximum(counts[1], 1))
    for start, step, place, size in zip(starts, steps, places, x.shape[1:3], strict=True):
        position = start + (place + 0.5) * step
        is_real &= (position >= -1) & (position <= size)
        positions.append(clamped(position, size))
    return jnp.where(is_real[..., None], read_between(x, images, positions), 0)


def _sum_over_samples(term: Callable[[Array], Array], bins: Any) -> Array:
    return sum_of_terms(term, jnp.multiply(*bins[-1]))


# The number of samples depends on the boxes, and JAX cannot reverse such a loop by itself.
@jax.custom_vjp
def _bin_totals(x: Array, bins: Any) -> Array:
    return _sum_over_samples(lambda number: _bin_sample(x, bins, number), bins)


def _bin_totals_backward(saved: Any, cotangent: Array) -> tuple[Array, None]:
    x, bins = saved
    return _sum_over_samples(lambda at: jax.vjp(lambda x: _bin_sample(x, bins, at), x)[1](cotangent)[0], bins), None


_bin_totals.defvjp(lambda x, bins: (_bin_totals(x, bins), (x, bins)), _bin_totals_backward)


roi_align.tunes("cpu", "gpu", "tpu", "numpy")(functools.partial(roi_align_by, _bin_totals))
