"""XLA's CPU convolutions are fast only with channels last. Where their neighbours follow, the transposes cancel."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from dualmode.ops.registry import Kernel


def with_channels_last(kernel: Kernel) -> Kernel:
    """`kernel`, with the channels of its first input and its first result moved to the last axis meanwhile."""

    def moved(x: Array, *others: Array, channels_last: bool, **attrs: object) -> Array | tuple[Array, ...]:
        if channels_last or x.ndim < 3:
            return kernel(x, *others, channels_last=channels_last, **attrs)
        result = kernel(jnp.moveaxis(x, 1, -1), *others, channels_last=True, **attrs)
        if isinstance(result, tuple):
            return jnp.moveaxis(result[0], -1, 1), *result[1:]
        return jnp.moveaxis(result, -1, 1)

    return moved
