"""A whole Program as bytes, with its gradients and updates but without the values in its Scope."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from dualmode.core.context import Mode, eagerly
from dualmode.core.dispatch import random_state
from dualmode.core.frame import Capture
from dualmode.core.spec import open_aval
from dualmode.core.tape import Edge
from dualmode.core.tensor import Parameter, Tensor, wrap
from dualmode.formats.native import container
from dualmode.foundation.errors import FileFormatError
from dualmode.ir.graph import Graph, Role, Var
from dualmode.ir.serialization import decode_aval, decode_graph, encode_aval, encode_graph
from dualmode.static import cloning
from dualmode.static.program import Program
from dualmode.static.recorder import Recorder, StateVar


def _describe(handle: Tensor, arrays: dict[str, np.ndarray]) -> str | Mapping[str, object]:
    if handle is random_state:
        return "random"
    if not isinstance(handle._value, StateVar):
        with eagerly():
            return _held(Mode.eager.read(handle), arrays)
    entry = {"name": handle.name, **encode_aval(handle._value.aval), "stop": handle.stop_gradient}
    if isinstance(handle, Parameter):
        entry["settings"] = [handle.trainable, handle.need_clip, float(handle.optimize_attr["learning_rate"])]
    return entry


def _held(array: np.ndarray, arrays: dict[str, np.ndarray]) -> dict[str, str]:
    arrays[key := f"held.{len(arrays)}"] = array
    return {"array": key}


def _rebuild(entry: Any, arrays: dict[str, np.ndarray]) -> Tensor:
    if entry == "random":
        return random_state
    if "array" in entry:
        return Mode.eager.constant(arrays[entry["array"]])
    value = StateVar(decode_aval(entry), entry["name"])
    handle: Any = wrap(value, Edge(), Parameter) if "settings" in entry else wrap(value)
    if "settings" in entry:
        handle.trainable, handle.need_clip, rate = entry["settings"]
        handle.optimize_attr = {"learning_rate": rate}
    handle._name, handle.persistable, handle.stop_gradient = entry["name"], True, entry["stop"]
    return handle


def to_bytes(program: Program) -> bytes:
    """The graph takes the feeds and then the state. It gives the new state and then each named result."""
    recorder, arrays = program._recorder, dict[str, np.ndarray]()
    captures = list(recorder.captures.values())
    results = {name: each for name, each in recorder.variables.items() if each._value in recorder.defined}
    graph = Graph(
        [*recorder.feeds.values(), *(each.var for each in captures), *recorder.live_inputs],
        recorder.nodes,
        [*(each.local._value for each in captures), *recorder.live_inputs, *(x._value for x in results.values())],
    )
    state = [_describe(each.handle, arrays) for each in captures]
    numbers = {var: at for at, var in enumerate(_variables(graph))}
    document = {
        "feeds": list(recorder.feeds),
        "state": state + [_held(fetch(), arrays) for fetch in recorder.live_inputs.values()],
        "declared": [_describe(each, arrays) for each in program._state_variables().values()],
        "results": [[name, each._stop, bool(each._edge and each._edge.is_cut)] for name, each in results.items()],
        "graph": encode_graph(graph, arrays),
        "roles": [node.role.name for node in recorder.nodes],
        "replaced": [[numbers[a], numbers[b]] for a, b in recorder.replaced.items() if a in numbers and b in numbers],
        "random_seed": recorder.random_seed,
        "holds_initializers": recorder.holds_initializers,
    }
    return container.pack(document, arrays)


def _variables(graph: Graph) -> list[Var]:
    return [*graph.inputs, *(var for node in graph.nodes for var in node.outputs)]


def from_bytes(data: bytes, label: str) -> Program:
    try:
        recorder = cloning.copy_recorder(_decode(*container.unpack(data)))  # replaying gives it a tape
    except FileFormatError as error:
        raise FileFormatError(f"Cannot load {label}: {str(error).rstrip('.')}.") from None
    except (LookupError, ArithmeticError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise FileFormatError(f"Cannot load {label}: its contents are damaged or malformed ({error!r}).") from error
    recorder.originals = []
    return Program._of(recorder)


def _decode(document: Any, arrays: dict[str, np.ndarray]) -> Recorder:
    graph, source = decode_graph(document["graph"], arrays), Recorder()
    source.random_seed, source.holds_initializers = document["random_seed"], document["holds_initializers"]
    roles = [Role[name] for name in document["roles"]]
    source.nodes = [dataclasses.replace(node, role=role) for node, role in zip(graph.nodes, roles, strict=True)]
    source.feeds = dict(zip(document["feeds"], graph.inputs, strict=False))
    for var in source.feeds.values():  # decoded open sizes are all one, which a replay would take for equal
        var.aval = open_aval(encode_aval(var.aval)["shape"], var.aval.dtype)
    declared = {entry["name"]: _rebuild(entry, arrays) for entry in document["declared"]}
    for entry, var, new in zip(document["state"], graph.inputs[len(source.feeds) :], graph.outputs, strict=False):
        handle = _rebuild(entry, arrays)
        handle = declared.get(handle.name, handle) if isinstance(handle._value, StateVar) else handle
        source.captures[source.capture_key(handle)] = Capture(handle, var, wrap(new))
    source.variables = dict(declared)
    for (name, stop, is_cut), atom in zip(document["results"], graph.outputs[len(document["state"]) :], strict=True):
        variable = source.variables[name] = wrap(atom, edge := Edge())
        variable._stop, edge.is_cut = stop, is_cut
    variables = _variables(graph)
    source.replaced = {variables[new]: variables[old] for new, old in document["replaced"]}
    return source
