"""TracedLayer: a Program recorded from one eager call."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.capture.annotations import Example
from dualmode.capture.capturing import capture, in_mode
from dualmode.capture.results import call_variant
from dualmode.capture.stand_ins import StandIn, with_stand_ins
from dualmode.capture.variants import Variant
from dualmode.core.context import Mode, eagerly, using
from dualmode.core.feeds import checked_input
from dualmode.core.frame import depends_on_shapes_only
from dualmode.core.function import Function, FunctionFrame
from dualmode.core.spec import open_aval
from dualmode.core.tensor import Tensor, wrap
from dualmode.formats.saved_model import SavedModel, flat_method
from dualmode.formats.saving import Format, write_at_prefix
from dualmode.foundation import nests
from dualmode.foundation.errors import ShapeError, TraceWarning
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io.paths import PathLike
from dualmode.ir import passes
from dualmode.ir.graph import Graph, Node, Var
from dualmode.nn.layer.layers import Layer
from dualmode.static.inlining import record_function
from dualmode.static.program import Program


class _TraceFrame(FunctionFrame):
    """Answers Python's questions about values from an example input."""

    def __init__(self) -> None:
        super().__init__()
        self.examples: dict[Var, Tensor] = {}

    def read_unknown(self, tensor: Tensor, nodes: Sequence[Node]) -> np.ndarray:
        self.examples.update({capture.var: capture.handle for capture in self.captures.values()})
        contents = self.evaluate(nodes, tensor._value, self.examples)
        if depends_on_shapes_only(nodes, tensor._value):
            return self.guarded(tensor, contents)
        warn_at_user_line(
            "Python reads a tensor's value here. The trace keeps this one value, and the path that it led to, "
            "for all later inputs. Use tensor ops such as `where` instead.",
            TraceWarning,
        )
        return contents


def _trace(layer: Layer, inputs: object, opens_batch: bool = True) -> Variant:
    frame, examples = _TraceFrame(), list[Tensor]()

    def declare(leaf: object) -> StandIn | None:
        if not isinstance(leaf, Tensor):
            return None
        examples.append(leaf)
        shape = [None if opens_batch and axis == 0 else size for axis, size in enumerate(leaf.shape)]
        return StandIn(open_aval(shape, leaf.dtype), leaf.stop_gradient)

    arguments = with_stand_ins(frame, inputs, declare, prefix="feed_")
    frame.examples.update(zip((var for var, _ in frame.arguments), examples, strict=True))
    try:
        return capture(frame, lambda: layer(*arguments), layer)
    except (TypeError, ShapeError):
        if not opens_batch:
            raise
    return _trace(layer, inputs, opens_batch=False)  # the code needs real integers; other sizes will be refused


class TracedLayer:
    """The ops of one call of a layer. It shares the layer's live parameters, and takes any batch size."""

    def __init__(self, layer: Layer, examples: object, variant: Variant) -> None:
        self._layer, self._examples = layer, examples
        self._training = layer.training
        self._functions = {layer.training: variant.function}

    @classmethod
    def trace(cls, layer: Layer, inputs: Tensor | Sequence[object]) -> tuple[Any, TracedLayer]:
        """Call `layer` on `inputs`, and return its outputs with the trace. Warns where Python reads a value."""
        if not isinstance(layer, Layer):
            raise TypeError(f"TracedLayer.trace takes a Layer, not a {type(layer).__name__}.")
        arguments = nests.listed(inputs)
        if any(isinstance(leaf, np.ndarray) for leaf in nests.leaves(arguments)):
            raise TypeError("TracedLayer.trace takes tensors. An array would be frozen into the trace; use to_tensor.")
        with eagerly():
            variant = _trace(layer, arguments)
            examples = nests.map_leaves(
                lambda leaf: wrap(Mode.eager.current(leaf)._value) if isinstance(leaf, Tensor) else leaf, arguments
            )
            outputs = call_variant(variant, [leaf for leaf in nests.leaves(arguments) if isinstance(leaf, Tensor)])
        return outputs, cls(layer, examples, variant)

    def _function(self, training: bool) -> Function:
        # Tracing again, unlike flipping attributes of ops, also follows Python's branches on `self.training`.
        if training not in self._functions:
            with eagerly(), in_mode(self._layer, training):
                self._functions[training] = _trace(self._layer, self._examples).function
        return self._functions[training]

    def _switch(self, is_test: bool = True) -> None:
        """Behave as the layer does after `eval()`, or after `train()`."""
        self._function(not is_test)
        self._training = not is_test

    def set_strategy(self, build_strategy: object = None, exec_strategy: object = None) -> None:
        """Accepted for compatibility: strategies change no result."""

    @property
    def program(self) -> Program:
        program = Program()
        record_function(program, self._function(self._training))
        return program

    def __call__(self, inputs: Example) -> list[np.ndarray]:
        """Run on a list of tensors or arrays, and return a list of arrays."""
        function, values = self._function(self._training), nests.listed(inputs)
        if len(values) != len(function.arguments):
            values = nests.leaves(values)
        if len(values) != len(function.arguments):
            raise TypeError(f"This trace takes {len(function.arguments)} inputs, but it was given {len(values)}.")
        with using(mode=Mode.eager, grad_enabled=False):
            arguments = [
                checked_input(value, var.name, var) for value, var in zip(values, function.arguments, strict=True)
            ]
            return [output.numpy() for output in function(arguments)]

    def save_inference_model(
        self,
        path: PathLike,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
        *,
        format: Format = "dualmode",
    ) -> None:
        """Write the test-mode trace to `<path>.dualmode`. `feed` and `fetch` choose inputs and outputs by position.

        `format` is as for `jit.save`.
        """
        with eagerly():
            write_at_prefix(self._inference_model(feed, fetch), path, format)

    def _inference_model(self, feed: Sequence[int] | None, fetch: Sequence[int] | None) -> SavedModel:
        function = with_chosen(self._function(training=False), feed, fetch)
        return SavedModel({"forward": flat_method(function)}, dict(self._layer.state_dict()))


def with_chosen(function: Function, feed: Sequence[int] | None, fetch: Sequence[int] | None) -> Function:
    graph, count = function.graph, len(function.graph.outputs) - len(function.writes)
    arguments = function.arguments if feed is None else [function.arguments[index] for index in feed]
    results = graph.outputs[:count] if fetch is None else [graph.outputs[:count][index] for index in fetch]
    inputs = [*arguments, *graph.inputs[len(function.arguments) :]]
    updates = {graph.inputs[at]: new for at, new in zip(function.writes, graph.outputs[count:], strict=True)}
    writes = tuple(position for position, var in enumerate(inputs) if var in updates)
    outputs = [*results, *(updates[inputs[position]] for position in writes)]
    nodes = passes.needed_nodes(graph.nodes, outputs, inputs, keep_guards=True)
    if missing := [var.name for var in passes.free_vars(nodes, outputs) if var not in inputs]:
        raise ValueError(f"The fetched outputs need the inputs {missing} too. Add their positions to `feed`.")
    return dataclasses.replace(function, graph=Graph(inputs, nodes, outputs), writes=writes)
