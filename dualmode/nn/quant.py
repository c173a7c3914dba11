"""Tensor functions as layers, which mark them for quantisation tools. Quantised kernels are not supported."""

from __future__ import annotations

from dualmode import tensor
from dualmode.core.tensor import Tensor
from dualmode.foundation.refusals import refused
from dualmode.nn.layer.layers import Layer

__all__ = [
    "FloatFunctionalLayer",
    "Stub",
    "add",
    "apply_per_channel_scale",
    "concat",
    "divide",
    "flatten",
    "llm_int8_linear",
    "matmul",
    "multiply",
    "reshape",
    "subtract",
    "transpose",
    "weight_dequantize",
    "weight_only_linear",
    "weight_quantize",
]


class FloatFunctionalLayer(Layer):
    """The base of the layers that only call a tensor function."""


class Stub(Layer):
    """Marks a place for an observer, and returns its input."""

    def __init__(self, observer: object = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Tensor) -> Tensor:
        return input


def _as_layer(name: str) -> type[FloatFunctionalLayer]:
    members = {"forward": staticmethod(getattr(tensor, name)), "__doc__": f"`{name}` as a layer."}
    return type(name, (FloatFunctionalLayer,), {"__module__": __name__, **members})


add = _as_layer("add")
concat = _as_layer("concat")
divide = _as_layer("divide")
flatten = _as_layer("flatten")
matmul = _as_layer("matmul")
multiply = _as_layer("multiply")
reshape = _as_layer("reshape")
subtract = _as_layer("subtract")
transpose = _as_layer("transpose")

_REASON = "it needs a vendor's quantised kernels. Use floating-point weights."
apply_per_channel_scale = refused("apply_per_channel_scale", _REASON)
llm_int8_linear = refused("llm_int8_linear", _REASON)
weight_dequantize = refused("weight_dequantize", _REASON)
weight_only_linear = refused("weight_only_linear", _REASON)
weight_quantize = refused("weight_quantize", _REASON)
