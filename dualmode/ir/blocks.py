"""Ops that own blocks. Each has a staged form for XLA, and a form in which the host drives it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.errors import ShapeError
from dualmode.ir import trimming
from dualmode.ir.graph import Atom, Graph
from dualmode.ir.host import Held, Host
from dualmode.ir.lowering import Lowered, NotStageable, Stage, definite, first_fault
from dualmode.ir.recomputation import with_stretches_as_blocks
from dualmode.ops import loops
from dualmode.ops.registry import Op, ResultShapes, Shaped, register


def _forecast(*candidates: Atom) -> tuple[list[int | None], NumpyDType]:
    """The shape and dtype of a result that may be any of these. A size on which they differ is unknown."""
    first, *others = (atom.aval for atom in candidates)
    shape = [
        size if type(size) is int and all(other.shape[axis : axis + 1] == (size,) for other in others) else None
        for axis, size in enumerate(first.shape)
    ]
    return shape, first.dtype


@contextlib.contextmanager
def _or_driven_by_the_host() -> Iterator[None]:
    """Paths of unequal shapes cannot be staged, nor can a path that is invalid but may never be taken."""
    try:
        yield
    except (TypeError, ShapeError, IndexError) as error:
        raise NotStageable(str(error)) from error


def _truth(condition: Array) -> Array:
    if condition.size != 1:
        raise ValueError(f"a condition must have exactly one element, but this one has shape {list(condition.shape)}.")
    return condition.reshape(()).astype(bool)


@register("run_program", staged=True)
def run_program(stage: Stage, *inputs: Array, program: Graph) -> Lowered:
    return stage.run(with_stretches_as_blocks(program, _recomputed), inputs, stage.known)


def _checkpointed(stage: Stage, *inputs: Array, block: Graph) -> Lowered:
    return loops.with_jit(jax.checkpoint(lambda *own: stage.run(block, own, stage.known)))(*inputs)


#: It exists only while a graph is lowered.
_recomputed = Op("recomputed", _checkpointed, staged=True)


run_program.infers(lambda *inputs, program: [_forecast(atom) for atom in program.outputs])
run_program.drive = lambda host, *inputs, program: host.run(program, inputs)
run_program.reach = lambda *, program: program.reach
run_program.sure_reach = lambda *, program: program.sure_reach


@register("cond", staged=True, trim=trimming.trim_cond)
def cond(stage: Stage, condition: Array, *captured: Array, if_true: Graph, if_false: Graph) -> Lowered:
    taken = _truth(condition)
    if known := stage.known_input(0):
        return stage.run(if_true if known().item() else if_false, captured, stage.known[1:])

    def branch(block: Graph, *inputs: Array) -> Lowered:
        outputs, fault = stage.run(block, inputs, stage.known[1:])
        return [jnp.asarray(output) for output in outputs], definite(fault)

    with _or_driven_by_the_host():
        return lax.cond(taken, functools.partial(branch, if_true), functools.partial(branch, if_false), *captured)


@cond.infers
def _cond_shapes(*inputs: Shaped, if_true: Graph, if_false: Graph) -> ResultShapes:
    # Where one path has a number and the other a tensor of one element, what follows must expect the tensor.
    pairs = zip(if_true.outputs, if_false.outputs, strict=True)
    return [_forecast(*sorted(pair, key=lambda atom: -atom.aval.ndim)) for pair in pairs]


def _drive_cond(host: Host[Held], condition: Held, *captured: Held, if_true: Graph, if_false: Graph) -> Sequence[Held]:
    return host.run(if_true if host.holds(condition) else if_false, captured)


cond.drive = _drive_cond
cond.reach = lambda *, if_true, if_false: [(a | b) << 1 for a, b in zip(if_true.reach, if_false.reach, strict=True)]
cond.sure_reach = lambda *, if_true, if_false: [
    (a & b) << 1 for a, b in zip(if_true.sure_reach, if_false.sure_reach, strict=True)
]


@jax.custom_jvp
def _irreversible(x: Array) -> Array:
    return x


@_irreversible.defjvp
def _refuse_to_differentiate(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    raise NotStageable("XLA keeps no history of a loop of unknown length, and its gradient needs one")


@register("while", staged=True, trim=trimming.trim_while)
def while_loop(stage: Stage, condition: Array, *inputs: Array, body: Graph) -> Lowered:
    """`body` maps the carried values and then the captured ones to the next condition and the next carried values."""
    count = len(body.outputs) - 1
    guarded = [_irreversible(each) if jnp.issubdtype(each.dtype, jnp.inexact) else each for each in inputs]
    known = [None] * count + list(stage.known[count + 1 :])

    def step(state: Any) -> Any:
        _, carried, earlier = state
        (going, *carried), fault = stage.run(body, [*carried, *guarded[count:]], known)
        return _truth(jnp.asarray(going)), [jnp.asarray(each) for each in carried], first_fault(earlier, fault)

    # After a fault the values are garbage, on which the loop might never end.
    start = _truth(condition), guarded[:count], definite(stage.earlier)
    with _or_driven_by_the_host():
        if (known_condition := stage.known_input(0)) and not known_condition().item():
            return inputs[:count], None
        _, carried, fault = loops.while_loop(lambda state: state[0] & (state[2][0] == 0), step, start)
    return carried, fault


@while_loop.infers
def _while_shapes(*inputs: Shaped, body: Graph) -> ResultShapes:
    return [_forecast(*pair) for pair in zip(body.outputs[1:], body.inputs, strict=False)]


def _drive_while(host: Host[Held], condition: Held, *inputs: Held, body: Graph) -> Sequence[Held]:
    count = len(body.outputs) - 1
    carried = list(inputs[:count])
    while host.holds(condition):
        condition, *carried = host.run(body, [*carried, *inputs[count:]])
        if host.has_paid():
            return host.call(while_loop, [condition, *carried, *inputs[count:]], body=body)
    return carried


while_loop.drive = _drive_while
while_loop.sure_reach = lambda *, body: [0] * (len(body.outputs) - 1)


@register("scan", staged=True)
def scan(stage: Stage, *inputs: Array, body: Graph, carried: int, scanned: int) -> Lowered:
    """The inputs are the first carried values, those walked along their first axis, and the captured ones.

    `body` takes them in that order. It gives the next carried values, and then results that are stacked.
    """
    end = carried + scanned
    _count_steps(inputs[carried:end])
    known = [None] * end + list(stage.known[end:])

    def step(state: Any, items: Any) -> Any:
        outputs, fault = stage.run(body, [*state[0], *items, *inputs[end:]], known)
        outputs = [jnp.asarray(each) for each in outputs]
        return (outputs[:carried], first_fault(state[1], fault)), outputs[carried:]

    with _or_driven_by_the_host():
        (last, fault), stacked = loops.scan(step, (list(inputs[:carried]), definite(None)), inputs[carried:end])
    return [*last, *stacked], fault


def _count_steps(scanned: Sequence[Any]) -> int:
    counts = {tuple(each.shape[:1]) for each in scanned}
    if len(counts) != 1 or counts & {(), (0,)}:
        raise ValueError("the step inputs must have the same number of steps, at least one, on their first axis.")
    return counts.pop()[0]


@scan.infers
def _scan_shapes(*inputs: Shaped, body: Graph, carried: int, scanned: int) -> ResultShapes:
    last = [_forecast(*pair) for pair in zip(body.outputs[:carried], body.inputs, strict=False)]
    steps = inputs[carried].shape[0]
    return last + [([steps, *shape], dtype) for shape, dtype in map(_forecast, body.outputs[carried:])]


def _drive_scan(host: Host[Held], *inputs: Held, body: Graph, carried: int, scanned: int) -> Sequence[Held]:
    end, last, turns = carried + scanned, list(inputs[:carried]), []
    count = _count_steps(inputs[carried:end])
    for items in zip(*(host.unstack(each, count) for each in inputs[carried:end]), strict=True):
        outputs = host.run(body, [*last, *items, *inputs[end:]])
        last = outputs[:carried]
        turns.append(outputs[carried:])
    return [*last, *map(host.stack, zip(*turns, strict=True))]


def _over_turns(masks: Sequence[int], carried: int) -> Sequence[int]:
    """A body's reach, with what flows back through the carried values of earlier turns."""
    for _ in range(carried):
        masks = [
            functools.reduce(int.__or__, (masks[at] for at in range(carried) if mask >> at & 1), mask) for mask in masks
        ]
    return masks


