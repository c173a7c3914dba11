"""How a window slides over an image, and what each of its elements reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jax import Array, lax

from dualmode.foundation.sizes import at_least

#: "SAME", or `(before, after)` for each spatial axis.
Padding = str | tuple[tuple[int, int], ...]


class Geometry(NamedTuple):
    strides: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    dilations: tuple[int, ...]
    #: The distance between neighbouring input elements. Above 1 in a transposed convolution.
    spacings: tuple[int, ...]

    @property
    def only_pads(self) -> bool:
        """Whether the input is neither spread out nor cropped."""
        return set(self.spacings) == {1} and min(map(min, self.padding)) >= 0


def check_window_fits(counts: Sequence[int]) -> None:
    """`counts` are the numbers of places that the window takes along each axis."""
    if not all(at_least(count, 1) for count in counts):
        raise ValueError("the window is larger than the padded input.")


def padded(x: Array, geometry: Geometry, value: float = 0) -> Array:
    """`x` has its channels last."""
    gaps = [(*pad, spacing - 1) for pad, spacing in zip(geometry.padding, geometry.spacings, strict=True)]
    if all(gap == (0, 0, 0) for gap in gaps):
        return x
    return lax.pad(x, np.array(value, x.dtype), [(0, 0, 0), *gaps, (0, 0, 0)])


def shifts_of_padded(x: Array, window: Sequence[int], geometry: Geometry) -> Iterator[Array]:
    """For each element of the window in row-major order, what it reads at every output position."""
    strides, _, dilations, _ = geometry
    spans = [size - (width - 1) * step for size, width, step in zip(x.shape[1:-1], window, dilations, strict=True)]
    check_window_fits(spans)
    for place in np.ndindex(*window):
        starts = [at * step for at, step in zip(place, dilations, strict=True)]
        stops = [start + span for start, span in zip(starts, spans, strict=True)]
        yield lax.slice(x, (0, *starts, 0), (x.shape[0], *stops, x.shape[-1]), (1, *strides, 1))
