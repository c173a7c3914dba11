"""Logic, operations on bits, and tests of values."""

from __future__ import annotations

from collections.abc import Callable

from dualmode.core.aliasing import overwrite
from dualmode.core.annotations import TensorLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, operand, promoted, promoted_floats
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.ops import arithmetic, reductions, unary
from dualmode.ops.registry import Op
from dualmode.tensor.argument_types import Overflow
from dualmode.tensor.arithmetic import bind_operator
from dualmode.tensor.binding import alias, bind, in_place, method, named_method
from dualmode.tensor.unary import unary_function

__all__ = [
    "allclose",
    "bitwise_and",
    "bitwise_and_",
    "bitwise_invert",
    "bitwise_invert_",
    "bitwise_left_shift",
    "bitwise_left_shift_",
    "bitwise_not",
    "bitwise_not_",
    "bitwise_or",
    "bitwise_or_",
    "bitwise_right_shift",
    "bitwise_right_shift_",
    "bitwise_xor",
    "bitwise_xor_",
    "equal_all",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "logical_and",
    "logical_and_",
    "logical_not",
    "logical_not_",
    "logical_or",
    "logical_or_",
    "logical_xor",
    "logical_xor_",
    "signbit",
]


def _deliver(result: Tensor, out: Tensor | None) -> Tensor:
    return result if out is None else overwrite(out, result)


def _truths(*values: TensorLike) -> list[Tensor]:
    return [operand(operand(value), dtypes.BOOL) for value in values]


def _bits(*values: TensorLike, overflow: Overflow = "wrap") -> list[Tensor]:
    operands = promoted(*values, overflow=overflow)
    if dtypes.is_inexact(dtype := dtype_of(operands[0])):
        raise TypeError(f"Operations on bits take integers or booleans, not {dtype}. Cast the operands first.")
    return operands


def _connective(name: str, op: Op, convert: Callable[..., list[Tensor]], summary: str) -> Callable[..., Tensor]:
    def function(x: TensorLike, y: TensorLike, out: Tensor | None = None, name: str | None = None) -> Tensor:
        return _deliver(apply(op, *convert(x, y)), out)

    return named_method(function, name, f"{summary}, element by element and with broadcasting.")


logical_and = _connective("logical_and", arithmetic.logical_and, _truths, "Whether both are true")
logical_or = _connective("logical_or", arithmetic.logical_or, _truths, "Whether either is true")
logical_xor = _connective("logical_xor", arithmetic.not_equal, _truths, "Whether just one is true")
bitwise_and = _connective("bitwise_and", arithmetic.bitwise_and, _bits, "`x & y`")
bitwise_or = _connective("bitwise_or", arithmetic.bitwise_or, _bits, "`x | y`")
bitwise_xor = _connective("bitwise_xor", arithmetic.bitwise_xor, _bits, "`x ^ y`")

isnan = unary_function("isnan", unary.isnan, "Whether NaN is the value", keeps_integers=True)
isinf = unary_function("isinf", unary.isinf, "Whether an infinity is the value", keeps_integers=True)
isfinite = unary_function("isfinite", unary.isfinite, "The finiteness", keeps_integers=True)
signbit = unary_function("signbit", unary.signbit, "The sign bit", keeps_integers=True)


@method
def logical_not(x: TensorLike, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Whether each element is false, or zero."""
    return _deliver(apply(unary.logical_not, operand(x)), out)


@method
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`~x`."""
    return _deliver(apply(unary.bitwise_not, *_bits(x)), out)


@method
def bitwise_left_shift(
    x: TensorLike, y: TensorLike, is_arithmetic: bool = True, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x << y`. To the left, an arithmetic shift and a logical one are the same."""
    return _deliver(apply(arithmetic.shift_left, *_bits(x, y, overflow="widen")), out)


@method
def bitwise_right_shift(
    x: TensorLike, y: TensorLike, is_arithmetic: bool = True, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x >> y`, filling with the sign bit if `is_arithmetic` and with zeros otherwise."""
    op = arithmetic.shift_right if is_arithmetic else arithmetic.shift_right_logical
    return _deliver(apply(op, *_bits(x, y, overflow="widen")), out)


@method
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is positive infinity."""
    return isinf(x) & (x > 0)


@method
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is negative infinity."""
    return isinf(x) & (x < 0)


@method
def isclose(
    x: TensorLike,
    y: TensorLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Where `|x - y| <= atol + rtol * |y|`. An infinity is close only to itself."""
    x, y = promoted_floats(x, y)
    distance = abs(x - y)
    close = (x == y) | (isfinite(distance) & (distance <= abs(y) * rtol + atol))
    return close | (isnan(x) & isnan(y)) if equal_nan else close


@method
def allclose(
    x: TensorLike,
    y: TensorLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `isclose` holds everywhere, as a 0-d tensor."""
    return isclose(x, y, rtol, atol, equal_nan).all()


@method
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether shapes and elements are the same, as a 0-d tensor."""
    return apply(reductions.equal_all, *promoted(x, y))


logical_and_ = in_place(logical_and)
logical_or_ = in_place(logical_or)
logical_xor_ = in_place(logical_xor)
logical_not_ = in_place(logical_not)
bitwise_and_ = in_place(bitwise_and)
bitwise_or_ = in_place(bitwise_or)
bitwise_xor_ = in_place(bitwise_xor)
bitwise_not_ = in_place(bitwise_not)
bitwise_left_shift_ = in_place(bitwise_left_shift)
bitwise_right_shift_ = in_place(bitwise_right_shift)
bitwise_invert = alias("bitwise_invert", bitwise_not)
bitwise_invert_ = alias("bitwise_invert_", bitwise_not_)

bind_operator("and", bitwise_and)
bind_operator("or", bitwise_or)
bind_operator("xor", bitwise_xor)
bind_operator("lshift", bitwise_left_shift)
bind_operator("rshift", bitwise_right_shift)
bind("__invert__", bitwise_not)
