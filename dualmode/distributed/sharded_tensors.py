"""Tensors and layers that are spread over a mesh. They keep their whole shapes, and XLA partitions each op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from dualmode import tensor as T
from dualmode.core import sharding
from dualmode.core.annotations import TensorLike
from dualmode.core.backward import linked
from dualmode.core.context import Mode, state
from dualmode.core.tensor import Parameter, Tensor, snapshot
from dualmode.distributed.groups import ranks_of
from dualmode.distributed.mesh import Placement, ProcessMesh, layout_for, placements_of, process_mesh_of, target_of
from dualmode.distributed.parallel import copy_from_first
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.meshes import Layout
from dualmode.nn import Layer
from dualmode.tensor.binding import bind

__all__ = ["dtensor_from_fn", "reshard", "shard_layer", "shard_tensor", "unshard_dtensor"]


def shard_state(tensor: Tensor, layout: Layout) -> None:
    """Shard a parameter or a buffer in place. All trainers start from the first one's values."""
    if getattr(tensor, "_init_func", None) is not None:
        tensor.initialize()  # type: ignore[attr-defined]
    if layout.target.spans_processes and sharding.mesh_of(tensor) is None:
        copy_from_first([tensor], ranks_of(None))
    sharding.shard_in_place(tensor, layout)


def shard_tensor(
    data: TensorLike,
    mesh: ProcessMesh,
    placements: Sequence[Placement],
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """`data`, spread over `mesh` with one placement for each of its axes. Every trainer passes the whole of it.

    A parameter is sharded in place, so that an optimizer which holds it already steps the sharded one.
    """
    tensor = data if isinstance(data, Tensor) else T.to_tensor(data, dtype, place)
    tensor = tensor if dtype is None else tensor.astype(dtype)
    layout = layout_for(tensor.shape, mesh, placements)
    if isinstance(tensor, Parameter):
        shard_state(tensor, layout)
    else:
        is_leaf, tensor = tensor.is_leaf and not tensor._stop, sharding.resharded(tensor, layout)
        if is_leaf and state.mode is Mode.eager:
            tensor._edge, tensor.stop_gradient = None, False
    if stop_gradient is not None:
        tensor.stop_gradient = stop_gradient
    return tensor


def dtensor_from_fn(
    fn: Callable[..., Tensor], mesh: ProcessMesh, placements: Sequence[Placement], *args: object, **kwargs: object
) -> Tensor:
    """`fn(*args, **kwargs)`, sharded."""
    return shard_tensor(fn(*args, **kwargs), mesh, placements)


def reshard(dist_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> Tensor:
    """The same value with other placements, or on another mesh. Gradients flow back through it."""
    return sharding.resharded(dist_tensor, layout_for(dist_tensor.shape, mesh, placements))


def unshard_dtensor(dist_tensor: Tensor) -> Tensor:
    """An ordinary tensor with the whole value. Gradients flow back through it."""
    if state.mode is not Mode.eager or (whole := sharding.off_mesh(dist_tensor)) is dist_tensor:
        return dist_tensor
    if isinstance(dist_tensor, Parameter):
        return Parameter.from_tensor(whole, trainable=dist_tensor.trainable)
    return linked([whole], [dist_tensor], lambda cotangents: [cotangents[0]])[0]


def shard_layer(
    layer: Layer,
    process_mesh: ProcessMesh,
    shard_fn: Callable[[str, Layer, ProcessMesh], None] | None = None,
    input_fn: Callable[[Any, ProcessMesh], object] | None = None,
    output_fn: Callable[[Any, ProcessMesh], object] | None = None,
) -> Layer:
    """Call `shard_fn(name, sublayer, mesh)` for each sublayer, and replicate the state that it leaves alone.

    `input_fn(inputs, mesh)` and `output_fn(outputs, mesh)` replace the layer's inputs and outputs on each call.
    """
    target_of(process_mesh)  # a mesh that does not fit is refused before any parameter changes
    for name, sublayer in layer.named_sublayers(include_self=True) if shard_fn else ():
        shard_fn(name, sublayer, process_mesh)  # type: ignore[misc]
    for tensor in (*layer.parameters(), *layer.buffers()):
        if tensor._layout is None:
            shard_state(tensor, layout_for(tensor.shape, process_mesh, ()))
    if input_fn is not None:
        layer.register_forward_pre_hook(lambda _, inputs: _as_inputs(input_fn(inputs, process_mesh)))
    if output_fn is not None:
        layer.register_forward_post_hook(lambda _, inputs, outputs: output_fn(outputs, process_mesh))
    return layer


def _as_inputs(given: object) -> object:
    return tuple(given) if isinstance(given, list) else given


def _placements(x: Tensor) -> list[Placement] | None:
    """What each axis of the mesh does with the tensor, or None if it is on no mesh."""
    layout = sharding.layout_of(x)
    return None if layout is None else placements_of(layout)


def _process_mesh(x: Tensor) -> ProcessMesh | None:
    """The mesh that the tensor is on, or None."""
    target = sharding.mesh_of(x)
    return None if target is None else process_mesh_of(target)


def _local_value(x: Tensor) -> Tensor:
    """A copy of the part on this trainer's first device."""
    array = state.mode.current(x)._value.resolved()
    return state.mode.constant(np.array(array.addressable_data(0))) if isinstance(array, jax.Array) else snapshot(x)


bind("placements", property(_placements))
bind("process_mesh", property(_process_mesh))
bind("_local_value", _local_value)
bind("_local_shape", property(lambda x: _local_value(x).shape))
