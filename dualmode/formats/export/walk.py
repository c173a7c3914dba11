"""The walk over a graph that writes each op in the best way that applies.

The ways are, in order: arithmetic on sizes, the format's own rule, the portable rule, computing it now if its inputs
are constants, and its kernel's primitives.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dualmode.core.context import Mode, using
from dualmode.core.dispatch import dispatch
from dualmode.core.function import Function
from dualmode.formats.export import basics as ops
from dualmode.formats.export import complex_numbers, control, size_lists
from dualmode.formats.export.builder import Builder
from dualmode.formats.export.primitives import tracing
from dualmode.formats.export.rules.portable import PORTABLE
from dualmode.formats.export.rules.table import Rule, writes
from dualmode.formats.export.values import Block, Unwritable, Value, building, constant
from dualmode.foundation import sizes
from dualmode.foundation.errors import ExportError
from dualmode.ir.graph import Atom, Attrs, Graph, Literal, Node, Reliance, Var, attr_leaves, map_attrs
from dualmode.ops.registry import Op, as_outputs

#: Beside the views, the ops whose rules serve for the two parts of a complex tensor, and those that take it whole.
_LINEAR = frozenset(
    ("assign", "concat", "stack", "split", "unstack", "gather", "flip", "roll", "expand", "sum", "mean")
)
_TAKE_COMPLEX = frozenset(("fourier", "cast", "run_program"))
#: Given integers, these promote and round as JAX does, which only their primitives tell.
_FOR_FLOATS = frozenset(
    """exp log sqrt sin cos tan asin acos atan sinh cosh asinh acosh atanh tanh sigmoid erf digamma divide
    mean variance logsumexp leaky_relu prelu rrelu elu gelu silu hardswish hardtanh softmax log_softmax
    dropout batch_norm layer_norm group_norm avg_pool adaptive_avg_pool resize deformed_columns
    grid_sample roi_align negative_pick linspace solve inverse det slogdet triangular_solve cholesky""".split()  # noqa: SIM905
)


def exported(function: Function, builder: Builder, shapes: Sequence[Any] | None = None) -> Block:
    """The function as steps of the builder's format. `shapes` replaces those that its arguments declare."""
    declared = shapes or [var.aval.shape for var in function.arguments]
    inputs = [Value(shape, var.aval.dtype, var.name) for shape, var in zip(declared, function.arguments, strict=True)]
    state = builder.state = [constant(Mode.eager.read(tensor)) for tensor in function.state]
    for value, tensor in zip(state, function.state, strict=True):
        value.name = tensor.name if tensor.persistable else ""
    count = len(function.graph.outputs) - len(function.writes)

    def whole(*arguments: Value) -> list[Value]:
        results = write_graph(function.graph, [*arguments, *state])
        for position, new in zip(function.writes, results[count:], strict=True):
            if new is not (old := [*arguments, *state][position]):
                raise ExportError(
                    f"{builder.title} cannot hold this model, because each call changes "
                    f"{old.name or 'a tensor that outlives it'}. Take the old value as an input and return the new one."
                )
        return results[:count]

    token = building.set(builder)
    try:
        block = control.block_of(whole, inputs)
    except Unwritable as error:
        raise ExportError(f"{builder.title} cannot hold this model, because {error}.") from None
    finally:
        building.reset(token)
    block.prune()
    return block


def refusal(title: str, node: Node, why: str) -> ExportError:
    layer = f" in the layer {node.layer!r}" if node.layer else ""
    line = f", called at {node.site}" if node.site else ""
    return ExportError(f"{title} cannot hold the op {node.op.name}{layer}{line}, because {why}.")


