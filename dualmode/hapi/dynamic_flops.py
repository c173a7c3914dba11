"""The hooks behind Paddle's `flops`, for tools that print a table of their own. They fill buffers of the layer."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from dualmode import nn
from dualmode.core.annotations import Tensors
from dualmode.core.tensor import Tensor
from dualmode.foundation.nests import listed
from dualmode.hapi.model_summary import FLOP_RULES, Observer, flops
from dualmode.tensor import to_tensor

__all__ = ["count_io_info", "count_parameters", "flops", "register_hooks"]


def _adding(rule: Callable[[nn.Layer, Tensor, Tensor], int]) -> Observer:
    def hook(layer: nn.Layer, inputs: Sequence[Tensor], output: Tensor) -> None:
        layer.total_ops += rule(layer, inputs[0], output)

    return hook


#: By a layer's class, the forward hook that adds its work to `total_ops`.
register_hooks = {kind: _adding(rule) for kinds, rule in FLOP_RULES.items() for kind in kinds}


def count_parameters(m: nn.Layer, x: Sequence[Tensor], y: object) -> None:
    """A forward hook that sets `total_params`."""
    m.total_params[0] = sum(math.prod(each.shape) for each in m.parameters())


def count_io_info(m: nn.Layer, x: Sequence[Tensor], y: Tensors) -> None:
    """A forward hook that keeps the shapes of the first input and output, as `input_shape` and `output_shape`."""
    m.register_buffer("input_shape", to_tensor(x[0].shape))
    m.register_buffer("output_shape", to_tensor(listed(y)[0].shape))
