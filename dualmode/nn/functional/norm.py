"""Normalisation."""

from __future__ import annotations

from dualmode.core.aliasing import overwrite
from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints
from dualmode.nn.functional.distance import length
from dualmode.nn.functional.windows import is_channels_last
from dualmode.ops import normalization
from dualmode.ops.registry import Op
from dualmode.tensor.arithmetic import maximum
from dualmode.tensor.creation import ones_like, zeros_like

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "normalize", "rms_norm"]


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel: by the batch's statistics while training, which updates the running ones."""
    return apply(
        normalization.batch_norm,
        x,
        ones_like(running_mean) if weight is None else weight,
        zeros_like(running_mean) if bias is None else bias,
        running_mean,
        running_var,
        training=bool(training) if use_global_stats is None else not use_global_stats,
        momentum=momentum,
        epsilon=epsilon,
        channels_last=is_channels_last(data_format),
    )


def _normalized(op: Op, x: Tensor, weight: Tensor | None, bias: Tensor | None, **attrs: object) -> Tensor:
    return apply(op, x, *[part for part in (weight, bias) if part is not None], scaled=weight is not None, **attrs)


def layer_norm(
    x: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Tensor:
    """Zero mean and unit variance over the last axes, whose sizes are `normalized_shape`."""
    shape = sizes_attr(normalized_shape)
    return _normalized(normalization.layer_norm, x, weight, bias, shape=shape, epsilon=epsilon, centered=True)


def rms_norm(
    input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: float = 1e-5, name: str | None = None
) -> Tensor:
    """Unit mean square over the last axes, whose sizes are `normalized_shape`."""
    shape = sizes_attr(normalized_shape)
    return _normalized(normalization.layer_norm, input, weight, None, shape=shape, epsilon=eps, centered=False)


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-5,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zero mean and unit variance within each sample's groups of channels."""
    last = is_channels_last(data_format)
    return _normalized(
        normalization.group_norm, x, weight, bias, groups=num_groups, epsilon=epsilon, channels_last=last
    )


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-5,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zero mean and unit variance within each channel of each sample. As in Paddle, no running statistics are kept."""
    if not use_input_stats:
        raise NotImplementedError("instance_norm always uses the input's statistics. For given ones, use batch_norm.")
    last = is_channels_last(data_format)
    return _normalized(normalization.group_norm, x, weight, bias, groups=None, epsilon=eps, channels_last=last)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`x / (k + alpha * m) ** beta`, where `m` is the mean square over `size` neighbouring channels."""
    if x.ndim < 3 or size < 1:
        raise ValueError(f"local_response_norm needs 3 or more axes and a positive size, not {x.ndim} and {size}.")
    last = is_channels_last(data_format)
    return apply(normalization.local_response_norm, x, size=size, alpha=alpha, beta=beta, k=k, channels_last=last)


def normalize(
    x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x` over its `p`-norm along `axis`, or over `epsilon` if that is larger."""
    result = x / maximum(length(x, p, axis, keepdim=True), epsilon)
    return result if out is None else overwrite(out, result)
