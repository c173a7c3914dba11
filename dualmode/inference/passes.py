"""Rewrites that hold only while the weights stay as they are."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from dualmode.core.context import Mode, using
from dualmode.core.function import Function
from dualmode.core.replay import replay_node
from dualmode.core.tensor import Tensor
from dualmode.ir import passes
from dualmode.ir.graph import Atom, Aval, Graph, Node, Reliance, Var
from dualmode.ir.inlining import inlined
from dualmode.ops import convolution, framework_ops, normalization, products

#: A folded result may be this many times the size of its inputs, or 1 MiB. A larger one is cheaper to compute.
_MAX_GROWTH = 2
#: ONNX Runtime's direct convolutions work on blocks of this many channels, or of half as many.
_CHANNEL_BLOCK = 16


@dataclasses.dataclass
class Frozen:
    """A function being rewritten. `weights` are the inputs that nothing writes."""

    nodes: list[Node]
    outputs: list[Atom]
    weights: dict[Var, Tensor]

    def array(self, atom: Atom) -> np.ndarray:
        return Mode.eager.read(self.weights[atom])  # type: ignore[index]

    def add_weight(self, array: np.ndarray, like: Atom) -> Var:
        var = Var(Aval(array.shape, like.aval.dtype), f"folded_{len(self.weights)}")
        self.weights[var] = Mode.eager.constant(np.ascontiguousarray(array, like.aval.dtype))
        return var

    def holds(self, atoms: Iterable[Atom]) -> bool:
        return all(atom in self.weights for atom in atoms)


def inline_calls(frozen: Frozen) -> None:
    """Open up loaded models that this one contains, so that the other passes reach into them."""
    frozen.nodes = inlined(frozen.nodes)


def fold_constants(frozen: Frozen) -> None:
    """Compute once whatever follows from the weights alone."""
    kept = []
    for node in frozen.nodes:
        allowed = max(2**20, _MAX_GROWTH * sum(var.aval.nbytes for var in node.reads if var in frozen.weights))
        is_small = all(var.aval.is_fixed and var.aval.nbytes <= allowed for var in node.outputs)
        # A check stays, so that it fails when eager would.
        if (
            frozen.holds(node.reads)
            and is_small
            and not (node.op.check or node.blocks or node.op is framework_ops.constant)
        ):
            replay_node(node, frozen.weights)
        else:
            kept.append(node)
    frozen.nodes = kept


def fold_batch_norms(frozen: Frozen) -> None:
    """Move a BatchNorm's scale and shift into the convolution or the dense layer before it."""
    uses = collections.Counter([*frozen.outputs, *(var for node in frozen.nodes for var in node.reads)])
    makers: dict[Atom, int] = {node.outputs[0]: at for at, node in enumerate(frozen.nodes) if node.outputs}
    for position, norm in enumerate(frozen.nodes):
        if norm.op is not normalization.batch_norm or norm.inputs[0] not in makers or uses[norm.inputs[0]] != 1:
            continue
        maker, settings = frozen.nodes[makers[norm.inputs[0]]], dict(norm.attrs)
        axis = _channel_axis_of_weight(maker, settings["channels_last"])
        is_foldable = not (settings["training"] or norm.attr_vars or any(uses[var] for var in norm.outputs[1:]))
        if axis is None or not is_foldable or not frozen.holds([*maker.inputs[1:], *norm.inputs[1:]]):
            continue
        scale, shift, mean, variance = (frozen.array(atom).astype(np.float64) for atom in norm.inputs[1:])
        weight, *bias = (frozen.array(atom).astype(np.float64) for atom in maker.inputs[1:])
        factor = scale / np.sqrt(variance + settings["epsilon"])
        scaled = np.moveaxis(np.moveaxis(weight, axis, -1) * factor, -1, axis)
        folded = [frozen.add_weight(each, maker.inputs[1]) for each in (scaled, (sum(bias) - mean) * factor + shift)]
        frozen.nodes[makers[norm.inputs[0]]] = dataclasses.replace(maker, inputs=(maker.inputs[0], *folded))
        frozen.nodes[position] = Node(
            framework_ops.assign, norm.inputs[:1], (), norm.outputs[:1], norm.site, norm.layer
        )


