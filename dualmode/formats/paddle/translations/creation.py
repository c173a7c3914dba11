"""Constants, ranges and random tensors."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from dualmode import tensor as T
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import (
    Dtype,
    Ints,
    Number,
    Numbers,
    as_number,
)
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.nn import functional as F
from dualmode.nn.functional import early

#: Up to this size a constant stays on the host, where it can serve as an attribute.
_MAX_HOST_SIZE = 64
_SHAPE = "shape:ShapeTensorList|ShapeTensor"


def _exact(value: Any, text: str, dtype: str) -> Any:
    """A legacy op has its value as a float32, and again as text with all the digits."""
    if not text or not is_fixed(value):
        return value
    return (
        int(text)
        if "int" in dtype and text.lstrip("-").isdigit()
        else float(text.replace("True", "1").replace("False", "0"))
    )


@translates("old:fill_constant pir:full pir:full_with_tensor", f"value:ValueTensor {_SHAPE}")
def full(dtype: Dtype, shape: Numbers = (), value: Number = 0.0, str_value: str = "") -> Any:
    value = _exact(value, str_value, dtype)
    if is_fixed(value) and "int" in dtype:  # the largest integers are stored as floats that are larger still
        limits = np.iinfo(dtype)
        value = int(min(max(value, limits.min), limits.max))
    if is_fixed(value, *shape) and math.prod(shape) <= _MAX_HOST_SIZE:
        with np.errstate(over="ignore"):
            return np.full(shape, value, numpy_dtype(dtype))
    return T.full(list(shape), value, dtype)


@translates("pir:full_", "output")
def refill(dtype: Dtype, shape: Numbers, value: Number) -> Any:
    return full(dtype, shape, value)


@translates("pir:full_int_array", "")
def int_array(value: Any, dtype: Dtype) -> np.ndarray:
    return np.array(value, numpy_dtype(dtype))


@translates("old:fill_any_like old:fill_zeros_like pir:full_like", "x:X value")
def full_like(x: Tensor, value: Number = 0.0, dtype: Dtype = None) -> Tensor:
    return T.full_like(x, value, dtype)


@translates("old:fill_constant_batch_size_like pir:full_batch_size_like", "x:Input")
def full_batch_size_like(
    x: Tensor,
    shape: Numbers,
    dtype: Dtype,
    value: float = 0.0,
    str_value: str = "",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> Any:
    shape[output_dim_idx] = x.shape[input_dim_idx]
    return full(dtype, shape, value, str_value)


@translates("assign_value", "output")
def assign_value(
    shape: Ints,
    dtype: Dtype,
    values: Any = (),
    bool_values: Any = (),
    fp32_values: Any = (),
    fp64_values: Any = (),
    int32_values: Any = (),
    int64_values: Any = (),
) -> np.ndarray:
    stored = values or bool_values or fp32_values or fp64_values or int32_values or int64_values
    return np.array(stored, numpy_dtype(dtype)).reshape(shape)


@translates("old:range pir:arange", "start:Start end:End step:Step")
def arange(start: Any, end: Number, step: Number, dtype: Dtype = None) -> Tensor:
    return early.range_in(dtype or start.dtype, as_number(start), end, step)


@translates("pir:range_v2", "start end step")
def closed_range(start: Number, end: Number, step: Number, dtype: Dtype) -> Tensor:
    count = (end - start) / step
    last = math.floor(count) if is_fixed(count) else T.floor(count)
    return T.arange(start, start + (last + 0.5) * step, step, dtype)


@translates("linspace", "start:Start stop:Stop count:Num")
def linspace(start: Number, stop: Number, count: Number, dtype: Dtype = "float32") -> Tensor:
    return T.linspace(start, stop, count, dtype)


@translates("eye", "num_rows num_columns")
def eye(num_rows: Number, dtype: Dtype, num_columns: Number = -1) -> Tensor:
    rows, columns = (int(size) if is_fixed(size) else size for size in (num_rows, num_columns))
    return T.eye(rows, None if is_fixed(columns) and columns < 0 else columns, dtype)


@translates("old:one_hot_v2 pir:one_hot", "x:X depth:depth_tensor")
def one_hot(x: Tensor, depth: Number, dtype: Dtype = None, allow_out_of_range: Literal[False] = False) -> Tensor:
    return F.one_hot(x, int(depth) if is_fixed(depth) else depth).astype(dtype or "float32")


@translates("old:one_hot", "x:X depth:depth_tensor")
def one_hot_of_column(
    x: Tensor, depth: Number, dtype: Dtype = None, allow_out_of_range: Literal[False] = False
) -> Tensor:
    return one_hot(x.squeeze(-1), depth, dtype)


@translates("sequence_mask", "x:X maxlen:MaxLenTensor", "Y")
def sequence_mask(x: Tensor, out_dtype: Dtype, maxlen: Number = -1) -> Tensor:
    if is_fixed(maxlen):
        maxlen = None if maxlen < 0 else int(maxlen)
    return F.sequence_mask(x, maxlen, out_dtype)


@translates("old:uniform_random pir:uniform", f"{_SHAPE} min max", ignored="diag_step diag_val")
def uniform(
    shape: Numbers, dtype: Dtype, min: float = -1.0, max: float = 1.0, seed: int = 0, diag_num: Literal[0] = 0
) -> Tensor:
    return T.uniform(shape, dtype, min, max, seed)


@translates("old:gaussian_random pir:gaussian", _SHAPE)
def gaussian(shape: Numbers, dtype: Dtype, mean: float = 0.0, std: float = 1.0, seed: Literal[0] = 0) -> Tensor:
    return T.randn(shape, dtype) * std + mean
