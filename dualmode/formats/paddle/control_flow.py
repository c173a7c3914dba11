"""Paddle's branches and loops, as blocks of our own.

A Paddle block may overwrite the variables around it. Those become further results of the branch, or further state of
the loop. A tensor array changes in place, so blocks carry it as they carry any written tensor.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dualmode.core import aliasing
from dualmode.core.blocks import BlockFrame, emit_cond, emit_while, widened
from dualmode.core.context import using
from dualmode.core.tensor import Tensor, snapshot
from dualmode.core.tensor_list import TensorList
from dualmode.formats.paddle.program import PIR, Block, Operation
from dualmode.formats.paddle.values import Unsupported, as_number, as_tensor, aval_of
from dualmode.ir.graph import Aval
from dualmode.tensor import zeros

if TYPE_CHECKING:
    from dualmode.formats.paddle.interpreter import Interpreter

Variables = dict[str, Any]
Pending = collections.deque[Operation]
_MAX_TRIALS = 8
#: What Paddle's converter stores in a Python variable that has no value yet.
_UNDEFINED = 1.77113e27


def overwrite(target: TensorList, source: TensorList) -> None:
    if target is not source:
        for handle, value in zip(target._parts(), source._parts(), strict=True):
            aliasing.store(handle, snapshot(value), tracked=True)
        target._forecast = source._forecast


def _truth(value: Any) -> Tensor:
    return as_number(as_tensor(value)).astype("bool")


def _is_undefined(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind == "f":
        return bool(np.isclose(value.item(), _UNDEFINED))
    return value is None


def _filler(aval: Aval) -> Tensor:
    """A value for a variable that has none on this path, and is not read on it."""
    return zeros([size if type(size) is int else 1 for size in aval.shape], aval.dtype)


def _merged(condition: Tensor, frames: Sequence[BlockFrame], pairs: Sequence[tuple[Any, Any]]) -> list[Any]:
    """Emit the branch, and return one value for each pair of what its two sides leave."""
    distinct = {(id(first), id(second)): (first, second) for first, second in pairs if first is not second}
    sides: list[list[list[Tensor] | None]] = [[], []]
    for side, frame in enumerate(frames):
        with using(mode=frame):
            for pair in distinct.values():
                value = pair[side]
                parts = value._parts() if isinstance(value, TensorList) else [as_tensor(value)]
                sides[side].append(None if _is_undefined(value) and pair[1 - side] is not None else parts)
    results: tuple[list[Tensor], list[Tensor]] = [], []
    for both in zip(*sides, strict=True):
        for side, frame in enumerate(frames):
            with using(mode=frames[1 - side]):
                avals = [aval_of(part) for part in both[1 - side] or ()]
            with using(mode=frame):
                results[side].extend(both[side] or [_filler(aval) for aval in avals] or [zeros([])])
    outputs = iter(emit_cond(condition, (frames[0], frames[1]), results))
    made: dict[tuple[int, int], Any] = {}
    for key, pair in distinct.items():
        arrays = [each for each in pair if isinstance(each, TensorList)]
        forecast = next((each._forecast for each in arrays if each._forecast is not None), None)
        made[key] = TensorList._of(next(outputs), next(outputs), forecast, False) if arrays else next(outputs)
    return [made.get((id(first), id(second)), first) for first, second in pairs]


def _kept_writes(interpreter: Interpreter, block: Block, variables: Variables) -> list[str]:
    """The outer variables that the block writes, less those that only the block itself ever sees."""
    inside = collections.Counter(block.reads())
    return [name for name in block.outer_writes() if name in variables or interpreter.read_counts[name] > inside[name]]


def _branch(
    interpreter: Interpreter, op: Operation, blocks: Sequence[Block], variables: Variables, twins: dict[str, str]
) -> None:
    """`twins` pairs a variable that one side alone computes with the one that takes its place on the other side."""
    condition, frames = _truth(variables[op.inputs[0][0]]), [BlockFrame(), BlockFrame()]
    written = list(dict.fromkeys(name for block in blocks for name in _kept_writes(interpreter, block, variables)))
    sides = []
    for block, frame in zip(blocks, frames, strict=True):
        local = dict(variables)
        with using(mode=frame):
            results = interpreter.run(block, local)
        sides.append([*results, *(local.get(name, local.get(twins.get(name, ""))) for name in written)])
    merged = _merged(condition, frames, list(zip(*sides, strict=True)))
    variables.update(zip([*op.writes(), *written], merged, strict=True))


def _if(interpreter: Interpreter, op: Operation, variables: Variables, pending: Pending) -> None:
    _branch(interpreter, op, [*op.blocks, Block()][:2], variables, {})


def _conditional_block(interpreter: Interpreter, op: Operation, variables: Variables, pending: Pending) -> None:
    """Where the block for the negated condition follows, the two are one branch."""
    other, condition = Block(), variables[op.inputs[0][0]]
    if isinstance(condition, np.ndarray) and condition.all() and not pending:
        interpreter.run(op.blocks[0], variables)  # the whole of a model that is kept from Paddle's passes
        return
    if [each.type for each in list(pending)[:2]] == ["logical_not", "conditional_block"]:
        negation, second = pending[0], pending[1]
        if negation.inputs["X"] == op.inputs[0] and negation.outputs["Out"] == second.inputs[0]:
            interpreter.apply(pending.popleft(), variables)
            other = pending.popleft().blocks[0]
    choices = [each.inputs["X"] for each in pending if each.type == "select_input" and len(each.inputs["X"]) == 2]
    twins = {name: twin for pair in choices for name, twin in (pair, pair[::-1])}
    _branch(interpreter, op, [op.blocks[0], other], variables, twins)


def _select_input(interpreter: Interpreter, op: Operation, variables: Variables, pending: Pending) -> None:
    mask = as_number(as_tensor(variables[op.inputs["Mask"][0] if "Mask" in op.inputs else op.inputs[0][0]]))
    chosen, *others = (variables[name] for name in op.inputs.get("X") or op.reads()[1:])
    for index, other in enumerate(others, 1):
        if other is not chosen:
            (chosen,) = _merged(mask == index, [BlockFrame(), BlockFrame()], [(other, chosen)])
    interpreter.bind(op.writes()[0], chosen, variables)


def _entering(value: Any, left: Aval) -> Tensor:
    """A loop's first state, in the dtype and rank that the body leaves it in."""
    if _is_undefined(value):
        return _filler(left)
    tensor = as_tensor(value)
    shape = aval_of(tensor).shape
    if len(shape) != left.ndim and all(type(size) is int and size == 1 for size in (*shape, *left.shape)):
        tensor = tensor.reshape(list(left.shape))
    return tensor if aval_of(tensor).dtype == left.dtype else tensor.astype(left.dtype)


