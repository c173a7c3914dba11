"""A Graph as text, one op to a line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dualmode.ir.graph import Graph, Node, Var


def _show(value: object) -> str:
    if isinstance(value, Var):
        return value.name
    if isinstance(value, Graph):
        return "<block>"
    if isinstance(value, tuple):
        return "[" + ", ".join(map(_show, value)) + "]"
    return repr(value)


def node_lines(nodes: Iterable[Node], indent: str = "") -> Iterator[str]:
    for node in nodes:
        name, attrs = node.op.name, dict(node.attrs)
        if node.op.is_gradient:  # the forward op's attributes and blocks stand on its own line
            name, attrs = f"{attrs['op']}_grad", {"wrt": attrs["wrt"]}
        arguments = [*map(_show, node.inputs), *(f"{key}={_show(value)}" for key, value in attrs.items())]
        yield f"{indent}{', '.join(map(repr, node.outputs))} = {name}({', '.join(arguments)})"
        for key, value in attrs.items():
            if isinstance(value, Graph):
                yield from graph_lines(value, key, indent + "  ")


def graph_lines(graph: Graph, title: str, indent: str = "") -> Iterator[str]:
    yield f"{indent}{title}({', '.join(map(repr, graph.inputs))}):"
    yield from node_lines(graph.nodes, indent + "  ")
    yield f"{indent}  return {', '.join(map(_show, graph.outputs))}"
