"""Timing ops one at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence

import jax

from dualmode.core.context import state
from dualmode.core.tensor import Tensor
from dualmode.foundation.caches import BoundedCache
from dualmode.ir.graph import Attrs
from dualmode.ops.registry import Op
from dualmode.runtime import compiler


class OpTimer:
    """A `state.observer` that waits for each op, and reports its name, its layer, its start and its seconds."""

    def __init__(self, report: Callable[[str, str, float, float], None]) -> None:
        self.report = report
        #: A gradient op has its forward op's inputs, and so finds the layer.
        self.layers: BoundedCache[Hashable, str] = BoundedCache(100_000)

    def __call__(self, op: Op, attrs: Attrs, inputs: Sequence[object], outputs: Sequence[Tensor]) -> None:
        start, compiling = time.perf_counter(), compiler.totals.seconds
        jax.block_until_ready([output._value.resolved() for output in outputs])
        seconds = max(0.0, time.perf_counter() - start - (compiler.totals.seconds - compiling))
        if op.is_gradient:
            name, seeds = dict(attrs)["op"], len(dict(attrs)["outs"])
            self.report(f"{name}_grad", self.layers.get((name, *map(id, inputs[:-seeds]))) or "", start, seconds)
        else:
            layer = state.layer_path or (state.layer.full_name() if state.layer is not None else "")
            self.report(op.name, self.layers.put((op.name, *map(id, inputs)), layer), start, seconds)
