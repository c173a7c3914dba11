"""Functions that run before and after a layer's `forward`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dualmode.core.context import state

if TYPE_CHECKING:
    from dualmode.nn.layer.layers import Layer

Hook = Callable[..., Any]


class HookRemoveHelper:
    """The handle of a registered hook."""

    def __init__(self, hooks: dict[int, Hook], hook_id: int) -> None:
        self._hooks, self._hook_id = hooks, hook_id

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._hook_id, None)


def add_hook(layer: Layer, hooks: Any, hook: Hook, prepend: bool = False, **options: bool) -> HookRemoveHelper:
    # Ids count within the layer, so they stay unique in a copy that another process unpickles.
    hook_id = len(layer._hook_options)
    layer._hook_options.append(options)
    hooks[hook_id] = hook
    hooks.move_to_end(hook_id, last=not prepend)
    return HookRemoveHelper(hooks, hook_id)


def forward_with_hooks(layer: Layer, inputs: tuple[object, ...], kwargs: dict[str, object]) -> Any:
    def has(hook_id: int, option: str) -> bool:
        return hook_id in range(len(layer._hook_options)) and layer._hook_options[hook_id].get(option, False)

    def after(hook_id: int, hook: Hook, outputs: object) -> object:
        arguments = (inputs, kwargs) if has(hook_id, "with_kwargs") else (inputs,)
        replaced = hook(layer, *arguments, outputs)
        return outputs if replaced is None else replaced

    try:
        for hook_id, hook in list(layer._forward_pre_hooks.items()):
            if has(hook_id, "with_kwargs"):
                inputs, kwargs = hook(layer, inputs, kwargs) or (inputs, kwargs)
            elif (replaced := hook(layer, inputs)) is not None:
                inputs = replaced if isinstance(replaced, tuple) else (replaced,)
        outputs = (layer.forward if state.convert is None else state.convert(layer.forward))(*inputs, **kwargs)
    except Exception:
        for hook_id, hook in list(layer._forward_post_hooks.items()):
            if has(hook_id, "always_call"):
                after(hook_id, hook, None)
        raise
    for hook_id, hook in list(layer._forward_post_hooks.items()):
        outputs = after(hook_id, hook, outputs)
    return outputs
