"""The basic ops that compute, in Paddle's ops. Where 2.6 and 3.x disagree about an op, it is not used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export.values import Unwritable, Value, elementwise
from dualmode.formats.paddle.writing.builder import may_be_empty, spells
from dualmode.formats.paddle.writing.steps import DTYPE_CODES, Long, add, as_attribute, like, made_by, op, unary

_NAMES = {
    "IsNaN": "isnan_v2",
    "IsInf": "isinf_v2",
    "Not": "logical_not",
    "Less": "less_than",
    "LessOrEqual": "less_equal",
    "Equal": "equal",
    **{kind: f"logical_{kind.lower()}" for kind in ("And", "Or", "Xor")},
    **{f"Bitwise{kind}": f"bitwise_{kind.lower()}" for kind in ("And", "Or", "Xor")},
}
_SPLITTERS = {"float16": 2**13 + 1, "bfloat16": 2**16 + 1}


@spells("Cast", is_elementwise=True)
def _cast(kind: str, result: Value, x: Value) -> Value:
    if x.dtype.itemsize > 2 and result.dtype.name in _SPLITTERS:
        # Paddle cuts the extra bits off, so they are first rounded away, by Veltkamp's splitting.
        x = ops.cast(x, np.float32)
        spread = x * _SPLITTERS[result.dtype.name]
        x = ops.where(abs(x) < 1e30, spread - (spread - x), x)
    codes = {"in_dtype": DTYPE_CODES.get(x.dtype.name), "out_dtype": DTYPE_CODES.get(result.dtype.name)}
    add("cast", {"X": x}, {"Out": result}, **codes)
    return result


@spells(
    "Abs Sign Floor Ceil Exp Log Sqrt Erf Sigmoid Tanh Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh "
    "IsNaN IsInf Not",
    is_elementwise=True,
)
def _function(kind: str, result: Value, x: Value) -> Value:
    if kind == "Abs" and x.dtype.kind == "i":  # a pass would try to fuse the op, which it can only for floats
        return ops.maximum(x, -x)
    made = op(_NAMES.get(kind, kind.lower()), {"X": x}, result)
    return _with_nans(made, x) if kind == "Sign" else made


def _with_nans(result: Value, *operands: Value) -> Value:
    """For Paddle's ops that pass over a NaN."""
    for each in operands:
        if each.is_float and (each.known is None or np.isnan(each.known).any()):
            result = ops.where(elementwise("IsNaN", each), np.nan, result)
    return result


def scaled(x: Value, factor: float, bias: float = -0.0) -> Value:
    """Adding -0.0 changes nothing, not even the sign of a zero."""
    return unary("scale", x, scale=factor, bias=bias, bias_after_scale=True)


@spells("Neg", is_elementwise=True)
def _negative(kind: str, result: Value, x: Value) -> Value:
    return x * -1 if x.is_float else 0 - x


@spells("Round", is_elementwise=True)
def _round(kind: str, result: Value, x: Value) -> Value:
    """Paddle's own op sends ties away from zero until 3.1."""
    low = elementwise("Floor", x)
    is_odd = elementwise("Floor", low * 0.5) * 2 < low
    return low + ops.cast((x - low > 0.5) | ((x - low >= 0.5) & is_odd), x.dtype)


@spells("Less LessOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor", is_elementwise=True)
def _relation(kind: str, result: Value, x: Value, y: Value) -> Value:
    return op(_NAMES[kind], _operands(result, x, y), result)


def _operands(result: Value, x: Value, y: Value) -> dict[str, Value]:
    """2.6 cannot broadcast against an empty tensor."""
    if may_be_empty(result):
        x, y = (each if as_attribute(each) is None else ops.expand(each, ops.broadcast_sizes(x, y)) for each in (x, y))
    return {"X": x, "Y": y}


@spells("Equal", is_elementwise=True)
def _equal(kind: str, result: Value, x: Value, y: Value) -> Value:
    """Until 3.1, floats within 1e-8 of each other are equal."""
    return (x <= y) & (y <= x) if x.is_float else _relation(kind, result, x, y)


