"""The one backward walk. It calls gradient ops, so it computes in eager mode and appends to a Program otherwise."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Sequence
from typing import Any

from dualmode.core.context import state, using
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.sparse import SparseGradient, add_gradients
from dualmode.core.symbolic import scalar
from dualmode.core.tape import CustomRecord, Edge, Recomputed, Record
from dualmode.core.tensor import Tensor, snapshot, wrap
from dualmode.ir.gradient import grad
from dualmode.ir.graph import Role
from dualmode.ops import framework_ops


def propagate(
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    *,
    targets: Collection[Edge] | None = None,
    blocked: Collection[Edge] = (),
    create_graph: bool = False,
    retain_graph: bool = False,
    keep_all: bool = False,
) -> dict[Edge, Tensor]:
    """The gradients of leaves, of `targets` and of edges that ask to keep theirs. A seed of None is all ones.

    With `targets`, only paths that lead to them are followed. No gradient passes an edge in `blocked`.
    """
    roots = [(state.mode.current(output), seed) for output, seed in zip(outputs, seeds, strict=True)]
    is_late = state.mode.reads_stop_gradient_late
    roots = [(root, seed) for root, seed in roots if root._edge is not None and (is_late or not root._stop)]
    walk = _Walk(targets or (), create_graph, retain_graph, keep_all)
    if targets is not None or blocked or is_late:
        walk.useful = _useful_edges([root._edge for root, _ in roots], targets, blocked, is_late)
    with using(grad_enabled=create_graph, autocast=None, role=Role.BACKWARD):
        for root, seed in roots:
            if walk.follows(root._edge):
                ones = scalar(1, root._value.aval.dtype)
                walk.send(root._edge, apply(framework_ops.fill_like, root, ones) if seed is None else snapshot(seed))
        if walk.useful is None and not (create_graph or keep_all):
            seeded = {edge: seed for sums in walk.arrived.values() for edge, seed in sums.items()}
            leaves = state.mode.leaf_gradients(seeded, retain_graph, walk.run)
        else:
            leaves = walk.run()
        for edge, total in leaves.items():
            walk.settle(edge, total)
        return walk.found


def linked(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    pullback: Callable[[dict[int, Tensor]], Sequence[Tensor | None]],
) -> list[Tensor]:
    """New handles for eager `outputs`, from whose cotangents by position `pullback` gives each input's gradient."""
    edges = [None if each._stop or not state.grad_enabled else each._edge for each in inputs]
    record = CustomRecord(pullback, edges) if any(edges) else None
    values = [state.mode.current(output)._value for output in outputs]
    return [wrap(value, Edge(record, at) if record and value.aval.inexact else None) for at, value in enumerate(values)]


class _Walk:
    def __init__(self, targets: Collection[Edge], create_graph: bool, retain_graph: bool, keep_all: bool) -> None:
        self.targets, self.create_graph, self.retain_graph, self.keep_all = (
            targets,
            create_graph,
            retain_graph,
            keep_all,
        )
        self.useful: set[Edge] | None = None
        self.arrived: dict[Record | None, dict[Edge, Tensor]] = {None: {}}
        self.queue: list[tuple[int, Record]] = []
        self.found: dict[Edge, Tensor] = {}

    def follows(self, edge: Edge | None) -> bool:
        return edge is not None and (self.useful is None or edge in self.useful)

    def send(self, edge: Any, gradient: Tensor) -> None:
        sums = self.arrived.get(edge.record)
        if sums is None:
            sums = self.arrived[edge.record] = {}
            heapq.heappush(self.queue, (-edge.record.order, edge.record))
        sums[edge] = add_gradients(sums[edge], gradient) if edge in sums else gradient

    def run(self) -> dict[Edge, Tensor]:
        """Walk back to the leaves, and give what has arrived at each."""
        # Latest first: every consumer of a result was recorded after it, so its sum is complete in time.
        while self.queue:
            _, record = heapq.heappop(self.queue)
            cotangents = {edge.index: self.settle(edge, total) for edge, total in self.arrived.pop(record).items()}
            if record.values is None:
                if self.useful is not None:
                    continue  # a target, whose own history is not needed
                raise _released()
            self.pull_back(record, cotangents)
        return self.arrived[None]

    def settle(self, edge: Edge, gradient: Tensor) -> Tensor:
        for hook in list(edge.hooks.values()) if edge.hooks else ():
            replacement = hook(gradient)
            gradient = gradient if replacement is None else replacement
        if edge.record is None or edge.keeps_gradient or self.keep_all or edge in self.targets:
            self.found[edge] = gradient
        return gradient

    def pull_back(self, record: Record, cotangents: dict[int, Tensor]) -> None:
        edges = record.edges
        wrt = [position for position, edge in enumerate(edges) if self.follows(edge)]
        if not wrt:
            return
        if isinstance(record, CustomRecord):
            everything = record.pullback(cotangents)
            gradients: Sequence[Tensor | None] = [everything[position] for position in wrt]
        else:
            if record.op.reach is not None:
                reach = record.op.reach(**dict(record.attrs))
                wrt = [position for position in wrt if any(reach[index] >> position & 1 for index in cotangents)]
            gradients = self.differentiate(record, wrt, cotangents) if wrt else []
        if not self.retain_graph:
            record.release()
        for position, gradient in zip(wrt, gradients, strict=True):
            if gradient is not None:
                self.send(edges[position], gradient)

    def differentiate(self, record: Any, wrt: list[int], cotangents: dict[int, Tensor]) -> Sequence[Tensor]:
        outs = tuple(sorted(cotangents))
        values = record.values.values(cotangents[outs[0]]) if isinstance(record.values, Recomputed) else record.values
        inputs = [*map(wrap, values, record.edges), *[cotangents[index] for index in outs]]
        sparse = record.op.sparse_gradient
        if sparse and wrt == [0] and not self.create_graph and dict(record.attrs)["sparse"]:
            height = values[0].aval.shape[0]
            if record.edges[0].record is None and type(height) is int:
                rows, entries = apply_many(sparse, *inputs[1:], **dict(record.attrs))
                return [SparseGradient(height, rows, entries)]
        attrs = {"op": record.op.name, "attrs": record.attrs, "wrt": tuple(wrt), "outs": outs}
        return state.mode.apply(grad, inputs, attrs)


def _released() -> RuntimeError:
    return RuntimeError(
        "A backward pass has been through this graph already and released it. "
        "Pass retain_graph=True to the first one, or detach() what you carry from step to step."
    )


def _useful_edges(
    roots: Sequence[Edge | None], targets: Collection[Edge] | None, blocked: Collection[Edge], obeys_cuts: bool
) -> set[Edge]:
    """The edges from which a target can be reached; without targets, a leaf."""
    seen: set[Edge] = set()
    waiting = list(roots)
    while waiting:
        edge = waiting.pop()
        if edge is None or edge in seen or edge in blocked or (obeys_cuts and edge.is_cut):
            continue
        seen.add(edge)
        if edge.record is not None:
            waiting += edge.record.edges
    useful: set[Edge] = set()
    for edge in sorted(seen, key=lambda edge: -1 if edge.record is None else edge.record.order):
        is_target = edge.record is None if targets is None else edge in targets
        if is_target or (edge.record is not None and not useful.isdisjoint(edge.record.edges)):
            useful.add(edge)
    # A released record might have led to any target that is older than it.
    oldest = min((-1 if edge.record is None else edge.record.order for edge in targets or ()), default=-1)
    if any(edge.record and edge.record.values is None and edge.record.order > oldest for edge in seen):
        raise _released()
    return useful
