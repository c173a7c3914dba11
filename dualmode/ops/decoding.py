"""Tracing the best paths back through a search."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from dualmode.ops import loops
from dualmode.ops.registry import Fault, register


@register("gather_tree", differentiable=False)
def gather_tree(ids: Array, parents: Array) -> Array:
    if ids.ndim != 3 or ids.shape != parents.shape:
        raise ValueError("ids and parents must both be [time, batch, beam].")

    def back(beams: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.take_along_axis(step[1], beams, 1), jnp.take_along_axis(step[0], beams, 1)

    return loops.scan(back, lax.broadcasted_iota(parents.dtype, ids.shape[1:], 1), (ids, parents), reverse=True)[1]


@gather_tree.checks
def _parents_are_beams(ids: Array, parents: Array) -> Fault:
    beams = ids.shape[2]
    return Fault((parents < 0) | (parents >= beams), parents, f"parent {{value}} is out of range for {beams} beams.")


@register("viterbi", differentiable=False)
def viterbi(potentials: Array, transitions: Array, valid: Array, *, bos_eos: bool) -> tuple[Array, Array]:
    """The best score of each sequence, and its tags with zeros where the boolean [time, batch] `valid` is False."""
    if (
        potentials.ndim != 3
        or transitions.shape != potentials.shape[2:] * 2
        or valid.shape[::-1] != potentials.shape[:2]
    ):
        raise ValueError("expected potentials [batch, time, tags], transitions [tags, tags] and lengths [batch].")
    steps, transitions = potentials.swapaxes(0, 1), transitions.astype(potentials.dtype)

    def forward(best: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, is_valid = best[:, :, None] + transitions, step[1][:, None]
        sources = jnp.where(is_valid, lax.argmax(scores, 1, jnp.int32), lax.broadcasted_iota(jnp.int32, best.shape, 1))
        return jnp.where(is_valid, scores.max(1) + step[0], best), sources

    def back(tags: Array, sources: Array) -> tuple[Array, Array]:
        return jnp.take_along_axis(sources, tags[:, None], 1)[:, 0], tags

    best, sources = loops.scan(forward, steps[0] + transitions[-1] if bos_eos else steps[0], (steps[1:], valid[1:]))
    best = best + transitions[-2] if bos_eos else best
    first, rest = loops.scan(back, lax.argmax(best, 1, jnp.int32), sources, reverse=True)
    return best.max(1), jnp.where(valid, jnp.concatenate([first[None], rest]), 0).T.astype(jnp.int64)
