"""Lists of values, tensor arrays and assertions."""

from __future__ import annotations

from typing import Any

from dualmode import tensor as T
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Dtype, Number
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.ops import framework_ops


@translates("pir:builtin.absent", "")
def absent() -> None:
    return None


@translates("pir:builtin.split", outputs="*")
def unpack(x: Any) -> tuple[Any, ...]:
    return tuple(x)


@translates("pir:builtin.slice")
def pick(x: Any, index: int) -> Any:
    return x[index]


@translates("pir:builtin.combine")
def combine(x: Any = ()) -> list[Any]:
    return list(x) if isinstance(x, (list, tuple)) else [x]


@translates("pir:create_array", "")
def create_array(dtype: Dtype) -> TensorList:
    return TensorList(numpy_dtype(dtype))


@translates("pir:array_write_", "array x index")
def array_write(array: TensorList, x: Tensor, index: Number) -> TensorList:
    return T.array_write(x, index, array)


@translates("old:read_from_array pir:array_read pir:slice_array_dense", "array:X index:I")
def array_read(array: TensorList, index: Number) -> Tensor:
    return array[index]


@translates("old:lod_array_length pir:array_length")
def array_length(x: TensorList) -> Tensor:
    return T.array_length(x)


@translates("old:tensor_array_to_tensor pir:array_to_tensor", outputs="Out OutIndex")
def array_to_tensor(x: TensorList, axis: int = 0, use_stack: bool = False) -> tuple[Tensor, Tensor]:
    joined, sizes = x._joined(axis, use_stack)
    if use_stack and axis + 1 < joined.ndim:  # the op reports each item's size along the axis even so
        sizes = sizes * T.shape(joined)[axis + 1]
    return joined, sizes.astype("int32")


@translates("assert", "condition:Cond data:Data", "", ignored="summarize")
def assertion(condition: Tensor) -> tuple[()]:
    apply(framework_ops.expect, T.all(condition), message="an assertion in the model does not hold for this input.")
    return ()