def _channel_axis_of_weight(maker: Node, channels_last: bool) -> int | None:
    """The weight's axis for the channels that a BatchNorm of the result normalises, if it has one."""
    result = maker.outputs[0]
    if result.aval.dtype.itemsize < 4:  # rounding the folded weights would show
        return None
    if maker.op is convolution.conv and dict(maker.attrs)["channels_last"] == channels_last:
        return 0
    if maker.op is products.linear and (channels_last or result.aval.ndim == 2):
        result.reliance = max(result.reliance, Reliance.RANK)
        return 1
    return None


def lay_out_weights(frozen: Frozen) -> None:
    """Store each weight as its kernel wants it."""
    laid_out: dict[Hashable, Var] = {}
    for position, node in enumerate(frozen.nodes):
        if len(node.inputs) < 2 or not frozen.holds(node.inputs[1:2]):
            continue
        weight, op, attrs = node.inputs[1], node.op, dict(node.attrs)
        if op is convolution.conv:
            order, op = (*range(2, weight.aval.ndim), 1, 0), convolution.laid_out_conv
        elif op is products.matmul and weight.aval.ndim == 2 and attrs["transpose_y"]:
            order, attrs["transpose_y"] = (1, 0), False
        else:
            continue
        if weight not in laid_out:
            laid_out[weight] = frozen.add_weight(frozen.array(weight).transpose(order), weight)
        inputs = node.inputs[0], laid_out[weight], *node.inputs[2:]
        frozen.nodes[position] = dataclasses.replace(node, op=op, inputs=inputs, attrs=tuple(attrs.items()))


def widen_groups(frozen: Frozen) -> None:
    """Join a convolution's narrow groups, with zeros between them, to the width of ONNX Runtime's fast kernels."""
    for position, node in enumerate(frozen.nodes):
        if node.op is not convolution.conv or not frozen.holds(node.inputs[1:2]) or node.attr_vars:
            continue
        weight, attrs = frozen.array(node.inputs[1]), dict(node.attrs)
        groups, width = attrs["groups"], weight.shape[1]
        if weight.ndim != 4 or width not in (2, 4, 8) or len(weight) != groups * width or len(weight) % _CHANNEL_BLOCK:
            continue
        joined = _CHANNEL_BLOCK // width
        wide, rows = np.zeros((len(weight), joined, *weight.shape[1:]), weight.dtype), np.arange(len(weight))
        wide[rows, rows // width % joined] = weight
        new = frozen.add_weight(wide.reshape(len(weight), _CHANNEL_BLOCK, *weight.shape[2:]), node.inputs[1])
        inputs, attrs["groups"] = (node.inputs[0], new, *node.inputs[2:]), groups // joined
        frozen.nodes[position] = dataclasses.replace(node, inputs=inputs, attrs=tuple(attrs.items()))


#: These suit either engine.
COMMON_PASSES = (inline_calls, fold_constants, fold_batch_norms)
PASSES = (*COMMON_PASSES, lay_out_weights)


def optimised(function: Function, steps: Sequence[Callable[[Frozen], None]] = PASSES) -> Function:
    """The function after these passes, without the ops and the weights that its results do not need."""
    graph, count = function.graph, len(function.arguments)
    handles = dict(zip(graph.inputs[count:], function.state, strict=True))
    written = [graph.inputs[position] for position in function.writes]
    weights = {var: handle for var, handle in handles.items() if var not in written}
    frozen = Frozen(list(graph.nodes), list(graph.outputs), weights)
    with using(mode=Mode.eager, grad_enabled=False, autocast=None):
        for step in steps:
            step(frozen)
        Mode.eager.flush()
    handles.update(frozen.weights)
    nodes = passes.needed_nodes(frozen.nodes, frozen.outputs, [*function.arguments, *handles], keep_guards=True)
    state = [var for var in dict.fromkeys([*passes.free_vars(nodes, frozen.outputs), *written]) if var in handles]
    inputs = [*function.arguments, *state]
    return Function(
        Graph(inputs, nodes, frozen.outputs), tuple(map(handles.__getitem__, state)), tuple(map(inputs.index, written))
    )
