"""Running a Graph by calling its ops one by one in the current mode.

In eager mode this is how the host drives what XLA cannot stage; the stretches in between are fused like any other
eager code. While capturing, it inlines the graph.
"""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from dualmode.core.backward import linked, propagate
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply, dispatch
from dualmode.core.symbolic import scalar
from dualmode.core.tape import Edge
from dualmode.core.tensor import Tensor, snapshot, wrap
from dualmode.ir.graph import Atom, Attrs, Graph, Literal, Node, Var, map_attrs
from dualmode.ops import framework_ops, shaping, splitting
from dualmode.ops.registry import Op


def replay(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    values: dict[Var, Tensor] = {}
    _define(values, graph.inputs, inputs, None)
    # Letting go of a result after its last use lets the eager mode leave it out of a fused call's outputs.
    last_use = {var: node for node in graph.nodes for var in (*node.outputs, *node.reads)}
    for atom in graph.outputs:
        last_use.pop(atom, None)  # type: ignore[arg-type]
    for stretch, nodes in itertools.groupby(graph.nodes, operator.attrgetter("stretch")):
        with contextlib.nullcontext() if stretch is None else state.mode.recomputing():
            for node in nodes:
                replay_node(node, values)
                for var in (*node.outputs, *node.reads):
                    if last_use.get(var) is node:
                        values.pop(var, None)
    return [snapshot(_lookup(values, atom)) for atom in graph.outputs]


def replay_node(node: Node, values: dict[Var, Tensor]) -> None:
    attrs = node.attrs
    if node.attr_vars:
        attrs = map_attrs(lambda leaf: values[leaf] if isinstance(leaf, Var) else leaf, attrs)
    outer = state.site, state.layer_path, state.target
    state.site, state.layer_path, state.target = node.site, node.layer, node.target or state.target
    try:
        outputs = dispatch(node.op, [_lookup(values, atom) for atom in node.inputs], dict(attrs))
    finally:
        state.site, state.layer_path, state.target = outer
    for output in outputs:
        output._view = None
    _define(values, node.outputs, outputs, node)


def _lookup(values: dict[Var, Tensor], atom: Atom) -> Tensor:
    return wrap(atom) if isinstance(atom, Literal) else values[atom]


def _define(values: dict[Var, Tensor], variables: Sequence[Var], tensors: Sequence[Tensor], node: Node | None) -> None:
    for var, tensor in zip(variables, tensors, strict=True):
        values[var] = tensor
        if var.reliance:
            state.mode.inherit_reliance(tensor, var, node.site if node else None)


class HostDriver:
    """What the driven form of an op that owns blocks is given to work with."""

    run = staticmethod(replay)

    def __init__(self, has_paid: Callable[[], bool] = bool) -> None:
        #: Asked between a loop's turns: have they earned a compile, which XLA can do?
        self.has_paid = has_paid

    @staticmethod
    def call(op: Op, inputs: Sequence[Tensor], **attrs: object) -> list[Tensor]:
        return dispatch(op, inputs, attrs)

    @staticmethod
    def holds(condition: Tensor) -> bool:
        array = state.mode.read(condition)
        if array.size != 1:
            raise ValueError(f"A condition must have exactly one element, but this one has shape {list(array.shape)}.")
        return bool(array.item())

    @staticmethod
    def unstack(x: Tensor, count: int) -> list[Tensor]:
        return dispatch(splitting.unstack, [x], {"axis": 0, "count": count})

    @staticmethod
    def stack(parts: Sequence[Tensor]) -> Tensor:
        return apply(shaping.stack, *parts, axis=0)

    @staticmethod
    def with_rule(
        outputs: Sequence[Tensor], captured: Sequence[Tensor], inputs: Sequence[Tensor], rule: Graph
    ) -> list[Tensor]:
        """`outputs`, with a gradient for `inputs` that `rule` computes from their cotangents and from `captured`."""
        saved = [snapshot(each) for each in (*outputs, *captured)]

        def pullback(cotangents: dict[int, Tensor]) -> list[Tensor]:
            seeds = [cotangents[at] if at in cotangents else _zeros_like(saved[at]) for at in range(len(outputs))]
            return replay(rule, [*seeds, *saved[len(outputs) :]])

        return linked(outputs, inputs, pullback)

    def pullback(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        attrs: Attrs,
        wrt: Sequence[int],
        outs: Sequence[int],
        seeds: Sequence[Tensor],
    ) -> list[Tensor]:
        """Run the op again, on the tape this time, and walk back through that."""
        is_higher_order = state.grad_enabled and any(not tensor._stop for tensor in (*inputs, *seeds))
        inputs = list(inputs)
        with using(grad_enabled=True, autocast=None):
            for position in wrt:
                source = inputs[position]
                is_linked = is_higher_order and not source._stop
                inputs[position] = apply(framework_ops.assign, source) if is_linked else wrap(source._value, Edge())
            outputs = op.drive(HostDriver(), *inputs, **dict(attrs)) if op.drive else dispatch(op, inputs, dict(attrs))
        targets: list[Any] = [inputs[position]._edge for position in wrt]
        found = propagate(
            [outputs[index] for index in outs],
            seeds,
            targets=set(targets),
            create_graph=is_higher_order,
            retain_graph=is_higher_order,
        )
        return [
            found[edge] if edge in found else _zeros_like(inputs[position])
            for edge, position in zip(targets, wrt, strict=True)
        ]


def _zeros_like(tensor: Tensor) -> Tensor:
    return apply(framework_ops.fill_like, tensor, scalar(0, tensor._value.aval.dtype))
