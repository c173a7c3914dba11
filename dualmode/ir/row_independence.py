"""Which results of a Graph keep the rows of a batch apart, so that rows may be added or left out freely."""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from typing import Any, NamedTuple

from dualmode.ir.graph import Atom, Attrs, Graph, Node, Var, attr_leaves
from dualmode.ops import framework_ops
from dualmode.ops.registry import Op, Operand


class Rows(NamedTuple):
    #: Vars with the batch on their first axis, each row of which depends on that row of the batch alone.
    batched: set[Var]
    #: The nodes that look across rows, or at their number, or that may.
    mixing: list[Node]
    #: Everything that depends on those nodes.
    mixed: set[Var]


def follow_rows(graph: Graph, batched: Collection[Var]) -> Rows:
    """Follow the batch from these inputs. It rests on the recorded shapes, which must not be hints for it to hold."""
    found = Rows(set(batched), [], set())
    counts: set[Var] = set()
    for node in graph.nodes:
        reads_batch = not found.batched.isdisjoint(node.reads)
        if not found.mixed.isdisjoint(node.reads):
            found.mixed.update(node.outputs)
        elif node.op is framework_ops.size and reads_batch:
            counts.update(node.outputs if is_row_count(node) else ())
        elif reads_batch or not counts.isdisjoint(node.reads):
            attrs = (
                with_row_count(node.op, node.attrs, None) if row_count(node.op, node.attrs) in counts else node.attrs
            )
            reads_count = not counts.isdisjoint([*node.inputs, *attr_leaves(attrs, Var)])
            reads_rows_as_sizes = not found.batched.isdisjoint(node.attr_vars)
            operands = operands_of(node.inputs, found.batched)
            if not reads_count and not reads_rows_as_sizes and keeps_rows_apart(node.op, operands, attrs):
                found.batched.update(node.outputs[: len(node.outputs) - len(node.op.writes)])
            else:
                found.mixing.append(node)
                found.mixed.update(node.outputs)
    found.mixed.update(counts)
    return found


def rows_are_independent(graph: Graph, batched: Collection[Var], results: Sequence[Atom]) -> bool:
    """Whether all `results` have the batch's rows, each from its own row, and nothing else looks across rows."""
    found = follow_rows(graph, batched)
    return not found.mixing and found.batched.issuperset(results) and found.mixed.isdisjoint(graph.outputs)


def operands_of(atoms: Sequence[Atom], batched: Container[Atom]) -> list[Operand]:
    return [Operand(atom.aval.shape, atom in batched) for atom in atoms]


def keeps_rows_apart(op: Op, operands: Sequence[Operand], attrs: Attrs) -> bool:
    """In `attrs`, None at the start of the op's `rows_attr` stands for the batch's number of rows."""
    if op.rows_independent is None or any(each.has_rows and not each.shape for each in operands):
        return False
    return op.rows_independent(*operands, **dict(attrs))


def is_row_count(size_node: Node) -> bool:
    return dict(size_node.attrs)["axis"] in (0, -size_node.inputs[0].aval.ndim)


def row_count(op: Op, attrs: Attrs) -> Any:
    """What the op's attributes give as its result's number of rows, if they give it."""
    value = dict(attrs).get(op.rows_attr or "")
    if op.rows_attr == "rows":
        return value
    return value[0] if isinstance(value, tuple) and value else None


def with_row_count(op: Op, attrs: Attrs, count: object) -> Attrs:
    def replaced(value: object) -> object:
        return (count, *value[1:]) if isinstance(value, tuple) else count

    return tuple((name, replaced(value) if name == op.rows_attr else value) for name, value in attrs)
