"""Batch normalisation with a shorter gradient."""

from __future__ import annotations

import functools
import math

import jax
from jax import Array

from dualmode.ops.layouts import along
from dualmode.ops.normalization import (
    batch_norm,
    batch_norm_by,
    by_batch,
    by_batch_with_residuals,
    other_axes,
    padded_batch_norm,
)
from dualmode.ops.row_rules import Counts
from dualmode.ops.tuned.layouts import with_channels_last


def _pull_back(
    epsilon: float, axis: int, residuals: tuple[Array, Array, Array], cotangents: tuple[Array, Array, Array]
) -> tuple[Array, Array, Array]:
    """Two sums and one pass over the data, where the derived gradient takes four sums and several passes.

    The mean and the variance go only into the running statistics, and so carry no gradient.
    """
    (centered, spread, scale), seeds = residuals, cotangents[0]
    axes, per_channel = other_axes(seeds, axis), functools.partial(along, axis=axis, ndim=seeds.ndim)
    count = math.prod(seeds.shape[each] for each in axes)
    for_bias, for_scale = seeds.sum(axes), (seeds * centered).sum(axes) * spread
    for_standardized = seeds - per_channel(for_bias / count) - centered * per_channel(for_scale * spread / count)
    return for_standardized * per_channel(scale * spread), for_scale, for_bias


_by_batch = jax.custom_vjp(by_batch, nondiff_argnums=(3, 4))
_by_batch.defvjp(by_batch_with_residuals, _pull_back)

_with_two_sums = batch_norm.tunes("gpu", "numpy")(functools.partial(batch_norm_by, _by_batch))
batch_norm.tunes("cpu")(with_channels_last(_with_two_sums))


@padded_batch_norm.tunes("cpu")
def _of_real_rows(counts: Counts, *inputs: Array, **attrs: object) -> tuple[Array, ...]:
    return with_channels_last(functools.partial(padded_batch_norm.kernel, counts))(*inputs, **attrs)
