"""An op at particular input shapes and attributes, with its result shapes and its compiled kernel."""

from __future__ import annotations

import concurrent.futures
import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.targets import Target, may_fuse_collectives, on_processes, platform_of
from dualmode.ir import inference
from dualmode.ir.compiler import lower_function
from dualmode.ir.graph import Attrs, Aval, Graph, attr_leaves
from dualmode.ir.lowering import FaultNote, NotStageable, Stage, evaluate
from dualmode.ops.registry import Op

_MAX_FOLDED_SIZE = 16
_MAX_THREADS = 8


class Call:
    def __init__(self, op: Op, inputs: Sequence[Aval], attrs: Attrs) -> None:
        self.op, self.inputs, self.attrs = op, tuple(inputs), attrs
        self.has_blocks = any(attr_leaves(attrs, Graph))
        self.outputs: tuple[Aval, ...] = ()
        self.notes: list[FaultNote] = []
        #: The op by itself, for each target: from arrays to its outputs and its fault code.
        self.kernels: dict[Target | None, Callable[..., Any]] = {}
        inner = [(node.op, node.attrs) for block in attr_leaves(attrs, Graph) for node in block.walk()]
        #: The sets of processes with which it communicates.
        self.groups = {dict(own)[each.ranks_attr] for each, own in [(op, attrs), *inner] if each.ranks_attr}
        #: It must be an executable of its own.
        self.runs_alone = bool(self.groups) and not may_fuse_collectives()
        #: The host must run or drive the op.
        self.needs_host = (
            op.on_host or op.reads_shapes_only or len(self.groups) > 1 or (self.runs_alone and self.has_blocks)
        )
        if op.is_gradient and not self.has_blocks:
            self.outputs = inference.declared_shapes(op, inputs, attrs)
        elif not self.needs_host:
            try:
                self.outputs = inference.trace_shapes(op, inputs, attrs)
            except NotStageable:
                self.needs_host = True
        #: Arithmetic on a few integers, as on shapes, which the host does at once if it has the operands.
        self.may_fold = (
            op.on_sizes is not None
            and all(aval.dtype.kind == "i" for aval in inputs)
            and all(aval.dtype.kind in "ib" for aval in self.outputs)
            and all(math.prod(aval.shape) <= _MAX_FOLDED_SIZE for aval in (*inputs, *self.outputs))
        )
        self.has_one_gradient = len(self.outputs) == 1 and self.outputs[0].inexact and op.reach is None
        self.is_plain = not (self.needs_host or self.may_fold or self.has_blocks or self.runs_alone)

    @property
    def name(self) -> str:
        return f"{dict(self.attrs)['op']}_grad" if self.op.is_gradient else self.op.name

    def lower(self, target: Target | None) -> Callable[[], None]:
        """Trace the op's own kernel. What this returns compiles it."""
        stage, inputs = (
            Stage(platform=platform_of(target)),
            [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in self.inputs],
        )
        reason = f"first call with {', '.join(map(repr, self.inputs[:3]))}{', ...' * (len(self.inputs) > 3)}"
        where = on_processes(*self.groups) if self.groups else target
        finish = lower_function(
            lambda *arrays: evaluate(self.op, arrays, self.attrs, stage),
            inputs,
            self.name,
            reason,
            0,
            where,
            not self.has_blocks,
        )

        def keep() -> None:
            self.notes, self.kernels[target] = stage.notes, finish()

        return keep


def compile_kernels(calls: Iterable[Call], target: Target | None) -> None:
    """Compile those that have no kernel yet. XLA works on the earlier ones while Python traces the later."""
    missing = [call for call in dict.fromkeys(calls) if target not in call.kernels]
    if len(missing) < 3:
        for call in missing:
            call.lower(target)()
        return
    with concurrent.futures.ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        for job in [pool.submit(call.lower(target)) for call in missing]:
            job.result()


# A call that owns blocks holds a whole model's code, so fewer of those are kept.
small_calls: BoundedCache[Any, Call] = BoundedCache(8192)
_large_calls: BoundedCache[Any, Call] = BoundedCache(256)


def find_call(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> Call:
    key = (op, *inputs, *attrs)
    call = small_calls.get(key) or _large_calls.get(key)
    if call is None:
        call = Call(op, inputs, attrs)
        (_large_calls if call.has_blocks else small_calls).put(key, call)
    return call


def forget_calls() -> None:
    small_calls.clear()
    _large_calls.clear()
