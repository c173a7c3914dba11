"""When ops keep the rows of a batch apart, and how the common ones that do not can skip rows of padding.

A rule sees sizes and attributes that may not be known yet, and answers False unless it is sure. None at the start of
an op's `rows_attr` stands for the batch's number of rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops import (
    activations,
    convolution,
    creation,
    dropout,
    embedding,
    essentials,
    gathering,
    losses,
    normalization,
    padding,
    patches,
    pooling,
    products,
    ragged,
    reductions,
    repeating,
    scans,
    shaping,
    sorting,
    splitting,
)
from dualmode.ops.layouts import along, channel_axis
from dualmode.ops.ragged import Counts, by_row
from dualmode.ops.registry import Op, Operand, PaddedForm, always

_NO_ROW = 2**31 - 1


def _declare(rule: Callable[..., bool], *ops: Op) -> None:
    for op in ops:
        op.rows_independent = rule


def _first_alone(x: Operand, *others: Operand, **attrs: Any) -> bool:
    return x.has_rows and not any(each.has_rows for each in others)


def _avoids_rows(axes: Sequence[Any] | None, rank: int) -> bool:
    return bool(axes) and all(type(axis) is int and axis not in (0, -rank) for axis in axes or ())


def _along_axis(*operands: Operand, axis: Any, **attrs: Any) -> bool:
    return all(each.has_rows and _avoids_rows([axis], len(each.shape)) for each in operands)


def _along_axes(x: Operand, *, axes: Any, **attrs: Any) -> bool:
    return _avoids_rows(axes, len(x.shape))


def _on_features(x: Operand, *others: Operand, **attrs: Any) -> bool:
    return _first_alone(x, *others) and len(x.shape) > 1


def _reshape(x: Operand, *, shape: Any) -> bool:
    """The first size may stand for the batch in any way, so long as the rest account for exactly one row."""
    if not x.has_rows or not isinstance(shape, tuple) or not shape or (type(shape[0]) is int and shape[0] > 0):
        return False
    rest = [x.shape[axis] if size == 0 and axis < len(x.shape) else size for axis, size in enumerate(shape)][1:]
    if shape[0] in (0, None):
        return True
    return shape[0] == -1 and all(type(size) is int for size in rest) and math.prod(rest) == math.prod(x.shape[1:])


def _matmul(x: Operand, y: Operand, *, transpose_x: bool, transpose_y: bool) -> bool:
    if len(x.shape) == 2 and len(y.shape) <= 2:
        return _first_alone(x, y) and not transpose_x
    return max(len(x.shape), len(y.shape)) > 2 and always(x, y)


def _subscript(x: Operand, *, index: tuple[Any, ...]) -> bool:
    if index[:1] == ("...",):
        return sum(item is not None for item in index[1:]) < len(x.shape)
    return not index or index[0] in ((None, None, None), (None, None, 1), (0, None, None), (0, None, 1))


def _expand(x: Operand, *, shape: Any) -> bool:
    if not isinstance(shape, tuple):
        return False
    if x.has_rows:
        return len(shape) == len(x.shape) and shape[0] in (-1, None)
    return shape[:1] == (None,) and (len(x.shape) < len(shape) or x.shape[0] == 1)


def _tile(x: Operand, *, times: Any) -> bool:
    return isinstance(times, tuple) and (len(times) < len(x.shape) or (len(times) == len(x.shape) and times[0] == 1))


def _gather(x: Operand, index: Operand, *, axis: Any) -> bool:
    return axis == 0 if not x.has_rows else not index.has_rows and _along_axis(x, axis=axis)


_declare(_along_axis, activations.softmax, activations.log_softmax, activations.glu, activations.maxout)
_declare(_along_axis, shaping.concat, splitting.split, splitting.split_at, splitting.unstack, repeating.repeat_each)
_declare(_along_axis, reductions.argmax, reductions.argmin, scans.cumsum, scans.cumprod)
_declare(_along_axis, sorting.sort, sorting.argsort, sorting.topk, gathering.take_along_axis)
_declare(_along_axes, reductions.reduce_sum, reductions.reduce_mean, reductions.reduce_prod, reductions.logsumexp)
_declare(_along_axes, reductions.reduce_amax, reductions.reduce_amin, reductions.reduce_all, reductions.reduce_any)
_declare(_along_axes, reductions.variance, shaping.squeeze, shaping.flip)
_declare(_on_features, convolution.conv, convolution.conv_transpose, products.linear, patches.image_to_columns)
_declare(_on_features, pooling.max_pool, pooling.avg_pool, pooling.adaptive_avg_pool, pooling.adaptive_max_pool)
_declare(_on_features, normalization.group_norm, normalization.local_response_norm, activations.prelu)
_declare(_first_alone, embedding.one_hot, embedding.sequence_mask, ragged.with_lengths)
_declare(_reshape, shaping.reshape)
_declare(_matmul, products.matmul)
_declare(_subscript, shaping.subscript)
_declare(_expand, repeating.expand)
_declare(_tile, repeating.tile)
_declare(_gather, gathering.gather)
_declare(
    lambda value, *, shape: not value.has_rows and isinstance(shape, tuple) and shape[:1] == (None,), creation.full
)
_declare(lambda table, ids, **attrs: not table.has_rows and not attrs.get("averaged"), embedding.embedding)
_declare(lambda x, *, start, stop: _avoids_rows([start], len(x.shape)) or start == stop, shaping.flatten)
_declare(lambda x, *, perm: perm[0] == 0, shaping.transpose)
_declare(
    lambda x, *, axes: all(type(at) is int and (at > 0 or -len(x.shape) <= at < 0) for at in axes), shaping.unsqueeze
)
_declare(lambda *xs, axis: all(x.has_rows and _avoids_rows([axis], len(x.shape) + 1) for x in xs), shaping.stack)
_declare(lambda x, *starts, axes, **attrs: _first_alone(x, *starts) and _along_axes(x, axes=axes), shaping.window)
_declare(lambda *xs, training, **attrs: _on_features(*xs) and not training, normalization.batch_norm)
_declare(lambda *xs, shape, **attrs: _first_alone(*xs) and len(xs[0].shape) > len(shape), normalization.layer_norm)
_declare(lambda *xs, axis, mean, **attrs: not mean and _picks_by_row(*xs, axis=axis), losses.negative_pick)
_declare(
    lambda x, value, *, amounts, mode: _first_alone(x, value) and len(amounts) == len(x.shape) and amounts[0] == (0, 0),
    padding.pad,
)
# An element's random bits follow from its flat position, which rows added at the end do not move.
_declare(_first_alone, dropout.dropout)
shaping.reshape.rows_attr = repeating.expand.rows_attr = creation.full.rows_attr = "shape"


def _picks_by_row(scores: Operand, labels: Operand, *, axis: int, **attrs: Any) -> bool:
    return labels.has_rows and _along_axis(scores, axis=axis)


def _real(count: Array, x: Array) -> Array:
    return jnp.broadcast_to(by_row(jnp.arange(x.shape[0]) < count, x), x.shape)


def _reduces_rows(x: Operand, *, axes: Any, **attrs: Any) -> bool:
    return axes is None or (isinstance(axes, tuple) and (0 in axes or -len(x.shape) in axes))


def _reducing(function: Callable[..., Array]) -> PaddedForm:
    def kernel(counts: Counts, x: Array, *, axes: Any, keepdim: bool) -> Array:
        return function(x, axes, keepdims=keepdim, where=_real(counts[0], x))

    return PaddedForm(_reduces_rows, kernel)


reductions.reduce_sum.padded_form = _reducing(lambda x, axes, **how: jnp.sum(x, axes, promote_integers=False, **how))
reductions.reduce_mean.padded_form = _reducing(jnp.mean)
reductions.reduce_all.padded_form = _reducing(jnp.all)
reductions.reduce_any.padded_form = _reducing(jnp.any)


def _batch_norm(
    counts: Counts, x: Array, *state: Array, training: bool, momentum: float, epsilon: float, channels_last: bool
) -> tuple[Array, ...]:
    wide, axis = x.astype(jnp.promote_types(x.dtype, jnp.float32)), channel_axis(x, channels_last)
    axes, real = normalization.other_axes(x, axis), _real(jnp.maximum(counts[0], 1), wide)
    mean = jnp.mean(wide, axes, where=real)
    variance = jnp.mean(jnp.square(wide - along(mean, axis, x.ndim)), axes, where=real)
    options = {"training": False, "momentum": momentum, "epsilon": epsilon, "channels_last": channels_last}
    y = normalization.batch_norm.kernel(x, *state[:2], mean, variance, **options)[0]

    def blend(running: Array, batch: Array) -> Array:
        blended = (momentum * running + (1 - momentum) * lax.stop_gradient(batch)).astype(running.dtype)
        return jnp.where(counts[0] > 0, blended, running)

    return y, blend(state[2], mean), blend(state[3], variance)


def _mean_pick(counts: Counts, scores: Array, labels: Array, *, mean: bool, **attrs: Any) -> Array:
    picked = losses.negative_pick.kernel(scores, labels, mean=False, **attrs)
    counted = _real(counts[0], labels) & (attrs.get("count_ignored", False) | (labels != attrs["ignore_index"]))
    return picked.sum(where=counted) / jnp.maximum(counted.sum(), 1).astype(picked.dtype)


def _real_labels_in_range(counts: Counts, scores: Array, labels: Array, **attrs: Any) -> Any:
    assert losses.negative_pick.check is not None
    fault = losses.negative_pick.check(scores, labels, **attrs)
    return fault._replace(bad=fault.bad & _real(counts[0], labels))


def _embedding_rows(counts: Counts, ids: Array, cotangent: Array, **attrs: Any) -> Any:
    """Padding adds zeros to a row that is touched anyway, or to no row if there is none."""
    spare = jnp.where(counts[0] > 0, ids[:1], _NO_ROW)
    ids, cotangent = jnp.where(_real(counts[0], ids), ids, spare), jnp.where(_real(counts[0], cotangent), cotangent, 0)
    return embedding.embedding_rows.kernel(ids, cotangent, **attrs)


def _all_have_rows(*operands: Operand, **attrs: Any) -> bool:
    return all(each.has_rows for each in operands)


normalization.batch_norm.padded_form = PaddedForm(_on_features, _batch_norm, rows_like=0)
losses.negative_pick.padded_form = PaddedForm(_picks_by_row, _mean_pick, _real_labels_in_range)
embedding.embedding_rows.padded_form = PaddedForm(_all_have_rows, _embedding_rows)
essentials.shape.padded_form = PaddedForm(_all_have_rows, lambda counts, x: jnp.array([counts[0], *x.shape[1:]]))
