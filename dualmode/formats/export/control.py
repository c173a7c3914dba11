"""Branches, loops, and conditions on which the exported model fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.values import Block, Dim, Shape, Unwritable, Value, building, constant

Body = Callable[..., Sequence[Value]]


def require(condition: Value | bool, meaning: str) -> None:
    """Make the model fail, and never answer, unless `condition` holds everywhere."""
    builder, holds = building.get(), ops.all_of(ops.as_value(condition, bool))
    if holds.known is not None and holds.known.item():
        return
    if holds.known is not None and len(builder.scopes) == 1:
        raise Unwritable(meaning)
    builder.scopes[-1].guards.append((holds, meaning))


def require_equal(first: Dim, second: Dim, meaning: str) -> None:
    if first is not second:
        require(ops.equal(first, second), meaning)


def block_of(body: Body, inputs: Sequence[Value] = ()) -> Block:
    builder = building.get()
    with builder.scope(inputs) as scope:
        scope.block.outputs = list(body(*inputs))
        if any(each.dtype.kind == "c" for each in (*inputs, *scope.block.outputs)):
            raise Unwritable("it takes or gives complex numbers. Pass their real and imaginary parts")
        if scope.guards and scope.block.outputs:
            scope.block.outputs[0] = _guarded(scope.block.outputs[0], scope.guards)
        elif scope.guards:
            raise Unwritable("it has a branch that only checks something")
    return scope.block


def _guarded(result: Value, guards: Sequence[tuple[Value, str]]) -> Value:
    """No format has an assertion that its tools keep, but each refuses an index that is out of range."""
    holds = guards[0][0]
    for condition, _ in guards[1:]:
        holds &= condition
    index, batch = ops.cast(~holds, np.int64), ops.unsqueeze(result, [0])
    with building.get().labelled(" or ".join(dict.fromkeys(meaning for _, meaning in guards))):
        return ops.gather(batch, index, 0)


def _truth(condition: Value) -> Value:
    return ops.cast(ops.reshape(condition, ()), bool)


def _merged(first: Value, second: Value) -> Shape:
    if (first.ndim, first.dtype) != (second.ndim, second.dtype):
        paths = (f"{each.dtype} with {each.ndim} axes" for each in (first, second))
        raise Unwritable("one of its values is {} on one path, and {} on another".format(*paths))
    return tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True))


def branch(condition: Value, if_true: Body, if_false: Body) -> list[Value]:
    condition = _truth(condition)
    if condition.known is not None:
        return list((if_true if condition.known.item() else if_false)())
    # A first result is there to carry a branch's guards, also when nothing reads the others.
    blocks = [block_of(lambda body=body: [constant(True), *body()]) for body in (if_true, if_false)]
    if not (is_guarded := any(each.outputs[0].known is None for each in blocks)):
        for each in blocks:
            del each.outputs[0]
    pairs = zip(blocks[0].outputs, blocks[1].outputs, strict=True)
    results = [Value(_merged(a, b), a.dtype) for a, b in pairs]
    results = building.get().write_if(condition, blocks[0], blocks[1], results) if results else []
    if is_guarded:
        require(results.pop(0), "a check in a branch failed")
    return results


def loop(condition: Value, carried: Sequence[Value], body: Body) -> list[Value]:
    """While the condition holds. `body` maps the carried values to the next condition and the next carried values."""
    shapes = [each.shape for each in carried]

    def turn(*values: Value) -> list[Value]:
        going, *results = body(*values)
        return [_truth(going), *results]

    while True:  # a size that a turn changes is opened, and the body written again
        block = block_of(turn, [Value(shape, each.dtype) for shape, each in zip(shapes, carried, strict=True)])
        settled = [_merged(*pair) for pair in zip(block.inputs, block.outputs[1:], strict=True)]
        if settled == shapes:
            results = [Value(each.shape, each.dtype) for each in block.inputs]
            return building.get().write_loop(_truth(condition), list(carried), block, results)
        shapes = settled


def repeat(count: Dim, carried: Sequence[Value], body: Body) -> list[Value]:
    """`body` takes the turn's number and the carried values, and gives the next ones."""

    def turn(number: Value, *values: Value) -> list[Value]:
        following = number + 1
        return [following < count, following, *body(number, *values)]

    return loop(ops.as_value(count) > 0, [constant(0, np.int64), *carried], turn)[1:]


def scan(count: Dim, carried: Sequence[Value], scanned: Sequence[Value], body: Body) -> list[Value]:
    """`body` takes the carried values and a row of each scanned one. Its results after the carried are stacked."""
    require(ops.as_value(count) > 0, "a sequence has no steps")

    def step(number: Dim, values: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        results = list(body(*values, *(ops.gather(each, number, 0) for each in scanned)))
        return results[: len(carried)], [ops.unsqueeze(each, [0]) for each in results[len(carried) :]]

    def turn(number: Value, *values: Value) -> list[Value]:
        following, rows = step(number + 1, values[: len(carried)])
        return [*following, *(ops.concat(pair, 0) for pair in zip(values[len(carried) :], rows, strict=True))]

    first, rows = step(0, carried)  # outside the loop, which gives the rows their shapes
    return repeat(count - 1, [*first, *rows], turn)
