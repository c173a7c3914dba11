"""The loss of a recurrent transducer."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.dtypes import is_integer
from dualmode.ops import loops
from dualmode.ops.extremes import maximum
from dualmode.ops.registry import Fault, register


def _then(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """Compose two maps of the form `x -> logaddexp(x + cost, arrivals)`."""
    return first[0] + second[0], jnp.logaddexp(first[1] + second[0], second[1])


@register("transducer", precision="full")
def transducer(scores: Array, labels: Array, steps: Array, lengths: Array, *, blank: int, emit_boost: float) -> Array:
    """Minus the log-probability of all alignments. `scores` are log-probabilities, [batch, time, labels + 1, classes].

    The gradient, and not the value, of emitting a label is multiplied by `1 + emit_boost`.
    """
    if (
        scores.ndim != 4
        or labels.shape != (scores.shape[0], scores.shape[2] - 1)
        or not labels.shape[:1] == steps.shape == lengths.shape
    ):
        raise ValueError("the shapes must be [batch, time, labels + 1, classes], [batch, labels], [batch] and [batch].")
    if not all(is_integer(each.dtype) for each in (labels, steps, lengths)):
        raise TypeError("the labels and the lengths must be integers.")
    if not 0 <= blank < scores.shape[3]:
        raise ValueError(f"blank must be one of the {scores.shape[3]} classes, but it is {blank}.")
    wide = scores.astype(jnp.promote_types(scores.dtype, jnp.float32)).swapaxes(0, 1)
    emits = maximum(jnp.take_along_axis(wide[:, :, :-1], labels[None, :, :, None], 3, mode="clip")[..., 0], -1e30)
    emits = jnp.pad(emits + emit_boost * (emits - lax.stop_gradient(emits)), ((0, 0), (0, 0), (1, 0)))

    def advance(arrivals: Array, frame: tuple[Array, Array]) -> tuple[Array, Array]:
        leaving = lax.associative_scan(_then, (frame[0], arrivals), axis=1)[1] + frame[1]
        return leaving, jnp.take_along_axis(leaving, lengths[:, None], 1, mode="clip")[:, 0]

    start = jnp.full(emits.shape[1:], -1e30, wide.dtype).at[:, 0].set(0)
    ends = loops.scan(advance, start, (emits, wide[..., blank]))[1]
    return -jnp.take_along_axis(ends, steps[None] - 1, 0, mode="clip")[0].astype(scores.dtype)


@transducer.checks
def _sequences_fit(scores: Array, labels: Array, steps: Array, lengths: Array, **attrs: object) -> Fault:
    (rows, time, _, classes), longest = scores.shape, labels.shape[1]
    stray = ((labels < 0) | (labels >= classes)) & (jnp.arange(longest) < lengths[:, None])
    return Fault(
        stray.any(1) | (steps < 1) | (steps > time) | (lengths < 0) | (lengths > longest),
        jnp.arange(rows),
        f"row {{value}} needs labels of 0 to {classes - 1}, an input length of 1 to {time} "
        f"and a label length of 0 to {longest}.",
    )
