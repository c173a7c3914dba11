"""Looking up rows of a table."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.dtypes import is_integer, numpy_dtype
from dualmode.ops.gathering import clipped_take
from dualmode.ops.registry import Fault, Kernel, Operand, PaddedForm, register
from dualmode.ops.row_rules import Counts, all_have_rows, first_alone, is_real

_NO_ROW = 2**31 - 1


def _require_integers(ids: Array) -> None:
    if not is_integer(ids.dtype):
        raise TypeError("the ids must be integers.")


def _uses(table: Array, ids: Array) -> Array:
    return jnp.zeros(table.shape[0], jnp.int32).at[ids].add(1)


def _looks_up_by_row(table: Operand, ids: Operand, *, averaged: bool = False, **attrs: object) -> bool:
    return not table.has_rows and not averaged


@register("embedding", precision="kept", rows_independent=_looks_up_by_row)
def embedding(table: Array, ids: Array, *, padding_idx: int | None, sparse: bool, averaged: bool = False) -> Array:
    """With `averaged`, a row's gradient is the mean over its uses, not the sum."""
    return embedding_by(clipped_take, table, ids, padding_idx=padding_idx, sparse=sparse, averaged=averaged)


def embedding_by(
    take: Kernel, table: Array, ids: Array, *, padding_idx: int | None, sparse: bool, averaged: bool = False
) -> Array:
    _require_integers(ids)
    rows = take(table, ids, 0)
    if averaged:
        fixed = lax.stop_gradient(rows)
        rows = fixed + (rows - fixed) / _uses(table, ids)[ids][..., None].astype(rows.dtype)
    return rows if padding_idx is None else jnp.where((ids == padding_idx)[..., None], 0, rows)


@embedding.checks
def _ids_in_range(table: Array, ids: Array, **attrs: object) -> Fault:
    height, ids = table.shape[0], ids.astype(jnp.int64)
    return Fault(
        (ids < 0) | (ids >= height), ids, f"id {{value}} is outside the table, whose ids are 0 to {height - 1}."
    )


@register("embedding_rows", differentiable=False)
def embedding_rows(ids: Array, cotangent: Array, *, padding_idx: int | None, sparse: bool) -> tuple[Array, Array]:
    """The gradient of `embedding` as rows and their values."""
    rows = ids.ravel().astype(jnp.int64)
    values = cotangent.reshape(rows.shape[0], cotangent.shape[-1])
    return rows, values if padding_idx is None else jnp.where((rows == padding_idx)[:, None], 0, values)


def _of_real_rows(counts: Counts, ids: Array, cotangent: Array, **attrs: object) -> tuple[Array, Array]:
    """Padding adds zeros to a row that is touched anyway, or to no row if there is none."""
    spare = jnp.where(counts[0] > 0, ids[:1], _NO_ROW)
    ids, cotangent = (
        jnp.where(is_real(counts[0], ids), ids, spare),
        jnp.where(is_real(counts[0], cotangent), cotangent, 0),
    )
    return embedding_rows.kernel(ids, cotangent, **attrs)


embedding_rows.padded_form = PaddedForm(all_have_rows, _of_real_rows)
embedding.sparse_gradient = embedding_rows


@register("embedding_renorm", differentiable=False)
def embedding_renorm(table: Array, ids: Array, *, max_norm: float, norm_type: float) -> Array:
    """The table, with the rows at `ids` shortened to at most `max_norm`."""
    _require_integers(ids)
    norms = jnp.linalg.vector_norm(table, axis=1, keepdims=True, ord=norm_type)  # type: ignore[arg-type]
    too_long = (_uses(table, ids)[:, None] > 0) & (norms > max_norm)
    return jnp.where(too_long, table * (max_norm / (norms + 1e-7)), table)


embedding_renorm.checks(_ids_in_range)


@register("one_hot", differentiable=False, rows_independent=first_alone)
def one_hot(ids: Array, *, classes: int) -> Array:
    _require_integers(ids)
    return (ids[..., None] == jnp.arange(classes)).astype(jnp.float32)


@one_hot.checks
def _ids_are_classes(ids: Array, *, classes: int) -> Fault:
    ids = ids.astype(jnp.int64)
    return Fault((ids < 0) | (ids >= classes), ids, f"id {{value}} is not one of the {classes} classes.")


@register("sequence_mask", differentiable=False, rows_independent=first_alone)
def sequence_mask(lengths: Array, *, width: int, dtype: str) -> Array:
    return (jnp.arange(width) < lengths[..., None]).astype(numpy_dtype(dtype))
