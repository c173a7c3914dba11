"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.fluid.dygraph.built_in import BuiltIn
from dualmode.fluid.layers.results import activate
from dualmode.foundation import nests
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.initializer import Constant
from dualmode.nn.param_attr import AttrLike
from dualmode.static.nn.common import declared_sizes

__all__ = ["BatchNorm", "GroupNorm", "InstanceNorm", "LayerNorm", "SpectralNorm"]


class BatchNorm(BuiltIn, nn.BatchNorm):
    """Batch normalisation of any rank, followed by the activation named `act`."""

    def __init__(self, num_channels: int, act: str | None = None, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("fuse_with_relu", None)  # a choice of kernel, until 1.6
        super().__init__(num_channels, None, *args, **kwargs)
        self._legacy_act = act

    def forward(self, input: Tensor) -> Tensor:
        return activate(super().forward(input), self._legacy_act)


class SpectralNorm(BuiltIn, nn.SpectralNorm):
    """Divides a weight by an estimate of its largest singular value."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(weight_shape, dim, power_iters, eps, dtype)


class _Affine(BuiltIn):
    def _create_affine(self, size: int, param_attr: AttrLike, bias_attr: AttrLike) -> tuple[Any, Any]:
        scale = self.create_parameter([size], param_attr, default_initializer=Constant(1.0))
        return scale, self.create_parameter([size], bias_attr, is_bias=True)


class LayerNorm(_Affine):
    """Normalises over the last axes, whose sizes are `normalized_shape`.

    After a name scope it takes `begin_norm_axis` instead, and its first call makes its parameters.
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int] | None,
        scale: bool = True,
        shift: bool = True,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
        *,
        begin_norm_axis: int = 1,
    ) -> None:
        super().__init__(dtype=dtype)
        self._epsilon, self._act, self._begin_norm_axis = epsilon, act, begin_norm_axis
        self._attrs = param_attr if scale else False, bias_attr if shift else False
        if normalized_shape is not None:
            self._create(nests.listed(normalized_shape))

    def _old_arguments(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        return (None, *args[:2], *args[3:]), kwargs | ({"begin_norm_axis": args[2]} if args[2:] else {})

    def _create(self, shape: list[int]) -> None:
        self._normalized_shape, self._built = shape, True
        self.weight, self.bias = self._create_affine(math.prod(shape), *self._attrs)

    def _build_once(self, input: Tensor) -> None:
        self._create(declared_sizes(input, slice(self._begin_norm_axis, None)))

    def forward(self, input: Tensor) -> Tensor:
        return activate(F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon), self._act)


class GroupNorm(_Affine):
    """Normalises each group of channels. As in 1.8, there is a scale or a shift only if its attribute is given."""

    def __init__(
        self,
        channels: int,
        groups: int,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        act: str | None = None,
        data_layout: str = "NCHW",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._groups, self._epsilon, self._act, self._data_layout = groups, epsilon, act, data_layout
        self.weight, self.bias = self._create_affine(channels, param_attr or False, bias_attr or False)

    def forward(self, input: Tensor) -> Tensor:
        return activate(
            F.group_norm(input, self._groups, self._epsilon, self.weight, self.bias, self._data_layout), self._act
        )


class InstanceNorm(_Affine):
    """Normalises each channel of each sample."""

    def __init__(
        self,
        num_channels: int,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._epsilon = epsilon
        self.scale, self.bias = self._create_affine(num_channels, param_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        return F.instance_norm(input, weight=self.scale, bias=self.bias, eps=self._epsilon)
