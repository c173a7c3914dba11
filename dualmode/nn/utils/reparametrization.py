"""Weights that are computed from other parameters each time they are read."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from dualmode.core import aliasing
from dualmode.core.context import using
from dualmode.core.tensor import Parameter, Tensor
from dualmode.nn import functional as F
from dualmode.nn import layer as layers
from dualmode.nn.initializer import Normal
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import create_state

__all__ = ["remove_weight_norm", "spectral_norm", "weight_norm"]


def _parameter(layer: Layer, name: str) -> Any:
    if name in layer._derived:
        raise RuntimeError(f"{name!r} is normalised already.")
    if layer._parameters.get(name) is None:
        raise ValueError(f"{type(layer).__name__} has no parameter {name!r}. It has {list(layer._parameters)}.")
    return layer._parameters[name]


def _axis(dim: int, weight: Tensor) -> int:
    if not -weight.ndim <= dim < weight.ndim:
        raise ValueError(f"dim {dim} is out of range for a weight of {weight.ndim} axes.")
    return dim % weight.ndim


def _add_like(layer: Layer, name: str, model: Parameter, shape: list[int], value: Callable[[], Tensor]) -> None:
    """Add a parameter that starts as `value()` and is trained as `model` is."""
    parameter = layer.create_parameter(
        shape, dtype=model.dtype, default_initializer=lambda new: aliasing.store(new, value())
    )
    parameter.trainable, parameter.regularizer, parameter.need_clip = (
        model.trainable,
        model.regularizer,
        model.need_clip,
    )
    parameter.optimize_attr = dict(model.optimize_attr)
    layer.add_parameter(name, parameter)


@dataclasses.dataclass
class _WeightNorm:
    name: str
    axis: int | None

    def length(self, v: Tensor) -> Tensor:
        others = [axis for axis in range(v.ndim) if axis != self.axis]
        squares = (v * v).sum(others, keepdim=True) if others else v * v
        return (squares + 1e-12).sqrt()

    def __call__(self, layer: Layer) -> Tensor:
        v, g = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        length = self.length(v)
        return v * (g.reshape(length.shape) / length)


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Replace a parameter by a direction `<name>_v` and a length `<name>_g` for each slice along `dim`.

    With `dim` None or -1, there is one length for the whole weight.
    """
    weight = _parameter(layer, name)
    rule = _WeightNorm(name, None if dim is None or dim == -1 else _axis(dim, weight))
    shape = [] if rule.axis is None else [weight.shape[rule.axis]]
    _add_like(layer, f"{name}_v", weight, weight.shape, weight.clone)
    _add_like(layer, f"{name}_g", weight, shape, lambda: rule.length(weight).reshape(shape))
    delattr(layer, name)
    layer._derived[name] = rule
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    """Make the weight a plain parameter again, with its present value."""
    rule = layer._derived.get(name)
    if not isinstance(rule, _WeightNorm):
        raise ValueError(f"weight_norm was not applied to {name!r} of this {type(layer).__name__}.")
    direction = getattr(layer, f"{name}_v")
    del layer._derived[name]
    _add_like(layer, name, direction, direction.shape, lambda: rule(layer))
    delattr(layer, f"{name}_v")
    delattr(layer, f"{name}_g")
    return layer


@dataclasses.dataclass
class _SpectralNorm:
    name: str
    axis: int
    iterations: int
    eps: float

    def _parts(self, layer: Layer) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        weight, u, v = (getattr(layer, f"{self.name}_{suffix}") for suffix in ("orig", "u", "v"))
        return weight, weight.moveaxis(self.axis, 0).reshape([weight.shape[self.axis], -1]), u, v

    def start(self, vector: Tensor) -> None:
        Normal()(vector)
        aliasing.store(vector, F.normalize(vector, axis=0, epsilon=self.eps))

    def iterate(self, layer: Layer, inputs: object) -> None:
        with using(grad_enabled=False, autocast=None):
            for _ in range(self.iterations if layer.training else 0):
                _, matrix, u, v = self._parts(layer)
                aliasing.store(v, F.normalize(u @ matrix, axis=0, epsilon=self.eps))
                aliasing.store(u, F.normalize(matrix @ v, axis=0, epsilon=self.eps))

    def __call__(self, layer: Layer) -> Tensor:
        weight, matrix, u, v = self._parts(layer)
        return weight / (u * (matrix @ v)).sum()


def spectral_norm(
    layer: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Divide a weight by its largest singular value, whose estimate improves with each call in training.

    `dim` is the axis of the outputs: by default 1 for Linear and transposed convolutions, and otherwise 0.
    """
    weight = _parameter(layer, name)
    if n_power_iterations <= 0:
        raise ValueError(f"n_power_iterations must be positive, not {n_power_iterations}.")
    if dim is None:
        dim = int(
            isinstance(layer, (layers.Linear, layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose))
        )
    rule = _SpectralNorm(name, _axis(dim, weight), n_power_iterations, eps)
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    rows = weight.shape[rule.axis]
    for key, size in ((f"{name}_u", rows), (f"{name}_v", math.prod(weight.shape) // rows)):
        layer.register_buffer(key, create_state(f"{layer.full_name()}.{key}", [size], weight.dtype, rule.start))
    layer._derived[name] = rule
    layer.register_forward_pre_hook(rule.iterate)
    return layer
