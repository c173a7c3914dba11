"""The basic ops on small constants, so that arithmetic on fixed sizes never reaches the file."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.formats.export.values import Shape, Value

_MOST_ELEMENTS = 4096


def _divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x / y if x.dtype.kind in "fV" else (x - np.fmod(x, y)) // y


def _slice(
    x: np.ndarray, starts: np.ndarray, stops: np.ndarray, *, axes: Sequence[int], steps: Sequence[int]
) -> np.ndarray:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts.tolist(), stops.tolist(), steps, strict=True):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Mod": np.mod,
    "Neg": np.negative,
    "Abs": np.abs,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "IsNaN": np.isnan,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Where": np.where,
    "Cast": lambda x: x,
    "Range": np.arange,
    "Reshape": np.reshape,
    "Expand": np.broadcast_to,
    "Squeeze": lambda x, *, axes: np.squeeze(x, axes),
    "Unsqueeze": lambda x, *, axes: np.expand_dims(x, axes),
    "Transpose": lambda x, *, perm: x.transpose(perm),
    "Flip": lambda x, *, axes: np.flip(x, axes),
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Slice": _slice,
    "Gather": lambda x, index, *, axis: np.take(x, index, axis),
    "ReduceSum": lambda x, *, axes, keepdims: np.sum(x, axes, keepdims=keepdims),
    "ReduceMax": lambda x, *, axes, keepdims: np.max(x, axes, keepdims=keepdims),
}


def folded(kind: str, inputs: Sequence[Value], shape: Shape, attrs: Mapping[str, object]) -> np.ndarray | None:
    if kind not in _FOLDS or any(each.known is None for each in inputs):
        return None
    shapes: list[Any] = [shape, *(each.shape for each in inputs)]
    if None in shape or max(map(math.prod, shapes)) > _MOST_ELEMENTS:
        return None
    try:
        with np.errstate(all="ignore"):
            return np.asarray(_FOLDS[kind](*(each.known for each in inputs), **attrs))
    except (IndexError, ValueError):
        return None  # it may be on a path that is never taken
