"""Activation functions."""

from __future__ import annotations

import functools
from collections.abc import Callable

from dualmode.core.aliasing import overwrite
from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, floating, operand
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.functional.windows import is_channels_last
from dualmode.ops import activations
from dualmode.tensor.selection import where
from dualmode.tensor.unary import sigmoid, tanh

__all__ = [
    "celu",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_sigmoid",
    "log_softmax",
    "logsigmoid",
    "maxout",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softmax_",
    "softplus",
    "softshrink",
    "softsign",
    "swiglu",
    "swish",
    "tanh",
    "tanh_",
    "tanhshrink",
    "thresholded_relu",
    "thresholded_relu_",
]


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`max(x, 0)`.

    Args:
        x: A tensor of any shape.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.functional.relu(paddle.to_tensor([-1.5, 0.0, 2.0])).tolist()
        [0.0, 0.0, 2.0]
    """
    return apply(activations.relu, x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x`, times `negative_slope` where it is negative."""
    return apply(activations.leaky_relu, x, slope=negative_slope)


def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function of `x`, or its tanh approximation."""
    if approximate not in (False, True, "none", "tanh"):
        raise ValueError(f"approximate must be a bool, 'none' or 'tanh', not {approximate!r}.")
    return apply(activations.gelu, x, approximate=approximate in (True, "tanh"))


def softmax(x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Probabilities along `axis`, computed in `dtype` if one is given.

    Args:
        x: The logits.
        axis: The axis along which the result sums to 1.
        dtype: What `x` is cast to first.

    Examples:
        >>> import dualmode as paddle
        >>> logits = paddle.to_tensor([[3.0, 3.0], [0.0, float("-inf")]])
        >>> paddle.nn.functional.softmax(logits).tolist()
        [[0.5, 0.5], [1.0, 0.0]]
    """
    return apply(activations.softmax, x if dtype is None else x.astype(dtype), axis=axis)


def log_softmax(x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return apply(activations.log_softmax, x if dtype is None else x.astype(dtype), axis=axis)


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x`, held between `min` and `max`."""
    return apply(activations.hardtanh, x, low=float(min), high=float(max))


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x`, held between 0 and 6."""
    return hardtanh(x, 0, 6)


def hardsigmoid(x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None) -> Tensor:
    """`slope * x + offset`, held between 0 and 1."""
    return hardtanh(x * slope + offset, 0, 1)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * relu6(x + 3) / 6`."""
    return apply(activations.hardswish, x)


def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`."""
    return overwrite(x, silu(snapshot(x))) if inplace else apply(activations.silu, x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """Another name for `silu`."""
    return silu(x)


def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` exceeds `threshold`."""
    return apply(activations.softplus, floating(x), beta=float(beta), threshold=float(threshold))


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of `sigmoid`, without its underflow."""
    return apply(activations.softplus, floating(x), beta=-1.0, threshold=None)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return x * tanh(softplus(x))


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """`x / (1 + |x|)`."""
    return x / (1 + x.abs())


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return apply(activations.elu, x, alpha=float(alpha))


def selu(
    x: Tensor, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str | None = None
) -> Tensor:
    """`scale * elu(x, alpha)`. The defaults preserve zero mean and unit variance."""
    if scale <= 1 or alpha < 0:
        raise ValueError(f"selu needs scale > 1 and alpha >= 0, not {scale} and {alpha}.")
    return scale * elu(x, alpha)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise ZeroDivisionError("celu divides by alpha, so it cannot be 0.")
    positive = relu(x)
    return positive + alpha * ((x - positive) / alpha).expm1()


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`leaky_relu` with learned slopes: one, or one for each channel."""
    return apply(activations.prelu, x, weight, channels_last=is_channels_last(data_format))


def rrelu(
    x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True, name: str | None = None
) -> Tensor:
    """`leaky_relu` with slopes drawn from [lower, upper] while training, and their mean otherwise."""
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"rrelu needs 0 <= lower <= upper <= 1, not {lower} and {upper}.")
    if not training:
        return leaky_relu(x, (lower + upper) / 2)
    return apply(activations.rrelu, x, lower=lower, upper=upper, training=True)


def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> Tensor:
    """`x` where it exceeds `threshold`, and `value` elsewhere."""
    return where(x <= threshold, value, x)


def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x`, or 0 where its magnitude is below `threshold`."""
    return where(x.abs() < threshold, 0, x)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved towards 0 by at most `threshold`."""
    if threshold < 0:
        raise ValueError(f"threshold cannot be negative, but it is {threshold}.")
    return relu(x - threshold) - relu(-x - threshold)


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """`x - tanh(x)`."""
    return x - tanh(x)


def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The first half along `axis`, times the sigmoid of the second."""
    return apply(activations.glu, x, axis=axis, swish=False)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, the two are the halves of the last axis."""
    return apply(activations.glu, x, axis=-1, swish=True) if y is None else silu(x) * y


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of every `groups` neighbouring channels."""
    return apply(activations.maxout, x, groups=groups, axis=axis)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """A differentiable sample of the classes with logits `x`. A `hard` one is one-hot, with the soft gradient."""
    if is_fixed(temperature) and temperature <= 0:
        raise ValueError(f"temperature must be positive, not {temperature}.")
    return apply(activations.gumbel_softmax, x, operand(temperature, dtype_of(x)), hard=bool(hard), axis=axis)


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function_`, which unlike those of `tensor.binding.in_place` is no method of Tensor."""

    @functools.wraps(function)
    def write(x: Tensor, *args: object, **kwargs: object) -> Tensor:
        return overwrite(x, cast_to(function(snapshot(x), *args, **kwargs), dtype_of(x)))

    write.__name__ = write.__qualname__ = f"{function.__name__}_"
    write.__doc__ = f"`{function.__name__}`, in place."
    return write


elu_ = _in_place(elu)
hardtanh_ = _in_place(hardtanh)
leaky_relu_ = _in_place(leaky_relu)
relu_ = _in_place(relu)
softmax_ = _in_place(softmax)
tanh_ = _in_place(tanh)
thresholded_relu_ = _in_place(thresholded_relu)
logsigmoid = log_sigmoid
