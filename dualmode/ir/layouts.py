"""Keeping images' channels last between the ops that move them there, so that all their transposes cancel."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from dualmode.ir.graph import Atom, Attrs, Graph, Node
from dualmode.ops.registry import OPS, Op, as_outputs


def among_images(graph: Graph) -> set[Node]:
    """The elementwise nodes that read a result which a CPU form has computed with its channels last."""
    images: set[Atom] = set()
    found = set()
    for node in graph.nodes:
        if node.op.is_gradient:
            given = dict(node.attrs)
            moves = _moves_channels(OPS[given["op"]], given["attrs"])
            pairs = zip(node.outputs, given["wrt"], strict=True)
            images.update(var for var, at in pairs if node.inputs[at] in images or (moves and at == 0))
        elif _moves_channels(node.op, node.attrs):
            images.add(node.outputs[0])
        elif node.op.is_elementwise and not (node.op.staged or node.op.random or images.isdisjoint(node.inputs)):
            found.add(node)
            images.update(node.outputs)
    return found


def _moves_channels(op: Op, attrs: Attrs) -> bool:
    return "cpu" in op.tuned and dict(attrs).get("channels_last") is False


@functools.cache
def with_channels_last(op: Op) -> Op:
    """An elementwise op that does its work in that layout."""
    kernel = op.kernel_for("cpu")

    def moved(*operands: Array, **attrs: object) -> Array | Sequence[Array]:
        if (rank := max(each.ndim for each in operands)) < 3:
            return kernel(*operands, **attrs)
        widened = [each.reshape((1,) * (rank - each.ndim) + each.shape) if each.ndim else each for each in operands]
        results = kernel(*(jnp.moveaxis(each, 1, -1) if each.ndim else each for each in widened), **attrs)
        return [jnp.moveaxis(each, -1, 1) for each in as_outputs(results)]

    return dataclasses.replace(op, tuned={"cpu": moved})
