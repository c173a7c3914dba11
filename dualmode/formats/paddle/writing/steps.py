"""Adding one of Paddle's ops, in a dtype and a rank for which its CPU kernels exist."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.values import Dim, Unwritable, Value, building, constant
from dualmode.formats.tensor_records import DTYPE_NAMES

DTYPE_CODES = {name: code for code, name in DTYPE_NAMES.items() if "complex" not in name}
#: Kernels that are written with Eigen stop at the first, and a tensor at the second.
EIGEN_RANK, _MOST_AXES = 6, 9
#: The attribute of a Step that holds its `Slots`.
SLOTS = "slots"

Operands = Mapping[str, "Value | Sequence[Value]"]


class Slots(NamedTuple):
    """The slot of each of a Step's inputs and outputs."""

    inputs: list[str]
    outputs: list[str]


class Long(int):
    """An attribute that Paddle stores in 64 bits."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FLOATS = _names("float32 float64")
_NUMBERS = _FLOATS | _names("int32 int64")
_FOR_BOOLS = _names(
    "logical_not logical_and logical_or logical_xor equal reduce_any shape reshape2 expand_v2 squeeze2 unsqueeze2 "
    "assign transpose2 flip concat slice strided_slice gather_nd where_index split tile"
)
_FOR_INTEGERS = _FOR_BOOLS | _names(
    "abs sign elementwise_add elementwise_sub elementwise_mul elementwise_floordiv elementwise_mod elementwise_pow "
    "elementwise_max elementwise_min less_than less_equal bitwise_and bitwise_or bitwise_xor where pad3d range "
    "index_select take_along_axis put_along_axis scatter scatter_nd_add reduce_sum reduce_prod reduce_max reduce_min "
    "arg_max arg_min cumsum argsort"
)
_OF_EIGEN_RANK = _names("expand_v2 squeeze2 unsqueeze2 slice strided_slice tile arg_max arg_min")
_PREDICATES = _names("equal less_than less_equal isnan_v2 isinf_v2")


def _listed(slots: Operands) -> list[tuple[str, Value]]:
    return [(slot, each) for slot, held in slots.items() for each in ([held] if isinstance(held, Value) else held)]


def add(kind: str, inputs: Operands, outputs: Operands, **attrs: object) -> None:
    given, made = _listed(inputs), _listed(outputs)
    for _, value in (*given, *made):
        if value.dtype.name not in DTYPE_CODES:
            raise Unwritable(f"it works on {value.dtype}")
        if value.ndim > (most := EIGEN_RANK if kind in _OF_EIGEN_RANK else _MOST_AXES):
            raise Unwritable(f"Paddle's {kind} takes at most {most} axes")
    slots = Slots([slot for slot, _ in given], [slot for slot, _ in made])
    building.get().add(kind, [each for _, each in given], [each for _, each in made], {**attrs, SLOTS: slots})


def op(kind: str, inputs: Operands, result: Value, out: str = "Out", spare: str = "", **attrs: object) -> Value:
    """An op with one result, in a wider dtype if it lacks that of its first input. Nothing reads the `spare` slots."""
    dtype = _listed(inputs)[0][1].dtype
    if dtype.name in (_NUMBERS if kind in _FOR_INTEGERS else _FLOATS) or (dtype.kind == "b" and kind in _FOR_BOOLS):
        add(kind, inputs, {out: result, **{slot: Value([None], dtype) for slot in spare.split()}}, **attrs)
        return result
    wide = np.float32 if dtype.kind in "fV" else np.int32
    if dtype.itemsize >= 4 or (wide is np.int32 and kind not in _FOR_INTEGERS):
        raise Unwritable(f"Paddle has no {kind} for {dtype}")
    widened: dict[str, list[Value]] = {}
    for slot, each in _listed(inputs):
        widened.setdefault(slot, []).append(
            ops.cast(each, wide) if each.dtype == dtype and slot != "Condition" else each
        )
    made = Value(result.shape, wide) if result.dtype == dtype and kind not in _PREDICATES else result
    return ops.cast(op(kind, widened, made, out, spare, **attrs), result.dtype)


def like(x: Value) -> Value:
    return Value(x.shape, x.dtype)


def unary(kind: str, x: Value, **attrs: Any) -> Value:
    return op(kind, {"X": x}, like(x), **attrs)


def made_by(value: Value, *kinds: str) -> list[Any]:
    """The inputs of the step that made `value`, if that is of one of these kinds."""
    return value.maker.inputs if value.maker is not None and value.maker.kind in kinds else []


def as_attribute(x: Value) -> float | None:
    """A lone constant, if it is no weight and a float32 attribute holds it exactly."""
    if x.known is None or x.name or x.known.size != 1:
        return None
    with np.errstate(over="ignore"):
        number = float(x.known.astype(np.float32).item())
    return number if number == x.known.item() else None


def dims_of(vector: Value) -> list[Dim]:
    """The items of what `pack` made."""
    if vector.known is not None:
        return list(vector.known.tolist())
    if vector.items is not None:
        return list(vector.items)
    return [ops.gather(vector, at, 0) for at in range(ops.size(vector, 0))]


def size_list(slot: str, dims: Sequence[Dim]) -> dict[str, list[Value]]:
    """The input that overrides an attribute of sizes, if any of them is computed. Each is an int32 of one axis."""

    def narrowed(size: Value) -> Value:
        source = next((each for each in made_by(size, "cast") if each.dtype == np.int32), None)
        return ops.unsqueeze(ops.cast(size, np.int32) if source is None else source, [0])

    if not any(isinstance(each, Value) for each in dims):
        return {}
    once = building.get().once
    return {
        slot: [
            once((each, "int32"), lambda each=each: narrowed(each))  # type: ignore[misc]
            if isinstance(each, Value)
            else constant([each], np.int32)
            for each in dims
        ]
    }


def fixed(dims: Sequence[Any]) -> list[int]:
    """The attribute that goes with a `size_list`."""
    return [-1 if each is None or isinstance(each, Value) else int(each) for each in dims]


def filling(number: Any, dtype: np.dtype, dims: Sequence[Any]) -> dict[str, Any]:
    """The attributes of `fill_constant`."""
    text = repr(float(number)) if dtype.kind in "fV" else str(int(number))
    shape = np.array(fixed(dims), np.int64)
    return {"shape": shape, "dtype": DTYPE_CODES[dtype.name], "value": float(number), "str_value": text}
