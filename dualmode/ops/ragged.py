"""Rows whose number depends on the data: sequences laid end to end, and the rows that a mask picks."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from dualmode.ops.gathering import clipped_take, readable
from dualmode.ops.loops import with_jit
from dualmode.ops.registry import Fault, PaddedForm, register
from dualmode.ops.row_rules import Counts, by_row, first_alone


def _take(x: Array, positions: Array) -> Array:
    return clipped_take(readable(x, [0]), positions, 0)


def _real_rows(count: Array | None, x: Array) -> Array | int:
    return x.shape[0] if count is None else count


@register("with_lengths", precision="kept", rows_independent=first_alone)
def with_lengths(x: Array, *levels: Array) -> Array:
    """`x`, marked as sequences. Each level, outermost first, is their lengths and then a bound on those."""
    return x


with_lengths.infers(lambda x, *levels: [(x.shape, x.dtype)])


@register("pad_sequences", precision="kept", regroups_rows=True)
def pad_sequences(x: Array, lengths: Array, *, steps: int) -> Array:
    """[sequences, steps, ...]. Each sequence's last row fills its spare steps, as a value that is safe to work on."""
    offsets = jnp.minimum(jnp.arange(steps), lengths[:, None] - 1)
    return _take(x, (jnp.cumsum(lengths) - lengths)[:, None] + offsets)


def _lengths_cover_rows(counts: Counts, x: Array, lengths: Array, *, steps: int) -> Fault:
    bad = (lengths.sum() != _real_rows(counts[0], x)) | jnp.any((lengths < 0) | (lengths > steps))
    message = f"the lengths, {{value}} in all, must add up to the number of rows, and each be from 0 to {steps}."
    return Fault(bad, lengths.sum(), message)


pad_sequences.infers(lambda x, lengths, *, steps: [((lengths.shape[0], steps, *x.shape[1:]), x.dtype)])
pad_sequences.checks(lambda *inputs, steps: _lengths_cover_rows([None], *inputs, steps=steps))
pad_sequences.padded_form = PaddedForm(
    lambda x, lengths, *, steps: not lengths.has_rows,
    lambda counts, *inputs, steps: pad_sequences.kernel(*inputs, steps=steps),
    _lengths_cover_rows,
)


@register("unpad_sequences", precision="kept", rows_attr="rows", regroups_rows=True)
def unpad_sequences(x: Array, lengths: Array, *, rows: int | None) -> Array:
    """The first `lengths[n]` steps of each `x[n]`, end to end. They come to `rows` rows."""
    if x.ndim < 2 or lengths.shape != x.shape[:1]:
        raise ValueError("there must be one length for each sequence of the input, which is [sequences, steps, ...].")
    flat = x.reshape(x.shape[0] * x.shape[1], *x.shape[2:])
    ends, numbers = jnp.cumsum(lengths), jnp.arange(flat.shape[0] if rows is None else rows)
    owners = with_jit(jnp.searchsorted)(ends, numbers, side="right")
    return _take(flat, owners * x.shape[1] + numbers - _take(ends - lengths, owners))


unpad_sequences.infers(lambda x, lengths, *, rows: [((rows, *x.shape[2:]), x.dtype)])


@unpad_sequences.checks
def _lengths_fit(x: Array, lengths: Array, *, rows: int | None) -> Fault:
    steps = x.shape[1]
    return Fault((lengths < 0) | (lengths > steps), lengths, f"length {{value}} does not fit in {steps} steps.")


def _flags(mask: Array, count: Array | None = None) -> Array:
    if mask.dtype != bool or mask.shape[1:] not in ((), (1,)) or not mask.ndim:
        raise ValueError("the mask must hold one boolean for each row, as [N] or [N, 1].")
    flags = mask.ravel()
    return flags if count is None else flags & (jnp.arange(len(flags)) < count)


def _split(counts: Counts, x: Array, mask: Array, *, rows: int | None) -> Array:
    flags = _flags(mask, counts[1])
    if counts[0] is None and x.shape[:1] != flags.shape:
        raise ValueError("the mask must hold one boolean for each row of the input.")
    return _take(x, jnp.argsort(~flags, stable=True)[:rows])


@register("split_rows", precision="kept", rows_attr="rows", regroups_rows=True)
def split_rows(x: Array, mask: Array, *, rows: int | None) -> Array:
    """The rows where `mask` holds, of which there are `rows`."""
    return _split([None, None], x, mask, rows=rows)


split_rows.infers(lambda x, mask, *, rows: [((rows, *x.shape[1:]), x.dtype)])
split_rows.padded_form = PaddedForm(lambda x, mask, *, rows: x.has_rows and mask.has_rows, _split)


def _unless_unset(x: Any, other: Any) -> Any:
    """A branch that did not run leaves its variable empty, and without the shape of a row."""
    return other if x.shape == (0,) else x


@register("interleave_rows", precision="kept")
def interleave_rows(if_true: Array, if_false: Array, mask: Array) -> Array:
    """Undoes `split_rows`: each row is the next one of `if_true` or of `if_false`, as `mask` says."""
    flags = _flags(mask)
    if_true, if_false = _unless_unset(if_true, if_false), _unless_unset(if_false, if_true)
    if if_true.shape[1:] != if_false.shape[1:] or if_true.dtype != if_false.dtype:
        raise ValueError("the rows from both branches must have one shape and one dtype.")
    first, second = _take(if_true, jnp.cumsum(flags) - 1), _take(if_false, jnp.cumsum(~flags) - 1)
    return jnp.where(by_row(flags, first), first, second)


def _branches_fit(counts: Counts, if_true: Array, if_false: Array, mask: Array) -> Fault:
    chosen, total = _flags(mask, counts[2]).sum(), _real_rows(counts[2], mask)
    bad = (chosen != _real_rows(counts[0], if_true)) | (total - chosen != _real_rows(counts[1], if_false))
    return Fault(bad, chosen, "each branch must give as many rows as it took. The mask picks {value} for the first.")


interleave_rows.infers(lambda a, b, mask: [((mask.shape[0], *_unless_unset(a, b).shape[1:]), a.dtype)])
interleave_rows.checks(lambda *inputs: _branches_fit([None] * 3, *inputs))
interleave_rows.padded_form = PaddedForm(
    lambda *operands: True,
    lambda counts, *inputs: interleave_rows.kernel(*inputs),
    _branches_fit,
    rows_like=2,
    is_aligned=False,
)
