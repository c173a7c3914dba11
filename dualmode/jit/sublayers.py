"""The sublayers of a saved model: what went in and out of each, and running some of them in eval mode."""

from __future__ import annotations

import collections
import dataclasses
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

from dualmode.capture.annotations import Converter
from dualmode.capture.variants import LayerCall, Slot, Variant
from dualmode.core.context import state
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor
from dualmode.formats.saved_model import Method
from dualmode.foundation import nests
from dualmode.ir import passes
from dualmode.ir.blocks import run_program
from dualmode.ir.graph import Graph, Node, map_attrs
from dualmode.jit.static_function import StaticFunction
from dualmode.nn.layer.layers import Layer


class Part(Layer):
    """A sublayer of a loaded model. It can be frozen, put in eval mode and watched by hooks, but not called alone."""

    def forward(self, *inputs: object, **kwargs: object) -> NoReturn:
        raise RuntimeError("A part of a loaded model cannot run alone. Get its result with model.fetch(path, inputs).")

    def __getitem__(self, index: int | str) -> Layer:
        return child(self, index)


def child(layer: Layer, index: int | str) -> Layer:
    """An item of what was a Sequential, a LayerList or a LayerDict."""
    if isinstance(index, int) and index < 0:
        index += 1 + max((int(name) for name in layer._sub_layers if name.isdigit()), default=-1)
    if str(index) not in layer._sub_layers:
        raise IndexError(f"There is no part {index!r} here, only {list(layer._sub_layers)}.")
    return layer._sub_layers[str(index)]


class CallLog:
    """A `state.convert` that also notes which variables each sublayer takes and gives."""

    def __init__(self, frame: Frame, convert: Converter) -> None:
        self.frame, self.convert = frame, convert
        self.calls: list[LayerCall] = []

    def __call__(self, callee: Callable[..., object]) -> Callable[..., object]:
        layer = state.layer
        converted = self.convert(callee)
        path = self.frame.layer_paths.get(id(layer))
        is_forward = isinstance(callee, (types.MethodType, StaticFunction)) and callee == getattr(
            layer, "forward", None
        )
        if not (path and is_forward and state.mode is self.frame):
            return converted

        def logged(*inputs: object, **kwargs: object) -> object:
            given, results = self.names(inputs), converted(*inputs, **kwargs)
            self.calls.append((path, given, self.names(results)))
            return results

        return logged

    def names(self, nest: object) -> object:
        def name(leaf: object) -> str | None:
            if not isinstance(leaf, Tensor) or not self.frame.owns(leaf):
                return None
            return f"%{self.frame.materialised(leaf)._value.name}"

        return nests.map_leaves(name, nest)


def exposing(variant: Variant, paths: Collection[str]) -> Variant:
    """A variant whose results are the old ones, and then (path, inputs, results) for each call of these sublayers."""
    function, graph = variant.function, variant.function.graph
    variables = {f"%{var.name}": var for var in (*graph.inputs, *(var for node in graph.nodes for var in node.outputs))}
    count = len(graph.outputs) - len(function.writes)
    outputs = list(graph.outputs[:count])

    def slot(name: str | None) -> Slot | None:
        if name not in variables:
            return None
        outputs.append(variables[name])
        return Slot(len(outputs) - 1)

    calls = [(path, *nests.map_leaves(slot, ends)) for path, *ends in variant.layer_calls if path in paths]
    if unused := [path for path, _, results in calls if not any(nests.leaves(results))]:
        raise ValueError(f"The results of {unused} were not saved, because the model's outputs do not depend on them.")
    exposed = Graph(graph.inputs, graph.nodes, [*outputs, *graph.outputs[count:]])
    return Variant(dataclasses.replace(function, graph=exposed), (variant.results, calls))


def has_hooks(part: Layer) -> bool:
    return bool(part._forward_pre_hooks or part._forward_post_hooks)


def show_hooks(part: Layer, inputs: Sequence[object], outputs: object) -> None:
    replacements = [hook(part, tuple(inputs)) for hook in part._forward_pre_hooks.values()]
    replacements += [hook(part, tuple(inputs), outputs) for hook in part._forward_post_hooks.values()]
    if any(each is not None and each is not outputs for each in replacements):
        raise NotImplementedError("A hook on a part of a loaded model may only look. Return None from it.")


def partly_in_eval(method: Method, resting: Collection[str]) -> Variant:
    """The train variant, with the layers at these paths in eval mode."""
    train, evaluation = method.variants["train"], method.variants["eval"]
    ours, theirs = _ops_by_layer(train), _ops_by_layer(evaluation)
    if branching := sorted(path or "the model itself" for path in resting if ours[path] != theirs[path]):
        raise NotImplementedError(
            f"In {', '.join(branching)} the saved ops differ between train and eval mode by more than a switch, so "
            "the mode cannot differ from the rest of the model's. "
            "Set it before jit.save, or call train() or eval() on the whole."
        )

    def switched(graph: Any) -> Any:
        if not isinstance(graph, Graph):
            return graph
        return Graph(graph.inputs, [switched_node(node) for node in graph.nodes], graph.outputs)

    def switched_node(node: Node) -> Node:
        if node.blocks and node.op is not run_program:
            return dataclasses.replace(node, attrs=map_attrs(switched, node.attrs))
        return passes.in_test_mode(node) if node.layer in resting else node

    return dataclasses.replace(
        train, function=dataclasses.replace(train.function, graph=switched(train.function.graph))
    )


def _ops_by_layer(variant: Variant) -> Mapping[str, Sequence[object]]:
    """What each layer does, apart from ops that have a switch for training."""
    found = collections.defaultdict(list)
    for node in variant.function.graph.walk():
        if node.op.training_attr is None and not node.op.is_identity:
            found[node.layer].append((node.op, node.site, [getattr(atom, "value", None) for atom in node.inputs]))
    return found
