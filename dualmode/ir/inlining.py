"""Opening up the calls of other graphs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from dualmode.ir import blocks, passes
from dualmode.ir.graph import Atom, Node, Var
from dualmode.ops import framework_ops


def inlined(nodes: Sequence[Node]) -> list[Node]:
    """The nodes, with each `run_program` replaced by its own. Every Var that they defined is still defined."""
    return list(_inlined(nodes, {}, renames=False))


def _inlined(nodes: Sequence[Node], names: dict[Atom, Atom], renames: bool) -> Iterator[Node]:
    for node in nodes:
        node = passes.substituted(node, names)
        if renames:  # one graph may be called twice
            fresh = tuple(Var(var.aval, var.name, var.is_hint) for var in node.outputs)
            for old, new in zip(node.outputs, fresh, strict=True):
                names[old], new.reliance = new, old.reliance
            node = dataclasses.replace(node, outputs=fresh)
        if node.op is not blocks.run_program:
            yield node
            continue
        (graph,) = node.blocks
        inner: dict[Atom, Atom] = dict(zip(graph.inputs, node.inputs, strict=True))
        for var in graph.inputs:
            if var.reliance:  # what Python read of its shape is still checked
                checked = Var(var.aval, var.name)
                checked.reliance = var.reliance
                yield Node(framework_ops.assign, (inner[var],), (), (checked,), node.site)
        yield from _inlined(graph.nodes, inner, renames=True)
        for var, atom in zip(node.outputs, graph.outputs, strict=True):
            yield Node(framework_ops.assign, (inner.get(atom, atom),), (), (var,), node.site)
