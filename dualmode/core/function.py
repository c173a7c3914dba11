"""Capturing Python code as a Graph, and calling the result as one op."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from dualmode.core import aliasing
from dualmode.core.context import state
from dualmode.core.dispatch import dispatch
from dualmode.core.frame import Frame
from dualmode.core.replay import replay
from dualmode.core.tensor import Tensor
from dualmode.ir import passes
from dualmode.ir.blocks import run_program
from dualmode.ir.graph import Aval, Graph, Var
from dualmode.ops.ragged import with_lengths


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
    """A graph whose inputs are the arguments and then `state`.

    Its outputs are the results, and then new values for the inputs at the positions `writes`.
    """

    graph: Graph
    state: tuple[Tensor, ...]
    writes: tuple[int, ...]

    @property
    def arguments(self) -> tuple[Var, ...]:
        return self.graph.inputs[: len(self.graph.inputs) - len(self.state)]

    def __call__(self, arguments: Sequence[Tensor], inline: bool = False) -> list[Tensor]:
        inputs = [*arguments, *self.state]
        # A result's sequence lengths are found by following its rows back, which an opaque op would bar.
        inline |= isinstance(state.mode, Frame) and any(node.op is with_lengths for node in self.graph.nodes)
        # One opaque op could neither cast inside nor hand back a sparse gradient.
        if inline or state.autocast is not None or (state.grad_enabled and self.graph.has_sparse_gradients):
            outputs = replay(self.graph, inputs)
        else:
            outputs = dispatch(run_program, inputs, {"program": self.graph})
        count = len(outputs) - len(self.writes)
        write_back([inputs[position] for position in self.writes], outputs[count:])
        return outputs[:count]


def write_back(handles: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Apply the writes that captured code made to tensors from outside it."""
    pairs = list(zip(handles, values, strict=True))
    if persistent := [pair for pair in pairs if pair[0].persistable]:
        state.mode.commit(*zip(*persistent, strict=True))
    for handle, value in pairs:
        if not handle.persistable:
            aliasing.store(handle, value, tracked=state.grad_enabled)


class FunctionFrame(Frame):
    """Records a function of some tensors. Whatever other tensors it touches become its state."""

    def __init__(self) -> None:
        super().__init__(state.mode)
        self.arguments: list[tuple[Var, Tensor]] = []

    def argument(self, aval: Aval, name: str, stop_gradient: bool = True) -> Tensor:
        tensor = self.new_input(aval, name, stop_gradient)
        self.arguments.append((tensor._value, tensor))
        return tensor

    def finish(self, results: Sequence[Tensor]) -> Function:
        """Call while the frame is still the mode."""
        outputs = [self.operand(self.materialised(result)) for result in results]
        slots = self.arguments + [(capture.var, capture.local) for capture in self.captures.values()]
        written = {var: self.operand(local) for var, local in slots if self.current(local)._value is not var}
        outputs += written.values()
        nodes = passes.needed_nodes(self.nodes, outputs, [var for var, _ in slots], keep_guards=True, trims=True)
        used = {*passes.free_vars(nodes, outputs), *written}
        captures = [capture for capture in self.captures.values() if capture.var in used]
        inputs = [var for var, _ in self.arguments] + [capture.var for capture in captures]
        writes = tuple(position for position, var in enumerate(inputs) if var in written)
        return Function(Graph(inputs, nodes, outputs), tuple(capture.handle for capture in captures), writes)
