"""The gradient of a weight that an unrolled loop uses at every turn, as one product over the rows of all turns."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from dualmode.ir.graph import Atom, Attrs, Graph, Node, Var
from dualmode.ops import arithmetic
from dualmode.ops.registry import OPS, Op, Operand

_LEAST_TERMS = 4


class Sum(NamedTuple):
    """Gradient nodes of one op, whose results for the input at `position` are only added up."""

    op: Op
    attrs: Attrs
    position: int
    nodes: list[Node]


def summed_gradients(graph: Graph) -> dict[Var, Sum]:
    """By their totals: the sums over products whose first inputs differ, and whose other inputs are shared."""
    sums: dict[Atom, Sum] = {}
    for node in graph.nodes:
        attrs = dict(node.attrs) if node.op.is_gradient else {}
        if attrs and (op := OPS[attrs["op"]]).precision == "low" and op.rows_independent and not node.attr_vars:
            pairs = zip(node.outputs, attrs["wrt"], strict=True)
            sums.update({var: Sum(op, attrs["attrs"], at, [node]) for var, at in pairs if at and attrs["outs"] == (0,)})
    if len(sums) < _LEAST_TERMS:
        return {}
    readers = collections.Counter([*graph.outputs, *(var for node in graph.nodes for var in node.reads)])
    for node in graph.nodes:
        if node.op is arithmetic.add and all(atom in sums and readers[atom] == 1 for atom in node.inputs):
            left, right = (sums[atom] for atom in node.inputs)
            if left[:3] == right[:3] and left.nodes[0].inputs[1:-1] == right.nodes[0].inputs[1:-1]:
                left.nodes.extend(sums.pop(node.inputs[1]).nodes)
                sums[node.outputs[0]] = sums.pop(node.inputs[0])
    return {var: each for var, each in sums.items() if isinstance(var, Var) and len(each.nodes) >= _LEAST_TERMS}


def joined_inputs(total: Sum, value: Callable[[Atom], Array]) -> list[Array] | None:
    """The inputs of one gradient op that gives the total. None if there is none, or joining would cost too much."""
    rows, seeds = ([value(node.inputs[at]) for node in total.nodes] for at in (0, -1))
    shared = [value(atom) for atom in total.nodes[0].inputs[1:-1]]
    operands = [Operand(rows[0].shape, True), *(Operand(each.shape, False) for each in shared)]
    assert total.op.rows_independent is not None
    if not (_are_alike(rows) and total.op.rows_independent(*operands, **dict(total.attrs))):
        return None
    # Each term would be written and read again, where the rows are now copied.
    if rows[0].size + seeds[0].size > 2 * shared[0].size:
        return None
    return [jnp.concatenate(rows), *shared, jnp.concatenate(seeds)]


def _are_alike(arrays: Sequence[Array]) -> bool:
    is_fixed = all(type(size) is int for each in arrays for size in each.shape)
    return is_fixed and arrays[0].ndim > 1 and len({(each.shape[1:], each.dtype) for each in arrays}) == 1
