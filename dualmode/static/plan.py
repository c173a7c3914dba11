"""The part of a Program that one combination of feeds and fetches runs, as a Graph."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.foundation.errors import SpecError
from dualmode.ir import passes
from dualmode.ir.graph import Atom, Graph, Node, Var
from dualmode.ir.padding import Padded
from dualmode.ir.recomputation import with_recomputation
from dualmode.static.lod import feed_of_hidden
from dualmode.static.recorder import Recorder, StateVar, Update

if TYPE_CHECKING:
    from dualmode.static.micro_batches import MicroBatches


@dataclasses.dataclass
class Plan:
    """The graph takes the feeds, the live inputs and `reads`. It gives the fetches, then new values for `writes`."""

    graph: Graph
    feeds: dict[str, Var]
    live: list[Callable[[], np.ndarray]]
    reads: list[Tensor]
    writes: list[Tensor]
    #: By the positions of the padded feeds, the graph's padded form, or None if it has none.
    padded: dict[tuple[int, ...], Padded | None] = dataclasses.field(default_factory=dict)
    #: Its form for a batch that is run in parts, once that has been asked for.
    in_parts: MicroBatches | None = None


def find_plan(
    recorder: Recorder,
    feed_names: Sequence[str],
    fetches: Sequence[Tensor | str],
    chosen: tuple[Update, ...] | None = None,
) -> Plan:
    atoms = tuple(fetched_atom(recorder, fetch) for fetch in fetches)
    key = recorder.version, tuple(feed_names), atoms, chosen

    def for_running() -> Plan:
        plan = make_plan(recorder, feed_names, atoms, chosen=chosen)
        return dataclasses.replace(plan, graph=with_recomputation(plan.graph))

    return recorder.plans.obtain(key, for_running)


def fetched_atom(recorder: Recorder, fetch: Tensor | str) -> Atom:
    if not isinstance(fetch, (Tensor, str)):
        raise TypeError(f"fetch_list takes variables or their names, not a {type(fetch).__name__}.")
    tensor = recorder.peek(recorder.lookup(fetch))
    if not recorder.sees(tensor) and tensor.name in recorder.variables:  # of a Program built alike
        tensor = recorder.variables[tensor.name]
    if not recorder.sees(tensor):
        raise ValueError(f"{tensor.name} is not a variable of this Program, so it cannot be fetched from it.")
    return (tensor if recorder.owns(tensor) else recorder.current(tensor))._value


def make_plan(
    recorder: Recorder,
    feed_names: Sequence[str],
    fetches: Sequence[Atom],
    updates: bool = True,
    chosen: Sequence[Update] | None = None,
) -> Plan:
    """With `chosen`, only those optimizers step, and state changes only on the way to them and to the fetches."""
    feeds = {name: _fed_var(recorder, name) for name in feed_names}
    captures = {capture.var: capture for capture in recorder.captures.values()}
    written = [capture for capture in captures.values() if updates and capture.is_written]
    outputs = [*fetches, *(capture.local._value for capture in written)]
    available = [*feeds.values(), *recorder.live_inputs, *captures]
    nodes = recorder.nodes
    if chosen is not None:
        nodes, outputs, reached = _pruned(recorder, outputs, len(fetches), chosen, available)
        kept = [(capture, new) for capture, new in zip(written, outputs[len(fetches) :], strict=True) if new in reached]
        written, outputs[len(fetches) :] = [capture for capture, _ in kept], [new for _, new in kept]
    nodes = passes.needed_nodes(nodes, outputs, available, keep_guards=True)
    fed = set(feeds.values())
    free = [var for var in passes.free_vars(nodes, outputs) if var not in fed]
    if missing := [var.name for var in free if var not in captures and var not in recorder.live_inputs]:
        if unmeasured := [source for name in missing if (source := feed_of_hidden(name)) in feeds]:
            raise SpecError(
                f"Input {unmeasured[0]!r} holds sequences, but it lacks lengths for a level that the Program reads. "
                "Feed it from fluid.create_lod_tensor or a DataFeeder."
            )
        named = dict.fromkeys(feed_of_hidden(name) or name for name in missing)
        raise SpecError(f"The Program needs a value for {', '.join(map(repr, named))}. Add it to `feed`.")
    live = [var for var in free if var in recorder.live_inputs]
    state = [var for var in free if var in captures]
    return Plan(
        Graph([*feeds.values(), *live, *state], nodes, outputs),
        feeds,
        [recorder.live_inputs[var] for var in live],
        [captures[var].handle for var in state],
        [capture.handle for capture in written],
    )


def _pruned(
    recorder: Recorder, outputs: Sequence[Atom], fetched: int, chosen: Sequence[Update], available: Sequence[Var]
) -> tuple[list[Node], list[Atom], set[Var]]:
    """The nodes and outputs without the other optimizers' steps, and the results that remain needed."""
    skipped: dict[Atom, Atom] = {}
    for update in recorder.updates:
        if update not in chosen:
            skipped.update({new: skipped.get(old, old) for new, old in update.replaced.items()})
    nodes = [passes.substituted(node, skipped) for node in recorder.nodes]
    kept = [skipped.get(atom, atom) for atom in outputs]
    targets = [*kept[:fetched], *(new for update in chosen for new in update.replaced)]
    return nodes, kept, {var for node in passes.needed_nodes(nodes, targets, available) for var in node.outputs}


def _fed_var(recorder: Recorder, name: str) -> Var:
    if name in recorder.feeds:
        return recorder.feeds[name]
    tensor = recorder.lookup(name)
    if recorder.owns(tensor):
        return tensor._value
    recorder.current(tensor)
    return recorder.captures[recorder.capture_key(tensor)].var


def lives_in_scope(handle: Tensor) -> bool:
    """False for an eager tensor that a Program uses, which keeps its own value."""
    return isinstance(handle._value, StateVar)
