"""Combining tensors over processes, as ops that join the step around them."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import numpy as np

from dualmode.core.context import using
from dualmode.core.dispatch import apply_many
from dualmode.core.sharding import off_mesh
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import Value
from dualmode.ops.collectives import collective

#: Every collective reads and writes it, which keeps them all, and in order.
token = wrap(Value.of(np.zeros((), np.int32)))
token._name = "@collective_order"


def everyone() -> tuple[int, ...]:
    """The ranks of the processes that have joined."""
    return tuple(range(jax.process_count()))


def combined(tensors: Sequence[Tensor], ranks: tuple[int, ...], combine: str = "sum") -> list[Tensor]:
    """Each tensor's "sum", "max" or "min" over these processes, or with "gather" their stack. One message a dtype."""
    results: dict[int, Tensor] = {}
    tensors = list(map(off_mesh, tensors))
    with using(autocast=None):
        for dtype in dict.fromkeys(each.dtype for each in tensors):
            positions = [at for at, each in enumerate(tensors) if each.dtype == dtype]
            outputs = apply_many(collective, *(tensors[at] for at in positions), token, ranks=ranks, combine=combine)
            results.update(zip(positions, outputs, strict=True))
    return [results[at] for at in range(len(tensors))]
