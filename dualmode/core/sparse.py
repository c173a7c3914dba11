"""Gradients that touch only some rows of a table."""

from __future__ import annotations

import functools
from collections.abc import Callable

from dualmode.core.context import using
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.tensor import Tensor
from dualmode.core.value import Contents
from dualmode.ops import arithmetic, framework_ops
from dualmode.ops.sparse_rows import merge_rows


class SparseGradient(Tensor):
    """`values[i]` is a gradient of row `rows[i]`; rows may repeat. Code that knows no better sees it dense."""

    def __init__(self, height: int, rows: Tensor, values: Tensor, is_merged: bool = False) -> None:
        self._height, self._rows, self._values, self._is_merged = height, rows, values, is_merged
        self._edge, self._stop = None, True

    @functools.cached_property
    def _value(self) -> Contents:
        with using(grad_enabled=False, autocast=None):
            dense = apply(framework_ops.dense_rows, self._rows, self._values, height=self._height)
        self._dense = dense._value
        return dense._value

    @property
    def _is_sparse(self) -> bool:
        """False once something has written to the dense form."""
        return "_value" not in vars(self) or self._value is vars(self).get("_dense")

    def _with_values(self, values: Tensor) -> SparseGradient:
        return SparseGradient(self._height, self._rows, values, self._is_merged)


def is_sparse(gradient: Tensor) -> bool:
    return isinstance(gradient, SparseGradient) and gradient._is_sparse


def add_gradients(first: Tensor, second: Tensor) -> Tensor:
    if is_sparse(first) and is_sparse(second):
        assert isinstance(first, SparseGradient) and isinstance(second, SparseGradient)
        rows = apply(framework_ops.join_rows, first._rows, second._rows)
        return SparseGradient(first._height, rows, apply(framework_ops.join_rows, first._values, second._values))
    return apply(arithmetic.add, first, second)


def merged(gradient: Tensor) -> Tensor:
    """The same gradient, in which no row repeats if it is sparse."""
    if not (isinstance(gradient, SparseGradient) and gradient._is_sparse) or gradient._is_merged:
        return gradient
    rows, values = apply_many(merge_rows, gradient._rows, gradient._values, height=gradient._height)
    return SparseGradient(gradient._height, rows, values, is_merged=True)


def stored_entries(gradient: Tensor) -> Tensor:
    """The values of a sparse gradient's rows, or all of a dense one."""
    return gradient._values if isinstance(gradient, SparseGradient) and gradient._is_sparse else gradient


def map_entries(function: Callable[[Tensor], Tensor], gradient: Tensor) -> Tensor:
    """Apply an elementwise function to the stored entries, so that a sparse gradient stays sparse."""
    if isinstance(gradient, SparseGradient) and gradient._is_sparse:
        return gradient._with_values(function(gradient._values))
    return function(gradient)
