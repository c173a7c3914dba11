"""Running totals and orders that take several passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control
from dualmode.formats.export.values import Dim, Value, constant


def totals(combine: Callable[[Value, Value], Value], x: Value, axis: int) -> Value:
    """Each pass doubles the stretch that an element has taken in."""
    count = ops.size(x, axis)
    places = ops.arange(count)

    def double(x: Value, reach: Dim) -> Value:
        earlier = ops.gather(x, ops.maximum(places - reach, 0), axis)
        return ops.where(ops.along(places >= reach, axis, x.ndim), combine(earlier, x), x)

    if isinstance(count, Value):
        return control.loop(count > 1, [x, constant(1, np.int64)], lambda x, n: [n * 2 < count, double(x, n), n * 2])[0]
    for power in range(max(count - 1, 0).bit_length()):
        x = double(x, 2**power)
    return x


def order_by(keys: Sequence[Value], axis: int) -> Value:
    """The positions of a stable sort in which the first key counts most."""
    positions = ops.order(keys[-1], axis)
    for key in keys[-2::-1]:
        positions = ops.take_along(positions, ops.order(ops.take_along(key, positions, axis), axis), axis)
    return positions


def owners(counts: Value) -> Value:
    """Each position of the vector `counts`, as often as its count says."""
    ends = ops.cumsum(counts, 0)
    total, length = ops.as_dim(ops.reduced("Sum", counts)), ops.size(counts, 0)
    # Of the positions that end at one place the last is written, and a running maximum spreads it.
    marks = ops.scatter(ops.full([total + 1], 0, np.int64), ends, ops.arange(length) + 1)
    return ops.span(totals(ops.maximum, marks, 0), 0, 0, total)
