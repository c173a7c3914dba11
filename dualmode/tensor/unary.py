"""Functions of one tensor, element by element."""

from __future__ import annotations

from collections.abc import Callable

from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, floating
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.ops import unary
from dualmode.ops.registry import Op
from dualmode.tensor.binding import alias, bind, in_place, method, named_method

__all__ = [
    "abs",
    "abs_",
    "acos",
    "acos_",
    "acosh",
    "acosh_",
    "asin",
    "asin_",
    "asinh",
    "asinh_",
    "atan",
    "atan_",
    "atanh",
    "atanh_",
    "ceil",
    "ceil_",
    "cos",
    "cos_",
    "cosh",
    "cosh_",
    "erf",
    "erf_",
    "erfinv",
    "erfinv_",
    "exp",
    "exp_",
    "expm1",
    "expm1_",
    "floor",
    "floor_",
    "frac",
    "frac_",
    "log",
    "log1p",
    "log1p_",
    "log2",
    "log2_",
    "log10",
    "log10_",
    "log_",
    "neg",
    "neg_",
    "negative",
    "positive",
    "reciprocal",
    "reciprocal_",
    "round",
    "round_",
    "rsqrt",
    "rsqrt_",
    "sgn",
    "sigmoid",
    "sigmoid_",
    "sign",
    "sin",
    "sin_",
    "sinh",
    "sinh_",
    "sqrt",
    "sqrt_",
    "square",
    "square_",
    "tan",
    "tan_",
    "tanh",
    "tanh_",
    "trunc",
    "trunc_",
]


def unary_function(
    name: str, op: Op, summary: str, keeps_integers: bool = False, details: str = ""
) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None) -> Tensor:
        return apply(op, x if keeps_integers else floating(x))

    return named_method(function, name, f"{summary} of each element.", details)


abs = unary_function(
    "abs",
    unary.absolute,
    "The absolute value",
    keeps_integers=True,
    details="""
    Args:
        x: A tensor. A complex one gives its magnitudes.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.abs(paddle.to_tensor([-2, 0, 3])).tolist()
        [2, 0, 3]
    """,
)
neg = unary_function("neg", unary.negative, "The negative", keeps_integers=True)
square = unary_function("square", unary.square, "The square", keeps_integers=True)
floor = unary_function("floor", unary.floor, "The floor", keeps_integers=True)
ceil = unary_function("ceil", unary.ceil, "The ceiling", keeps_integers=True)
exp = unary_function(
    "exp",
    unary.exp,
    "The exponential",
    details="""
    Args:
        x: A tensor. Integers become the default float type.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> [round(each, 3) for each in paddle.exp(paddle.to_tensor([0.0, 1.0])).tolist()]
        [1.0, 2.718]
    """,
)
log = unary_function(
    "log",
    unary.log,
    "The natural logarithm",
    details="""
    Args:
        x: A tensor. Zero gives minus infinity, and a negative number NaN.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.log(paddle.to_tensor([1.0, 0.0, -1.0])).tolist()
        [0.0, -inf, nan]
    """,
)
sqrt = unary_function(
    "sqrt",
    unary.sqrt,
    "The square root",
    details="""
    Args:
        x: A tensor. Integers become the default float type, and a negative number gives NaN.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.sqrt(paddle.to_tensor([4, 9])).tolist()
        [2.0, 3.0]
    """,
)
sin = unary_function("sin", unary.sin, "The sine")
cos = unary_function("cos", unary.cos, "The cosine")
tanh = unary_function(
    "tanh",
    unary.tanh,
    "The hyperbolic tangent",
    details="""
    Args:
        x: A tensor. Integers become the default float type.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> [round(each, 3) for each in paddle.tanh(paddle.to_tensor([0.0, 1.0, -20.0])).tolist()]
        [0.0, 0.762, -1.0]
    """,
)
sigmoid = unary_function(
    "sigmoid",
    unary.sigmoid,
    "The logistic function",
    details="""
    Args:
        x: The logits. Each becomes `1 / (1 + exp(-x))`.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> [round(each, 3) for each in paddle.sigmoid(paddle.to_tensor([0.0, 2.0])).tolist()]
        [0.5, 0.881]
    """,
)
rsqrt = unary_function("rsqrt", unary.rsqrt, "The reciprocal of the square root")
expm1 = unary_function("expm1", unary.expm1, "The exponential, less one,")
log2 = unary_function("log2", unary.log2, "The logarithm to base 2")
log10 = unary_function("log10", unary.log10, "The logarithm to base 10")
log1p = unary_function("log1p", unary.log1p, "The natural logarithm of one more than the value")
tan = unary_function("tan", unary.tan, "The tangent")
asin = unary_function("asin", unary.asin, "The inverse sine")
acos = unary_function("acos", unary.acos, "The inverse cosine")
atan = unary_function("atan", unary.atan, "The inverse tangent")
sinh = unary_function("sinh", unary.sinh, "The hyperbolic sine")
cosh = unary_function("cosh", unary.cosh, "The hyperbolic cosine")
asinh = unary_function("asinh", unary.asinh, "The inverse hyperbolic sine")
acosh = unary_function("acosh", unary.acosh, "The inverse hyperbolic cosine")
atanh = unary_function("atanh", unary.atanh, "The inverse hyperbolic tangent")
erf = unary_function("erf", unary.erf, "The error function")
erfinv = unary_function("erfinv", unary.erfinv, "The inverse error function")
sign = unary_function("sign", unary.sign, "The sign, as -1, 0 or 1,", keeps_integers=True)
sgn = alias("sgn", sign)
negative = alias("negative", neg)


