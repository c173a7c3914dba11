"""Facts about a tensor's shape, dtype and storage, and moving it."""

from __future__ import annotations

import math
from typing import Any

from dualmode.core import aliasing, placing, strides
from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.sharding import mesh_of
from dualmode.core.tensor import Tensor
from dualmode.core.value import Value
from dualmode.foundation import dtypes, places
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.errors import NoValueError
from dualmode.tensor.binding import bind, method
from dualmode.tensor.creation import full

__all__ = ["is_complex", "is_empty", "is_floating_point", "is_integer", "is_tensor", "numel", "rank"]


@method
def is_tensor(x: object) -> bool:
    """Whether `x` is a Tensor."""
    return isinstance(x, Tensor)


@method
def is_integer(x: Tensor) -> bool:
    """Whether the dtype is an integer one. Bool is not."""
    return dtypes.is_integer(dtype_of(x))


@method
def is_floating_point(x: Tensor) -> bool:
    """Whether the dtype is a real floating-point one."""
    return dtypes.is_floating(dtype_of(x))


@method
def is_complex(x: Tensor) -> bool:
    """Whether the dtype is a complex one."""
    return dtype_of(x).kind == "c"


@method
def rank(input: Tensor) -> Tensor:
    """The number of axes, as an int32 tensor."""
    return full([], input.ndim, "int32")


@method
def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as an int64 tensor."""
    return full([], x.size, "int64")


@method
def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether there are no elements, as a bool tensor."""
    return numel(x) == 0


@method
def get_device(x: Tensor) -> int:
    """The index of the accelerator, or -1 on the CPU."""
    return -1 if x.place.is_cpu_place() else x.place.get_device_id()


@method
def dim(x: Tensor) -> int:
    """The number of axes."""
    return x.ndim


@method
def element_size(x: Tensor) -> int:
    """The bytes that one element takes."""
    return dtype_of(x).itemsize


@method
def get_strides(x: Tensor) -> list[int]:
    """The step along each axis, in elements, as if the tensor were contiguous."""
    shape = x.shape
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@method
def stride(x: Tensor, dim: int | None = None) -> Any:
    """`strides`, or the one of the given axis."""
    return get_strides(x) if dim is None else get_strides(x)[dim]


@method
def is_contiguous(x: Tensor) -> bool:
    """False for a view that skips or reorders elements of its storage."""
    return x._view is None or strides.is_row_major(x._value.aval.shape, aliasing.strides_of(x))


@method
def contiguous(x: Tensor) -> Tensor:
    """The tensor itself, or a copy if it is not contiguous."""
    return x if is_contiguous(x) else x.clone()


@method
def to(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The tensor with the `device` and `dtype` given, in any order, or with those of a tensor, `other`."""
    unknown = kwargs.keys() - {"device", "dtype", "other", "blocking", "non_blocking", "copy"}
    if unknown:
        raise TypeError(f"Tensor.to got unexpected arguments: {', '.join(sorted(unknown))}.")
    result, must_copy = x, kwargs.get("copy")
    for target in (*args, kwargs.get("device"), kwargs.get("dtype"), kwargs.get("other")):
        if places.names_a_place(target):
            result = placing.moved(result, target)
        elif target is not None and not isinstance(target, bool):  # a bool is `blocking`
            result = cast_to(result, dtypes.numpy_dtype(target.dtype if isinstance(target, Tensor) else target))
            result = placing.moved(result, target.place) if isinstance(target, Tensor) else result
            must_copy = must_copy or "copy" not in kwargs  # as in Paddle, even if the dtype is its own
    return x.clone() if must_copy and result is x else result


@method
def cpu(x: Tensor) -> Tensor:
    """The tensor on the host."""
    return to(x, "cpu")


@method
def cuda(x: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """The tensor on this GPU."""
    return to(x, places.CUDAPlace(device_id or 0))


@method
def pin_memory(x: Tensor, blocking: bool = True) -> Tensor:
    """The tensor itself: XLA stages its own transfers."""
    return x


@method
def _copy_to(x: Tensor, place: PlaceLike, blocking: bool = True) -> Tensor:
    return to(x, place, copy=True)


@method
def _is_initialized(x: Tensor) -> bool:
    return not isinstance(getattr(x._value, "fault", None), NoValueError)


@method
def _clear(x: Tensor) -> None:
    """Let go of the storage. What shares it keeps it."""
    if in_dynamic_mode() and isinstance(x._value, Value):
        aliasing.unshare(x)._value = Value(x._value.aval)
        x._value.fault = NoValueError(f"{x.name} was cleared and has no value. Give it one with set_value.")


@method
def _share_data_with(x: Tensor, source: Tensor) -> None:
    """Move to the storage of `source`, and take its shape and dtype."""
    aliasing.share(x, source)
    vars(x).pop("_init_func", None)


@method
def _to(
    x: Tensor, device: PlaceLike | None = None, dtype: DTypeLike | None = None, blocking: bool | None = None
) -> Tensor:
    """`to`, in place."""
    aliasing.store(x, to(x.detach(), device=device, dtype=dtype, copy=False))
    return x


@method
def _numel(x: Tensor) -> int:
    return x.size


@method
def is_dense(x: Tensor) -> bool:
    """Always true: dualmode has no sparse or distributed tensors."""
    return True


def _set_requires_grad(x: Tensor, requires_grad: bool) -> None:
    x.stop_gradient = not requires_grad


@method
def requires_grad_(x: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `stop_gradient` to the opposite, and return the tensor."""
    _set_requires_grad(x, requires_grad)
    return x


def _set_data(x: Tensor, value: Tensor) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"Tensor.data takes a tensor, not a {type(value).__name__}. For an array, use set_value.")
    if x._name is not None and x._name.endswith("@GRAD"):  # clearing the gradient must not zero `value`
        aliasing.store(x, value)
    else:
        aliasing.share(x, value)


bind("ndimension", dim)
bind("size", property(lambda x: math.prod(x.shape), doc="The number of elements."))
bind("itemsize", property(element_size))
bind("strides", property(get_strides))
bind("data", property(aliasing.detach, _set_data, doc="The same storage, unseen by autograd."))
bind("is_cuda", property(lambda x: x.place.is_gpu_place()))
bind("requires_grad", property(lambda x: not x.stop_gradient, _set_requires_grad))
bind("device", property(lambda x: x.place))
for _layout in ("sparse", "sparse_coo", "sparse_csr"):
    bind(f"is_{_layout}", lambda x: False)
bind("is_dist", lambda x: mesh_of(x) is not None)
