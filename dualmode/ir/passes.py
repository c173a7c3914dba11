"""Rewrites of a Graph. Each returns new objects and leaves its argument as it was."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from dualmode.ir.graph import Atom, Graph, Node, Var, map_attrs
from dualmode.ops.registry import OPS

_LONG_CHAIN = 7


def needed_nodes(
    nodes: Sequence[Node],
    outputs: Iterable[Atom],
    available: Collection[Var] = (),
    keep_guards: bool = False,
    trims: bool = False,
) -> list[Node]:
    """The nodes that `outputs` need, and if asked the checks and guards that can be computed from `available`.

    A Var in `available` is given, so its own node is not needed for it.
    """
    given = set(available)
    computable, wanted = set(given), {atom for atom in outputs if isinstance(atom, Var)} - given
    guards = set()
    for node in nodes if keep_guards else ():
        if all(var in computable for var in node.reads):
            computable.update(node.outputs)
            if _guards_something(node) and given.isdisjoint(node.outputs):
                guards.add(node)
    kept = []
    for node in reversed(nodes):
        if node in guards or not wanted.isdisjoint(node.outputs):
            if trims and node.op.trim is not None:
                node = node.op.trim(node, [index for index, var in enumerate(node.outputs) if var in wanted])
            kept.append(node)
            wanted.update(var for var in node.reads if var not in given)
    return kept[::-1]


def _guards_something(node: Node) -> bool:
    inner = (each for block in node.blocks for each in block.nodes)
    return bool(node.op.check) or any(var.reliance for var in node.outputs) or any(map(_guards_something, inner))


def free_vars(nodes: Sequence[Node], outputs: Iterable[Atom]) -> list[Var]:
    """What the nodes and outputs read without defining it, in order of first use."""
    defined = {var for node in nodes for var in node.outputs}
    read = [var for node in nodes for var in node.reads] + [atom for atom in outputs if isinstance(atom, Var)]
    return [var for var in dict.fromkeys(read) if var not in defined]


def substituted(node: Node, replacements: Mapping[Atom, Atom]) -> Node:
    """The node, reading other atoms."""

    def replace(leaf: Any) -> Any:
        return replacements.get(leaf, leaf) if isinstance(leaf, Var) else leaf

    attrs = map_attrs(replace, node.attrs) if node.attr_vars else node.attrs
    return dataclasses.replace(node, inputs=tuple(map(replace, node.inputs)), attrs=attrs)


def in_test_mode(node: Node) -> Node:
    """The node with training turned off, in its blocks too."""

    def convert(leaf: object) -> object:
        if isinstance(leaf, Graph):
            return Graph(leaf.inputs, [in_test_mode(each) for each in leaf.nodes], leaf.outputs)
        return leaf

    attrs = map_attrs(convert, node.attrs) if node.blocks else node.attrs
    attrs = tuple((name, False if name == node.op.training_attr else value) for name, value in attrs)
    return dataclasses.replace(node, attrs=attrs)


def ends_of_long_chains(graph: Graph) -> set[Var]:
    """Results of many elementwise ops that several others read.

    XLA computes the whole chain again for each reader, so the gradient of an unrolled loop would take quadratic time.
    """
    readers = collections.Counter(var for node in graph.nodes for var in [*set(node.inputs)] * len(node.outputs))
    lengths: dict[Atom, int] = {}
    found = set()
    for node in graph.nodes:
        given = dict(node.attrs) if node.op.is_gradient else {}
        if (OPS[given["op"]] if given else node.op).is_elementwise:
            read = node.inputs[-len(given["outs"]) :] if given else node.inputs
            length = 1 + max((lengths.get(atom, 0) for atom in read), default=0)
            shared = {var for var in node.outputs if length >= _LONG_CHAIN and readers[var] > 1 and var.aval.inexact}
            lengths.update({var: length for var in node.outputs if var not in shared})
            found |= shared
    return found


def compared_and_shared(graph: Graph) -> set[Var]:
    """The floats that one op compares with a tensor and another reads too, as `x` in `x == x.max()`."""
    comparisons = [
        node
        for node in graph.nodes
        if len(node.inputs) == 2 and len(node.outputs) == 1 and node.outputs[0].aval.dtype.kind == "b"
        if all(isinstance(atom, Var) and atom.aval.inexact for atom in node.inputs)
    ]
    if not comparisons:
        return set()
    readers = collections.Counter(var for node in graph.nodes for var in node.reads)
    bases = {node.outputs[0]: node.inputs[0] for node in graph.nodes if node.op.is_view}
    compared: list[Any] = [var for node in comparisons for var in node.inputs]
    for var in compared:  # it grows: a view is compared along with its base
        if var in bases:
            compared.append(bases[var])
    return {var for var in compared if readers[var] > 1}
