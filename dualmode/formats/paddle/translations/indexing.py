"""Reading and writing parts of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualmode import tensor as T
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.formats.paddle.program import Release
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Numbers, Tensors, as_number, as_tensor, aval_of
from dualmode.nn import functional as F

_STARTS, _ENDS = "starts:StartsTensorList|StartsTensor", "ends:EndsTensorList|EndsTensor"
_STEPS = "steps:StridesTensorList|StridesTensor|StepsTensorList"
#: Paddle writes an open end as the largest int32 or int64.
_OPEN_END = 2**31 - 1


def _ends(x: Tensor, axes: list[int], ends: Any, steps: Any, release: Release, is_read: bool) -> list[Any]:
    """Going backwards before 3.0, an end of -1 means past the first element. 2.6 reads no other end that far."""
    stops_short = is_read and release == (2, 6)

    def meant(axis: int, end: Any, step: Any) -> Any:
        if release >= (3, 0) or not is_fixed(end, step) or step > 0 or end >= 0:
            return end
        if end == -1:
            return -_OPEN_END
        return as_number(T.clip(T.shape(x)[axis].astype("int64") + end, min=0)) if stops_short else end

    return [meant(*bounds) for bounds in zip(axes, ends, steps, strict=True)]


def _key(rank: int, axes: list[int], starts: Any, ends: Any, steps: Any) -> list[Any]:
    key = [slice(None)] * rank
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        key[axis] = slice(start, None if is_fixed(end) and end >= _OPEN_END and step == 1 else end, step)
    return key


@translates(
    "slice strided_slice", f"x:Input {_STARTS} {_ENDS} {_STEPS}", renamed="strides:steps", ignored="infer_flags"
)
def slice_(
    x: Any,
    axes: Ints,
    starts: Numbers,
    ends: Numbers,
    release: Release,
    steps: Numbers = None,
    decrease_axis: Ints = (),
) -> Any:
    if isinstance(x, TensorList):
        return x[starts[0]] if decrease_axis else x[starts[0] : ends[0]]
    x = as_tensor(x)
    if steps is not None and not all(is_fixed(step) and step > 0 for step in steps):
        part = T.strided_slice(x, axes, starts, _ends(x, axes, ends, steps, release, is_read=True), steps)
        return T.squeeze(part, decrease_axis) if decrease_axis else part
    key = _key(x.ndim, axes, starts, ends, steps or [1] * len(axes))
    for axis in decrease_axis:
        key[axis] = key[axis].start
    return x[tuple(key)]


def _assigned(x: Tensor, key: list[Any], value: Tensor, decrease_axes: list[int], none_axes: list[int]) -> Tensor:
    for axis in decrease_axes:
        key[axis] = key[axis].start
    for axis in none_axes:
        key.insert(axis, None)
    result = T.clone(x)
    result[tuple(key)] = value.astype(x.dtype)
    return result


@translates("set_value", f"x:Input {_STARTS} {_ENDS} {_STEPS} tensor:ValueTensor", ignored="dtype")
def set_value(
    x: Tensor,
    axes: Ints,
    starts: Numbers,
    ends: Numbers,
    release: Release,
    steps: Numbers = None,
    tensor: Tensor | None = None,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
    shape: Ints = (),
    values: Any = (),
    bool_values: Any = (),
    fp32_values: Any = (),
    fp64_values: Any = (),
    int32_values: Any = (),
    int64_values: Any = (),
) -> Tensor:
    if tensor is None:
        stored = values or bool_values or fp32_values or fp64_values or int32_values or int64_values
        tensor = as_tensor(np.array(stored, aval_of(x).dtype).reshape(shape if len(stored) > 1 else ()))
    steps = steps or [1] * len(axes)
    key = _key(x.ndim, axes, starts, _ends(x, axes, ends, steps, release, is_read=False), steps)
    return _assigned(x, key, tensor, decrease_axes, none_axes)


@translates("pir:set_value_with_tensor", "x tensor starts ends steps")
def set_value_with_tensor(
    x: Tensor,
    tensor: Tensor,
    starts: Numbers,
    ends: Numbers,
    steps: Numbers,
    axes: Ints,
    decrease_axes: Ints,
    none_axes: Ints,
) -> Tensor:
    return _assigned(x, _key(x.ndim, axes, starts, ends, steps), tensor, decrease_axes, none_axes)


@translates("gather", "x:X index:Index axis:Axis", ignored="overwrite")  # which only its gradient uses
def gather(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    return T.gather(x, index, axis)


@translates("gather_nd", "x:X index:Index")
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    return T.gather_nd(x, index)


@translates("index_select", "x:X index:Index", renamed="dim:axis")
def index_select(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    return T.index_select(x, index, axis)


@translates("index_sample", "x:X index:Index")
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    return T.index_sample(x, index)


@translates("take_along_axis", "x:Input index:Index", "Result", renamed="Axis:axis")
def take_along_axis(x: Tensor, index: Tensor, axis: int) -> Tensor:
    return T.take_along_axis(x, index, axis, broadcast=False)


@translates(
    "put_along_axis", "x:Input index:Index value:Value", "Result", "Axis:axis Reduce:reduce Include_self:include_self"
)
def put_along_axis(
    x: Tensor, index: Tensor, value: Tensor, axis: int, reduce: str, include_self: bool = True
) -> Tensor:
    return T.put_along_axis(x, index, value, axis, reduce, include_self, broadcast=False)


@translates("scatter", "x:X index:Ids updates:Updates")
def scatter(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True) -> Tensor:
    return T.scatter(x, index, updates, overwrite)


@translates("scatter_nd_add", "x:X index:Index updates:Updates")
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    return T.scatter_nd_add(x, index, updates)


@translates("index_put", "x:x indices:indices value:value", "out")
def index_put(x: Tensor, indices: Tensors, value: Tensor, accumulate: bool = False) -> Tensor:
    return T.index_put(x, tuple(indices), value, accumulate)


@translates("masked_select", "x:X mask:Mask", "Y")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    return T.masked_select(x, mask)


@translates("pir:masked_fill", "x mask value")
def masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return T.where(mask, value.astype(x.dtype), x)


@translates("old:where_index pir:nonzero", "x:Condition")
def nonzero(x: Tensor) -> Any:
    return T.nonzero(x)


@translates("gather_tree", "ids:Ids parents:Parents")
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    return F.gather_tree(ids, parents)
