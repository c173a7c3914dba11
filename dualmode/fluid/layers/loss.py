"""Losses. Most keep a last axis of 1, and are not averaged."""

from __future__ import annotations

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import at_least_1d
from dualmode.fluid.layers.shaping import flatten
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.functional import log_loss, softmax_with_cross_entropy, square_error_cost

__all__ = [
    "bpr_loss",
    "cross_entropy",
    "dice_loss",
    "huber_loss",
    "kldiv_loss",
    "label_smooth",
    "log_loss",
    "margin_rank_loss",
    "mse_loss",
    "npair_loss",
    "rank_loss",
    "sigmoid_cross_entropy_with_logits",
    "sigmoid_focal_loss",
    "smooth_l1",
    "softmax_with_cross_entropy",
    "square_error_cost",
]


def cross_entropy(input: Tensor, label: Tensor, soft_label: bool = False, ignore_index: int = -100) -> Tensor:
    """Minus the logarithm of the label's probability. `input` holds probabilities, and is not normalised.

    Args:
        input: Probabilities, with the classes on the last axis.
        label: Class indices, with or without a last axis of size 1.
        soft_label: Whether `label` holds a probability for each class instead.
        ignore_index: A class index whose loss is 0.

    Returns:
        The loss of each sample. Nothing is averaged.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> loss = fluid.layers.cross_entropy(paddle.to_tensor([[0.5, 0.5]]), paddle.to_tensor([[1]]))
        >>> loss.shape, round(loss.item(), 3)
        ([1, 1], 0.693)
    """
    if soft_label:
        return -T.sum(label * T.log(T.where(label == 0, T.ones_like(input), input)), -1, keepdim=True)
    is_flat = label._value.aval.ndim < input._value.aval.ndim
    label = label.unsqueeze(-1) if is_flat else label
    is_ignored = label == ignore_index
    chosen = T.take_along_axis(input, T.where(is_ignored, T.zeros_like(label), label), -1, broadcast=False)
    loss = -T.log(T.where(is_ignored, T.ones_like(chosen), chosen))
    return loss.squeeze(-1) if is_flat else loss


def sigmoid_cross_entropy_with_logits(
    x: Tensor, label: Tensor, ignore_index: int = -100, name: str | None = None, normalize: bool = False
) -> Tensor:
    """The binary cross entropy of each logit. `normalize` divides by the number of labels that are not ignored."""
    is_counted = label != ignore_index
    loss = F.binary_cross_entropy_with_logits(x, label, reduction="none")
    loss = T.where(is_counted, loss, T.zeros_like(loss))
    return loss / T.clip(is_counted.astype(x.dtype).sum(), min=1e-5) if normalize else loss


def mse_loss(input: Tensor, label: Tensor) -> Tensor:
    """The mean squared difference."""
    return at_least_1d(T.mean(square_error_cost(input, label)))


def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    """Half the squared difference up to `delta`, and linear from there on."""
    distance = T.abs(label - input)
    return T.where(distance <= delta, 0.5 * distance * distance, delta * (distance - 0.5 * delta))


def smooth_l1(
    x: Tensor,
    y: Tensor,
    inside_weight: Tensor | None = None,
    outside_weight: Tensor | None = None,
    sigma: float | None = None,
) -> Tensor:
    """The sum over each row of a loss that is quadratic up to `1 / sigma ** 2`, and linear from there on."""
    sharpness = 1.0 if sigma is None else sigma**2
    difference = x - y if inside_weight is None else (x - y) * inside_weight
    loss = huber_loss(difference, T.zeros_like(difference), 1 / sharpness) * sharpness
    return T.sum(flatten(loss if outside_weight is None else loss * outside_weight), 1, keepdim=True)


def kldiv_loss(x: Tensor, target: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """`target * (log(target) - x)`, reduced by "mean", "batchmean", "sum" or "none"."""
    return at_least_1d(F.kl_div(x, target, reduction))


def bpr_loss(input: Tensor, label: Tensor, name: str | None = None) -> Tensor:
    """The mean of `-log(sigmoid(true score - other score))` over the other classes."""
    terms = F.softplus(input - T.take_along_axis(input, label, -1, broadcast=False))
    is_other = (T.arange(input.shape[-1], dtype=label.dtype) != label).astype(input.dtype)
    return T.sum(terms * is_other, -1, keepdim=True) / (input.shape[-1] - 1)


def rank_loss(label: Tensor, left: Tensor, right: Tensor, name: str | None = None) -> Tensor:
    """RankNet's loss, where `label` is the probability that `left` ranks higher."""
    return F.softplus(left - right) - label * (left - right)


def margin_rank_loss(
    label: Tensor, left: Tensor, right: Tensor, margin: float = 0.1, name: str | None = None
) -> Tensor:
    """`max(0, margin - label * (left - right))`, for labels of 1 or -1."""
    return F.relu(margin - label * (left - right))


def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None) -> Tensor:
    """One minus the overlap of probabilities and labels, averaged over the batch."""
    return at_least_1d(F.dice_loss(input, label, epsilon))


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """The N-pair loss of metric learning."""
    return at_least_1d(F.npair_loss(anchor, positive, labels, l2_reg))


def sigmoid_focal_loss(x: Tensor, label: Tensor, fg_num: Tensor, gamma: float = 2.0, alpha: float = 0.25) -> Tensor:
    """The focal loss of each logit, divided by `fg_num`. Classes count from 1; 0 is background and -1 is ignored."""
    targets = (label == T.arange(1, x.shape[1] + 1, dtype=label.dtype)).astype(x.dtype)
    loss = F.sigmoid_focal_loss(x, targets, None, alpha, gamma, "none")
    return loss * (label != -1).astype(x.dtype) / T.clip(fg_num.astype(x.dtype), min=1.0)


def label_smooth(
    label: Tensor,
    prior_dist: Tensor | None = None,
    epsilon: float = 0.1,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """Move a share `epsilon` of each one-hot row to `prior_dist`, or evenly to all classes."""
    return F.label_smooth(label, prior_dist, epsilon)
