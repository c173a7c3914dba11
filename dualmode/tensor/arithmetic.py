"""Arithmetic and comparisons on two operands, and Python's operators for them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dualmode.core.annotations import TensorLike
from dualmode.core.context import state
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, operand, promoted, promoted_floats
from dualmode.core.symbolic import as_symbolic
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import FLOAT16, FLOAT32
from dualmode.ops import arithmetic
from dualmode.ops.registry import Op
from dualmode.tensor.argument_types import Overflow
from dualmode.tensor.binding import alias, bind, in_place, method, named_method

__all__ = [
    "add",
    "add_",
    "atan2",
    "div",
    "div_",
    "divide",
    "divide_",
    "eq",
    "equal",
    "equal_",
    "floor_divide",
    "floor_divide_",
    "floor_mod",
    "floor_mod_",
    "gcd",
    "gcd_",
    "ge",
    "greater",
    "greater_equal",
    "greater_equal_",
    "greater_than",
    "greater_than_",
    "gt",
    "hypot",
    "hypot_",
    "lcm",
    "lcm_",
    "le",
    "less",
    "less_",
    "less_equal",
    "less_equal_",
    "less_than",
    "less_than_",
    "logaddexp",
    "lt",
    "maximum",
    "minimum",
    "mod",
    "mod_",
    "mul",
    "mul_",
    "multiply",
    "multiply_",
    "ne",
    "nextafter",
    "not_equal",
    "not_equal_",
    "pow",
    "pow_",
    "remainder",
    "remainder_",
    "sub",
    "sub_",
    "subtract",
    "subtract_",
    "true_divide",
]


_HALF_RANGE = float(np.finfo(FLOAT16).smallest_normal), float(np.finfo(FLOAT16).max)


def _is_beyond_half(value: object) -> bool:
    if as_symbolic(value) is not None:
        return False
    return isinstance(value, (int, float, np.integer, np.floating)) and not (
        value == 0 or _HALF_RANGE[0] <= abs(float(value)) <= _HALF_RANGE[1]
    )


def _combined(op: Op, x: object, y: object, operands: list[Tensor]) -> Tensor:
    """`op` on the promoted forms of `x` and `y`, unless float16 has turned a number into 0 or infinity."""
    if operands[0]._value.aval.dtype is not FLOAT16 or not (_is_beyond_half(x) or _is_beyond_half(y)):
        return apply(op, *operands)
    result = apply(op, operand(x, FLOAT32), operand(y, FLOAT32))
    return cast_to(result, FLOAT16) if dtype_of(result) == FLOAT32 else result


def _binary(
    name: str, op: Op, summary: str, keeps_integers: bool = True, overflow: Overflow = "widen", details: str = ""
) -> Callable[..., Tensor]:
    def function(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
        return _combined(op, x, y, promoted(x, y, overflow=overflow) if keeps_integers else promoted_floats(x, y))

    return named_method(function, name, f"{summary}, element by element and with broadcasting.", details)


@method
def add(x: TensorLike, y: TensorLike, name: str | None = None, *, alpha: TensorLike | None = None) -> Tensor:
    """`x + alpha * y`, element by element and with broadcasting.

    Args:
        x: A tensor, an array or a number.
        y: The same. The two are promoted to one dtype.
        name: Ignored.
        alpha: A factor for `y`. None is 1.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.add(x, paddle.to_tensor([10, 20, 30])).tolist()
        [[11, 22, 33], [14, 25, 36]]
    """
    y = y if alpha is None else multiply(y, alpha)
    return _combined(arithmetic.add, x, y, promoted(x, y, overflow="wrap"))


@method
def subtract(x: TensorLike, y: TensorLike, name: str | None = None, *, alpha: TensorLike | None = None) -> Tensor:
    """`x - alpha * y`, element by element and with broadcasting."""
    y = y if alpha is None else multiply(y, alpha)
    return _combined(arithmetic.subtract, x, y, promoted(x, y, overflow="wrap"))


multiply = _binary(
    "multiply",
    arithmetic.multiply,
    "`x * y`",
    overflow="wrap",
    details="""
    Args:
        x: A tensor, an array or a number.
        y: The same. The two are promoted to one dtype.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.multiply(x, paddle.to_tensor([[10], [-1]])).tolist()
        [[10, 20, 30], [-4, -5, -6]]
    """,
)
floor_divide = _binary("floor_divide", arithmetic.floor_divide, "`x // y`")
remainder = _binary("remainder", arithmetic.remainder, "`x % y`, with the sign of `y`")
pow = _binary("pow", arithmetic.power, "`x ** y`")
maximum = _binary("maximum", arithmetic.maximum, "The larger of `x` and `y`")
minimum = _binary("minimum", arithmetic.minimum, "The smaller of `x` and `y`")
equal = _binary("equal", arithmetic.equal, "`x == y`", overflow="unseen")
not_equal = _binary("not_equal", arithmetic.not_equal, "`x != y`", overflow="unseen")
less_than = _binary("less_than", arithmetic.less_than, "`x < y`", overflow="unseen")
less_equal = _binary("less_equal", arithmetic.less_equal, "`x <= y`", overflow="unseen")
greater_than = _binary("greater_than", arithmetic.greater_than, "`x > y`", overflow="unseen")
greater_equal = _binary("greater_equal", arithmetic.greater_equal, "`x >= y`", overflow="unseen")
atan2 = _binary("atan2", arithmetic.atan2, "The angle whose tangent is `x / y`", keeps_integers=False)
hypot = _binary("hypot", arithmetic.hypot, "`sqrt(x ** 2 + y ** 2)`", keeps_integers=False)
logaddexp = _binary("logaddexp", arithmetic.logaddexp, "`log(exp(x) + exp(y))`", keeps_integers=False)
gcd = _binary("gcd", arithmetic.gcd, "The greatest common divisor")


@method
def divide(x: TensorLike, y: TensorLike, name: str | None = None, *, rounding_mode: str | None = None) -> Tensor:
    """`x / y`. Integers give the default float type, unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode is None:
        return _combined(arithmetic.divide, x, y, promoted_floats(x, y))
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(f'rounding_mode must be None, "floor" or "trunc", not {rounding_mode!r}.')
    x, y = promoted(x, y)
    if rounding_mode == "floor":
        return floor_divide(x, y)
    if x._value.aval.inexact:
        return divide(x, y).trunc()
    floored = floor_divide(x, y)
    return floored + ((floored < 0) & (remainder(x, y) != 0))


