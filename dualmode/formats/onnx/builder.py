"""The basic ops in ONNX, at any opset from 11 on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import formulas
from dualmode.formats.export.builder import Builder
from dualmode.formats.export.rules.table import Table
from dualmode.formats.export.values import Block, Unwritable, Value, building, constant
from dualmode.foundation.dtypes import numpy_dtype

OLDEST_OPSET = 11


def _each(kinds: str, dtypes: str) -> dict[str, frozenset[str]]:
    return dict.fromkeys(kinds.split(), frozenset(dtypes.split()))


#: The dtypes that ONNX Runtime has a kernel for. It runs float16 as float32. An op that is not here takes any.
_KERNELS = {
    **_each(
        "Add Sub Mul Div Mod Pow Neg Abs Sign Max Min Clip Equal Less LessOrEqual Where Pad ScatterElements CumSum "
        "TopK ReduceSum ReduceProd ReduceMax ReduceMin ArgMax ArgMin MatMul Einsum",
        "float16 float32 float64 int32 int64",
    ),
    **_each(
        "Floor Ceil Round Exp Log Sqrt Sigmoid Tanh Sin Cos ReduceMean Softmax LogSoftmax Gemm Relu MaxPool "
        "BatchNormalization LayerNormalization RoiAlign",
        "float16 float32 float64",
    ),
    **_each(
        "Erf Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Conv ConvTranspose AveragePool GlobalAveragePool LeakyRelu "
        "PRelu Elu HardSigmoid Gelu InstanceNormalization Resize GridSample LSTM GRU RNN Attention",
        "float16 float32",
    ),
    **_each("IsNaN IsInf", "float32 float64"),
    **_each("BitwiseAnd BitwiseOr BitwiseXor", "int32 int64"),
}
#: The dtypes that hold every value of another, by its kind.
_WIDER = {"b": "int32", "i": "int32", "u": "int64", "f": "float32", "V": "float32"}
#: Before opset 12 these took only floats.
_LATE_FOR_INTEGERS = frozenset(("Max", "Min", "Clip", "Pow"))
_PREDICATES = frozenset(("Equal", "Less", "LessOrEqual"))


class NeedsOpset(Exception):
    """The model can be written, but only at this opset or a later one."""

    def __init__(self, opset: int) -> None:
        self.opset = opset


class OnnxBuilder(Builder):
    title = "ONNX"
    rules = Table()

    def __init__(self, opset: int, is_pinned: bool) -> None:
        super().__init__()
        self.opset, self.is_pinned = opset, is_pinned

    def write(self, kind: str, inputs: Sequence[Value], result: Value, attrs: dict[str, Any]) -> Value:
        if result.dtype == np.float64 and kind in formulas.IN_FLOAT64:
            return formulas.IN_FLOAT64[kind](*inputs)
        if kind in _SPELLINGS:
            return _SPELLINGS[kind](kind, result, *inputs, **attrs)
        return node(kind, inputs, result, **attrs)

    def write_if(self, condition: Value, if_true: Block, if_false: Block, results: list[Value]) -> list[Value]:
        self.add("If", [condition], results, {"then_branch": if_true, "else_branch": if_false})
        return results

    def write_loop(self, condition: Value, carried: list[Value], body: Block, results: list[Value]) -> list[Value]:
        body.inputs[:0] = Value((), np.int64), Value((), bool)
        self.add("Loop", [None, condition, *carried], results, {"body": body})
        return results


def _builder() -> OnnxBuilder:
    builder = building.get()
    assert isinstance(builder, OnnxBuilder)
    return builder


def opset() -> int:
    return _builder().opset


def prefer_opset(least: int) -> None:
    """For an op that has another way of being written."""
    if opset() < least:
        raise Unwritable(f"it needs opset_version={least} or later")


def need_opset(least: int) -> None:
    if opset() < least and not _builder().is_pinned:
        raise NeedsOpset(least)
    prefer_opset(least)


def node(kind: str, inputs: Sequence[Value | None], result: Value, **attrs: object) -> Value:
    return nodes(kind, inputs, [result], **attrs)[0]


def nodes(kind: str, inputs: Sequence[Value | None], results: Sequence[Value], **attrs: object) -> list[Value]:
    """One of ONNX's ops, in a wider dtype if it lacks that of its operands."""
    first = int(kind == "Where")
    dtype = next(each.dtype for each in inputs[first:] if each is not None)
    if kind not in _KERNELS or dtype.name in _KERNELS[kind]:
        if kind in _LATE_FOR_INTEGERS and dtype.kind != "f":
            need_opset(12)
        _builder().add(kind, inputs, results, attrs)
        return list(results)
    wide = numpy_dtype(_WIDER[dtype.kind])
    if wide.name not in _KERNELS[kind] or wide.itemsize <= dtype.itemsize:
        raise Unwritable(f"ONNX Runtime has no {kind} for {dtype}")
    given = [
        ops.cast(x, wide) if at >= first and x is not None and x.dtype == dtype else x for at, x in enumerate(inputs)
    ]
    made = [Value(each.shape, wide) if each.dtype == dtype and kind not in _PREDICATES else each for each in results]
    return [ops.cast(new, old.dtype) for new, old in zip(nodes(kind, given, made, **attrs), results, strict=True)]


