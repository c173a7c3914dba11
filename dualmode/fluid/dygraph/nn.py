"""The layer classes of Paddle 1.8."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode import nn
from dualmode import tensor as T
from dualmode.core.annotations import Tensors
from dualmode.core.tensor import Tensor
from dualmode.fluid import layers
from dualmode.fluid.dygraph.built_in import BuiltIn
from dualmode.fluid.dygraph.convolution import Conv2D, Conv2DTranspose, Conv3D, Conv3DTranspose, Pool2D
from dualmode.fluid.dygraph.normalization import BatchNorm, GroupNorm, InstanceNorm, LayerNorm, SpectralNorm
from dualmode.fluid.layers.gathering import without_unit_axis
from dualmode.fluid.layers.many_classes import contrastive_cost
from dualmode.fluid.layers.results import activate, at_least_1d
from dualmode.fluid.layers.steps import gru_step
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import nests
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.initializer import Constant
from dualmode.nn.param_attr import AttrLike
from dualmode.static.nn.common import declared_sizes

__all__ = [
    "FC",
    "NCE",
    "BCELoss",
    "BatchNorm",
    "BilinearTensorProduct",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "Dropout",
    "Embedding",
    "GRUUnit",
    "GroupNorm",
    "InstanceNorm",
    "L1Loss",
    "LayerNorm",
    "Linear",
    "MSELoss",
    "NLLLoss",
    "PRelu",
    "Pool2D",
    "SpectralNorm",
]


class Linear(BuiltIn):
    """A dense layer on the last axis, with a weight of [input_dim, output_dim]."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._act = act
        self.weight = self.create_parameter([input_dim, output_dim], param_attr)
        self.bias = self.create_parameter([output_dim], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return activate(F.linear(input, self.weight, self.bias), self._act)


class FC(BuiltIn):
    """A dense layer over all axes from `num_flatten_dims` on. Its first call makes its parameters.

    Several inputs get a weight each, and are summed.
    """

    def __init__(
        self,
        size: int,
        num_flatten_dims: int = 1,
        param_attr: AttrLike | Sequence[AttrLike] = None,
        bias_attr: AttrLike = None,
        act: str | None = None,
        is_test: bool = False,
        dtype: DTypeLike = "float32",
        name: str | None = None,
    ) -> None:
        super().__init__(name, dtype)
        self._size, self._first, self._act = size, num_flatten_dims, act
        self._param_attr, self._bias_attr = param_attr, bias_attr

    def _build_once(self, input: Tensors) -> None:
        inputs = nests.listed(input)
        attrs: Sequence[Any] = (
            self._param_attr if isinstance(self._param_attr, (list, tuple)) else [self._param_attr] * len(inputs)
        )
        for at, (each, attr) in enumerate(zip(inputs, attrs, strict=True)):
            width = math.prod(declared_sizes(each, slice(self._first, None)))
            self.add_parameter(f"weight{at or ''}", self.create_parameter([width, self._size], attr, each.dtype))
        self.bias = self.create_parameter([self._size], self._bias_attr, inputs[0].dtype, is_bias=True)

    def forward(self, input: Tensors) -> Tensor:
        pairs = [
            (T.flatten(each, self._first), getattr(self, f"weight{at or ''}"))
            for at, each in enumerate(nests.listed(input))
        ]
        total = functools.reduce(T.add, [T.matmul(*pair) for pair in pairs])
        return activate(total if self.bias is None else total + self.bias, self._act)


class Embedding(BuiltIn):
    """Rows of a table of shape `size`, on a new last axis. After a name scope, they replace a last axis of size 1."""

    def __init__(
        self,
        size: Sequence[int],
        is_sparse: bool = False,
        is_distributed: bool = False,
        padding_idx: int | None = None,
        param_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        if is_distributed:
            raise NotImplementedError("Tables on a parameter server (is_distributed=True) are not supported.")
        self._size, self._is_sparse, self._padding_idx = size, is_sparse, padding_idx
        self.weight = self.create_parameter(size, param_attr)

    def forward(self, input: Tensor) -> Tensor:
        ids = without_unit_axis(input) if self._is_old_style else input
        return F.embedding(ids, self.weight, padding_idx=self._padding_idx, sparse=self._is_sparse)


class Dropout(BuiltIn):
    """Zeroes elements at random in training. By default it scales its input by `1 - p` in evaluation."""

    def __init__(
        self,
        p: float = 0.5,
        seed: int | None = None,
        dropout_implementation: str = "downgrade_in_infer",
        is_test: bool = False,
    ) -> None:
        super().__init__()
        self._dropout_prob, self._seed, self._dropout_implementation = p, seed, dropout_implementation
        self.training = not is_test

    def forward(self, input: Tensor) -> Tensor:
        return layers.dropout(
            input, self._dropout_prob, not self.training, self._seed, None, self._dropout_implementation
        )


class GRUUnit(BuiltIn):
    """One GRU step. `size` is three times the hidden width, and the input is projected to it already.

    Returns the new state, the old state times the reset gate, and the three gates side by side.
    """

    def __init__(
        self,
        size: int,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        activation: str = "tanh",
        gate_activation: str = "sigmoid",
        origin_mode: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        origin_mode = origin_mode and not as_in_1_8("GRUUnit ignores origin_mode")
        self._options = activation, gate_activation, origin_mode
        self.weight = self.create_parameter([size // 3, size // 3 * 3], param_attr)
        self.bias = self.create_parameter([1, size // 3 * 3], bias_attr, is_bias=True)

    def forward(self, input: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return gru_step(input, hidden, self.weight, self.bias, *self._options)


class PRelu(BuiltIn):
    """A leaky ReLU with learned slopes: one for "all", or one for each "channel" or "element"."""

    def __init__(
        self,
        mode: str,
        channel: int | None = None,
        input_shape: Sequence[int] | None = None,
        param_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__("prelu", dtype)
        shapes = {
            "all": [1],
            "channel": channel and [1, channel, 1, 1],
            "element": input_shape and [1, *input_shape[1:]],
        }
        shape: Any = shapes.get(mode)
        if not shape:
            raise ValueError(
                f"PRelu takes 'all', 'channel' with a channel, or 'element' with an input_shape, not {mode!r}."
            )
        self._mode = mode
        self.weight = self.create_parameter(shape, param_attr, default_initializer=Constant(1.0))

    def _is_scope(self, first: str) -> bool:
        return first not in ("all", "channel", "element")

    def forward(self, input: Tensor) -> Tensor:
        if self._mode == "element":
            return T.where(input > 0, input, input * self.weight)
        return F.prelu(input, self.weight.reshape([-1]))


class BilinearTensorProduct(BuiltIn):
    """`x @ weight[i] @ y` for each of `output_dim` matrices."""

    def __init__(
        self,
        input1_dim: int,
        input2_dim: int,
        output_dim: int,
        name: str | None = None,
        act: str | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._act = act
        self.weight = self.create_parameter([output_dim, input1_dim, input2_dim], param_attr)
        self.bias = self.create_parameter([1, output_dim], bias_attr, is_bias=True)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return activate(F.bilinear(x, y, self.weight, self.bias), self._act)


class NCE(BuiltIn):
    """The loss of noise-contrastive estimation, with a weight for each class."""

    def __init__(
        self,
        num_total_classes: int,
        dim: int,
        sample_weight: Tensor | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        num_neg_samples: int | None = None,
        sampler: str = "uniform",
        custom_dist: Sequence[float] | np.ndarray | None = None,
        seed: int = 0,
        is_sparse: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._sample_weight, self._options = sample_weight, (num_neg_samples, sampler, custom_dist, seed, is_sparse)
        self.weight = self.create_parameter([num_total_classes, dim], param_attr)
        self.bias = self.create_parameter([num_total_classes, 1], bias_attr, is_bias=True)

    def forward(self, input: Tensor, label: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        weights = self._sample_weight if sample_weight is None else sample_weight
        return contrastive_cost(input, label, self.weight, self.bias, weights, *self._options)


class MSELoss(nn.MSELoss):
    """The squared difference. Reduced, it has shape [1]."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return at_least_1d(super().forward(input, label))


class L1Loss(nn.L1Loss):
    """The absolute difference. Reduced, it has shape [1]."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return at_least_1d(super().forward(input, label))


class BCELoss(nn.BCELoss):
    """The binary cross entropy of probabilities. Reduced, it has shape [1]."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return at_least_1d(super().forward(input, label))


class NLLLoss(nn.NLLLoss):
    """Minus the label's log-probability. Reduced, it has shape [1]."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", ignore_index: int = -100) -> None:
        super().__init__(weight, ignore_index, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return at_least_1d(super().forward(input, label))
