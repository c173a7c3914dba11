"""Matrix products."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from dualmode.ops.registry import Operand, always, register
from dualmode.ops.row_rules import first_alone, on_features


class Products(NamedTuple):
    """How to compute products. A tuned form brings its own."""

    #: `x @ y`
    straight: Callable[[Array, Array], Array]
    #: `x @ y.mT`
    transposed: Callable[[Array, Array], Array]
    #: `x.T @ y`, summed over all axes but the last of each.
    gram: Callable[[Array, Array], Array]


PLAIN = Products(jnp.matmul, lambda x, y: jnp.matmul(x, y.mT), lambda x, y: jnp.einsum("...i,...j->ij", x, y))


def _multiplies_by_row(x: Operand, y: Operand, *, transpose_x: bool, transpose_y: bool) -> bool:
    if len(x.shape) == 2 and len(y.shape) <= 2:
        return first_alone(x, y) and not transpose_x
    return max(len(x.shape), len(y.shape)) > 2 and always(x, y)


@register("matmul", precision="low", rows_independent=_multiplies_by_row)
def matmul(x: Array, y: Array, *, transpose_x: bool, transpose_y: bool) -> Array:
    return matmul_by(PLAIN, x, y, transpose_x=transpose_x, transpose_y=transpose_y)


def matmul_by(products: Products, x: Array, y: Array, *, transpose_x: bool, transpose_y: bool) -> Array:
    x = x.mT if transpose_x and x.ndim > 1 else x
    return products.transposed(x, y) if transpose_y and y.ndim > 1 else products.straight(x, y)


@register("linear", precision="low", rows_independent=on_features)
def linear(x: Array, weight: Array, *bias: Array) -> Array:
    return linear_by(PLAIN, x, weight, *bias)


def linear_by(products: Products, x: Array, weight: Array, *bias: Array) -> Array:
    if x.ndim == 0 or x.shape[-1] != weight.shape[0]:
        raise ValueError(f"the last axis of the input must have size {weight.shape[0]}, the layer's in_features.")
    if x.dtype != weight.dtype:
        raise TypeError(f"the input must have the weight's dtype. Convert it with astype('{weight.dtype}').")
    y = products.straight(x, weight)
    return y + bias[0] if bias else y
