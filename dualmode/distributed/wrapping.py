"""What the layers that wrap a model for distributed training share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dualmode.core.annotations import TensorLike
from dualmode.core.tensor import Tensor
from dualmode.nn import Layer


class ModelWrapper(Layer):
    """Calls the model in `_layers`, and has that model's own keys in its `state_dict`."""

    _layers: Any

    def forward(self, *inputs: object, **kwargs: object) -> Any:
        return self._layers(*inputs, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(
        self, state_dict: Mapping[str, TensorLike], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        return self._layers.set_state_dict(state_dict, use_structured_name)

    set_dict = load_dict = set_state_dict
