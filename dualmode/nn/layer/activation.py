"""Activation functions as layers."""

from __future__ import annotations

from collections.abc import Callable

from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.nn.initializer import Constant
from dualmode.nn.layer.settings import ShowsSettings
from dualmode.nn.param_attr import AttrLike

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Maxout",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Silu",
    "Softmax",
    "Softmax2D",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Swish",
    "Tanh",
    "Tanhshrink",
    "ThresholdedReLU",
]


class _Activation(ShowsSettings):
    """Calls `_function` on the input, followed by the settings in `_shown`."""

    _function: Callable[..., Tensor]

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return type(self)._function(x, *[getattr(self, setting) for setting in self._shown])


class ReLU(_Activation):
    """`functional.relu` as a layer.

    Args:
        name: Kept, but not used.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.ReLU()(paddle.to_tensor([-2.0, 3.0])).tolist()
        [0.0, 3.0]
    """

    _function = F.relu


class ReLU6(_Activation):
    """`functional.relu6` as a layer."""

    _function = F.relu6


class Sigmoid(_Activation):
    """`functional.sigmoid` as a layer.

    Args:
        name: Kept, but not used.

    Examples:
        >>> import dualmode as paddle
        >>> y = paddle.nn.Sigmoid()(paddle.to_tensor([0.0, 2.0]))
        >>> [round(each, 3) for each in y.tolist()]
        [0.5, 0.881]
    """

    _function = F.sigmoid


class LogSigmoid(_Activation):
    """`functional.log_sigmoid` as a layer."""

    _function = F.log_sigmoid


class Hardsigmoid(_Activation):
    """`functional.hardsigmoid` as a layer."""

    _function = F.hardsigmoid


class Hardswish(_Activation):
    """`functional.hardswish` as a layer."""

    _function = F.hardswish


class Swish(_Activation):
    """`functional.swish` as a layer."""

    _function = F.swish


class Mish(_Activation):
    """`functional.mish` as a layer."""

    _function = F.mish


class Softsign(_Activation):
    """`functional.softsign` as a layer."""

    _function = F.softsign


class Tanh(_Activation):
    """`functional.tanh` as a layer.

    Args:
        name: Kept, but not used.

    Examples:
        >>> import dualmode as paddle
        >>> y = paddle.nn.Tanh()(paddle.to_tensor([-1.0, 20.0]))
        >>> [round(each, 3) for each in y.tolist()]
        [-0.762, 1.0]
    """

    _function = F.tanh


class Tanhshrink(_Activation):
    """`functional.tanhshrink` as a layer."""

    _function = F.tanhshrink


class Silu(_Activation):
    """`functional.silu` as a layer."""

    _function, _shown = F.silu, ("_inplace",)

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name)
        self._inplace = inplace


class LeakyReLU(_Activation):
    """`functional.leaky_relu` as a layer.

    Args:
        negative_slope: The factor on negative elements.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.LeakyReLU(0.25)(paddle.to_tensor([-2.0, 3.0])).tolist()
        [-0.5, 3.0]
    """

    _function, _shown = F.leaky_relu, ("_negative_slope",)

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name)
        self._negative_slope = negative_slope


class GELU(_Activation):
    """`functional.gelu` as a layer.

    Args:
        approximate: True or "tanh" for the form with tanh. False or "none" for the exact one.

    Examples:
        >>> import dualmode as paddle
        >>> y = paddle.nn.GELU()(paddle.to_tensor([-1.0, 0.0, 1.0]))
        >>> [round(each, 3) for each in y.tolist()]
        [-0.159, 0.0, 0.841]
    """

    _function, _shown = F.gelu, ("_approximate",)

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(name)
        self._approximate = approximate


class ELU(_Activation):
    """`functional.elu` as a layer."""

    _function, _shown = F.elu, ("_alpha",)

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha


class CELU(_Activation):
    """`functional.celu` as a layer."""

    _function, _shown = F.celu, ("_alpha",)

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha


class SELU(_Activation):
    """`functional.selu` as a layer."""

    _function, _shown = F.selu, ("_scale", "_alpha")

    def __init__(
        self, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str | None = None
    ) -> None:
        super().__init__(name)
        self._scale, self._alpha = scale, alpha


class Hardtanh(_Activation):
    """`functional.hardtanh` as a layer."""

    _function, _shown = F.hardtanh, ("_min", "_max")

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._min, self._max = min, max


class Hardshrink(_Activation):
    """`functional.hardshrink` as a layer."""

    _function, _shown = F.hardshrink, ("_threshold",)

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold


class Softshrink(_Activation):
    """`functional.softshrink` as a layer."""

    _function, _shown = F.softshrink, ("_threshold",)

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold


class Softplus(_Activation):
    """`functional.softplus` as a layer."""

    _function, _shown = F.softplus, ("_beta", "_threshold")

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name)
        self._beta, self._threshold = beta, threshold


class ThresholdedReLU(_Activation):
    """`functional.thresholded_relu` as a layer."""

    _function, _shown = F.thresholded_relu, ("_threshold", "_value")

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold, self._value = threshold, value


class Softmax(_Activation):
    """`functional.softmax` as a layer.

    Args:
        axis: The axis along which the result sums to 1.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.Softmax(axis=0)(paddle.ones([4, 1])).tolist()
        [[0.25], [0.25], [0.25], [0.25]]
    """

    _function, _shown = F.softmax, ("_axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis


class LogSoftmax(_Activation):
    """`functional.log_softmax` as a layer."""

    _function, _shown = F.log_softmax, ("_axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis


class GLU(_Activation):
    """`functional.glu` as a layer."""

    _function, _shown = F.glu, ("_axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis


class Maxout(_Activation):
    """`functional.maxout` as a layer."""

    _function, _shown = F.maxout, ("_groups", "_axis")

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(name)
        self._groups, self._axis = groups, axis


class Softmax2D(_Activation):
    """Probabilities over the channels of [C, H, W] or [N, C, H, W]."""

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(f"Softmax2D takes an input with 3 or 4 axes, not {x.ndim}.")
        return F.softmax(x, -3)


class RReLU(_Activation):
    """`functional.rrelu` as a layer."""

    _shown = ("_lower", "_upper")

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(name)
        self._lower, self._upper = lower, upper

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)


class PReLU(_Activation):
    """A leaky ReLU that learns one slope, or one for each channel."""

    _shown = ("_num_parameters", "_data_format", "_init")

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_parameters, self._init = num_parameters, init
        self._weight_attr, self._data_format = weight_attr, data_format
        self._weight = self.create_parameter([num_parameters], weight_attr, default_initializer=Constant(init))

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)


SiLU = Silu
