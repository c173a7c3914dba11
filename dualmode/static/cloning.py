"""Copying a Program by replaying it, which gives the copy a tape of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dualmode.core.context import using
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.replay import replay_node
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation import collector
from dualmode.ir import passes
from dualmode.ir.graph import Node, Role, Var
from dualmode.static.recorder import Recorder, StateVar, Update

Replayer = Callable[[Node, dict[Var, Tensor]], None]


@collector.paused()
def copy_recorder(
    source: Recorder,
    transform: Callable[[Node], Node | None] = lambda node: node,
    replayer: Replayer = replay_node,
    copy: Recorder | None = None,
) -> Recorder:
    """`transform` may change a node, or return None to drop it with all that depends on it."""
    copy = copy or Recorder()
    copy.readers, copy.random_seed = list(source.readers), source.random_seed
    copy.holds_initializers, copy.micro_batches = source.holds_initializers, source.micro_batches
    values: dict[Var, Tensor] = {}
    cut = {each._value for each in source.variables.values() if each._edge is not None and each._edge.is_cut}
    with using(mode=copy, autocast=None):
        for name, var in source.feeds.items():
            values[var] = copy.add_feed(name, var.aval, var.is_hint)
            values[var]._value.reliance = var.reliance
            values[var].stop_gradient = source.variables[name]._stop
        for capture in source.captures.values():
            values[capture.var] = snapshot(capture.handle)
        for var, fetch in source.live_inputs.items():
            values[var] = copy.live(fetch)
        for node in source.nodes:
            _replay(node, transform(node), source, values, replayer)
            for var in node.outputs:
                if var in cut and var in values:
                    values[var].stop_gradient = True
        written = [capture for capture in source.captures.values() if capture.is_written]
        for capture in written:
            new = values.get(capture.local._value)
            if new is not None and new._value is not values[capture.var]._value:
                copy.commit([capture.handle], [cast_to(new, dtype_of(values[capture.var]))])
        copy.variables = _same_names(source, values)
    for update in source.updates:
        kept = {new: old for new, old in update.replaced.items() if new in values and old in values}
        copy.updates.append(Update({values[new]._value: values[old]._value for new, old in kept.items()}))
    copy.originals = [*source.originals, source]
    return copy


def _replay(original: Node, node: Node | None, source: Recorder, values: dict[Var, Tensor], replayer: Replayer) -> None:
    is_kept = node is not None and all(var in values for var in node.reads)
    if node is not None and is_kept:
        with using(role=node.role, stretch=node.stretch, grad_enabled=node.role is not Role.OPTIMIZE):
            replayer(node, values)
        for var in node.outputs:
            values[var]._value.name = var.name
    switched_off = node is not None and node.op.training_attr and not dict(node.attrs)[node.op.training_attr]
    for var in original.outputs if switched_off or not is_kept else ():
        if source.replaced.get(var) in values:  # state that nothing updates any more
            values[var] = values[source.replaced[var]]


def _same_names(source: Recorder, values: dict[Var, Tensor]) -> dict[str, Tensor]:
    variables = {}
    for name, tensor in source.variables.items():
        if isinstance(tensor._value, StateVar) or not isinstance(tensor._value, Var):
            variables[name] = tensor
        elif tensor._value in values:
            variables[name] = snapshot(values[tensor._value])
            variables[name]._name = name
    return variables


def pruned(source: Recorder, targets: Sequence[Tensor | str]) -> Recorder:
    atoms = [source.current(source.lookup(target))._value for target in targets]
    nodes = passes.needed_nodes(source.nodes, atoms)
    kept, read = set(nodes), set(passes.free_vars(nodes, atoms))
    copy = copy_recorder(source, lambda node: node if node in kept else None)
    for name, var in source.feeds.items():
        if var not in read:
            del copy.feeds[name], copy.variables[name]
    return copy


def for_testing(node: Node) -> Node | None:
    return passes.in_test_mode(node) if node.role is Role.FORWARD else None


def rewrite(recorder: Recorder, replayer: Replayer) -> None:
    """Record a Program again in its own place. The variables that users hold come to mean the new results."""
    earlier = Recorder()
    swapped = vars(recorder), vars(earlier)
    earlier.__dict__, recorder.__dict__ = swapped
    try:
        copy_recorder(earlier, replayer=replayer, copy=recorder)
    except BaseException:
        recorder.__dict__, earlier.__dict__ = swapped
        raise
    recorder.startup = earlier.startup
    for name, handle in earlier.variables.items():
        new = recorder.variables.get(name)
        if new is not None and new is not handle:
            handle._value, handle._edge, handle._view = new._value, new._edge, None
            recorder.variables[name] = handle