scan.drive = _drive_scan
scan.reach = lambda *, body, carried, scanned: _over_turns(body.reach, carried)
scan.sure_reach = lambda *, body, carried, scanned: _over_turns(body.sure_reach, carried)


@register("custom_gradient", staged=True)
def custom_gradient(stage: Stage, *operands: Array, rule: Graph, count: int) -> Lowered:
    """The first `count` operands, unchanged. The last ones get the gradients that `rule` gives.

    `rule` takes a cotangent for each result, and then the operands in between.
    """
    split = len(rule.inputs)

    @jax.custom_vjp
    def passed(results: tuple[Array, ...], captured: tuple[Array, ...], varied: tuple[Array, ...]) -> tuple[Array, ...]:
        return results

    def pull_back(
        saved: tuple[Sequence[Array], Sequence[Array]], cotangents: Sequence[Array]
    ) -> tuple[None, None, tuple[Array, ...]]:
        results, captured = saved
        seeds = [
            seed if seed.dtype == each.dtype else jnp.zeros_like(each)
            for seed, each in zip(cotangents, results, strict=True)
        ]
        gradients, fault = stage.run(rule, [*seeds, *captured])
        if fault is not None:
            raise NotStageable("a gradient cannot report a failed check")
        return None, None, tuple(map(jnp.asarray, gradients))

    passed.defvjp(lambda results, captured, varied: (results, (results, captured)), pull_back)
    return passed(operands[:count], operands[count:split], operands[split:]), None


def _drive_custom_gradient(host: Host[Held], *operands: Held, rule: Graph, count: int) -> Sequence[Held]:
    return host.with_rule(operands[:count], operands[count : len(rule.inputs)], operands[len(rule.inputs) :], rule)


custom_gradient.infers(lambda *operands, rule, count: [(each.shape, each.dtype) for each in operands[:count]])
custom_gradient.drive = _drive_custom_gradient
custom_gradient.reach = lambda *, rule, count: [(1 << len(rule.outputs)) - 1 << len(rule.inputs)] * count
