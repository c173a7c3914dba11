"""Extending an array at its edges."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.sizes import is_unknown
from dualmode.ops.registry import Operand, ResultShapes, Shaped, register
from dualmode.ops.row_rules import first_alone


def _pads_by_row(x: Operand, value: Operand, *, amounts: Sequence[tuple[int, int]], mode: str) -> bool:
    return first_alone(x, value) and len(amounts) == len(x.shape) and amounts[0] == (0, 0)


@register("pad", rows_independent=_pads_by_row)
def pad(x: Array, value: Array, *, amounts: tuple[tuple[int, int], ...], mode: str) -> Array:
    """`amounts` is `(before, after)` for every axis. A negative amount crops."""
    axes = list(zip(x.shape, amounts, strict=True))
    if any(size + before + after < 0 for size, (before, after) in axes):
        raise ValueError(f"the padding {amounts} crops more than there is.")
    if mode == "constant":
        return lax.pad(x, value.reshape(()), [(*pair, 0) for pair in amounts])
    if mode == "reflect" and any(max(pair) >= max(size, 1) for size, pair in axes):
        raise ValueError(f"reflected padding must be smaller than the axis that it extends, unlike {amounts}.")
    grown = jnp.pad(x, [(max(before, 0), max(after, 0)) for before, after in amounts], _NUMPY_MODES[mode])
    return lax.pad(grown, jnp.zeros((), x.dtype), [(min(before, 0), min(after, 0), 0) for before, after in amounts])


@pad.infers
def _padded_shape(x: Shaped, value: Shaped, *, amounts: Sequence[tuple[int, int]], mode: str) -> ResultShapes:
    # An open amount is usually tied to the size, as in padding to a multiple, so the two cannot be tried apart.
    axes = zip(x.shape, amounts, strict=True)
    return [([None if any(map(is_unknown, pair)) else size + sum(pair) for size, pair in axes], x.dtype)]


_NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
