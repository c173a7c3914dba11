"""Common answers to whether an op keeps the rows of a batch apart, and helpers for padded forms.

A rule sees sizes and attributes that may not be known yet, and answers False unless it is sure. None at the start of
an op's `rows_attr` stands for the batch's number of rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from dualmode.ops.registry import Operand

#: For each input of a padded form, its number of real rows, or None if it is not padded.
Counts = Sequence[Any]


def first_alone(x: Operand, *others: Operand, **attrs: object) -> bool:
    return x.has_rows and not any(each.has_rows for each in others)


def avoids_rows(axes: Sequence[object] | None, rank: int) -> bool:
    return bool(axes) and all(type(axis) is int and axis not in (0, -rank) for axis in axes or ())


def along_axis(*operands: Operand, axis: object, **attrs: object) -> bool:
    return all(each.has_rows and avoids_rows([axis], len(each.shape)) for each in operands)


def along_axes(x: Operand, *, axes: Sequence[object] | None, **attrs: object) -> bool:
    return avoids_rows(axes, len(x.shape))


def on_features(x: Operand, *others: Operand, **attrs: object) -> bool:
    return first_alone(x, *others) and len(x.shape) > 1


def all_have_rows(*operands: Operand, **attrs: object) -> bool:
    return all(each.has_rows for each in operands)


def by_row(flags: Array, like: Array) -> Array:
    """One flag for each row, shaped to broadcast against `like`."""
    return flags.reshape(flags.shape[0], *[1] * (like.ndim - 1))


def is_real(count: Array, x: Array) -> Array:
    return jnp.broadcast_to(by_row(jnp.arange(x.shape[0]) < count, x), x.shape)
