"""Comparing an exported model with the function that it came from."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence

import numpy as np

from dualmode.capture import divergence, made_up
from dualmode.core.context import Mode, using
from dualmode.core.function import Function
from dualmode.core.spec import InputSpec
from dualmode.formats.export.walk import refusal, run_op
from dualmode.foundation.errors import ExportError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.ir.graph import Atom, Graph, Literal, Node, Var, as_attr, map_attrs
from dualmode.ir.inlining import inlined

Arrays = Sequence[np.ndarray]
Runner = Callable[[Arrays], Arrays]
#: Runtimes compute a sigmoid to about 1e-7, however near to 0 it is.
_difference = functools.partial(divergence.difference, floor=5e-7)


def answers(function: Function, arrays: Arrays) -> list[np.ndarray]:
    """What dualmode itself gives."""
    with using(mode=Mode.eager, grad_enabled=False, autocast=None):
        try:
            return [Mode.eager.read(each) for each in function([Mode.eager.constant(each) for each in arrays])]
        finally:
            Mode.eager.flush()


def check(
    function: Function, run: Runner, export: Callable[[Function], Runner], title: str, examples: Arrays | None = None
) -> None:
    """Raise unless `run` answers as `function` does. `export` makes such a runner of another function."""
    specs = [
        InputSpec([size if type(size) is int else None for size in var.aval.shape], var.aval.dtype)
        for var in function.arguments
    ]
    trials = [*made_up.trials(specs), *([] if examples is None else [iter([list(examples)])])]
    rejection, is_checked = "", False
    for node in filter(_may_squeeze_an_open_axis, function.graph.walk()):
        warn_at_user_line(
            f"The squeeze at {node.site} drops an open axis only when its size is 1, and a file has one rank. "
            f"So the {title} model fails at that size. Name the axes to squeeze, or fix that size in the input spec."
        )
    for candidates in trials:
        for arrays in candidates:
            try:
                with divergence.bounded():
                    expected = answers(function, arrays)
            except divergence.TooLong:
                rejection = "it ran for too long"
                break
            except Exception as error:
                rejection = f"{type(error).__name__}: {error}"
            else:
                _compare(function, run, export, title, arrays, expected)
                is_checked = True
                break
    if not is_checked:
        warn_at_user_line(
            f"The {title} model could not be checked, because dualmode rejects every made-up input ({rejection}). "
            "Pass example_inputs to have it checked."
        )


def _may_squeeze_an_open_axis(node: Node) -> bool:
    if node.op.name != "squeeze" or node.attr_vars or not (shape := node.inputs[0].aval.shape):
        return False
    axes = dict(node.attrs)["axes"]
    return any(type(shape[axis]) is not int for axis in (range(len(shape)) if axes is None else axes))


def _compare(
    function: Function, run: Runner, export: Callable[[Function], Runner], title: str, arrays: Arrays, expected: Arrays
) -> None:
    opening = f"Nothing was written: on inputs of shapes {[list(each.shape) for each in arrays]}, the {title} model"
    try:
        difference = _difference(list(expected), list(run(arrays)))
    except Exception as error:
        raise ExportError(f"{opening} fails where dualmode answers. {error}") from error
    if difference is None:
        return
    graph = function.graph
    function = Function(Graph(graph.inputs, inlined(graph.nodes), graph.outputs), function.state, function.writes)
    values = _every_value(function, export, arrays)
    for node in function.graph.nodes:
        if (how := _differs(node, values)) is not None:
            raise ExportError(f"{opening} gives {difference}. {refusal(title, node, f'there it gives {how}')}")
    # Every op is right on the inputs that it got. So rounding grew, as at a near tie, unless the whole is wrong.
    if not _can_amplify(function.graph, values, expected):
        raise ExportError(f"{opening} gives {difference}, though each of its ops alone is right.")


def _every_value(function: Function, export: Callable[[Function], Runner], arrays: Arrays) -> dict[Atom, np.ndarray]:
    """By Var, as the other runtime computes it."""
    graph = function.graph
    inner = [var for node in graph.nodes for var in node.outputs if var.aval.dtype.kind not in "cV"]
    given = [*arrays, *map(Mode.eager.read, function.state)]
    found = export(Function(Graph(graph.inputs, graph.nodes, inner), function.state, ()))(arrays)
    return dict(zip((*graph.inputs, *inner), (*given, *found), strict=True))


def _differs(node: Node, values: dict[Atom, np.ndarray]) -> str | None:
    with contextlib.suppress(KeyError):
        inputs = [atom.array if isinstance(atom, Literal) else values[atom] for atom in node.inputs]
        attrs = map_attrs(lambda leaf: as_attr(values[leaf]) if isinstance(leaf, Var) else leaf, node.attrs)
        wanted = run_op(node.op, inputs, attrs)
        return _difference(wanted, [values[var] for var in node.outputs[: len(wanted)]])
    return None


def _can_amplify(graph: Graph, values: dict[Atom, np.ndarray], expected: Arrays) -> bool:
    """Whether the results differ op by op as well, or some op makes a choice by comparing floats."""
    apart = [atom.array if isinstance(atom, Literal) else values[atom] for atom in graph.outputs[: len(expected)]]
    return _difference(list(expected), apart) is not None or any(
        any(atom.aval.inexact for atom in node.inputs) and not node.op.reads_shapes_only and not node.op.writes
        for node in graph.nodes
        if any(not var.aval.inexact for var in node.outputs)
    )
