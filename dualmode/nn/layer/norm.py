"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from dualmode.core import collectives
from dualmode.core.operands import sizes_attr
from dualmode.core.placing import move_in_place
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.functional.sync_norm import sync_batch_norm
from dualmode.nn.initializer import Constant, Normal
from dualmode.nn.layer.layers import Layer
from dualmode.nn.layer.settings import ShowsSettings
from dualmode.nn.param_attr import AttrLike, Untrained
from dualmode.tensor.keywords import with_newer_keywords

__all__ = [
    "BatchNorm",
    "BatchNorm1D",
    "BatchNorm2D",
    "BatchNorm3D",
    "GroupNorm",
    "InstanceNorm1D",
    "InstanceNorm2D",
    "InstanceNorm3D",
    "LayerNorm",
    "LocalResponseNorm",
    "SpectralNorm",
    "SyncBatchNorm",
]

_OLD_ACTIVATION_NAMES = {"hard_swish": "hardswish", "hard_sigmoid": "hardsigmoid", "tanh_shrink": "tanhshrink"}


class _Normalization(ShowsSettings):
    #: The numbers of axes that an input may have.
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def _create_affine(self, size: int, weight_attr: AttrLike, bias_attr: AttrLike) -> tuple[Any, Any]:
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        scale = self.create_parameter([size], weight_attr, default_initializer=Constant(1.0))
        return scale, self.create_parameter([size], bias_attr, is_bias=True)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{type(self).__name__} takes an input with {ranks} axes, not {input.ndim}.")


class _RunningNormalization(_Normalization):
    _momentum: float
    _epsilon: float

    def _create_state(self, size: int, weight_attr: AttrLike, bias_attr: AttrLike, names: Sequence[str | None]) -> None:
        if self._dtype in ("float16", "bfloat16"):  # too coarse for running averages
            self._dtype = "float32"
        self.weight, self.bias = self._create_affine(size, weight_attr, bias_attr)
        # As in Paddle, the running statistics are parameters that are not trainable.
        self._mean, self._variance = (
            self.create_parameter([size], Untrained(name, Constant(start)))
            for name, start in zip(names, (0.0, 1.0), strict=True)
        )

    def _normalize(self, x: Tensor, data_format: str, use_global_stats: bool | None) -> Tensor:
        self._check_input_dim(x)
        options: Any = self.training, self._momentum, self._epsilon, data_format, use_global_stats
        return F.batch_norm(x, self._mean, self._variance, self.weight, self.bias, *options)


class _BatchNormBase(_RunningNormalization):
    _shown = ("_num_features", "_momentum", "_epsilon")
    _default_format = "NCHW"

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon, self._name = num_features, momentum, epsilon, name
        self._data_format, self._use_global_stats = data_format or self._default_format, use_global_stats
        self._create_state(num_features, weight_attr, bias_attr, (name and f"{name}_mean", name and f"{name}_variance"))

    def forward(self, input: Tensor) -> Tensor:
        return self._normalize(input, self._data_format, self._use_global_stats)


class BatchNorm1D(_BatchNormBase):
    """Batch normalisation of [N, C] or [N, C, L]."""

    _ranks, _default_format = (2, 3), "NCL"


class BatchNorm2D(_BatchNormBase):
    """Batch normalisation of [N, C, H, W].

    Args:
        num_features: The number of channels.
        momentum: The share of the running statistics that each step keeps.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr`, a name or an initializer for the scale, or False for none.
        bias_attr: Likewise, for the bias.
        data_format: "NCHW", the default, or "NHWC".
        use_global_stats: Whether to use the running statistics. By default, only in evaluation mode.
        name: Starts the names of the running statistics.

    Examples:
        >>> import dualmode as paddle
        >>> norm = paddle.nn.BatchNorm2D(1, momentum=0.5)
        >>> y = norm(paddle.to_tensor([[[[10.0, 30.0]]]]))
        >>> [round(each, 3) for each in y.flatten().tolist()]
        [-1.0, 1.0]
        >>> norm.state_dict()["_mean"].tolist()
        [10.0]
    """

    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    """Batch normalisation of [N, C, D, H, W]."""

    _ranks, _default_format = (5,), "NCDHW"


