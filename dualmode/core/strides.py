"""The strides that a view would have in real memory. They decide whether reshaping it shares or copies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from dualmode.foundation.sizes import Size, unknown
from dualmode.ir.graph import Attrs, Aval, Literal
from dualmode.ops.registry import Op
from dualmode.ops.shaping import window

if TYPE_CHECKING:
    from dualmode.core.value import Contents

Strides = tuple[Size, ...]


class Step(NamedTuple):
    """One op on the way from a base to a view."""

    op: Op
    operands: Sequence[Any]
    attrs: Attrs
    result: Aval


#: A `Step`, or the plain tuple that is quicker to make.
StepFields = tuple[Op, Sequence["Contents"], Attrs, Aval]


def joined(first: tuple[StepFields, ...], second: tuple[StepFields, ...]) -> tuple[StepFields, ...]:
    """One run of steps after another. A window of a window becomes one, so `x = x[1:]` leaves no trail."""
    if first and second:
        outer, inner = Step._make(first[-1]), Step._make(second[0])
        if outer.op is inner.op is window and all(type(each) is Literal for each in (*outer.operands, *inner.operands)):
            attrs = dict(outer.attrs)
            if attrs["axes"] == dict(inner.attrs)["axes"] and None not in attrs["lengths"]:
                pairs = zip(outer.operands, inner.operands, strict=True)
                starts = [Literal(a.value + b.value, a.aval.dtype) for a, b in pairs]
                return (*first[:-1], inner._replace(operands=starts), *second[1:])
    return first + second


def row_major(shape: Sequence[Size], last: Size = 1) -> Strides:
    strides = []
    for size in reversed(shape):
        strides.append(last)
        last = last * size
    return tuple(reversed(strides))


def _runs(shape: Sequence[Size], strides: Strides) -> list[tuple[Size, Size]]:
    """The length and stride of each stretch of axes that could be one axis."""
    runs: list[tuple[Size, Size]] = []
    for size, stride in zip(shape, strides, strict=True):
        if runs and size != 1 and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size != 1:
            runs.append((size, stride))
    return runs


def is_row_major(shape: Sequence[Size], strides: Strides) -> bool:
    return 0 in shape or [stride for _, stride in _runs(shape, strides)] in ([], [1])


def reshaped(shape: Sequence[Size], strides: Strides, new: Sequence[Size]) -> Strides | None:
    """None if no strides give the same elements in the new shape."""
    runs = _runs(shape, strides)
    if len(runs) < 2 or 0 in shape:
        return row_major(new, runs[0][1] if runs else 1)
    found, filled = [], 1
    for size in reversed(new):
        found.append(runs[-1][1] * filled if runs else 1)
        filled = filled * size
        if runs and filled == runs[-1][0]:
            runs, filled = runs[:-1], 1
    return None if runs else tuple(reversed(found))


def after(step: Step, shape: Sequence[Size], strides: Strides) -> Strides | None:
    """The strides of a step's result, or None if it has to copy."""
    if step.op.only_reshapes:
        return reshaped(shape, strides, step.result.shape)
    attrs, rank = dict(step.attrs), len(shape)

    def without(axes: Iterable[int]) -> list[Size]:
        dropped = {axis % rank for axis in axes}
        return [stride for axis, stride in enumerate(strides) if axis not in dropped]

    match step.op.name:
        case "transpose":
            return tuple(strides[axis] for axis in attrs["perm"])
        case "move_axes":
            rest = without(attrs["source"])
            for place, axis in sorted(zip([at % rank for at in attrs["destination"]], attrs["source"], strict=True)):
                rest.insert(place, strides[axis])
            return tuple(rest)
        case "diagonal":
            return (*without(attrs["axes"]), sum(strides[axis] for axis in attrs["axes"]))
        case "window":
            return tuple(without(at for at, size in zip(attrs["axes"], attrs["lengths"], strict=True) if size is None))
        case "pick":
            return tuple(without(attrs["axes"]))
        case "subscript":
            return _subscripted(strides, attrs["index"])
    return tuple(unknown() for _ in step.result.shape)


def _subscripted(strides: Strides, index: tuple[object, ...]) -> Strides:
    waiting, found = list(strides), []
    for item in index:
        if item is None:
            found.append(1)
        elif item == "...":
            found += [waiting.pop(0) for _ in range(len(strides) - sum(each is not None for each in index) + 1)]
        elif isinstance(item, tuple):
            found.append(waiting.pop(0) * ((item[2] or 1) if isinstance(item[2], int | None) else unknown()))
        else:
            waiting.pop(0)
    return (*found, *waiting)
