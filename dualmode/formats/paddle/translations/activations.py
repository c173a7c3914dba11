"""Activations, and other functions of one tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.program import Release
from dualmode.formats.paddle.table import translates
from dualmode.nn import functional as F
from dualmode.nn.functional import early


def _plain(names: str, function: Callable[[Tensor], Tensor]) -> None:
    @translates(names)
    def translation(x: Tensor) -> Tensor:
        return function(x)


for _name in (
    *("abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "bitwise_not", "ceil", "cos", "cosh", "digamma", "erf"),
    *("exp", "expm1", "floor", "lgamma", "log", "log10", "log1p", "log2", "logical_not", "reciprocal"),
    *("rsqrt", "sign", "sin", "sinh", "sqrt", "square", "tan", "tanh", "trunc"),
):
    _plain(_name, getattr(T, _name))
for _name in ("isnan", "isinf", "isfinite"):
    _plain(f"pir:{_name} old:{_name}_v2", getattr(T, _name))
for _name in ("relu", "sigmoid", "silu", "softsign"):
    _plain(_name, getattr(F, _name))
_plain("logsigmoid", F.log_sigmoid)
_plain("tanh_shrink", F.tanhshrink)


@translates("round")
def round_(x: Tensor, release: Release, decimals: int = 0) -> Tensor:
    if release >= (3, 1):
        return T.round(x, decimals)
    if release < (2, 0):
        return early.rounded_in_packets(x)
    step = 10.0 ** abs(decimals)
    if decimals < 0:
        return early.rounded_away(x / step) * step
    return early.rounded_away(x * step) / step if decimals else early.rounded_away(x)


@translates("erfinv")
def erfinv(x: Tensor) -> Tensor:
    return T.erfinv(T.clip(x, -1, 1))


@translates("relu6")
def relu6(x: Tensor, threshold: float = 6.0) -> Tensor:
    return F.relu6(x) if threshold == 6 else F.hardtanh(x, 0.0, threshold)


@translates("old:brelu pir:hardtanh")
def hardtanh(x: Tensor, t_min: float = 0.0, t_max: float = 24.0) -> Tensor:
    return F.hardtanh(x, t_min, t_max)


@translates("leaky_relu", renamed="alpha:negative_slope")
def leaky_relu(x: Tensor, release: Release, negative_slope: float = 0.02) -> Tensor:
    return (early if release < (2, 0) else F).leaky_relu(x, negative_slope)


@translates("prelu", "x:X alpha:Alpha")
def prelu(x: Tensor, alpha: Tensor, mode: Literal["all", "channel", "element"], data_format: str = "NCHW") -> Tensor:
    if mode == "element":
        return T.where(x > 0, x, x * alpha)
    return F.prelu(x, alpha.flatten(), "NCHW" if data_format[1] == "C" else "NHWC")


@translates("elu")
def elu(x: Tensor, release: Release, alpha: float = 1.0) -> Tensor:
    return (early if release < (2, 0) else F).elu(x, alpha)


@translates("celu")
def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return F.celu(x, alpha)


@translates("selu")
def selu(x: Tensor, scale: float, alpha: float) -> Tensor:
    return F.selu(x, scale, alpha)


@translates("gelu")
def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    return F.gelu(x, approximate)


@translates("swish")
def swish(x: Tensor, beta: float = 1.0) -> Tensor:
    return F.silu(x) if beta == 1 else x * F.sigmoid(x * beta)


@translates("mish", renamed="lambda:threshold")
def mish(x: Tensor, release: Release, threshold: float = 20.0) -> Tensor:
    return early.mish(x, threshold) if release < (2, 0) else x * T.tanh(F.softplus(x, 1.0, threshold))


@translates("old:hard_swish pir:hardswish")
def hardswish(x: Tensor, release: Release, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> Tensor:
    if release >= (2, 6) or (threshold, scale, offset) == (6, 6, 3):  # later kernels do not read the attributes
        return F.hardswish(x)
    return x * T.clip(x + offset, 0, threshold) / scale


@translates("old:hard_sigmoid pir:hardsigmoid")
def hardsigmoid(x: Tensor, slope: float = 0.2, offset: float = 0.5) -> Tensor:
    return F.hardsigmoid(x, slope, offset)


@translates("old:hard_shrink pir:hardshrink")
def hardshrink(x: Tensor, release: Release, threshold: float = 0.5) -> Tensor:
    return (early if release < (3, 1) else F).hardshrink(x, threshold)


@translates("softshrink", renamed="lambda:threshold")
def softshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    return F.softshrink(x, threshold)


@translates("softplus")
def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return F.softplus(x, beta, threshold)


@translates("thresholded_relu")
def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return F.thresholded_relu(x, threshold, value)


@translates("stanh")
def stanh(x: Tensor, scale_a: float, scale_b: float) -> Tensor:
    return T.stanh(x, scale_a, scale_b)


@translates("maxout")
def maxout(x: Tensor, groups: int, axis: int = 1) -> Tensor:
    return F.maxout(x, groups, axis)


@translates("softmax", ignored="data_format")
def softmax(x: Tensor, axis: int = -1) -> Tensor:
    return F.softmax(x, axis)


@translates("log_softmax")
def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """Paddle's kernel gives no class less than 64 below the likeliest, but passes its gradient as if it did."""
    exact = F.log_softmax(x, axis)
    floor, finite = T.max(exact.detach(), axis, keepdim=True) - 64, T.where(T.isinf(exact), 0, exact)
    return T.where(exact < floor, floor + (finite - finite.detach()), exact)
