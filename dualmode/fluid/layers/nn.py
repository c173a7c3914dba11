"""Dense layers as functions. Each call makes new parameters, unless a ParamAttr names earlier ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.core.context import state, using
from dualmode.core.custom_gradient import with_gradient
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.gathering import without_unit_axis
from dualmode.fluid.layers.results import activate
from dualmode.fluid.quirks import warn_unlike_1_8
from dualmode.foundation import names
from dualmode.foundation.dtypes import DTypeLike
from dualmode.ir.graph import Role
from dualmode.nn import functional as F
from dualmode.nn.functional import early
from dualmode.nn.initializer import Constant
from dualmode.nn.param_attr import AttrLike, ParamAttr, new_parameter
from dualmode.static.nn import common
from dualmode.static.nn.common import instance_norm, spectral_norm

__all__ = [
    "add_position_encoding",
    "bilinear_tensor_product",
    "continuous_value_model",
    "data_norm",
    "embedding",
    "fc",
    "instance_norm",
    "prelu",
    "spectral_norm",
]


def fc(
    input: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: AttrLike | Sequence[AttrLike] = None,
    bias_attr: AttrLike = None,
    act: str | None = None,
    name: str | None = None,
    is_test: bool = False,
) -> Tensor:
    """A dense layer over all axes from `num_flatten_dims` on. Several inputs get a weight each, and are summed.

    Args:
        input: A variable, or a list of them.
        size: The number of outputs.
        num_flatten_dims: How many leading axes are kept.
        param_attr: How to make the weight, or a list with an entry for each input.
        bias_attr: How to make the bias. False leaves it out.
        act: The name of an activation to apply, such as "relu".
        name: What the parameters' names start with.
        is_test: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(fluid.Program(), fluid.Program()):
        ...     hidden = fluid.layers.fc(fluid.data("x", [2, 3, 4]), 10, act="relu")
        >>> hidden.shape
        [2, 10]
        >>> paddle.disable_static()
    """
    return activate(common.fc(input, size, num_flatten_dims, param_attr, bias_attr, None, name), act)


def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: AttrLike = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Rows of a new table. They replace the last axis of `input`, of size 1; `fluid.embedding` adds an axis."""
    return common.embedding(without_unit_axis(input), size, is_sparse, is_distributed, padding_idx, param_attr, dtype)


def prelu(x: Tensor, mode: str, param_attr: AttrLike = None, name: str | None = None) -> Tensor:
    """A leaky ReLU with learned slopes: one for "all", or one for each "channel" or "element"."""
    if mode != "channel":
        return common.prelu(x, mode, param_attr, name=name)
    shape = [1, *common.declared_sizes(x, 1), 1, 1]
    slopes = new_parameter(name or names.generate("prelu"), shape, x.dtype, param_attr, False, Constant(0.25))
    return F.prelu(x, slopes.reshape([-1]))


def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
) -> Tensor:
    """`x @ weight[i] @ y` for each of `size` new matrices."""
    return activate(common.bilinear_tensor_product(x, y, size, None, name, param_attr, bias_attr), act)


def add_position_encoding(input: Tensor, alpha: float, beta: float, name: str | None = None) -> Tensor:
    """`alpha * input` plus `beta` times the sines and cosines of each position, for [batch, length, width]."""
    return early.with_position_encoding(input, alpha, beta)


def data_norm(
    input: Tensor,
    act: str | None = None,
    epsilon: float = 1e-05,
    param_attr: Mapping[str, float] | AttrLike = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    slot_dim: int = -1,
    sync_stats: bool = False,
    summary_decay_rate: float = 0.9999999,
    enable_scale_and_shift: bool = False,
) -> Tensor:
    """Normalise the columns of a matrix by sums over earlier batches. Each training run adds its batch to the sums."""
    if slot_dim > 0:
        raise NotImplementedError("data_norm does not support slot_dim.")
    warn_unlike_1_8("training adds each batch to data_norm's sums, and no optimizer moves them")
    stem, shape = name or names.generate("data_norm"), common.declared_sizes(input, -1)
    starts = {"batch_size": 1e4, "batch_sum": 0.0, "batch_square": 1e4, "scale_w": 1.0, "bias": 0.0}
    starts |= param_attr if isinstance(param_attr, dict) else {}

    def parameter(key: str, suffix: str = "", trainable: bool = False) -> Tensor:
        attr = ParamAttr(f"{stem}.{key}{suffix}", Constant(starts[key]), trainable=trainable)
        return new_parameter(stem, shape, input.dtype, attr, False, None)

    sums = count, total, squares = parameter("batch_size"), parameter("batch_sum"), parameter("batch_square", "_sum")
    centred = input - total / count
    result = centred * T.sqrt(count / squares)
    if enable_scale_and_shift:
        result = result * parameter("scale_w", trainable=True) + parameter("bias", trainable=True)
    if state.layer is None or state.layer.training:
        with using(grad_enabled=False, role=Role.OPTIMIZE):  # the role keeps it out of a test clone
            batch = T.ones_like(input).sum(0), input.sum(0), (centred * centred + epsilon).sum(0)
            state.mode.commit(sums, [old * summary_decay_rate + new for old, new in zip(sums, batch, strict=True)])
    return activate(result, act)


def continuous_value_model(input: Tensor, cvm: Tensor, use_cvm: bool = True) -> Tensor:
    """Turn the first two columns, shows and clicks, into log counts, or drop them. Their "gradient" is `cvm`."""
    shows, clicks, rest = T.log1p(input[:, :1]), T.log1p(input[:, 1:2]), input[:, 2:]
    result = T.concat([shows, clicks - shows, rest] if use_cvm else [rest], 1)

    def pullback(gradients: Sequence[Any]) -> list[Tensor | None]:
        return [T.concat([cvm, gradients[0][:, 2 * use_cvm :]], 1)]

    return with_gradient([result], [input], pullback)[0]
