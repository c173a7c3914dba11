"""Collecting, loading and casting the tensors of a tree of layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from dualmode.core import aliasing
from dualmode.core.annotations import TensorLike
from dualmode.core.context import state, using
from dualmode.core.operands import cast_to, dtype_of, host_array
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.sites import warn_at_user_line

if TYPE_CHECKING:
    from dualmode.nn.layer.layers import Layer


def collect(
    layer: Layer, found: dict[str, Tensor], prefix: str, is_deep: bool, use_hook: bool, all_buffers: bool = False
) -> dict[str, Tensor]:
    hidden = () if all_buffers else layer._non_persistable_buffer_names_set
    for name, tensor in (*layer._parameters.items(), *layer._buffers.items()):
        if tensor is not None and (name in layer._parameters or name not in hidden):
            found[prefix + name] = tensor
    for name, child in layer._sub_layers.items() if is_deep else ():
        if child is not None:
            found.update(collect(child, found, f"{prefix}{name}.", True, use_hook, all_buffers))
    for hook in layer._state_dict_hooks.values() if use_hook else ():
        replaced = hook(found)
        found = found if replaced is None else replaced
    return found


def load(
    targets: Mapping[str, Tensor], state_dict: Mapping[str, TensorLike], use_structured_name: bool
) -> tuple[list[str], list[str]]:
    missing, used = [], set()
    for path, tensor in targets.items():
        key = path if use_structured_name else tensor.name
        if key not in state_dict:
            warn_at_user_line(
                f"{key} is not found in the provided dict, so it keeps its value."
            )  # toolkits filter by this
            missing.append(key)
            continue
        source = state_dict[key]
        source = source if isinstance(source, Tensor) else state.mode.constant(host_array(source))
        if source.shape != tensor.shape:
            warn_at_user_line(f"{key} has shape {tensor.shape} but is given {source.shape}, so it keeps its value.")
            missing.append(key)
            continue
        aliasing.store(tensor, cast_to(source, dtype_of(tensor)))
        used.add(key)
    return missing, [key for key in state_dict if key not in used]


def cast(layers: Iterable[Layer], dtype: dtypes.DTypeLike) -> None:
    """Cast the layers' own floating tensors in place, so that optimizers and other layers still hold them."""
    target = dtypes.numpy_dtype(dtype)
    if not dtypes.is_inexact(target):
        raise ValueError(f"A layer can be cast to a floating or complex dtype, not to {target}.")
    with using(grad_enabled=False, autocast=None):
        for layer in layers:
            layer._dtype = dtypes.dtype_name(target)
            for tensor in (*layer.parameters(False), *layer.buffers(False)):
                own = dtype_of(tensor)
                if own != target and (dtypes.is_floating(own) or own.kind == target.kind == "c"):
                    aliasing.store(tensor, cast_to(tensor, target))
                    if tensor._edge is not None and isinstance(tensor._edge.gradient, Tensor):
                        tensor._edge.gradient = cast_to(tensor._edge.gradient, target)
