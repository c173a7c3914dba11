"""Noticing a NaN inside a model. ONNX Runtime's maxima, pools and activations may drop one."""

from __future__ import annotations

import numpy as np

from dualmode.core.context import Mode
from dualmode.core.function import Function
from dualmode.ir.graph import Atom, Aval, Graph, Literal, Node, Var
from dualmode.ops import framework_ops, reductions

#: The ops that make NaN or an infinity of ordinary numbers.
_PARTIAL = frozenset("acos acosh asin atanh divide erfinv log log10 log1p log2 pow remainder rsqrt sqrt".split())  # noqa: SIM905


def holds_nan(function: Function) -> bool:
    """In a weight or a constant."""
    arrays = [Mode.eager.read(tensor) for tensor in function.state]
    for node in function.graph.walk():
        arrays += [atom.array for atom in node.inputs if isinstance(atom, Literal)]
        if node.op is framework_ops.constant:
            arrays.append(dict(node.attrs)["value"].array)
    return any(each.dtype.kind == "f" and np.isnan(each.max(initial=0)) for each in arrays)


def watched(function: Function) -> Function:
    """With further results: the sum of each inner value that may not be finite though the arguments are."""
    graph, count = function.graph, len(function.graph.outputs) - len(function.writes)
    weights = dict(zip(graph.inputs[len(function.arguments) :], function.state, strict=True))
    read = {var for node in graph.nodes for var in node.reads}

    def known(atom: Atom) -> np.ndarray | None:
        return atom.array if isinstance(atom, Literal) else Mode.eager.read(weights[atom]) if atom in weights else None

    def is_partial(node: Node) -> bool:
        if node.blocks:
            return any(each.op.name in _PARTIAL for block in node.blocks for each in block.walk())
        if node.op.name not in _PARTIAL:
            return False
        if len(node.inputs) != 2 or (second := known(node.inputs[1])) is None:
            return True
        return not (np.all(second >= 0) and np.all(second % 1 == 0) if node.op.name == "pow" else np.all(second))

    sums = [
        Node(reductions.reduce_sum, (var,), (("axes", None), ("keepdim", False)), (Var(Aval((), var.aval.dtype)),))
        for node in graph.nodes
        if is_partial(node)
        for var in node.outputs
        if var in read and var.aval.dtype in (np.float32, np.float64)
    ]
    outputs = [*graph.outputs[:count], *(node.outputs[0] for node in sums), *graph.outputs[count:]]
    return Function(Graph(graph.inputs, [*graph.nodes, *sums], outputs), function.state, function.writes)
