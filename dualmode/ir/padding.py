"""Giving tensors whose number of rows varies a fixed number, so that one executable serves many batches.

A padded Var has its real rows first, and a second Var counts them. The other rows may hold anything: each op that
reads them is wrapped, so that they reach no result, no gradient and no check.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.annotations import AnyArray
from dualmode.ir import row_independence
from dualmode.ir.blocks import scan
from dualmode.ir.gradient import grad
from dualmode.ir.graph import Atom, Attrs, Aval, Graph, Node, Var, attr_leaves
from dualmode.ir.lowering import Lowered, Stage, evaluate, first_fault
from dualmode.ops import framework_ops
from dualmode.ops.registry import OPS, Fault, Op, Operand, register
from dualmode.ops.row_rules import by_row

_COUNT = Aval((), np.dtype(np.int64))


class CannotPad(Exception):
    """Padding might change a result, so the graph must run on the real rows alone."""


def _passing_gradient(flags: AnyArray, x: AnyArray) -> AnyArray:
    return jnp.where(flags, x, lax.stop_gradient(x)) if jnp.issubdtype(x.dtype, jnp.inexact) else x


def _is_real(count: AnyArray, x: Any) -> AnyArray:
    return by_row(jnp.arange(x.shape[0]) < count, x)


def _same_counts(*counts: Array) -> Fault:
    bad = jnp.any(jnp.stack(counts) != counts[0])
    return Fault(bad, counts[0], "the inputs must have the same number of rows, but only some have {value}.")


@register("on_real_rows", staged=True)
def on_real_rows(
    stage: Stage, *arguments: AnyArray, op: str, attrs: Attrs, padded: tuple[int, ...], by_rows: bool, sized: bool
) -> Lowered:
    """`op` on inputs of which those at the positions `padded` are padded. Their counts come before the inputs.

    With `by_rows`, the op keeps rows apart; otherwise it has a padded form. With `sized`, its attributes give the
    number of rows, and there is a first count for that.
    """
    inner, split = OPS[op], len(padded) + sized
    given, inputs = arguments[:split], list(arguments[split:])
    counts = dict(zip(padded, given[sized:], strict=True))
    operands = [Operand(each.shape, at in counts) for at, each in enumerate(inputs)]
    bound = min((inputs[at].shape[0] for at in padded), default=1)
    form = inner.padded_form if padded else None
    if by_rows:
        fits = row_independence.keeps_rows_apart(
            inner, operands, row_independence.with_row_count(inner, attrs, None) if sized else attrs
        )
    else:
        fits = not padded or (form is not None and form.accepts(*operands, **dict(attrs)))
    if not fits or not bound:
        raise CannotPad(f"{op} looks across rows at these shapes")
    is_aligned = by_rows or (form is not None and form.is_aligned)
    for at, count in counts.items():
        x = inputs[at][:bound] if is_aligned else inputs[at]
        # Copies of a real row are valid wherever that row is.
        inputs[at] = jnp.where(_is_real(count, x), x, lax.stop_gradient(x[:1]))
    if by_rows:
        attrs = row_independence.with_row_count(inner, attrs, bound) if sized and padded else attrs
        outputs, fault = _row_by_row(stage, inner, inputs, attrs, counts, given[0])
    else:
        outputs, fault = _in_padded_form(stage, inner, inputs, attrs, counts, given[0] if sized else None)
    equal = list(given if by_rows else counts.values()) if is_aligned else []
    if any(count is not equal[0] for count in equal):
        fault = first_fault(evaluate(Op(op, lambda *counts: [], check=_same_counts), equal, (), stage)[1], fault)
    return outputs, fault


def _row_by_row(
    stage: Stage, op: Op, inputs: list[AnyArray], attrs: Attrs, counts: dict[int, AnyArray], count: AnyArray
) -> Lowered:
    # With no real row to copy, the padding may be invalid for the op, so its gradients and its fault are dropped.
    inputs = [each if at in counts else _passing_gradient(count > 0, each) for at, each in enumerate(inputs)]
    outputs, fault = evaluate(op, inputs, attrs, stage)
    for index in range(len(outputs) - len(op.writes)):
        outputs[index] = _passing_gradient(_is_real(count, outputs[index]), outputs[index])
    return outputs, None if fault is None else jnp.where(count > 0, fault, 0)


def _in_padded_form(
    stage: Stage, op: Op, inputs: list[AnyArray], attrs: Attrs, counts: dict[int, AnyArray], count: AnyArray | None
) -> Lowered:
    form = op.padded_form
    if counts and form is not None:
        listed = [counts.get(at) for at in range(len(inputs))]
        check = None if form.check is None else functools.partial(form.check, listed)
        op = Op(op.name, functools.partial(form.kernel_for(stage.platform), listed), check=check)
        count = count if form.rows_like is None else listed[form.rows_like]
    if count is not None:
        inputs = [each if at in counts else _passing_gradient(count > 0, each) for at, each in enumerate(inputs)]
    outputs, fault = evaluate(op, inputs, attrs, stage)
    if count is not None:
        outputs[0] = _passing_gradient(_is_real(count, outputs[0]), outputs[0])
    return outputs, fault


class Padded(NamedTuple):
    """`graph` also takes the count of each padded input, and also gives that of each padded output."""

    graph: Graph
    padded_outputs: tuple[int, ...]


def pad_rows(graph: Graph, padded_inputs: Sequence[int]) -> Padded | None:
    """Pad these inputs, and whatever the graph splits or unpads. None if there is nothing to pad, or no safe way."""
    counts: dict[Atom, Var] = {graph.inputs[at]: Var(_COUNT, f"{graph.inputs[at].name}@ROWS") for at in padded_inputs}
    rewrite = _Rewrite(dict(counts))
    try:
        for node in graph.nodes:
            rewrite.add(node)
    except CannotPad:
        return None
    if not rewrite.counts:
        return None
    padded = tuple(at for at, atom in enumerate(graph.outputs) if atom in rewrite.counts)
    outputs = [*graph.outputs, *(rewrite.counts[graph.outputs[at]] for at in padded)]
    return Padded(Graph([*graph.inputs, *counts.values()], rewrite.nodes, outputs), padded)


class _Form(NamedTuple):
    """What takes the place of a call: another op, with some counts before the same inputs."""

    op: Op
    attrs: Attrs
    prefix: tuple[Var, ...] = ()
    #: The count that all results share, unless `results` gives one for each.
    shared: Var | None = None
    results: tuple[Var | None, ...] | None = None
    #: A position after all the forward inputs, and counts that go there.
    inserted: tuple[int, tuple[Var, ...]] = 0, ()

    def inputs_for(self, inputs: tuple[Atom, ...]) -> tuple[Atom, ...]:
        at, counts = self.inserted
        return *self.prefix, *inputs[:at], *counts, *inputs[at:]

    def count_of(self, index: int) -> Var | None:
        if self.results is None:
            return self.shared
        return self.results[index] if index < len(self.results) else None


def _scan_form(attrs: Attrs, padded: tuple[int, ...], inserted: tuple[int, tuple[Var, ...]]) -> _Form:
    """A step may read padded tensors from outside, as attention over an encoder's sequences does."""
    given = dict(attrs)
    body = pad_rows(given["body"], padded) if padded[0] >= given["carried"] + given["scanned"] else None
    if body is None or body.padded_outputs:
        raise CannotPad("a scan walks or carries padded rows")
    return _Form(scan, tuple((given | {"body": body.graph}).items()), inserted=inserted)


