"""Ops that make a tensor from its shape."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array

from dualmode.ops.registry import Operand, register


def _fills_by_row(value: Operand, *, shape: object) -> bool:
    return not value.has_rows and isinstance(shape, tuple) and shape[:1] == (None,)


@register("full", rows_independent=_fills_by_row, rows_attr="shape")
def full(value: Array, *, shape: tuple[int, ...]) -> Array:
    return jnp.broadcast_to(value.reshape(()), shape)


full.folds(lambda value, *, shape: np.broadcast_to(value.reshape(()), shape))
