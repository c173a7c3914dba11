"""Batch normalisation over the batches of several processes."""

from __future__ import annotations

import math

from dualmode import tensor as T
from dualmode.core.collectives import combined
from dualmode.core.context import state, using
from dualmode.core.custom_gradient import with_gradient
from dualmode.core.tensor import Tensor


def _summed(x: Tensor, ranks: tuple[int, ...]) -> Tensor:
    """Every trainer's loss depends on the sum, so its gradient is summed too."""
    return with_gradient(combined([x], ranks), [x], lambda seeds: combined(seeds, ranks))[0]  # type: ignore[arg-type]


def sync_batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    epsilon: float,
    channels_last: bool,
    ranks: tuple[int, ...],
) -> Tensor:
    with using(autocast=None):
        wide = (x if channels_last else T.moveaxis(x, 1, -1)).astype(running_mean.dtype)
        axes, count = list(range(x.ndim - 1)), T.full([1], math.prod(wide.shape[:-1]), wide.dtype)
        totals = _summed(T.concat([wide.sum(axes), count]), ranks)
        mean = totals[:-1] / totals[-1]
        variance = _summed(T.square(wide - mean).sum(axes), ranks) / totals[-1]
        y = (wide - mean) * T.rsqrt(variance + epsilon)
        y = y if weight is None else y * weight
        y = y if bias is None else y + bias
        with using(grad_enabled=False):
            pairs = (running_mean, mean), (running_variance, variance)
            state.mode.commit(
                [running_mean, running_variance], [momentum * old + (1 - momentum) * new for old, new in pairs]
            )
        return (y if channels_last else T.moveaxis(y, -1, 1)).astype(x.dtype)