def _binary(name: str, result: Value, x: Value, y: Value) -> Value:
    x, y = _operands(result, x, y).values()
    if x.is_float and not (x.ndim and y.ndim):  # oneDNN, which the Predictor uses by default, needs an axis
        x, y = (each if each.ndim else ops.unsqueeze(each, range(max(result.ndim, 1))) for each in (x, y))
        if not result.ndim:
            return ops.squeeze(_binary(name, Value((1,), result.dtype), x, y), [0])
    return op(f"elementwise_{name}", {"X": x, "Y": y}, result, axis=-1)


def _with_number(result: Value, x: Value, y: Value) -> float | None:
    """`y` as the attribute of an op on `x`."""
    return as_attribute(y) if x.dtype == np.float32 and x.ndim == result.ndim else None


@spells("Add Sub Mul", is_elementwise=True)
def _sum_or_product(kind: str, result: Value, x: Value, y: Value) -> Value:
    if (number := _with_number(result, x, y)) is not None:
        return scaled(x, number) if kind == "Mul" else scaled(x, 1.0, number if kind == "Add" else -number)
    if (number := _with_number(result, y, x)) is not None:
        return scaled(y, number) if kind == "Mul" else scaled(y, 1.0 if kind == "Add" else -1.0, number)
    if kind == "Add" and y.known is not None and y.shape != result.shape[-1:] and made_by(x, "matmul_v2"):
        x, y = y, x  # or a pass would take `y` for the bias of a dense layer
    return _binary(kind.lower(), result, x, y)


@spells("Div", is_elementwise=True)
def _divide(kind: str, result: Value, x: Value, y: Value) -> Value:
    if x.is_float:  # oneDNN swaps the operands if the second is the larger
        return _binary("div", result, ops.expand(x, ops.broadcast_sizes(x, y)), y)
    # Paddle's floor division truncated in some releases, and it is sure only of what divides exactly.
    rest = abs(x) % abs(y)
    return _binary("floordiv", result, x - rest * elementwise("Sign", x), y)


@spells("Mod", is_elementwise=True)
def _remainder(kind: str, result: Value, x: Value, y: Value) -> Value:
    return _binary("mod", result, ops.unsqueeze(x, range(y.ndim - x.ndim)), y)


@spells("Fmod", is_elementwise=True)
def _truncated_remainder(kind: str, result: Value, x: Value, y: Value) -> Value:
    rest = abs(x) % abs(y)
    return ops.where(x < 0, -rest, rest)


@spells("Pow", is_elementwise=True)
def _power(kind: str, result: Value, x: Value, y: Value) -> Value:
    if (number := _with_number(result, x, y)) is not None and number.is_integer():
        return unary("pow", x, factor=number)
    return _binary("pow", result, ops.unsqueeze(x, range(y.ndim - x.ndim)), y)


@spells("Max Min", is_elementwise=True)
def _extreme(kind: str, result: Value, x: Value, y: Value) -> Value:
    return _with_nans(_binary(kind.lower(), result, x, y), x, y)


@spells("Where", is_elementwise=True)
def _where(kind: str, result: Value, condition: Value, x: Value, y: Value) -> Value:
    if result.dtype == bool:
        return (condition & x) | (~condition & y)
    dims = ops.broadcast_sizes(condition, x, y)
    condition, x, y = (ops.expand(each, dims) for each in (condition, x, y))
    return op("where", {"X": x, "Y": y, "Condition": condition}, result)