def integers(numbers: Any) -> Value:
    return constant(list(numbers), np.int64)


_SPELLINGS: dict[str, Callable[..., Value]] = {}


def _spells(*kinds: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """For a basic op that is not simply ONNX's of that name."""

    def enter(function: Callable[..., Value]) -> Callable[..., Value]:
        _SPELLINGS.update(dict.fromkeys(kinds, function))
        return function

    return enter


@_spells("Cast")
def _cast(kind: str, result: Value, x: Value) -> Value:
    if "bfloat16" in (x.dtype.name, result.dtype.name):
        need_opset(13)
    return node(kind, [x], result, to=result.dtype)


@_spells("Div", "Mod", "Fmod")
def _divide(kind: str, result: Value, x: Value, y: Value) -> Value:
    name, attrs = ("Mod", {"fmod": 1}) if kind == "Fmod" else (kind, {})
    if y.dtype.kind != "i" or (y.known is not None and (y.known != -1).all()):
        return node(name, [x, y], result, **attrs)
    # The least integer divided by -1 would kill the process.
    negates = ops.equal(y, -1)
    result = node(name, [x, ops.where(negates, 1, y)], result, **attrs)
    return ops.where(negates, -result, result) if kind == "Div" else result


@_spells("LessOrEqual")
def _less_or_equal(kind: str, result: Value, x: Value, y: Value) -> Value:
    return node(kind, [x, y], result) if opset() >= 12 else (x < y) | ops.equal(x, y)


@_spells("Max", "Min")
def _extreme(kind: str, result: Value, x: Value, y: Value) -> Value:
    if opset() < 12 and not x.is_float:
        return ops.where(x < y if kind == "Min" else y < x, x, y)
    return node(kind, [x, y], result)


@_spells("BitwiseAnd", "BitwiseOr", "BitwiseXor")
def _bitwise(kind: str, result: Value, x: Value, y: Value) -> Value:
    need_opset(18)
    return node(kind, [x, y], result)


@_spells("Where")
def _where(kind: str, result: Value, condition: Value, x: Value, y: Value) -> Value:
    if result.dtype == bool:
        return (condition & x) | (~condition & y)
    return node(kind, [condition, x, y], result)


@_spells("Reshape")
def _reshape(kind: str, result: Value, x: Value, shape: Value) -> Value:
    """Before opset 14 a 0 copies the input's size, which fails for some empty tensors."""
    items = shape.items if shape.known is None else shape.known
    dims = None if items is None else items.tolist()
    if dims is not None and shape.known is None and 0 not in dims:
        copied = [0 if at < x.ndim and each is ops.size(x, at) else each for at, each in enumerate(dims)]
        if not any(isinstance(each, Value) for each in copied):
            return node(kind, [x, integers(copied)], result)
    may_be_empty = dims is None or any(isinstance(each, Value) or each == 0 for each in dims)
    has_rest = dims is not None and any(type(each) is int and each == -1 for each in dims)
    return node(kind, [x, shape], result, **{"allowzero": 1} if may_be_empty and not has_rest and opset() >= 14 else {})


@_spells("Squeeze", "Unsqueeze")
def _with_axes(kind: str, result: Value, x: Value, *, axes: Sequence[int], since: int = 13, **attrs: object) -> Value:
    if opset() >= since:
        return node(kind, [x, integers(axes)], result, **attrs)
    return node(kind, [x], result, axes=axes, **attrs)


@_spells("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin")
def _reduce(kind: str, result: Value, x: Value, *, axes: Sequence[int], keepdims: bool) -> Value:
    if kind == "ReduceMean" and keepdims and x.ndim > 2 and axes == tuple(range(2, x.ndim)) and x.dtype == np.float32:
        return node("GlobalAveragePool", [x], result)
    found = _with_axes(kind, result, x, axes=axes, since=13 if kind == "ReduceSum" else 18, keepdims=int(keepdims))
    if kind in ("ReduceMax", "ReduceMin") and x.is_float:  # ONNX Runtime may pass over a NaN
        return ops.where(ops.any_of(formulas.isnan(x), axes, keepdims), np.nan, found)
    return found


@_spells("ArgMax", "ArgMin")
def _position(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    keys = ops.where(formulas.isnan(x), np.inf if kind == "ArgMax" else -np.inf, x) if x.is_float else x
    return node(kind, [keys], result, axis=axis, keepdims=0)


@_spells("Flip")
def _flip(kind: str, result: Value, x: Value, *, axes: Sequence[int]) -> Value:
    starts, stops = integers([-1] * len(axes)), integers([-ops.END] * len(axes))
    return node("Slice", [x, starts, stops, integers(axes), starts], result)


@_spells("Slice")
def _slice(
    kind: str, result: Value, x: Value, starts: Value, stops: Value, *, axes: Sequence[int], steps: Sequence[int]
) -> Value:
    return node(kind, [x, starts, stops, integers(axes), integers(steps)], result)


@_spells("Range")
def _range(kind: str, result: Value, count: Value) -> Value:
    return node(kind, [ops.as_value(0), count, ops.as_value(1)], result)


@_spells("Scatter")
def _scatter(kind: str, result: Value, x: Value, positions: Value, updates: Value, *, reduce: str) -> Value:
    if reduce == "assign":
        return node("ScatterElements", [x, positions, updates], result)
    need_opset(16 if reduce in ("add", "mul") else 18)
    wide = np.float32 if x.dtype == np.float16 else x.dtype
    operands = [ops.cast(x, wide), positions, ops.cast(updates, wide)]
    return ops.cast(node("ScatterElements", operands, Value(result.shape, wide), reduction=reduce), x.dtype)


@_spells("CumSum")
def _cumsum(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    wide = ops.cast(x, np.float32) if x.dtype == np.float16 else x
    return ops.cast(node(kind, [wide, ops.as_value(axis)], Value(x.shape, wide.dtype)), x.dtype)


@_spells("Order")
def _order(kind: str, result: Value, x: Value, count: Value, *, axis: int, descending: bool) -> Value:
    return nodes("TopK", [x, count], [Value(result.shape, x.dtype), result], axis=axis, largest=int(descending))[1]


@_spells("NonZero")
def _nonzero(kind: str, result: Value, x: Value) -> Value:
    return ops.transpose(node(kind, [x], Value((x.ndim, None), np.int64)), (1, 0))


@_spells("Softmax", "LogSoftmax")
def _softmax(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    if opset() >= 13 or axis == x.ndim - 1:
        return node(kind, [x], result, axis=axis)
    # Before opset 13 it works on all the axes from `axis` on.
    return ops.move_axes(ops.softmax(ops.move_axes(x, [axis], [-1]), -1, kind == "LogSoftmax"), [-1], [axis])


def _flat_pads(pads: Sequence[tuple[int, int]]) -> list[int]:
    return [each for side in zip(*pads, strict=True) for each in side]


@_spells("Conv", "ConvTranspose")
def _conv(
    kind: str,
    result: Value,
    *operands: Value,
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
    dilations: Sequence[int],
    groups: int,
) -> Value:
    window = operands[1].shape[2:]
    settings = {
        "kernel_shape": None if None in window else window,
        "strides": strides,
        "dilations": dilations,
        "group": groups,
    }
    return node(kind, operands, result, pads=_flat_pads(pads), **settings)


@_spells("MaxPool", "AveragePool")
def _pool(
    kind: str,
    result: Value,
    x: Value,
    *,
    window: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
) -> Value:
    return node(kind, [x], result, kernel_shape=window, strides=strides, pads=_flat_pads(pads))