@method
def positive(x: Tensor, name: str | None = None) -> Tensor:
    """`+x`, which is the tensor itself."""
    return x


@method
def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return 1 / floating(x)


@method
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """The nearest number with `decimals` places. A tie goes to the even side."""
    if decimals < 0:
        step = 10**-decimals
        exact = x if dtypes.is_inexact(dtype_of(x)) else x.astype("float64")
        return (apply(unary.rint, exact / step) * step).astype(x.dtype)
    if decimals == 0 or not dtypes.is_inexact(dtype_of(x)):
        return apply(unary.rint, x)
    wide = x.astype("float32") if dtype_of(x).itemsize < 4 else x  # the scaled value may overflow half precision
    return (apply(unary.rint, wide * 10.0**decimals) / 10.0**decimals).astype(x.dtype)


@method
def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Round towards zero."""
    return apply(unary.trunc, input)


@method
def frac(x: Tensor, name: str | None = None) -> Tensor:
    """The fractional part, with the sign of `x`."""
    return x - trunc(x)


abs_ = in_place(abs)
acos_ = in_place(acos)
acosh_ = in_place(acosh)
asin_ = in_place(asin)
asinh_ = in_place(asinh)
atan_ = in_place(atan)
atanh_ = in_place(atanh)
ceil_ = in_place(ceil)
cos_ = in_place(cos)
cosh_ = in_place(cosh)
erf_ = in_place(erf)
erfinv_ = in_place(erfinv)
exp_ = in_place(exp)
expm1_ = in_place(expm1)
floor_ = in_place(floor)
frac_ = in_place(frac)
log_ = in_place(log)
log10_ = in_place(log10)
log1p_ = in_place(log1p)
log2_ = in_place(log2)
neg_ = in_place(neg)
reciprocal_ = in_place(reciprocal)
round_ = in_place(round)
rsqrt_ = in_place(rsqrt)
sigmoid_ = in_place(sigmoid)
sin_ = in_place(sin)
sinh_ = in_place(sinh)
sqrt_ = in_place(sqrt)
square_ = in_place(square)
tan_ = in_place(tan)
tanh_ = in_place(tanh)
trunc_ = in_place(trunc)

bind("__pos__", positive)
bind("__neg__", neg)
bind("__abs__", abs)