class SyncBatchNorm(_BatchNormBase):
    """Batch normalisation by the statistics of all trainers' batches together.

    Args:
        num_features: The number of channels.
        momentum: The share of the running statistics that each step keeps.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr`, a name or an initializer for the scale, or False for none.
        bias_attr: Likewise, for the bias.
        data_format: A layout such as "NCHW" or "NHWC".
        name: Starts the names of the running statistics.

    Examples:
        >>> import dualmode as paddle
        >>> net = paddle.nn.Sequential(paddle.nn.BatchNorm1D(1))
        >>> net = paddle.nn.SyncBatchNorm.convert_sync_batchnorm(net)
        >>> type(net[0]).__name__
        'SyncBatchNorm'
        >>> [round(each, 3) for each in net(paddle.to_tensor([[2.0], [8.0]])).flatten().tolist()]
        [-1.0, 1.0]
    """

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name)

    def forward(self, x: Tensor) -> Tensor:
        ranks = collectives.everyone()
        if len(ranks) == 1 or not self.training or self._use_global_stats:
            return super().forward(x)
        settings = self._momentum, self._epsilon, self._data_format.endswith("C") and x.ndim > 2
        return sync_batch_norm(x, self._mean, self._variance, self.weight, self.bias, *settings, ranks)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replace each BatchNorm1D, 2D or 3D in `layer` by a SyncBatchNorm that shares its parameters."""
        if isinstance(layer, _BatchNormBase) and not isinstance(layer, SyncBatchNorm):
            converted = cls(layer._num_features, layer._momentum, layer._epsilon, False, False, layer._data_format)
            for name in ("weight", "bias", "_mean", "_variance"):
                delattr(converted, name)
                setattr(converted, name, getattr(layer, name))
            converted.training, converted._use_global_stats = layer.training, layer._use_global_stats
            return converted
        for name, child in list(layer._sub_layers.items()):
            if child is not None:
                layer._sub_layers[name] = cls.convert_sync_batchnorm(child)
        return layer


class BatchNorm(_RunningNormalization):
    """Batch normalisation of any rank, followed by the activation named `act`.

    Args:
        num_channels: The size of the channel axis.
        act: The name of a function of `nn.functional`, such as "relu".
        is_test: Start in evaluation mode.
        momentum: The share of the running statistics that each step keeps.
        epsilon: Added to the variance.
        param_attr: A `ParamAttr`, a name or an initializer for the scale, or False for none.
        bias_attr: Likewise, for the bias.
        dtype: That of the parameters. Half precision gives float32.
        data_layout: "NCHW" or "NHWC".
        in_place: Has no effect.
        moving_mean_name: The name of the running mean.
        moving_variance_name: The name of the running variance.
        do_model_average_for_mean_and_var: Has no effect.
        use_global_stats: Use the running statistics in training too.
        trainable_statistics: Use the batch's statistics in evaluation too.

    Examples:
        >>> import dualmode as paddle
        >>> y = paddle.nn.BatchNorm(1, act="relu")(paddle.to_tensor([[10.0], [30.0]]))
        >>> [round(each, 3) for each in y.flatten().tolist()]
        [0.0, 1.0]
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(dtype=dtype)
        if act is not None and not hasattr(F, _OLD_ACTIVATION_NAMES.get(act, act)):
            raise ValueError(f"act must name an activation of nn.functional, such as 'relu', not {act!r}.")
        self._act, self._is_test, self._momentum, self._epsilon = act, is_test, momentum, epsilon
        self._param_attr, self._data_layout, self._in_place = param_attr, data_layout, in_place
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        self.training = not is_test
        self._create_state(num_channels, param_attr, bias_attr, (moving_mean_name, moving_variance_name))

    def forward(self, input: Tensor) -> Tensor:
        by_batch = not self._use_global_stats and (self.training or self._trainable_statistics)
        y = self._normalize(input, self._data_layout, not by_batch)
        return y if self._act is None else getattr(F, _OLD_ACTIVATION_NAMES.get(self._act, self._act))(y)


