"""An op at particular input shapes and attributes, with its result shapes and its kernel for each engine."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import functools
import math
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import jax

from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.targets import Target, may_fuse_collectives, on_processes, platform_of
from dualmode.ir import shapes
from dualmode.ir.graph import Attrs, Aval, Graph, attr_leaves
from dualmode.ir.lowering import KERNEL_ERRORS, FaultNote, NotStageable, Stage, evaluate, explain
from dualmode.ops.registry import OPS, Op
from dualmode.runtime import costs, traces, views
from dualmode.runtime.compiler import lower_function

_MAX_FOLDED_SIZE = 16
_MAX_THREADS = 8
#: A gradient runs about this many ops for each of the forward ones, those included.
_GRADIENT_FACTOR = 3


@dataclasses.dataclass
class Work:
    """A running total of the ops that the host has replayed."""

    ops: int = 0
    seconds: float = 0.0
    size: int = 0

    def add(self, call: Call) -> None:
        traced = call.traced
        self.ops += 1
        self.seconds += traced.seconds + costs.SECONDS_A_REPLAY
        self.size += traced.size


class Call:
    """An op that owns blocks is driven by the host, one inner op at a time, until it has earned being staged."""

    def __init__(self, op: Op, inputs: Sequence[Aval], attrs: Attrs) -> None:
        self.op, self.inputs, self.attrs = op, tuple(inputs), attrs
        self.name = f"{dict(attrs)['op']}_grad" if op.is_gradient else op.name
        blocks = list(attr_leaves(attrs, Graph)) if _may_own_blocks(op, attrs) else []
        inner = [(node.op, node.attrs) for block in blocks for node in block.walk()]
        self.has_blocks, self.is_staged = bool(blocks), False
        self.inner_ops = len(inner) * (_GRADIENT_FACTOR if op.is_gradient else 1)
        #: For an op with blocks: the estimated seconds of all its driven runs and of the latest, and its size.
        self.spent, self.seconds, self.size = 0.0, 0.0, 0
        self.outputs: tuple[Aval, ...] = ()
        #: The op compiled by itself for each target, from arrays to its outputs and its fault code, with the notes.
        self.kernels: dict[Target | None, tuple[Callable[..., Any], list[FaultNote]]] = {}
        #: The sets of processes with which it communicates.
        self.groups = {dict(own)[each.ranks_attr] for each, own in [(op, attrs), *inner] if each.ranks_attr}
        #: It must be an executable of its own.
        self.runs_alone = bool(self.groups) and not may_fuse_collectives()
        #: The host must run or drive the op.
        self.needs_host = (
            op.on_host or op.reads_shapes_only or len(self.groups) > 1 or (self.runs_alone and self.has_blocks)
        )
        if op.is_gradient and not self.has_blocks:
            self.outputs = shapes.declared_shapes(op, inputs, attrs)
        elif not (self.needs_host or self.has_blocks):
            try:
                self.outputs = self.traced.outputs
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

    @functools.cached_property
    def traced(self) -> traces.Traced:
        if self.has_blocks:
            return traces.Traced(self.outputs, None, True, self.seconds, self.size)
        try:
            return views.as_view(self.op, self.inputs, self.attrs) or traces.trace(self.op, self.inputs, self.attrs)
        except KERNEL_ERRORS as error:
            raise explain(self.op, self.inputs, error) from None

    @functools.cached_property
    def notes(self) -> list[FaultNote]:
        """What the fault codes of `traced.run` mean."""
        return traces.fault_notes(self.op, self.inputs, self.attrs)

    @functools.cached_property
    def maybe_reached(self) -> list[int]:
        """The positions of the inputs that get a gradient on some paths through the op's blocks, and not on others."""
        if self.op.sure_reach is None:
            return []
        sure = self.op.sure_reach(**dict(self.attrs))
        possible = self.op.reach(**dict(self.attrs)) if self.op.reach else [-1] * len(sure)
        unsure = functools.reduce(int.__or__, map(int.__xor__, sure, possible), 0)
        return [at for at in range(len(self.inputs)) if unsure >> at & 1]

    def note_driven(self, before: Work, after: Work) -> None:
        ops, self.seconds = after.ops - before.ops, after.seconds - before.seconds
        self.spent += self.seconds
        # A loop's ops are compiled once however often they ran.
        self.size = max(self.size, (after.size - before.size) * min(ops, self.inner_ops) // max(ops, 1))

    def is_due(self) -> bool:
        """Whether an op with blocks should now be staged. A gradient is as soon as its forward op has been."""
        if self.op.is_gradient:
            given = dict(self.attrs)
            forward = find_call(OPS[given["op"]], self.inputs[: -len(given["outs"])], given["attrs"])
            self.seconds, self.size = _GRADIENT_FACTOR * forward.seconds, _GRADIENT_FACTOR * forward.size
            return forward.is_staged
        return costs.has_paid(self.spent, self.size) and not costs.is_too_long(self.size, self.seconds)

    def stage(self) -> bool:
        """Make an op with blocks one step like any other. False if XLA cannot hold it."""
        if not (self.is_staged or self.needs_host):
            try:
                self.outputs, self.is_staged = shapes.trace_shapes(self.op, self.inputs, self.attrs), True
            except NotStageable:
                self.needs_host = True
        return self.is_staged

    def lower(self, target: Target | None) -> Callable[[], None]:
        """Trace the op's own XLA kernel. What this returns compiles it."""
        stage = Stage(platform=platform_of(target))
        inputs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in self.inputs]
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
            self.kernels[target] = finish(), stage.notes

        return keep


def _may_own_blocks(op: Op, attrs: Attrs) -> bool:
    return (OPS[dict(attrs)["op"]] if op.is_gradient else op).staged


def compile_kernels(calls: Iterable[Call], target: Target | None) -> None:
    """Compile those that have no kernel yet. XLA works on the earlier ones while Python traces the later."""
    missing = [call for call in dict.fromkeys(calls) if target not in call.kernels]
    if len(missing) < 3 or not threading.main_thread().is_alive():  # a pool takes no work once Python begins to exit
        for call in missing:
            call.lower(target)()
        return
    with concurrent.futures.ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        for job in [pool.submit(call.lower(target)) for call in missing]:
            job.result()


# A call that owns blocks holds a whole model's code, so fewer of those are kept.
small_calls: BoundedCache[Hashable, Call] = BoundedCache(16384)
_large_calls: BoundedCache[Hashable, Call] = BoundedCache(256)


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
