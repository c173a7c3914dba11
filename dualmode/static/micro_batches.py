"""Running a training Program on parts of its batch, with one update from all of them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from dualmode.core.tensor import Tensor
from dualmode.ir import passes
from dualmode.ir.graph import Atom, Graph, Node, Role, Var
from dualmode.static.plan import Plan
from dualmode.tensor import concat, split

Runner = Callable[[Graph, Sequence[Tensor]], list[Tensor]]


@dataclasses.dataclass
class MicroBatches:
    """`each` takes the plan's inputs. `once` takes those too, and then what `each` gave over all the parts."""

    count: int
    feed_names: Sequence[str]
    each: Graph
    once: Graph
    #: By its position among the results of `each`, the input that a new state replaces for the next part.
    carried: dict[int, int]
    #: The positions of the results of `each` that the backward pass gives.
    gradients: set[int]
    is_summed: bool

    def run(self, inputs: Sequence[Tensor], run_graph: Runner) -> list[Tensor]:
        feeds = [self._parts(*each) for each in zip(self.feed_names, self.each.inputs, inputs, strict=False)]
        current = list(inputs)
        held: list[list[Tensor]] = [[] for _ in self.each.outputs]
        for parts in zip(*feeds, strict=True):
            current[: len(parts)] = parts
            for at, result in enumerate(run_graph(self.each, current)):
                if at in self.carried:
                    current[self.carried[at]], held[at] = result, [result]
                else:
                    held[at] = [*held[at], result] if self._has_rows(at) else [sum(held[at], result)]
        return run_graph(self.once, [*inputs, *(self._whole(at, each) for at, each in enumerate(held))])

    def _parts(self, name: str, declared: Var, feed: Tensor) -> list[Tensor]:
        if not feed.ndim or type(declared.aval.shape[0]) is int:
            return [feed] * self.count
        if feed.shape[0] % self.count:
            raise ValueError(
                f"Input {name!r} has {feed.shape[0]} rows, which {self.count} micro-batches cannot share equally. "
                "Feed a multiple of num_microbatches, and drop a short last batch."
            )
        return split(feed, self.count)

    def _has_rows(self, at: int) -> bool:
        shape = self.each.outputs[at].aval.shape
        return bool(shape) and type(shape[0]) is not int

    def _whole(self, at: int, parts: list[Tensor]) -> Tensor:
        whole = parts[0] if len(parts) == 1 else concat(parts)
        # Each part's gradients are those of its own mean, also when they come by row, as a sparse one does.
        is_of_a_mean = at in self.gradients or not (at in self.carried or self._has_rows(at))
        return (
            whole / self.count if is_of_a_mean and self.each.outputs[at].aval.inexact and not self.is_summed else whole
        )


def split_plan(plan: Plan, count: int, is_summed: bool) -> MicroBatches | None:
    """None for a run that trains nothing."""
    graph = plan.graph
    if not any(node.role is Role.OPTIMIZE for node in graph.nodes):
        return None
    if all(var.aval.is_fixed for var in plan.feeds.values()):
        raise ValueError("Micro-batches need an open batch size. Declare the inputs with None as their first size.")
    first_read = len(graph.inputs) - len(plan.reads)
    sources = {id(handle): first_read + at for at, handle in enumerate(plan.reads)}
    written = zip(graph.outputs[len(graph.outputs) - len(plan.writes) :], plan.writes, strict=True)
    replaces = {atom: sources[id(handle)] for atom, handle in written if id(handle) in sources}
    fed = set(plan.feeds.values())
    later: list[Node] = []
    for node in graph.nodes:
        if node.role is not Role.OPTIMIZE and not fed.isdisjoint(node.reads):
            fed.update(node.outputs)
        else:
            later.append(node)
    wanted: list[Atom] = [*graph.outputs, *(var for node in later for var in node.reads)]
    passed = [var for var in dict.fromkeys(wanted) if isinstance(var, Var) and var in fed and var not in graph.inputs]
    each = Graph(graph.inputs, passes.needed_nodes(graph.nodes, passed, graph.inputs), passed)
    inputs = [*graph.inputs, *passed]
    once = Graph(inputs, passes.needed_nodes(later, graph.outputs, inputs, keep_guards=True), graph.outputs)
    carried = {at: replaces[var] for at, var in enumerate(passed) if var in replaces}
    backward = {var for node in each.nodes if node.role is Role.BACKWARD for var in node.outputs}
    gradients = {at for at, var in enumerate(passed) if var in backward and at not in carried}
    return MicroBatches(count, list(plan.feeds), each, once, carried, gradients, is_summed)


def train_in_parts(loss: Tensor, count: int) -> None:
    """Have each training run of the loss's Program cut its batch into `count` parts."""
    recorder = loss.block.program._recorder
    recorder.micro_batches, recorder.edits = (count, _is_a_sum(recorder.nodes, loss._value)), recorder.edits + 1


def _is_a_sum(nodes: Sequence[Node], loss: Var) -> bool:
    """Whether the last reduction before the loss adds rows up, with no division after it, and does not average them."""
    for node in reversed(passes.needed_nodes(nodes, [loss])):
        if node.op.name == "divide" or not (node.op.is_elementwise or node.op.is_view):
            return node.op.name == "sum"
    return False