class _Rewrite:
    def __init__(self, counts: dict[Atom, Var]) -> None:
        self.counts = counts
        self.nodes: list[Node] = []
        #: For each Var that is the number of rows of a padded Var, that Var.
        self.measured: dict[Atom, Var] = {}
        #: Vars that follow from shapes that stay as they are.
        self.folding: set[Var] = set()
        self.forms: dict[Hashable, _Form] = {}

    def add(self, node: Node) -> None:
        if node.op is framework_ops.size and node.inputs[0] in self.counts:
            if row_independence.is_row_count(node):
                self.measured[node.outputs[0]] = node.inputs[0]  # type: ignore[assignment]
                node = dataclasses.replace(
                    node, op=framework_ops.assign, inputs=(self.counts[node.inputs[0]],), attrs=()
                )
            self.nodes.append(node)
            return
        form = self.form(node.op, node.inputs, node.attrs)
        self.nodes.append(dataclasses.replace(node, op=form.op, inputs=form.inputs_for(node.inputs), attrs=form.attrs))
        if form.op.reads_shapes_only or self.folding.issuperset(node.reads):
            self.folding.update(node.outputs)
        for index, var in enumerate(node.outputs[: len(node.outputs) - len(node.op.writes)]):
            if (count := form.count_of(index)) is not None:
                self.counts[var] = count

    def form(self, op: Op, inputs: tuple[Atom, ...], attrs: Attrs) -> _Form:
        # A gradient must get the very form of its forward node, so that lowering can pair the two.
        key = op, inputs, attrs
        if key not in self.forms:
            self.forms[key] = self.gradient(inputs, attrs) if op is grad else self.forward(op, inputs, attrs)
        return self.forms[key]

    def gradient(self, inputs: tuple[Atom, ...], attrs: Attrs) -> _Form:
        given = dict(attrs)
        split = len(inputs) - len(given["outs"])
        inner = self.form(OPS[given["op"]], inputs[:split], given["attrs"])
        for index, cotangent in zip(given["outs"], inputs[split:], strict=True):
            if (inner.count_of(index) is None) == (cotangent in self.counts):
                raise CannotPad("a result and its cotangent are not both padded")
        wrt = tuple(at + len(inner.prefix) for at in given["wrt"])
        changed = given | {"op": inner.op.name, "attrs": inner.attrs, "wrt": wrt}
        results = tuple(self.counts.get(inputs[at]) for at in given["wrt"])
        return _Form(grad, tuple(changed.items()), inner.prefix, results=results, inserted=inner.inserted)

    def forward(self, op: Op, inputs: tuple[Atom, ...], attrs: Attrs) -> _Form:
        if any(var in self.counts for var in attr_leaves(attrs, Var)):
            raise CannotPad("padded rows are used as sizes")
        padded = tuple(at for at, atom in enumerate(inputs) if atom in self.counts)
        counts = tuple(self.counts[inputs[at]] for at in padded)
        if padded and op is scan:
            return _scan_form(attrs, padded, (len(inputs), counts))
        operands, size = row_independence.operands_of(inputs, self.counts), row_independence.row_count(op, attrs)

        def wrapped(attrs: Attrs, by_rows: bool, sized: bool = False) -> Attrs:
            return ("op", op.name), ("attrs", attrs), ("padded", padded), ("by_rows", by_rows), ("sized", sized)

        if size in self.measured and row_independence.keeps_rows_apart(
            op, operands, row_independence.with_row_count(op, attrs, None)
        ):
            count = self.counts[self.measured[size]]
            return _Form(on_real_rows, wrapped(self.bounded(op, attrs, size), True, True), (count, *counts), count)
        if padded and row_independence.keeps_rows_apart(op, operands, attrs):
            return _Form(on_real_rows, wrapped(attrs, True), counts, counts[0])
        form = op.padded_form
        if padded and (form is None or not form.accepts(*operands, **dict(attrs))):
            raise CannotPad(f"{op.name} looks across rows")
        if op.rows_attr == "rows" and isinstance(size, Var) and size not in self.folding:
            count = self.counts[self.measured[size]] if size in self.measured else size
            return _Form(on_real_rows, wrapped(self.bounded(op, attrs, size), False, True), (count, *counts), count)
        if not padded or form is None:
            return _Form(op, attrs)
        shared = None if form.rows_like is None else self.counts.get(inputs[form.rows_like])
        return _Form(on_real_rows, wrapped(attrs, False), counts, results=(shared,))

    def bounded(self, op: Op, attrs: Attrs, size: Var) -> Attrs:
        """The attributes with the padded number of rows in place of the real one."""
        if size not in self.measured:
            return row_independence.with_row_count(op, attrs, None)
        bound = Var(_COUNT, f"{size.name}@BOUND")
        self.nodes.append(Node(framework_ops.size, (self.measured[size],), (("axis", 0),), (bound,)))
        return row_independence.with_row_count(op, attrs, bound)