@method
def nextafter(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The float after `x` towards `y`, element by element and with broadcasting."""
    return apply(arithmetic.nextafter, *promoted_floats(x, y))


@method
def lcm(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The least common multiple."""
    return abs(floor_divide(x, maximum(gcd(x, y), 1)) * y)


add_ = in_place(add)
subtract_ = in_place(subtract)
multiply_ = in_place(multiply)
divide_ = in_place(divide)
floor_divide_ = in_place(floor_divide)
remainder_ = in_place(remainder)
pow_ = in_place(pow)
equal_ = in_place(equal)
not_equal_ = in_place(not_equal)
less_than_ = in_place(less_than)
less_equal_ = in_place(less_equal)
greater_than_ = in_place(greater_than)
greater_equal_ = in_place(greater_equal)
hypot_ = in_place(hypot)
gcd_ = in_place(gcd)
lcm_ = in_place(lcm)

sub = alias("sub", subtract)
sub_ = alias("sub_", subtract_)
mul = alias("mul", multiply)
mul_ = alias("mul_", multiply_)
div = alias("div", divide)
div_ = alias("div_", divide_)
true_divide = alias("true_divide", divide)
mod = alias("mod", remainder)
mod_ = alias("mod_", remainder_)
floor_mod = alias("floor_mod", remainder)
floor_mod_ = alias("floor_mod_", remainder_)
less = alias("less", less_than)
less_ = alias("less_", less_than_)
greater = alias("greater", greater_than)
eq = alias("eq", equal)
ne = alias("ne", not_equal)
lt = alias("lt", less_than)
le = alias("le", less_equal)
gt = alias("gt", greater_than)
ge = alias("ge", greater_equal)


def bind_operator(name: str, function: Callable[..., Tensor]) -> None:
    op = {"add": arithmetic.add, "sub": arithmetic.subtract, "mul": arithmetic.multiply}.get(name)

    def operate(x: Tensor, y: TensorLike) -> Tensor:
        # The commonest ops of all, so the commonest case goes straight to the mode.
        if type(y) is Tensor and state.autocast is None and y._value.aval.dtype is x._value.aval.dtype:
            return state.mode.apply(op, (x, y), {})[0]  # type: ignore[arg-type]
        return function(x, y)

    def reflected(y: Tensor, x: TensorLike) -> Tensor:
        return function(x, y)

    bind(f"__{name}__", function if op is None else operate)
    bind(f"__r{name}__", reflected)


def _equality(function: Callable[..., Tensor]) -> Callable[[Tensor, TensorLike], Tensor]:
    # `tensor == None` and `tensor in ["a", "b"]` are ordinary Python.
    return lambda x, y: NotImplemented if y is None or isinstance(y, (str, dict, type)) else function(x, y)


_ARITHMETIC: dict[str, Callable[..., Tensor]] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "truediv": divide,
    "floordiv": floor_divide,
    "mod": remainder,
    "pow": pow,
}
for _name, _function in _ARITHMETIC.items():
    bind_operator(_name, _function)
for _name, _function in {"lt": less_than, "le": less_equal, "gt": greater_than, "ge": greater_equal}.items():
    bind(f"__{_name}__", _function)
bind("__eq__", _equality(equal))
bind("__ne__", _equality(not_equal))
