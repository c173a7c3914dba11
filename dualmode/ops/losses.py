"""Losses."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_index

from dualmode.foundation.dtypes import is_integer
from dualmode.ops import loops
from dualmode.ops.extremes import maximum
from dualmode.ops.registry import Fault, Operand, PaddedForm, always, register
from dualmode.ops.row_rules import Counts, along_axis, is_real


def _picks_by_row(scores: Operand, labels: Operand, *, axis: int, **attrs: object) -> bool:
    return labels.has_rows and along_axis(scores, axis=axis)


def _keeps_rows(*operands: Operand, mean: bool, **attrs: Any) -> bool:
    return not mean and _picks_by_row(*operands, **attrs)


@register("negative_pick", precision="full", rows_independent=_keeps_rows)
def negative_pick(
    scores: Array, labels: Array, *, axis: int, ignore_index: int, mean: bool, count_ignored: bool = False
) -> Array:
    """Minus the score of each label, or 0 for an ignored one. Labels lack `axis`, or have it with size 1.

    With `mean`, the average over the labels that are not ignored, or over all of them if `count_ignored`.
    """
    axis = normalize_axis_index(axis, scores.ndim)
    if not is_integer(labels.dtype):
        raise TypeError("the labels must be integers. For probabilities, pass soft_label=True.")
    chosen = labels if labels.ndim == scores.ndim else jnp.expand_dims(labels, axis)
    if chosen.shape != (*scores.shape[:axis], 1, *scores.shape[axis + 1 :]):
        raise ValueError(f"the labels must have the input's shape without axis {axis}, or with size 1 there.")
    chosen = chosen.astype(jnp.int64)
    # A mask and a sum fuse with the softmax around them, where a gather and its scatter would not.
    mask = (lax.broadcasted_iota(jnp.int64, scores.shape, axis) == chosen) & (chosen != ignore_index)
    losses = -jnp.sum(jnp.where(mask, scores, 0), axis).reshape(labels.shape)
    count = chosen.size if count_ignored else jnp.sum(chosen != ignore_index)
    return losses.sum() / jnp.maximum(count, 1).astype(losses.dtype) if mean else losses


@negative_pick.checks
def _labels_in_range(scores: Array, labels: Array, *, axis: int, ignore_index: int, **attrs: object) -> Fault:
    classes, labels = scores.shape[axis], labels.astype(jnp.int64)
    bad = ((labels < 0) | (labels >= classes)) & (labels != ignore_index)
    return Fault(bad, labels, f"label {{value}} is not one of the {classes} classes, 0 to {classes - 1}.")


def _mean_of_real_rows(counts: Counts, scores: Array, labels: Array, *, mean: bool, **attrs: Any) -> Array:
    picked = negative_pick.kernel(scores, labels, mean=False, **attrs)
    counted = is_real(counts[0], labels) & (attrs.get("count_ignored", False) | (labels != attrs["ignore_index"]))
    return picked.sum(where=counted) / jnp.maximum(counted.sum(), 1).astype(picked.dtype)


def _real_labels_in_range(counts: Counts, scores: Array, labels: Array, **attrs: object) -> Fault:
    fault = _labels_in_range(scores, labels, **attrs)
    return fault._replace(bad=fault.bad & is_real(counts[0], labels))


negative_pick.padded_form = PaddedForm(_picks_by_row, _mean_of_real_rows, _real_labels_in_range)


@jax.custom_jvp
def _capped_entropy(p: Array, labels: Array) -> Array:
    return -labels * jnp.maximum(jnp.log(p), -100) - (1 - labels) * jnp.maximum(jnp.log1p(-p), -100)


@_capped_entropy.defjvp
def _capped_entropy_slope(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    # The cap is flat, but a certain and wrong prediction must still be pushed back.
    p, labels = primals
    by_p = (p - labels) / jnp.maximum(p * (1 - p), 1e-12)
    by_label = jnp.maximum(jnp.log1p(-p), -100) - jnp.maximum(jnp.log(p), -100)
    return _capped_entropy(p, labels), by_p * tangents[0] + by_label * tangents[1]


@register("binary_cross_entropy", precision="full", rows_independent=always)
def binary_cross_entropy(p: Array, labels: Array) -> Array:
    """Of probabilities. Each logarithm is at least -100."""
    if p.shape != labels.shape:
        raise ValueError("the labels must have the input's shape.")
    wide = jnp.promote_types(p.dtype, jnp.float32)
    return _capped_entropy(p.astype(wide), labels.astype(wide)).astype(p.dtype)


@binary_cross_entropy.checks
def _are_probabilities(p: Array, labels: Array) -> Fault:
    return Fault(
        ~((p >= 0) & (p <= 1)).ravel(),
        jnp.arange(p.size),
        "element {value} of the input is not between 0 and 1. For logits, use binary_cross_entropy_with_logits.",
    )


#: Stands for log(0), whose gradient would be NaN.
_IMPOSSIBLE = -1e30


@register("ctc", precision="full")
def ctc(logits: Array, labels: Array, steps: Array, lengths: Array, *, blank: int, per_step_gradient: bool) -> Array:
    """Minus the log-probability of all the alignments of each label sequence, or 0 if it has none.

    `logits` is [time, batch, classes]. Row n uses `steps[n]` of its frames and `lengths[n]` of its labels.
    """
    if (
        logits.ndim != 3
        or labels.ndim != 2
        or not labels.shape[:1] == steps.shape == lengths.shape == logits.shape[1:2]
    ):
        raise ValueError("the shapes must be [time, batch, classes], [batch, longest label], [batch] and [batch].")
    if not all(is_integer(each.dtype) for each in (labels, steps, lengths)):
        raise TypeError("the labels and the lengths must be integers.")
    if not 0 <= blank < logits.shape[2]:
        raise ValueError(f"blank must be one of the {logits.shape[2]} classes, but it is {blank}.")
    time, rows, _ = logits.shape
    width = 2 * labels.shape[1] + 1
    used = jnp.where(jnp.arange(labels.shape[1]) < lengths[:, None], labels, blank)
    states = jnp.full((rows, width), blank, labels.dtype).at[:, 1::2].set(used)  # a blank around every label

    def shifted(x: Array, by: int, fill: float) -> Array:
        return jnp.pad(x, ((0, 0), (by, 0)), constant_values=fill)[:, :width]

    may_skip = states != shifted(states, 2, blank)
    live = (jnp.arange(time)[:, None] < steps)[..., None]
    scores = jax.nn.log_softmax(jnp.where(live, logits, 0).astype(jnp.promote_types(logits.dtype, jnp.float32)))
    emitted = maximum(jnp.take_along_axis(scores, states[None], 2, mode="clip"), _IMPOSSIBLE)

    def advance(reached: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        skipped = jnp.where(may_skip, shifted(reached, 2, _IMPOSSIBLE), _IMPOSSIBLE)
        arrived = jax.nn.logsumexp(jnp.stack([reached, shifted(reached, 1, _IMPOSSIBLE), skipped]), 0)
        return jnp.where(frame[1], arrived + frame[0], reached), None

    start = jnp.full((rows, width), _IMPOSSIBLE, scores.dtype).at[:, 0].set(0)
    reached, _ = loops.scan(advance, start, (emitted, live))
    to_end = 2 * lengths[:, None] - jnp.arange(width)
    total = jax.nn.logsumexp(jnp.where((to_end == 0) | (to_end == 1), reached, _IMPOSSIBLE), 1)
    losses = jnp.where(total < _IMPOSSIBLE / 2, 0, -total)
    if per_step_gradient:
        fixed = lax.stop_gradient(losses)
        losses = fixed + (losses - fixed) / jnp.maximum(steps, 1).astype(losses.dtype)
    return losses.astype(logits.dtype)


@ctc.checks
def _sequences_fit(logits: Array, labels: Array, steps: Array, lengths: Array, **attrs: object) -> Fault:
    (time, _, classes), longest = logits.shape, labels.shape[1]
    stray = ((labels < 0) | (labels >= classes)) & (jnp.arange(longest) < lengths[:, None])
    return Fault(
        stray.any(1) | (steps < 0) | (steps > time) | (lengths < 0) | (lengths > longest),
        jnp.arange(labels.shape[0]),
        f"row {{value}} needs labels of 0 to {classes - 1}, an input length of 0 to {time} "
        f"and a label length of 0 to {longest}.",
    )