def write_graph(graph: Graph, inputs: Sequence[Value]) -> list[Value]:
    builder, values = building.get(), dict(zip(graph.inputs, inputs, strict=True))
    # A recorded shape is a forecast, so sizes come from the rules. These Vars have borne theirs out so far.
    as_recorded = {var for var, value in values.items() if _fits(value, var)}

    def read(atom: Atom) -> Value:
        return constant(atom.array) if isinstance(atom, Literal) else values[atom]

    for node in graph.nodes:
        try:
            with builder.labelled(node.layer):
                attrs = map_attrs(lambda x: size_lists.as_attr(values[x]) if isinstance(x, Var) else x, node.attrs)
                if is_trusted := as_recorded.issuperset(node.reads):
                    attrs = _with_rest_filled(node, attrs)
                results = _write_node(node, _with_ones_kept(node, list(map(read, node.inputs)), attrs), attrs)
                fitting = [var for value, var in zip(results, node.outputs, strict=True) if _fits(value, var)]
        except Unwritable as error:
            raise refusal(builder.title, node, str(error)) from None
        as_recorded.update(fitting if is_trusted else ())
        values.update(zip(node.outputs, results, strict=True))
    return list(map(read, graph.outputs))


def _with_rest_filled(node: Node, attrs: Attrs) -> Attrs:
    """A reshape's -1 as the size that was forecast. Were that wrong, the number of elements would not fit."""
    if node.op.name != "reshape":
        return attrs
    pairs = zip(dict(attrs)["shape"], node.outputs[0].aval.shape, strict=True)
    return (("shape", tuple(size if each == -1 and type(size) is int and size else each for each, size in pairs)),)


def _with_ones_kept(node: Node, operands: list[Value], attrs: Attrs) -> list[Value]:
    """An axis that a squeeze dropped when it was recorded must be dropped still, though its size is now open."""
    if node.op.name != "squeeze" or operands[0].ndim != len(recorded := node.inputs[0].aval.shape) or not recorded:
        return operands
    x, axes = operands[0], dict(attrs)["axes"]
    chosen = range(x.ndim) if axes is None else ops.from_start(axes, x.ndim)
    ones = [axis for axis in chosen if x.shape[axis] is None and recorded[axis] == 1]
    return [ops.unsqueeze(ops.squeeze(x, ones), ones)]


def _fits(value: Value, var: Var) -> bool:
    """Whether `value` surely has the recorded shape. What Python has read of that is made a guard."""
    meaning = f"the captured Python relies on a shape of {sizes.describe(var.aval.shape)}"
    if value.ndim != var.aval.ndim:
        control.require(not var.reliance, meaning)
        return False
    doubtful = [at for at, size in enumerate(var.aval.shape) if type(size) is int and size != value.shape[at]]
    for axis in doubtful if var.reliance is Reliance.SHAPE else ():
        control.require_equal(ops.size(value, axis), var.aval.shape[axis], meaning)
    return not doubtful


def _write_node(node: Node, operands: list[Value], attrs: Attrs) -> list[Value]:
    op, guards = node.op, building.get().scopes[-1].guards
    if (results := size_lists.computed(node, operands, attrs)) is not None:
        return results
    if op.random and (op.training_attr is None or dict(attrs)[op.training_attr]):
        raise Unwritable("it draws random numbers, and another runtime would draw others")
    count, reasons = len(guards), []
    for way in _ways(op, operands, attrs):
        try:
            results = way()
        except Unwritable as error:
            reasons.append(error)
            del guards[count:]
        else:
            if [each.dtype for each in results] == [var.aval.dtype for var in node.outputs]:
                return results
            reasons.append(Unwritable("its results would have other dtypes"))
    raise reasons[0]


