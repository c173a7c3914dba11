"""Arithmetic, comparisons and matrix products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualmode import linalg
from dualmode import tensor as T
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.program import Release
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Dtype, Number, Tensors, aval_of
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.nn import functional as F
from dualmode.nn.functional import early

Binary = Callable[[Tensor, Tensor], Tensor]


def _binary(
    names: str, current: Binary, earlier: Binary | None = None, until: Release = (2, 0), swaps: bool = False
) -> None:
    """`earlier` is its meaning before the release `until`. With `swaps`, 1.x takes the operand of higher rank first."""

    @translates(names, "x:X y:Y")
    def translation(x: Tensor, y: Tensor, release: Release, axis: int = -1) -> Tensor:
        """Unless `axis` is -1, the operand of lower rank lines up with the other from that axis on."""
        function = earlier if earlier is not None and release < until else current
        if swaps and release < (2, 0) and x.ndim < y.ndim:
            x, y = y, x
        if axis == -1 or x.ndim == y.ndim:
            return function(x, y)
        rank = max(x.ndim, y.ndim)
        x, y = (
            each[(..., *[None] * (rank - axis - each.ndim))] if each.ndim < rank - axis else each for each in (x, y)
        )
        return function(x, y)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    """The op keeps integers whole; Paddle's `/` casts them before it gets here."""
    if aval_of(x).inexact or aval_of(y).inexact:
        return T.divide(x, y)
    return early.truncated_quotient(x, y)


def _early_remainder(x: Tensor, y: Tensor) -> Tensor:
    return T.remainder(x, y) if aval_of(x).inexact else early.truncated_remainder(x, y)


for _old, _new in {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
    "fmax": "fmax",
    "fmin": "fmin",
    "heaviside": "heaviside",
}.items():
    _binary(f"old:elementwise_{_old} pir:{_new}", getattr(T, _new))
for _new in (
    *("less_than", "less_equal", "greater_than", "greater_equal", "dot", "kron", "bmm"),
    *("logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"),
):
    _binary(_new, getattr(T, _new))
_binary("old:elementwise_div pir:divide", _divide)
_binary("old:elementwise_floordiv pir:floor_divide", T.floor_divide, early.truncated_quotient, (2, 5), swaps=True)
_binary("old:elementwise_mod pir:remainder", T.remainder, _early_remainder, swaps=True)
_binary("elementwise_pow", T.pow, swaps=True)
_binary("equal", T.equal, early.nearly_equal, (3, 1))
_binary("not_equal", T.not_equal, lambda x, y: ~early.nearly_equal(x, y), (3, 1))


@translates("atan2", "x:X1 y:X2")
def atan2(x: Tensor, y: Tensor) -> Tensor:
    return T.atan2(x, y)


@translates("scale", "x:X scale:ScaleTensor")
def scale_(x: Tensor, scale: Number = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> Tensor:
    if is_fixed(scale) and (scale, bias) == (1, 0):
        return x
    if not aval_of(x).inexact and is_fixed(scale) and scale == int(scale) and bias == int(bias):
        scale, bias = int(scale), int(bias)  # whole-number arithmetic, through which sizes can be followed
        return (x * scale + bias if bias_after_scale else (x + bias) * scale).astype(x.dtype)
    return T.scale(x, scale, bias, bias_after_scale)


@translates("pow", "x:X y:FactorTensor", renamed="factor:y")
def power(x: Tensor, y: Number = 1.0) -> Tensor:
    return T.pow(x, y if aval_of(x).inexact or not is_fixed(y) else int(y)).astype(x.dtype)


@translates("increment", renamed="step:value")
def increment(x: Tensor, value: float = 1.0) -> Tensor:
    return x + (value if aval_of(x).inexact else int(value))


@translates("clip", "x:X min:Min max:Max")
def clip(x: Tensor, min: Number = None, max: Number = None) -> Tensor:
    if not aval_of(x).inexact:  # an open end is stored as a float beyond the integer's range
        limits = np.iinfo(aval_of(x).dtype)
        min, max = (
            each if each is None or not is_fixed(each) else int(each) if limits.min < each < limits.max else None
            for each in (min, max)
        )
    return T.clip(x, min, max)


@translates("old:sum pir:add_n")
def add_n(x: Tensors) -> Tensor:
    return T.add_n(x)


@translates("cast", renamed="out_dtype:dtype", ignored="in_dtype")
def cast(x: Any, dtype: Dtype) -> Any:
    return x.astype(numpy_dtype(dtype))


@translates("where", "condition:Condition x:X y:Y")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return T.where(condition, x, y)


@translates("lerp", "x:X y:Y weight:Weight")
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return T.lerp(x, y, weight)


@translates(
    "matmul old:matmul_v2",
    "x:X y:Y",
    renamed="transpose_X:transpose_x transpose_Y:transpose_y trans_x:transpose_x trans_y:transpose_y",
)
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1.0) -> Tensor:
    product = T.matmul(x, y, transpose_x, transpose_y)
    return product if alpha == 1 else product * alpha


@translates("old:mul", "x:X y:Y")
def flattened_matmul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Tensor:
    x = x if x.ndim == x_num_col_dims + 1 else x.flatten(x_num_col_dims)
    if y.ndim == 2:
        return T.matmul(x, y)
    product = T.matmul(x, y.flatten(y_num_col_dims).flatten(0, y_num_col_dims - 1))
    return product.reshape([*x.shape[:-1], *y.shape[y_num_col_dims:]])


@translates("pir:linear_v2", "x weight bias")
def linear(x: Tensor, weight: Tensor, bias: Tensor, transpose_weight: bool = False) -> Tensor:
    return F.linear(x, weight.T if transpose_weight else weight, bias)


@translates("addmm", "start:Input x:X y:Y", renamed="Alpha:alpha Beta:beta")
def addmm(start: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return T.addmm(start, x, y, beta, alpha)


@translates("inverse", "x:Input", "Output")
def inverse(x: Tensor) -> Tensor:
    return linalg.inv(x)


@translates("cholesky")
def cholesky(x: Tensor, upper: bool = False) -> Tensor:
    return linalg.cholesky(x, upper)


@translates("old:determinant pir:det", "x:Input")
def determinant(x: Tensor) -> Tensor:
    return linalg.det(x)


@translates("einsum", "operands:Operands")
def einsum(operands: Tensors, equation: str) -> Tensor:
    return T.einsum(equation, *operands)
