"""The PyTorch-style names that Paddle 3 gives a Layer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, Self

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Parameter
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.layer.members import Members

if TYPE_CHECKING:
    from dualmode.nn.layer.layers import Layer


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class ModuleNames(Members):
    """The part of Layer that answers to the names of `torch.nn.Module`."""

    # Paddle 2 lacks these methods, so its programs may give members the same names.
    _replaceable = frozenset({"cpu", "cuda", "double", "half", "modules", "type"})

    add_module = register_module = Members.add_sublayer
    get_submodule = Members.get_sublayer
    set_submodule = Members.set_sublayer

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self.add_parameter(name, param)

    def named_modules(
        self, memo: set[Members] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Layer]]:
        """`named_sublayers`, with this layer first."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Layer]:
        return iter(self.sublayers(include_self=True))

    def load_state_dict(
        self, state_dict: Mapping[str, TensorLike], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """`set_state_dict`. If `strict`, a key that is missing or unexpected is an error."""
        if assign:
            raise NotImplementedError("assign=True is not supported. Leave it out, and the values are copied.")
        keys = IncompatibleKeys(*self.set_state_dict(state_dict))
        if strict and any(keys):
            raise RuntimeError(f"The state dict does not fit: {keys}. Pass strict=False to load only what fits.")
        return keys

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze every parameter."""
        for parameter in self.parameters():
            parameter.trainable = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_gradients(not set_to_none)

    def type(self, dst_type: DTypeLike) -> Self:
        return self.astype(dst_type)

    def double(self) -> Self:
        return self.astype("float64")

    def half(self) -> Self:
        return self.astype("float16")

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, device: PlaceLike | int | None = None) -> Self:
        return self.to(f"gpu:{device or 0}" if device is None or isinstance(device, int) else device)
