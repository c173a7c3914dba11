"""Ops that change a tensor's shape, or join and split tensors."""

from __future__ import annotations

import math
from typing import Any, Literal

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Numbers, Tensors, Unsupported, aval_of
from dualmode.nn import functional as F


@translates("assign share_data pir:memcpy pir:memcpy_d2h pir:memcpy_h2d", ignored="dst_place_type")
def assign(x: Any) -> Any:
    return x.copy() if isinstance(x, TensorList) else x


@translates("pir:assign_out_", "x output")
def assign_out(x: Any) -> Any:
    return assign(x)


@translates("shape", "x:Input")
def shape32(x: Tensor) -> Tensor:
    return T.shape(x).astype("int32")


@translates("pir:shape64")
def shape64(x: Tensor) -> Tensor:
    return T.shape(x).astype("int64")


@translates("old:size pir:numel", "x:Input")
def numel(x: Tensor) -> Tensor:
    return T.numel(x)


@translates("reshape old:reshape2", "x:X shape:Shape|ShapeTensor")
def reshape(x: Tensor, shape: Numbers = ()) -> Tensor:
    return T.reshape(x, list(shape))


@translates("transpose old:transpose2", renamed="axis:perm", ignored="data_format")
def transpose(x: Tensor, perm: Ints) -> Tensor:
    return T.transpose(x, perm)


@translates("old:flatten_contiguous_range pir:flatten")
def flatten(x: Tensor, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return T.flatten(x, start_axis, stop_axis)


@translates("old:flatten old:flatten2")
def as_matrix(x: Tensor, axis: int = 1) -> Tensor:
    return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@translates("squeeze old:squeeze2", "x:X axes")
def squeeze(x: Tensor, axes: Ints = ()) -> Tensor:
    return T.squeeze(x, axes or None)


@translates("unsqueeze old:unsqueeze2", "x:X axes:AxesTensor|AxesTensorList")
def unsqueeze(x: Tensor, axes: Ints = ()) -> Tensor:
    return T.unsqueeze(x, axes)


@translates("concat", "x:X axis:AxisTensor")
def concat(x: Tensors, axis: int = 0) -> Tensor:
    return T.concat(x, axis)


@translates("stack", outputs="Y")
def stack(x: Tensors, axis: int = 0) -> Tensor:
    return T.stack(x, axis)


@translates("split", "x:X sections:SectionsTensorList axis:AxisTensor")
def split(x: Tensor, sections: Numbers = (), axis: int = 0, num: int = 0) -> list[Tensor]:
    return list(T.split(x, num or sections, axis))


@translates("pir:split_with_num", "x axis")
def split_evenly(x: Tensor, axis: int, num: int) -> list[Tensor]:
    return list(T.split(x, num, axis))


@translates("unstack", outputs="Y")
def unstack(x: Tensor, axis: int = 0, num: int = 0) -> list[Tensor]:
    return list(T.unstack(x, axis, num or None))


@translates("unbind")
def unbind(x: Tensor, axis: int = 0) -> list[Tensor]:
    size = aval_of(x).shape[axis]
    if type(size) is not int:
        raise Unsupported("an axis of open size")
    return unstack(x, axis, size)


@translates(
    "tile old:expand",
    "x:X repeat_times:repeat_times_tensor|RepeatTimes|expand_times_tensor|ExpandTimes",
    renamed="expand_times:repeat_times",
)
def tile(x: Tensor, repeat_times: Numbers) -> Tensor:
    return T.tile(x, repeat_times)


@translates("old:expand_v2 pir:expand", "x:X shape:expand_shapes_tensor|Shape")
def expand(x: Tensor, shape: Numbers) -> Tensor:
    return T.expand(x, shape)


@translates("old:expand_as_v2 pir:expand_as", "x:X y:Y|target_tensor")
def expand_as(x: Tensor, y: Tensor | None = None, target_shape: Numbers = ()) -> Tensor:
    return T.expand(x, target_shape) if y is None else T.expand_as(x, y)


@translates("old:expand_as", "x:X y:target_tensor")
def tile_as(x: Tensor, y: Tensor) -> Tensor:
    return T.tile(x, [wanted // size for size, wanted in zip(x.shape, y.shape, strict=True)])


@translates("broadcast_tensors")
def broadcast_tensors(x: Tensors) -> list[Tensor]:
    return list(T.broadcast_tensors(x))


@translates("meshgrid")
def meshgrid(x: Tensors) -> list[Tensor]:
    return list(T.meshgrid(*x))


@translates("flip reverse", "x:X axis", renamed="dims:axis")
def flip(x: Tensor, axis: Ints) -> Tensor:
    return T.flip(x, axis)


@translates("roll", "x:X shifts:ShiftsTensor", renamed="dims:axis")
def roll(x: Tensor, shifts: Numbers, axis: Ints = ()) -> Tensor:
    return T.roll(x, shifts, axis or None)


@translates(
    "repeat_interleave pir:repeat_interleave_with_tensor_index",
    "x:X repeats:RepeatsTensor",
    renamed="Repeats:repeats dim:axis",
    ignored="output_size",
)
def repeat_interleave(x: Tensor, repeats: Tensor, axis: int = 0) -> Tensor:
    return T.repeat_interleave(x, repeats, axis)


@translates("old:tril_triu pir:tril")
def tril(x: Tensor, diagonal: int = 0, lower: bool = True) -> Tensor:
    return T.tril(x, diagonal) if lower else T.triu(x, diagonal)


@translates("pir:triu")
def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    return T.triu(x, diagonal)


@translates("pad", "x:X pad_value")
def pad(x: Tensor, paddings: Numbers, pad_value: float = 0.0) -> Tensor:
    return F.pad(x, paddings, value=pad_value)


@translates("pad2d", "x:X paddings:Paddings")
def pad2d(
    x: Tensor,
    paddings: Numbers,
    mode: Literal["constant", "reflect", "edge"] = "constant",
    pad_value: float = 0.0,
    data_format: Literal["NCHW", "NHWC"] = "NCHW",
) -> Tensor:
    return F.pad(x, [*paddings[2:], *paddings[:2]], mode.replace("edge", "replicate"), pad_value, data_format)


@translates("pad3d", "x:X paddings:Paddings", renamed="value:pad_value")
def pad3d(
    x: Tensor,
    paddings: Numbers,
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    pad_value: float = 0.0,
    data_format: Literal["NCDHW", "NDHWC"] = "NCDHW",
) -> Tensor:
    return F.pad(x, paddings, mode, pad_value, data_format)
