"""Spreading tensors over a mesh. A graph has no places, so while capturing these change nothing."""

from __future__ import annotations

import jax
import numpy as np

from dualmode.core.backward import linked
from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import Value
from dualmode.foundation.meshes import Layout, MeshTarget
from dualmode.foundation.targets import Target
from dualmode.ops.collectives import constrain


def mesh_of(tensor: Tensor) -> MeshTarget | None:
    target = getattr(tensor._value, "target", None)
    return target if isinstance(target, MeshTarget) else None


def off_mesh(tensor: Tensor) -> Tensor:
    """The tensor, or if it is on a mesh a copy of its whole value. All trainers on that mesh must ask together."""
    return tensor if mesh_of(tensor) is None else Mode.eager.constant(np.array(Mode.eager.read(tensor)))


def layout_of(tensor: Tensor) -> Layout | None:
    """What was asked for, or for a computed tensor what XLA chose, which runs the pending ops."""
    if tensor._layout is not None or (target := mesh_of(tensor)) is None:
        return tensor._layout
    return Layout.of(target, state.mode.current(tensor)._value.resolved())


def laid_out(value: Value, layout: Layout) -> Value:
    """An eager value with the same contents in this layout."""
    if type(value.array) is np.ndarray:  # no device need ever hold it whole
        with jax.enable_x64(True):
            return on_target(Value(value.aval, layout.target.distribute(value.array, layout.sharding)), layout.target)
    with using(mode=Mode.eager, target=layout.target, autocast=None):
        return apply(constrain, wrap(value), sharding=layout.sharding)._value


def on_target(value: Value, target: Target | None) -> Value:
    value.target = target
    return value


def resharded(tensor: Tensor, layout: Layout) -> Tensor:
    """A tensor in this layout, through which gradients flow back."""
    if state.mode is not Mode.eager:
        return tensor
    result = wrap(laid_out(state.mode.current(tensor)._value, layout))
    (result,) = linked([result], [tensor], lambda cotangents: [cotangents[0]])
    result._layout = layout
    return result


def shard_in_place(tensor: Tensor, layout: Layout) -> None:
    """The tensor keeps this layout through every later write and update."""
    if state.mode is Mode.eager:
        tensor._value, tensor._layout = laid_out(state.mode.current(tensor)._value, layout), layout
