"""Following short lists of sizes item by item, so that the fixed ones among open ones stay numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.values import Unwritable, Value, constant
from dualmode.foundation.sizes import object_array
from dualmode.ir import graph
from dualmode.ops.registry import as_outputs

_MOST_ITEMS = 16
#: A divisor of 0 must meet these ops' checks.
_DIVISIONS = ("floor_divide", "remainder")


def _items(value: Value) -> np.ndarray | None:
    if value.items is not None or value.dtype.kind != "i" or value.dtype.itemsize < 4:
        return value.items
    if value.known is not None:
        return value.known.astype(object) if value.known.size <= _MOST_ITEMS else None
    return object_array([value], ()) if value.dtype == np.int64 and not value.ndim else None


def as_attr(value: Value) -> Any:
    """The contents as plain data, with a 0-d Value for each number that only the running model knows."""
    if value.known is not None:
        return graph.as_attr(value.known)
    if value.items is not None:
        return graph.as_attr(value.items)
    if not value.ndim:
        return value if value.is_float else ops.cast(value, np.int64)
    if value.shape[0] is None:
        raise Unwritable("the length of one of its attributes is not known")
    return tuple(as_attr(ops.gather(value, at, 0)) for at in range(value.shape[0]))


def _value(items: np.ndarray, dtype: np.dtype) -> Value:
    dims = [each if isinstance(each, Value) else int(each) for each in items.ravel()]
    if not any(isinstance(each, Value) for each in dims):
        return constant(np.array(dims).reshape(items.shape), dtype)
    value = ops.cast(ops.reshape(ops.pack(dims), items.shape) if items.ndim else ops.as_value(dims[0]), dtype)
    if items.ndim or dtype != np.int64:
        value.items = object_array(dims, items.shape)
    return value


def computed(node: graph.Node, operands: Sequence[Value], attrs: graph.Attrs) -> list[Value] | None:
    """The node's results by its op's rule for sizes. None if that does not apply."""
    op, dtypes = node.op, [var.aval.dtype for var in node.outputs]
    if op.name in ("shape", "size"):
        dims = ops.sizes(operands[0]) if op.name == "shape" else [ops.size(operands[0], dict(attrs)["axis"])]
        return [_value(object_array(dims, [len(dims)] * (op.name == "shape")), dtypes[0])]
    given = [_items(each) for each in operands]
    if op.on_sizes is None or any(each is None for each in given) or any(each.kind != "i" for each in dtypes):
        return None
    if any(True for _ in graph.attr_leaves(attrs, Value)) or (op.name in _DIVISIONS and operands[1].known is None):
        return None
    if not all(var.aval.is_fixed and var.aval.nbytes <= 8 * _MOST_ITEMS for var in node.outputs):
        return None
    if op.name in _DIVISIONS and not np.all(operands[1].known):
        return None
    try:
        results = op.on_sizes(*given, **dict(attrs))
        if results is None:
            return None
        arrays = [
            object_array([each], ()) if isinstance(each, Value) else np.asarray(each) for each in as_outputs(results)
        ]
        return [_value(*pair) for pair in zip(arrays, dtypes, strict=True)]
    except (Unwritable, ArithmeticError, IndexError, TypeError, ValueError):
        return None  # such as an index that is not a plain number
