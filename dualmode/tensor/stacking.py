"""NumPy's ways of joining tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.tensor.argument_types import TensorData
from dualmode.tensor.creation import to_tensor, zeros
from dualmode.tensor.gathering import gather
from dualmode.tensor.grids import meshgrid
from dualmode.tensor.manipulation import concat, stack, unsqueeze

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block_diag",
    "cartesian_prod",
    "column_stack",
    "combinations",
    "dstack",
    "hstack",
    "row_stack",
    "vstack",
]


def _with_axes(inputs: Sequence[TensorData], *axes_by_rank: list[int]) -> list[Tensor]:
    tensors = [each if isinstance(each, Tensor) else to_tensor(each) for each in inputs]
    return [unsqueeze(x, axes_by_rank[x.ndim]) if x.ndim < len(axes_by_rank) else x for x in tensors]


def _one_or_list(tensors: list[Tensor]) -> Any:
    return tensors[0] if len(tensors) == 1 else tensors


def atleast_1d(*inputs: TensorData, name: str | None = None) -> Any:
    """Each input with one axis or more."""
    return _one_or_list(_with_axes(inputs, [0]))


def atleast_2d(*inputs: TensorData, name: str | None = None) -> Any:
    """Each input with two axes or more. A vector becomes a row."""
    return _one_or_list(_with_axes(inputs, [0, 0], [0]))


def atleast_3d(*inputs: TensorData, name: str | None = None) -> Any:
    """Each input with three axes or more. A vector or a matrix gains a last axis."""
    return _one_or_list(_with_axes(inputs, [0, 0, 0], [0, 2], [2]))


def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 1, or along the only axis of vectors."""
    tensors = _with_axes(x, [0])
    return concat(tensors, int(any(each.ndim > 1 for each in tensors)))


def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return concat([atleast_2d(each) for each in x])


def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 2."""
    return concat([atleast_3d(each) for each in x], 2)


def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 1, with vectors as columns."""
    return concat(_with_axes(x, [0, 0], [1]), 1)


row_stack = vstack


def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """A matrix with the inputs along its diagonal, and zeros elsewhere. A vector is a row."""
    blocks = _with_axes(inputs, [0, 0], [0])
    if any(block.ndim > 2 for block in blocks):
        raise ValueError("block_diag takes tensors of at most two axes.")
    edges = [0, *itertools.accumulate(block.shape[1] for block in blocks)]
    rows = []
    for block, (start, stop) in zip(blocks, itertools.pairwise(edges), strict=True):
        left, right = (zeros([block.shape[0], width], block.dtype) for width in (start, edges[-1] - stop))
        rows.append(concat([left, block, right], 1))
    return concat(rows)


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Every choice of one element from each vector, one row each. A single vector stays as it is."""
    return x[0].clone() if len(x) == 1 else stack([grid.flatten() for grid in meshgrid(*x)], 1)


def combinations(x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None) -> Tensor:
    """Every choice of `r` elements of a vector, one row each."""
    if x.ndim != 1 or r < 0:
        raise ValueError(f"combinations takes a vector and r >= 0, not {x.ndim} axes and r={r}.")
    if r == 0:
        return zeros([0], x.dtype)
    choose: Callable[[range, int], Iterable[tuple[int, ...]]] = (
        itertools.combinations_with_replacement if with_replacement else itertools.combinations
    )
    positions = np.array(list(choose(range(len(x)), r)), np.int64)
    return gather(x, positions.ravel()).reshape([-1, r])
