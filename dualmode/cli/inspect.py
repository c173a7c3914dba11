"""Describe a saved model: its signature, layers, parameters and ops."""

from __future__ import annotations

import argparse
import collections
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from dualmode.capture.variants import Slot
from dualmode.cli.drawing import as_svg
from dualmode.core.tensor import Parameter
from dualmode.formats.loading import read_model
from dualmode.formats.saved_model import Method, SavedModel
from dualmode.foundation import nests
from dualmode.io.paths import replacing
from dualmode.ir.graph import Atom
from dualmode.ir.printer import graph_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's file, prefix or folder")
    parser.add_argument("--ops", action="store_true", help="list every op, and not only their counts")
    parser.add_argument("--draw", type=_svg_path, metavar="FILE.svg", help="draw the graph")
    parser.add_argument("--method", help="the method to list or draw (default: the first)")


def _svg_path(text: str) -> Path:
    if not text.lower().endswith(".svg"):
        raise argparse.ArgumentTypeError("the picture is an SVG, so its name must end in .svg")
    return Path(text)


class _Shown(str):
    __repr__ = str.__str__


def _signature(name: str, method: Method) -> str:
    variant = method.variants["eval"]

    def shown(nest: object, atoms: Sequence[Atom]) -> str:
        def show(leaf: object) -> object:
            if not isinstance(leaf, Slot):
                return leaf
            return _Shown(atoms[leaf.index].aval if leaf.kind == "tensor" else f"<{leaf.kind}>")

        return repr(nests.map_leaves(show, nest))

    graph = variant.function.graph
    parameters = ", ".join(f"{key}: {shown(nest, graph.inputs)}" for key, nest in method.parameters.items())
    return f"{name}({parameters}) -> {shown(variant.results, graph.outputs)}"


def _layer_lines(model: SavedModel) -> Iterator[str]:
    tensors = collections.defaultdict(list)
    for key, tensor in model.state.items():
        path, _, name = key.rpartition(".")
        tensors[path].append((name, tensor))
    called = [path for method in model.methods.values() for path, _, _ in method.variants["eval"].layer_calls]
    paths = list(dict.fromkeys([*called, *tensors]))
    width = max(map(len, ["(model)", *paths]))
    for path in paths:
        count = sum(math.prod(each.shape) for _, each in tensors[path] if isinstance(each, Parameter))
        held = ", ".join(f"{name} {each._value.aval}" for name, each in tensors[path])
        yield f"  {path or '(model)':{width}}  {f'{count:,}' if count else '':>11}  {held}"


def _lines(model: SavedModel, chosen: str, lists_ops: bool) -> Iterator[str]:
    for name, method in model.methods.items():
        yield _signature(name, method)
        refusal = f" (train could not be captured: {method.train_refusal})" if method.train_refusal else ""
        yield f"  modes: {', '.join(method.variants)}{refusal}"
    if model.metadata is not None:
        text = repr(model.metadata)
        yield f"metadata: {text[:200]}{'...' * (len(text) > 200)}"
    parameters = {id(each): each for each in model.state.values() if isinstance(each, Parameter)}.values()
    total, trainable = (
        sum(math.prod(p.shape) for p in parameters if is_any or p.trainable) for is_any in (True, False)
    )
    yield from ("", f"parameters: {total:,}, of which {trainable:,} are trainable", *_layer_lines(model))
    graph = model.require_method(chosen).variants["eval"].function.graph
    counts = collections.Counter(node.op.name for node in graph.walk())
    yield from ("", f"ops of {chosen}: {counts.total():,}")
    yield from graph_lines(graph, chosen, "  ") if lists_ops else (f"  {n:6}  {op}" for op, n in counts.most_common())


def main(options: argparse.Namespace) -> int:
    model = read_model(options.model)
    chosen = options.method or next(iter(model.methods))
    if chosen not in model.methods:
        raise ValueError(f"This model has the methods {list(model.methods)}, and no {chosen!r}.")
    for line in _lines(model, chosen, options.ops):
        # Names come from a file, and a terminal would obey control characters in them.
        print("".join(each if each.isprintable() else repr(each)[1:-1] for each in line.rstrip()))
    if options.draw:
        with replacing(options.draw) as file:
            file.write(as_svg(model.methods[chosen].variants["eval"].function))
        print(f"\ndrew {options.draw}")
    return 0
