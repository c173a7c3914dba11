"""Shifted copies of an input and their adjoint, as suits XLA on the CPU. Inputs have channels last."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.sizes import is_unknown
from dualmode.ops import windows
from dualmode.ops.registry import Shaped
from dualmode.ops.windows import Geometry

#: Each element of a window becomes a term of its own, so large windows would take long to compile.
MOST_SHIFTS = 49


def suits_rewrites(*arrays: Array) -> bool:
    return not any(is_unknown(size) or size == 0 for array in arrays for size in array.shape)


def padded(x: Array, geometry: Geometry, value: float = 0) -> Array:
    wider = windows.padded(x, geometry, value)
    # Unless it is stored, XLA computes the input again for every shift.
    return x if wider is x else lax.optimization_barrier(wider)


def shifts(x: Array, window: Sequence[int], geometry: Geometry, value: float = 0) -> Iterator[Array]:
    yield from windows.shifts_of_padded(padded(x, geometry, value), window, geometry)


def largest_divisor(number: int, most: int) -> int:
    return max(each for each in range(1, max(1, min(number, most)) + 1) if number % each == 0)


def windows_at(x: Array, starts: Sequence[range], sizes: Sequence[int]) -> Array:
    """`[*places, *sizes]`: the window of one image at every combination of the starts along the first axes."""
    ranges = [lax.iota(np.int32, len(each)) * np.int32(each.step) + np.int32(each.start) for each in starts]
    places = jnp.stack(jnp.meshgrid(*ranges, indexing="ij"), -1).reshape(-1, len(starts))
    # In any other form, XLA gathers first and transposes afterwards.
    axes = lax.GatherDimensionNumbers(tuple(range(1, x.ndim + 1)), (), tuple(range(len(starts))))
    return lax.gather(x, places, axes, (1, *sizes), mode="promise_in_bounds").reshape(*map(len, starts), *sizes)


def unshifted(
    term: Callable[..., Array], sources: Sequence[Array], window: Sequence[int], geometry: Geometry, like: Shaped
) -> Array:
    """The adjoint of `shifts`, in the shape of `like`: the sum of `term(element, *sources)`, each put back in place.

    The positions that a stride tells apart are summed separately and then interleaved, so no zeros are spread out.
    """
    strides, padding, dilations, _ = geometry
    rank, sizes = len(window), like.shape[1:-1]
    cells = [-(-(size + sum(pad)) // stride) for size, pad, stride in zip(sizes, padding, strides, strict=True)]
    reach = [(width - 1) * step // stride for width, step, stride in zip(window, dilations, strides, strict=True)]
    margins = tuple((far, count - size) for far, count, size in zip(reach, cells, sources[0].shape[1:], strict=False))
    sources = [padded(each, Geometry(strides, margins, dilations, (1,) * rank)) for each in sources]
    phases: dict[tuple[int, ...], list[Array]] = {}
    for element, place in enumerate(np.ndindex(*window)):
        moves, phase = zip(
            *(divmod(at * step, by) for at, step, by in zip(place, dilations, strides, strict=True)), strict=True
        )
        region = (
            slice(None),
            *(slice(far - move, far - move + count) for far, move, count in zip(reach, moves, cells, strict=True)),
        )
        phases.setdefault(phase, []).append(term(element, *(each[region] for each in sources)))

    def interleaved(phase: tuple[int, ...]) -> Array:
        if len(phase) == rank:
            nothing = jnp.zeros((like.shape[0], *cells, like.shape[-1]), like.dtype)
            return functools.reduce(jnp.add, phases.get(phase, [nothing])).astype(like.dtype)
        axis = len(phase) + 1
        parts = jnp.stack([interleaved((*phase, at)) for at in range(strides[axis - 1])], axis + 1)
        return parts.reshape(*parts.shape[:axis], -1, *parts.shape[axis + 2 :])

    return interleaved(())[
        (slice(None), *(slice(pad[0], pad[0] + size) for pad, size in zip(padding, sizes, strict=True)))
    ]
