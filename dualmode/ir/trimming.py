"""Dropping the results of a branch or a loop that nothing uses.

Conversion carries every variable that a block assigns. Most are temporaries, and one of an odd shape would keep the
whole block from being compiled.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from dualmode.ir import passes
from dualmode.ir.graph import Atom, Graph, Node


def _needed(block: Graph, outputs: Sequence[Atom]) -> tuple[list[Node], set[int]]:
    """The nodes that these outputs need, and the positions of the inputs."""
    nodes = passes.needed_nodes(block.nodes, outputs, block.inputs, keep_guards=True, trims=True)
    free = set(passes.free_vars(nodes, outputs))
    return nodes, {position for position, var in enumerate(block.inputs) if var in free or var.reliance}


def trim_cond(node: Node, wanted: Sequence[int]) -> Node:
    outputs = [[block.outputs[index] for index in wanted] for block in node.blocks]
    needed = [_needed(block, atoms) for block, atoms in zip(node.blocks, outputs, strict=True)]
    used = sorted(needed[0][1] | needed[1][1])
    attrs = tuple(
        (name, Graph([block.inputs[at] for at in used], nodes, atoms))
        for (name, block), (nodes, _), atoms in zip(node.attrs, needed, outputs, strict=True)
    )
    return _with(node, used, attrs, wanted)


def trim_while(node: Node, wanted: Sequence[int]) -> Node:
    (body,), live = node.blocks, set(wanted)
    while True:
        outputs = [body.outputs[0], *(body.outputs[1 + index] for index in sorted(live))]
        nodes, used = _needed(body, outputs)
        carried = {position for position in used if position < len(node.outputs)}
        if carried <= live:
            break
        live |= carried
    kept = sorted(live | used)
    return _with(node, kept, (("body", Graph([body.inputs[at] for at in kept], nodes, outputs)),), sorted(live))


def _with(node: Node, used: Sequence[int], attrs: tuple[tuple[str, Graph], ...], wanted: Sequence[int]) -> Node:
    inputs = (node.inputs[0], *(node.inputs[1 + position] for position in used))
    return dataclasses.replace(node, inputs=inputs, attrs=attrs, outputs=tuple(node.outputs[at] for at in wanted))
