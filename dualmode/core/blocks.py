"""Recording branches and loop bodies, and emitting the ops that own them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dualmode.core.context import state, using
from dualmode.core.frame import Capture, Frame
from dualmode.core.function import FunctionFrame
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation import sizes
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import user_site
from dualmode.ir import blocks, passes
from dualmode.ir.graph import Atom, Aval, Graph, Reliance, Var

_MAX_DEPTH = 24


class BlockFrame(FunctionFrame):
    """One branch or loop body inside the frame that is the mode now."""

    outer: Frame

    def __init__(self, repeats: bool = False) -> None:
        super().__init__()
        self.repeats = repeats
        self.shows_minus_one, self.layer_paths = self.outer.shows_minus_one, self.outer.layer_paths
        self.reads_stop_gradient_late = self.outer.reads_stop_gradient_late
        self.depth: int = getattr(self.outer, "depth", 0) + 1
        if self.depth > _MAX_DEPTH:
            raise CaptureError(
                f"{user_site()}: branches on tensors nest more than {_MAX_DEPTH} deep here. "
                "Recursion that depends on a tensor cannot be captured; write it as a loop."
            )

    def capture_key(self, tensor: Tensor) -> Hashable:
        return self.outer.capture_key(tensor)

    def capture(self, tensor: Tensor) -> Capture:
        capture, outside = super().capture(tensor), self.outer.peek(tensor)._value
        if not self.repeats:  # in a loop the tensor may be written, and then holds other sizes on the next turn
            capture.var.sizes = getattr(outside, "sizes", None)
        return capture

    def name_op(self, key: str) -> str:
        return self.outer.name_op(key)

    def written(self) -> dict[Hashable, Tensor]:
        return {key: capture.handle for key, capture in self.captures.items() if capture.is_written}

    def atoms(self, tensors: Sequence[Tensor]) -> list[Atom]:
        with using(mode=self, autocast=None):
            return [self.operand(self.materialised(tensor)) for tensor in tensors]

    def graph(self, inputs: Sequence[Var], outputs: Sequence[Atom]) -> Graph:
        return Graph(inputs, passes.needed_nodes(self.nodes, outputs, inputs, keep_guards=True), outputs)

    def input_for(self, handle: Tensor) -> Var:
        with using(mode=self):
            self.current(handle)
        return self.captures[self.capture_key(handle)].var


def emit_cond(
    condition: Tensor, frames: tuple[BlockFrame, BlockFrame], results: tuple[Sequence[Tensor], Sequence[Tensor]]
) -> list[Tensor]:
    """The results of the first frame if `condition` holds, else those of the second. So too with their writes."""
    written = list({**frames[0].written(), **frames[1].written()}.values())
    outputs = [frame.atoms([*tensors, *written]) for frame, tensors in zip(frames, results, strict=True)]
    handles = list({key: capture.handle for frame in frames for key, capture in frame.captures.items()}.values())
    if_true, if_false = (
        frame.graph([frame.input_for(handle) for handle in handles], atoms)
        for frame, atoms in zip(frames, outputs, strict=True)
    )
    values = state.mode.apply(blocks.cond, [condition, *handles], {"if_true": if_true, "if_false": if_false})
    return _write_back(values, written)


def emit_while(
    condition: Tensor, initial: Sequence[Tensor], frame: BlockFrame, going: Tensor, results: Sequence[Tensor]
) -> list[Tensor]:
    """Run the frame while `going` holds. Its arguments start as `initial`, and are then its `results`."""
    written = frame.written()
    outputs = frame.atoms([going, *results, *written.values()])
    others = [capture.handle for key, capture in frame.captures.items() if key not in written]
    handles = [*written.values(), *others]
    inputs = [*(var for var, _ in frame.arguments), *map(frame.input_for, handles)]
    for var, output in zip(inputs, outputs[1:], strict=False):
        if var.reliance < Reliance.SHAPE and var.aval.ndim == output.aval.ndim:
            var.aval = widened(var.aval, output.aval)
    values = state.mode.apply(
        blocks.while_loop, [condition, *initial, *handles], {"body": frame.graph(inputs, outputs)}
    )
    return _write_back(values, list(written.values()))


def emit_scan(
    frame: BlockFrame,
    memories: Sequence[tuple[Tensor, Var, Tensor]],
    steps: Sequence[tuple[Tensor, Var]],
    results: Sequence[Tensor],
) -> tuple[list[Tensor], list[Tensor]]:
    """Run the frame once for each step. Gives the memories' last values, and the stacked `results`.

    A memory is its first value, its argument in the frame and its next value. A step is a tensor that is walked
    along its first axis, and the argument that holds one item of it.
    """
    written = frame.written()
    outputs = frame.atoms([*(new for _, _, new in memories), *written.values(), *results])
    others = [capture.handle for key, capture in frame.captures.items() if key not in written]
    carried = [(first, var) for first, var, _ in memories]
    carried += [(handle, frame.input_for(handle)) for handle in written.values()]
    pairs = [*carried, *steps, *((handle, frame.input_for(handle)) for handle in others)]
    attrs = {"body": frame.graph([var for _, var in pairs], outputs), "carried": len(carried), "scanned": len(steps)}
    values = state.mode.apply(blocks.scan, [tensor for tensor, _ in pairs], attrs)
    return _write_back(values[: len(carried)], list(written.values())), values[len(carried) :]


def _write_back(values: list[Tensor], handles: Sequence[Tensor]) -> list[Tensor]:
    count = len(values) - len(handles)
    for handle, value in zip(handles, values[count:], strict=True):
        if handle.persistable:
            state.mode.commit([handle], [value])
        else:  # views and aliases of it were followed inside the block
            state.mode.rebind(handle, snapshot(value), tracked=state.grad_enabled)
    return values[:count]


def widened(first: Aval, second: Aval) -> Aval:
    """An aval that covers both. It is `first` itself if that does already."""
    if first.ndim != second.ndim:
        return first if first.ndim > second.ndim else second
    pairs = zip(first.shape, second.shape, strict=True)
    shape = tuple(a if sizes.is_unknown(a) or (type(b) is int and a == b) else sizes.unknown() for a, b in pairs)
    return Aval(shape, first.dtype)