def _ways(op: Op, operands: list[Value], attrs: Attrs) -> Iterator[Callable[[], list[Value]]]:
    def by_rule(rule: Rule, *operands: Value) -> list[Value]:
        # A random op that draws nothing hands the generator on as it is.
        given, generator = (operands[:-1], operands[-1:]) if op.random else (operands, ())
        results = as_outputs(rule.write(*given, **dict(attrs)))
        if op.check is not None and not rule.checks:
            tracing.write_check(op, operands, attrs)
        return [*results, *generator]

    is_real = not any(each.dtype.kind == "c" for each in operands)
    tables = () if op.name in _FOR_FLOATS and not operands[0].is_float else (building.get().rules, PORTABLE)
    for rule in (table[op.name] for table in tables if op.name in table):
        if is_real or op.name in _TAKE_COMPLEX:
            yield functools.partial(by_rule, rule, *operands)
        elif op.is_view or op.name in _LINEAR:
            yield functools.partial(complex_numbers.on_each_part, functools.partial(by_rule, rule), operands)
    is_constant = all(each.known is not None for each in operands) and not any(True for _ in attr_leaves(attrs, Value))
    if is_constant and not (op.random or op.save_refusal):
        yield lambda: _computed_now(op, operands, attrs)
    yield lambda: tracing.write_kernel(op, operands, attrs)


def run_op(op: Op, arrays: Sequence[Any], attrs: Attrs) -> list[np.ndarray]:
    with using(mode=Mode.eager, grad_enabled=False, autocast=None):
        results = dispatch(op, [Mode.eager.constant(array) for array in arrays], dict(attrs))
        return [Mode.eager.read(each) for each in results]


def _computed_now(op: Op, operands: Sequence[Value], attrs: Attrs) -> list[Value]:
    with contextlib.suppress(ValueError, IndexError):
        return [constant(array) for array in run_op(op, [each.known for each in operands], attrs)]
    raise Unwritable("it fails on its constant inputs")


@writes("run_program")
def _run_program(*inputs: Value, program: Graph) -> list[Value]:
    return write_graph(program, inputs)


@writes("cond")
def _cond(condition: Value, *captured: Value, if_true: Graph, if_false: Graph) -> list[Value]:
    unchanged = _passed_through(if_true, if_false)

    def path(graph: Graph) -> list[Value]:
        return [each for at, each in enumerate(write_graph(graph, captured)) if at not in unchanged]

    merged = iter(control.branch(condition, lambda: path(if_true), lambda: path(if_false)))
    return [captured[unchanged[at]] if at in unchanged else next(merged) for at in range(len(if_true.outputs))]


def _passed_through(*graphs: Graph, skipped: int = 0) -> dict[int, int]:
    """For the outputs that are the same input on every path, that input. Such are the statistics of a norm at rest."""
    found = []
    for graph in graphs:
        sources: dict[Atom, int] = {var: at for at, var in enumerate(graph.inputs)}
        for node in graph.nodes:
            if node.op.training_attr and not dict(node.attrs)[node.op.training_attr]:
                for position, var in zip(node.op.writes, node.outputs[-len(node.op.writes) :], strict=False):
                    if node.inputs[position] in sources:
                        sources[var] = sources[node.inputs[position]]
        found.append({(at, sources[atom]) for at, atom in enumerate(graph.outputs[skipped:]) if atom in sources})
    return dict(set.intersection(*found))


@writes("while")
def _while(condition: Value, *inputs: Value, body: Graph) -> list[Value]:
    count = len(body.outputs) - 1
    unchanged = _passed_through(body, skipped=1)
    moving = [at for at in range(count) if unchanged.get(at) != at]

    def with_carried(carried: Sequence[Value]) -> list[Value]:
        given = dict(zip(moving, carried, strict=True))
        return [given.get(at, each) for at, each in enumerate(inputs)]

    def turn(*carried: Value) -> list[Value]:
        going, *results = write_graph(body, with_carried(carried))
        return [going, *(results[at] for at in moving)]

    return with_carried(control.loop(condition, [inputs[at] for at in moving], turn))[:count]


@writes("scan")
def _scan(*inputs: Value, body: Graph, carried: int, scanned: int) -> list[Value]:
    end = carried + scanned
    count = ops.size(inputs[carried], 0)
    return control.scan(
        count, inputs[:carried], inputs[carried:end], lambda *xs: write_graph(body, [*xs, *inputs[end:]])
    )


@writes("custom_gradient")
def _custom_gradient(*operands: Value, rule: Graph, count: int) -> list[Value]:
    return list(operands[:count])
