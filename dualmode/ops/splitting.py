"""Ops that cut a tensor into pieces."""

from __future__ import annotations

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.foundation.sizes import describe, is_unknown
from dualmode.ops.registry import ResultShapes, Shaped, register
from dualmode.ops.row_rules import along_axis


def _piece_sizes(total: int, sections: int | tuple[int, ...]) -> list[int]:
    if not isinstance(sections, tuple):
        if sections <= 0 or (not is_unknown(total) and total % sections):
            raise ValueError(f"an axis of size {total} does not divide into {sections} equal pieces.")
        return [total // sections] * sections
    is_rest = [not is_unknown(size) and size == -1 for size in sections]
    rest = total - sum(size for size, left_over in zip(sections, is_rest, strict=True) if not left_over)
    sizes = [rest if left_over else size for size, left_over in zip(sections, is_rest, strict=True)]
    has_gap = not any(is_rest) and not is_unknown(rest) and rest != 0
    if has_gap or sum(is_rest) > 1 or any(not is_unknown(size) and size < 0 for size in sizes):
        raise ValueError(f"the sections {describe(sections)} must add up to {total}, and only one may be -1.")
    return sizes


@register("split", rows_independent=along_axis)
def split(x: Array, *, sections: int | tuple[int, ...], axis: int) -> list[Array]:
    """`sections` is a number of equal pieces, or their sizes, of which one may be -1."""
    axis = normalize_axis_index(axis, x.ndim)
    return list(lax.split(x, _piece_sizes(x.shape[axis], sections), axis))


@split.infers
def _split_shapes(x: Shaped, *, sections: int | tuple[int, ...], axis: int) -> ResultShapes:
    if is_unknown(axis):
        return [([None] * len(x.shape), x.dtype)] * (len(sections) if isinstance(sections, tuple) else sections)
    axis = normalize_axis_index(axis, len(x.shape))
    return [((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype) for size in _piece_sizes(x.shape[axis], sections)]


@split.folds
def _split_sizes(x: np.ndarray, *, sections: int | tuple[int, ...], axis: int) -> list[np.ndarray]:
    return np.split(x, list(itertools.accumulate(_piece_sizes(x.shape[axis], sections)))[:-1], axis)


@register("split_at", rows_independent=along_axis)
def split_at(x: Array, *, cuts: int | tuple[int, ...], axis: int) -> list[Array]:
    """`cuts` is a number of nearly equal pieces, the longer ones first, or the positions to cut at."""
    axis = normalize_axis_index(axis, x.ndim)
    if not isinstance(cuts, tuple):
        if cuts <= 0:
            raise ValueError(f"the number of pieces must be positive, not {cuts}.")
        size, longer = divmod(x.shape[axis], cuts)
        cuts = tuple(piece * size + min(piece, longer) for piece in range(1, cuts))
    return [x[(slice(None),) * axis + (slice(*span),)] for span in itertools.pairwise((None, *cuts, None))]


def _require_count(size: int, count: int) -> None:
    if not is_unknown(size) and size != count:
        raise ValueError(f"the axis has {size} entries, not {count}.")


@register("unstack", rows_independent=along_axis)
def unstack(x: Array, *, axis: int, count: int) -> list[Array]:
    _require_count(x.shape[normalize_axis_index(axis, x.ndim)], count)
    return list(jnp.unstack(x, axis=axis))


@unstack.infers
def _unstack_shapes(x: Shaped, *, axis: int, count: int) -> ResultShapes:
    shape = list(x.shape)
    _require_count(shape.pop(normalize_axis_index(axis, len(shape))), count)
    return [(shape, x.dtype)] * count


unstack.folds(lambda x, *, axis, count: [np.moveaxis(x, axis, 0)[at, ...] for at in range(count)])
