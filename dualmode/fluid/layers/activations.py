"""Functions of one element, with the argument names and defaults of Paddle 1.8."""

from __future__ import annotations

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activate, written
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import legacy
from dualmode.nn import functional as F
from dualmode.nn.functional import early, gelu, relu, sigmoid, softplus, softsign
from dualmode.nn.functional import log_sigmoid as logsigmoid
from dualmode.nn.functional import tanhshrink as tanh_shrink
from dualmode.tensor import (
    abs,
    acos,
    asin,
    atan,
    ceil,
    cos,
    erf,
    exp,
    floor,
    log,
    reciprocal,
    rsqrt,
    sign,
    sin,
    sqrt,
    square,
    stanh,
    tanh,
)

__all__ = [
    "abs",
    "acos",
    "asin",
    "atan",
    "brelu",
    "ceil",
    "clamp",
    "clip",
    "cos",
    "elu",
    "erf",
    "exp",
    "floor",
    "gelu",
    "hard_shrink",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "log",
    "log1p",
    "log_softmax",
    "logsigmoid",
    "maxout",
    "mish",
    "pow",
    "reciprocal",
    "relu",
    "relu6",
    "round",
    "rsqrt",
    "scale",
    "selu",
    "sigmoid",
    "sign",
    "sin",
    "soft_relu",
    "softmax",
    "softplus",
    "softshrink",
    "softsign",
    "sqrt",
    "square",
    "stanh",
    "swish",
    "tanh",
    "tanh_shrink",
    "thresholded_relu",
]


def softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None, axis: int = -1) -> Tensor:
    """Probabilities along `axis`.

    Args:
        input: The scores.
        use_cudnn: Ignored.
        name: Ignored.
        axis: The axis whose entries add up to 1 afterwards.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.softmax(paddle.to_tensor([[3.0, 3.0]])).tolist()
        [[0.5, 0.5]]
    """
    return F.softmax(input, axis)


def log_softmax(input: Tensor, axis: int | None = None, dtype: str | None = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return F.log_softmax(input, -1 if axis is None else axis, dtype)


def log1p(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`log(1 + x)`."""
    return written(T.log1p(x), out)


def pow(x: Tensor, factor: float | Tensor = 1.0, name: str | None = None) -> Tensor:
    """`x ** factor`, in the dtype of `x`."""
    return T.pow(x, factor).astype(x.dtype)


def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`scale * x + bias`, or `scale * (x + bias)`."""
    return activate(T.scale(x, scale, bias, bias_after_scale), act)


def clip(x: Tensor, min: float, max: float, name: str | None = None) -> Tensor:
    """Keep each element between `min` and `max`."""
    return T.clip(x, min, max)


def clamp(
    input: Tensor,
    min: float | None = None,
    max: float | None = None,
    output: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`clip`, with either bound optional."""
    return written(T.clip(input, min, max), output)


def brelu(x: Tensor, t_min: float = 0.0, t_max: float = 24.0, name: str | None = None) -> Tensor:
    """Keep each element between `t_min` and `t_max`."""
    return F.hardtanh(x, t_min, t_max)


def relu6(x: Tensor, threshold: float = 6.0, name: str | None = None) -> Tensor:
    """Keep each element between 0 and `threshold`."""
    return F.hardtanh(x, 0.0, threshold)


def round(x: Tensor, decimals: int = 0, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The nearest number. A tie goes to the even side, or under `--paddle 1.8` where 1.8 sends it."""
    return written(early.rounded_in_packets(x) if legacy.is_on and not decimals else T.round(x, decimals), out)


def leaky_relu(x: Tensor, alpha: float = 0.02, name: str | None = None) -> Tensor:
    """`x`, times `alpha` where it is negative."""
    return (early if legacy.is_on else F).leaky_relu(x, alpha)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x`, or `alpha * (exp(x) - 1)` where it is negative."""
    return (early if legacy.is_on else F).elu(x, alpha)


def selu(x: Tensor, scale: float | None = None, alpha: float | None = None, name: str | None = None) -> Tensor:
    """`scale * elu(x, alpha)`, by default with the constants that keep the variance."""
    return F.selu(x, 1.0507009873554805 if scale is None else scale, 1.6732632423543772 if alpha is None else alpha)


def swish(x: Tensor, beta: float = 1.0, name: str | None = None) -> Tensor:
    """`x * sigmoid(beta * x)`."""
    return F.silu(x) if beta == 1 or as_in_1_8("swish ignores beta") else x * F.sigmoid(beta * x)


def hard_sigmoid(x: Tensor, slope: float = 0.2, offset: float = 0.5, name: str | None = None) -> Tensor:
    """`slope * x + offset`, kept between 0 and 1."""
    return F.hardsigmoid(x, slope, offset)


def hard_swish(
    x: Tensor, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0, name: str | None = None
) -> Tensor:
    """`x * relu6(x + offset, threshold) / scale`."""
    return x * relu6(x + offset, threshold) / scale


def mish(x: Tensor, threshold: float = 20, name: str | None = None) -> Tensor:
    """`x * tanh(softplus(x))`. Above `threshold`, softplus is `x` itself."""
    if legacy.is_on:
        return early.mish(x, threshold)
    return x * T.tanh(F.softplus(x, threshold=threshold if threshold > 0 else 20))


def soft_relu(x: Tensor, threshold: float = 40.0, name: str | None = None) -> Tensor:
    """`softplus` of `x`, clipped to within `threshold` of 0."""
    return F.softplus(F.hardtanh(x, -threshold, threshold))


def softshrink(x: Tensor, alpha: float | None = None) -> Tensor:
    """Move each element towards 0 by `alpha`, by default 0.5."""
    return F.softshrink(x, 0.5 if alpha is None else alpha)


def hard_shrink(x: Tensor, threshold: float | None = None) -> Tensor:
    """Zero the elements within `threshold` of 0, by default 0.5."""
    return (early if legacy.is_on else F).hardshrink(x, 0.5 if threshold is None else threshold)


def thresholded_relu(x: Tensor, threshold: float | None = None) -> Tensor:
    """Zero the elements up to `threshold`, by default 1."""
    return F.thresholded_relu(x, 1.0 if threshold is None else threshold)


def maxout(x: Tensor, groups: int, name: str | None = None, axis: int = 1) -> Tensor:
    """The largest of every `groups` adjacent channels."""
    return F.maxout(x, groups, axis)