def _reduced(name: str, result: Value, x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    return op(f"reduce_{name}", {"X": x}, result, dim=axes, keep_dim=keepdims, reduce_all=len(axes) == x.ndim)


@spells("ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin")
def _reduce(kind: str, result: Value, x: Value, *, axes: Sequence[int], keepdims: bool) -> Value:
    name = kind.removeprefix("Reduce").lower()
    if any(x.shape[axis] == 0 for axis in axes):
        if name in ("max", "min"):
            raise Unwritable("it takes the extreme of nothing")
        kept = [1 if axis in axes else ops.size(x, axis) for axis in range(x.ndim) if keepdims or axis not in axes]
        return ops.full(kept, {"sum": 0, "prod": 1, "mean": np.nan}[name], x.dtype)
    if name == "sum" and not x.is_float and x.dtype != np.int64:  # Paddle would widen the result
        return ops.cast(ops.reduced("Sum", ops.cast(x, np.int64), axes, keepdims), x.dtype)
    if name == "mean" and keepdims and (x.ndim, axes) == (4, (2, 3)):
        return adaptive_pool(x, result)
    if name == "sum" and may_be_empty(x):
        for axis in (each for each in axes if x.shape[each] is None):
            x = ops.concat(
                [x, ops.full([1 if at == axis else n for at, n in enumerate(ops.sizes(x))], 0, x.dtype)], axis
            )
    made = _reduced(name, result, x, axes, keepdims)
    if name not in ("max", "min") or not x.is_float:
        return made

    def anywhere(flags: Value) -> Value:
        return _reduced("any", Value(made.shape, bool), flags, axes, keepdims)

    # Paddle passes over a NaN, and starts from a finite number.
    start = -np.inf if name == "max" else np.inf
    made = ops.where(anywhere(x > start if name == "max" else x < start), made, start)
    return ops.where(anywhere(elementwise("IsNaN", x)), np.nan, made)


@spells("ArgMax ArgMin")
def _position(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    if x.is_float:
        x = ops.where(elementwise("IsNaN", x), np.inf if kind == "ArgMax" else -np.inf, x)
    settings: dict[str, Any] = {"axis": Long(axis), "keepdims": False, "flatten": False, "dtype": DTYPE_CODES["int64"]}
    return op(f"arg_{kind[3:].lower()}", {"X": x}, result, **settings)


@spells("CumSum")
def _cumsum(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    return op("cumsum", {"X": x}, result, axis=axis, flatten=False, exclusive=False, reverse=False)


def _sorted(x: Value, axis: int, descending: bool = False) -> tuple[Value, Value]:
    values, positions = like(x), Value(x.shape, np.int64)
    add("argsort", {"X": x}, {"Out": values, "Indices": positions}, axis=axis, descending=descending)
    return values, positions


@spells("Order")
def _order(kind: str, result: Value, x: Value, count: Value, *, axis: int, descending: bool) -> Value:
    """Paddle's sort is not stable, so a second one orders the positions within each run of equal values."""
    wide = x if x.dtype.itemsize >= 4 else ops.cast(x, np.float32 if x.is_float else np.int32)
    (values, positions), length = _sorted(wide, axis, descending), ops.size(x, axis)
    earlier = ops.gather(values, ops.maximum(ops.arange(length) - 1, 0), axis)
    runs = ops.cumsum(ops.cast(~ops.equal(values, earlier), np.int64), axis)
    return ops.span(_sorted(runs * length + positions, axis)[0], axis, 0, ops.as_dim(count)) % length


@spells("MatMul")
def _matmul(kind: str, result: Value, x: Value, y: Value) -> Value:
    return product(x, y)


def product(x: Value, y: Value, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    """Paddle's passes swap the op for older ones, which take neither vectors nor integers."""
    if y.ndim == 1:
        return ops.squeeze(product(x, ops.unsqueeze(y, [1])), [-1])
    if x.ndim == 1:
        return ops.squeeze(product(ops.unsqueeze(x, [0]), y), [-2])
    if not x.is_float or x.shape[-1] == 0:
        return ops.reduced("Sum", ops.unsqueeze(x, [-1]) * ops.unsqueeze(y, [-3]), [-2])
    batch = ops.broadcast_shape(x.shape[:-2], y.shape[:-2])
    result = Value([*batch, x.shape[-1 if transpose_x else -2], y.shape[-2 if transpose_y else -1]], x.dtype)
    return op("matmul_v2", {"X": x, "Y": y}, result, trans_x=transpose_x, trans_y=transpose_y)


@spells("Softmax", is_elementwise=True)
def _softmax(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    return op("softmax", {"X": x}, result, axis=-1 if axis == x.ndim - 1 else axis)


@spells("LogSoftmax", is_elementwise=True)
def _log_softmax(kind: str, result: Value, x: Value, *, axis: int) -> Value:
    """Paddle's own op gives no class less than 64 below the likeliest."""
    shape = [1 if at == axis else size for at, size in enumerate(x.shape)]
    shifted = x - _reduced("max", Value(shape, x.dtype), x, [axis], True)
    return shifted - elementwise("Log", ops.reduced("Sum", elementwise("Exp", shifted), [axis], True))


def _paddings(pads: Sequence[tuple[int, int]]) -> list[int]:
    is_even = all(before == after for before, after in pads)
    return [each for pair in pads for each in (pair[:1] if is_even else pair)]


def _window_settings(x: Value, strides: Sequence[int], pads: Sequence[tuple[int, int]]) -> dict[str, Any]:
    if x.ndim not in (4, 5):
        raise Unwritable("it slides over more than three axes")
    layout = "NCHW" if x.ndim == 4 else "NCDHW"
    return {"strides": strides, "paddings": _paddings(pads), "padding_algorithm": "EXPLICIT", "data_format": layout}


@spells("Conv ConvTranspose")
def _conv(
    kind: str,
    result: Value,
    x: Value,
    weight: Value,
    *bias: Value,
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
    dilations: Sequence[int],
    groups: int,
) -> Value:
    if x.ndim == 3:
        plane = {"strides": (1, *strides), "pads": [(0, 0), *pads], "dilations": (1, *dilations), "groups": groups}
        operands, flat = [ops.unsqueeze(each, [2]) for each in (x, weight)], result.shape
        return ops.squeeze(_conv(kind, Value((*flat[:2], 1, flat[2]), x.dtype), *operands, *bias, **plane), [2])
    name = f"conv{x.ndim - 2}d{'_transpose' * (kind == 'ConvTranspose')}"
    name = "depthwise_conv2d" if name == "conv2d" and groups > 1 and weight.shape[1] == 1 else name
    settings = {**_window_settings(x, strides, pads), "dilations": dilations, "groups": groups}
    settings |= {"output_padding": [], "output_size": []} if kind == "ConvTranspose" else {}
    return with_bias(op(name, {"Input": x, "Filter": weight}, result, "Output", **settings), *bias)


def with_bias(x: Value, *bias: Value) -> Value:
    """In the form that Paddle's passes fuse with a convolution."""
    return op("elementwise_add", {"X": x, "Y": bias[0]}, like(x), axis=1) if bias else x


def _pooled(
    x: Value,
    result: Value,
    pooling_type: str,
    window: Sequence[int | None],
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
    adaptive: bool,
) -> Value:
    flags: dict[str, Any] = {"global_pooling": False, "ceil_mode": False, "exclusive": True, "adaptive": adaptive}
    settings = _window_settings(x, strides, pads)
    return op(f"pool{x.ndim - 2}d", {"X": x}, result, pooling_type=pooling_type, ksize=window, **settings, **flags)


def adaptive_pool(x: Value, result: Value) -> Value:
    count = x.ndim - 2
    return _pooled(x, result, "avg", result.shape[2:], [1] * count, [(0, 0)] * count, adaptive=True)


@spells("MaxPool AveragePool")
def _pool(
    kind: str,
    result: Value,
    x: Value,
    *,
    window: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
) -> Value:
    name = kind.removesuffix("Pool")
    if x.ndim == 3:
        return ops.squeeze(ops.pool(name, ops.unsqueeze(x, [2]), (1, *window), (1, *strides), [(0, 0), *pads]), [2])
    return _pooled(x, result, "max" if name == "Max" else "avg", window, strides, pads, adaptive=False)