class LayerNorm(_Normalization):
    """Normalises over the last axes, whose sizes are `normalized_shape`. The weight and the bias are flat.

    Args:
        normalized_shape: The size of the last axis, or those of several.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr`, a name or an initializer for the scale, or False for none.
        bias_attr: Likewise, for the bias.
        elementwise_affine: False leaves out both.
        bias: False leaves out the bias.
        dtype: That of the parameters.
        eps: Another name for `epsilon`.

    Examples:
        >>> import dualmode as paddle
        >>> y = paddle.nn.LayerNorm(2)(paddle.to_tensor([[0.0, 4.0], [90.0, 10.0]]))
        >>> [round(each, 3) for each in y.flatten().tolist()]
        [-1.0, 1.0, 1.0, -1.0]
    """

    _shown = ("_normalized_shape", "_epsilon")

    @with_newer_keywords
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        eps: float | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._normalized_shape, self._epsilon = list(sizes_attr(normalized_shape)), epsilon if eps is None else eps
        self.weight, self.bias = self._create_affine(
            math.prod(self._normalized_shape),
            weight_attr if elementwise_affine else False,
            bias_attr if elementwise_affine and bias else False,
        )
        move_in_place(self.parameters(), device)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)


class GroupNorm(_Normalization):
    """Normalises each sample's groups of channels."""

    _shown = ("_num_groups", "_num_channels", "_epsilon")

    @with_newer_keywords
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
        *,
        affine: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        eps: float | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._num_groups, self._num_channels, self._data_format = num_groups, num_channels, data_format
        self._epsilon = epsilon if eps is None else eps
        attrs = (weight_attr, bias_attr) if affine else (False, False)
        self.weight, self.bias = self._create_affine(num_channels, *attrs)
        move_in_place(self.parameters(), device)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format)


class _InstanceNormBase(_Normalization):
    _shown = ("_num_features", "_epsilon")
    _default_format = "NCHW"

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._data_format = data_format or self._default_format
        self.scale, self.bias = self._create_affine(num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        return F.instance_norm(
            input, weight=self.scale, bias=self.bias, eps=self._epsilon, data_format=self._data_format
        )


class InstanceNorm1D(_InstanceNormBase):
    """Instance normalisation of [N, C] or [N, C, L]."""

    _ranks, _default_format = (2, 3), "NCL"


class InstanceNorm2D(_InstanceNormBase):
    """Instance normalisation of [N, C, H, W]."""

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """Instance normalisation of [N, C, D, H, W]."""

    _ranks, _default_format = (5,), "NCDHW"


class LocalResponseNorm(ShowsSettings):
    """`functional.local_response_norm` as a layer."""

    _shown = ("size", "alpha", "beta", "k")

    def __init__(
        self,
        size: int,
        alpha: float = 1e-4,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k, self.data_format, self.name = size, alpha, beta, k, data_format, name

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k, self.data_format)


class SpectralNorm(Layer):
    """Divides a weight by its largest singular value, with axis `dim` as the rows.

    The value is found by power iteration. As in Paddle, every call starts from the same two vectors.
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._weight_shape, self._power_iters, self._eps = list(weight_shape), power_iters, eps
        self._dim = range(len(weight_shape))[dim]
        height = weight_shape[dim]
        self.weight_u, self.weight_v = (
            self.create_parameter([size], Untrained(initializer=Normal()))
            for size in (height, math.prod(weight_shape) // height)
        )

    def forward(self, x: Tensor) -> Tensor:
        others = [axis for axis in range(x.ndim) if axis != self._dim]
        matrix = x.transpose([self._dim, *others]).reshape([self._weight_shape[self._dim], -1])
        fixed, u, v = matrix.detach(), self.weight_u, self.weight_v
        for _ in range(self._power_iters):
            v = F.normalize(u @ fixed, axis=0, epsilon=self._eps)
            u = F.normalize(fixed @ v, axis=0, epsilon=self._eps)
        return x / (u * (matrix @ v)).sum()