def _while(interpreter: Interpreter, op: Operation, variables: Variables, pending: Pending) -> None:
    body, (condition, *operands) = op.blocks[0], op.reads()
    written = _kept_writes(interpreter, body, variables)
    names, first = [*body.arguments, *written], [variables.get(name) for name in (*operands, *written)]
    carried = [at for at, value in enumerate(first) if not isinstance(value, TensorList)]
    initial = {at: as_tensor(first[at]) for at in carried if first[at] is not None}
    avals = {at: aval_of(tensor) for at, tensor in initial.items()}
    for _ in range(_MAX_TRIALS):  # the body is recorded again until the types that it carries are settled
        frame, local = BlockFrame(repeats=True), {**variables, **dict(zip(names, first, strict=True))}
        with using(mode=frame):
            for at, aval in sorted(avals.items()):
                local[names[at]] = frame.argument(aval, frame.name_op("carried"), not aval.inexact)
                local[names[at]]._value.is_hint = True  # the model may be fed other sizes than it declares
            going, *results = interpreter.run(body, local) or [local[condition]]
            going, last = _truth(going), [*map(as_tensor, results), *(as_tensor(local[name]) for name in written)]
            left = {at: aval_of(last[at]) for at in carried}
            for before, after in zip(first, last, strict=True):
                if isinstance(before, TensorList):
                    overwrite(before, after)
        initial = {at: _entering(first[at], left[at]) for at in carried}
        settled = {at: widened(aval_of(initial[at]), left[at]) for at in carried}
        if _outlines(settled) == _outlines(avals):
            break
        avals = settled
    else:
        raise Unsupported(f"{op.type} with state whose type changes on every turn")
    outputs = emit_while(_truth(variables[condition]), [*initial.values()], frame, going, [last[at] for at in carried])
    final = {**dict(enumerate(first)), **dict(zip(carried, outputs, strict=True))}
    variables.update(zip([*op.writes(), *written], final.values(), strict=True))


def _outlines(avals: dict[int, Aval]) -> dict[int, Any]:
    return {
        at: (aval.dtype, [size if type(size) is int else None for size in aval.shape]) for at, aval in avals.items()
    }


def _write_to_array(interpreter: Interpreter, op: Operation, variables: Variables, pending: Pending) -> None:
    """The one op that changes its output without listing it as an input."""
    item, index = as_tensor(variables[op.inputs["X"][0]]), as_number(variables[op.inputs["I"][0]])
    variables[op.outputs["Out"][0]]._write(index, item, may_grow=True)


HANDLERS: dict[str, Callable[[Interpreter, Operation, Variables, Pending], None]] = {
    "conditional_block": _conditional_block,
    "select_input": _select_input,
    "while": _while,
    "write_to_array": _write_to_array,
    PIR + "if": _if,
    PIR + "select_input": _select_input,
    PIR + "while": _while,
}
