"""Graphs that compute marked stretches of the forward pass again for their gradients, and do not keep them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Collection, Sequence

from dualmode.ir import passes
from dualmode.ir.graph import Atom, Graph, Node, Role, Var
from dualmode.ops.barriers import after
from dualmode.ops.registry import Op


def mark_between(nodes: Sequence[Node], checkpoints: Collection[Atom]) -> None:
    """Make a stretch of the forward nodes up to each checkpoint. Those after the last are needed at once."""
    waiting: list[Node] = []
    for node in nodes:
        if node.role is Role.FORWARD and node.stretch is None:
            waiting.append(node)
        if any(var in checkpoints for var in node.outputs):
            stretch = object()
            for each in waiting:
                each.stretch = stretch
            waiting = []


def _may_repeat(node: Node) -> bool:
    own = [node, *(each for block in node.blocks for each in block.walk())]
    return node.stretch is not None and not any(each.op.on_host or each.op.ranks_attr for each in own)


def with_recomputation(graph: Graph) -> Graph:
    """For a graph that holds its own gradient nodes. Each reads a copy of its stretch, made when it is first needed."""
    stretches: dict[object, list[Node]] = {}
    for node in graph.nodes:
        if node.role is Role.FORWARD and _may_repeat(node):
            stretches.setdefault(node.stretch, []).append(node)
    if not stretches:
        return graph
    homes = {(node.op.name, *node.inputs): node.stretch for members in stretches.values() for node in members}
    nodes: list[Node] = []
    copies: dict[object, dict[Atom, Atom]] = {}
    defined = set(graph.inputs)
    for node in graph.nodes:
        given = dict(node.attrs) if node.op.is_gradient else {}
        if given and (stretch := homes.get((given["op"], *node.inputs[: -len(given["outs"])]))) is not None:
            if stretch not in copies:
                members = [each for each in stretches[stretch] if defined.issuperset(each.outputs)]
                copies[stretch] = _append_copy(nodes, members, set(graph.inputs), node)
            node = passes.substituted(node, copies[stretch])
        nodes.append(node)
        defined.update(node.outputs)
    return Graph(graph.inputs, nodes, graph.outputs)


def _append_copy(nodes: list[Node], members: Sequence[Node], given: set[Var], gradient: Node) -> dict[Atom, Atom]:
    free = [var for var in passes.free_vars(members, ()) if not any(var in each.attr_vars for each in members)]
    entering = [var for var in free if var not in given and var.aval.inexact] or free
    *delayed, unused = (Var(atom.aval, "recomputed") for atom in (*entering, gradient.inputs[-1]))
    nodes.append(Node(after, (*entering, gradient.inputs[-1]), (), (*delayed, unused), role=Role.BACKWARD))
    copies: dict[Atom, Atom] = dict(zip(entering, delayed, strict=True))
    for node in members:
        outputs = tuple(Var(var.aval, f"{var.name}.recomputed") for var in node.outputs)
        copy = passes.substituted(node, copies)
        nodes.append(dataclasses.replace(copy, outputs=outputs, role=Role.BACKWARD, stretch=None))
        copies.update(zip(node.outputs, outputs, strict=True))
    return copies


def with_stretches_as_blocks(graph: Graph, owner: Op) -> Graph:
    """For a graph that is differentiated as a whole. Each stretch becomes the block of one node of the op `owner`."""
    if not any(node.stretch for node in graph.nodes) or any(node.op.is_gradient for node in graph.nodes):
        return graph
    last_reads = {var: at for at, node in enumerate(graph.nodes) for var in node.reads}
    last_reads.update({var: len(graph.nodes) for var in graph.outputs if isinstance(var, Var)})
    nodes: list[Node] = []
    end = 0
    for stretch, group in itertools.groupby(graph.nodes, lambda node: node.stretch if _may_repeat(node) else None):
        members = list(group)
        end += len(members)
        if stretch is None:
            nodes += members
            continue
        inputs = passes.free_vars(members, ())
        outputs = tuple(var for node in members for var in node.outputs if last_reads.get(var, -1) >= end)
        block = Graph(inputs, [dataclasses.replace(node, stretch=None) for node in members], outputs)
        nodes.append(Node(owner, tuple(inputs), (("block", block),), outputs, members[0].site))
    return Graph(graph.inputs, nodes, graph.outputs)
