"""Losses of classes, probabilities and quantities."""

from __future__ import annotations

import math
from typing import Any

from dualmode.core.dispatch import apply
from dualmode.core.operands import cast_to, dtype_of, operand
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import is_inexact
from dualmode.nn.functional.activation import log_sigmoid, log_softmax, sigmoid, softmax
from dualmode.nn.functional.common import one_hot
from dualmode.ops import losses, transducer
from dualmode.tensor.arithmetic import maximum
from dualmode.tensor.creation import ones_like, zeros_like
from dualmode.tensor.selection import where

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "ctc_loss",
    "dice_loss",
    "gaussian_nll_loss",
    "kl_div",
    "l1_loss",
    "log_loss",
    "mse_loss",
    "nll_loss",
    "poisson_nll_loss",
    "rnnt_loss",
    "sigmoid_focal_loss",
    "smooth_l1_loss",
    "softmax_with_cross_entropy",
    "square_error_cost",
]


def checked_reduction(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    return reduction


def reduced(loss: Tensor, reduction: str, weight: Tensor | None = None) -> Tensor:
    loss = loss if weight is None else loss * weight
    return loss if checked_reduction(reduction) == "none" else loss.mean() if reduction == "mean" else loss.sum()


def _weighted(loss: Tensor, shares: Tensor, reduction: str) -> Tensor:
    """Here the mean is over the total of `shares`, not over the number of elements."""
    if reduction != "mean":
        return reduced(loss, reduction, shares)
    total = shares.sum()
    return (loss * shares).sum() / where(total == 0, 1, total)


def _spread(weight: Tensor, scores: Tensor, axis: int) -> Tensor:
    """The weights of the classes in the shape of `scores`."""
    classes = scores.shape[axis]
    if weight.ndim != 1 or (is_fixed(classes, weight.shape[0]) and weight.shape[0] != classes):
        raise ValueError(f"weight must hold one number for each of the {classes} classes, but it is {weight.shape}.")
    shape = [1] * scores.ndim
    shape[axis] = classes
    return cast_to(weight, dtype_of(scores)).reshape(shape) + zeros_like(scores)


def _negative_pick(
    scores: Tensor, label: Tensor, axis: int, ignore_index: int, mean: bool = False, **attrs: bool
) -> Tensor:
    return apply(losses.negative_pick, scores, label, axis=axis, ignore_index=ignore_index, mean=mean, **attrs)


def _hard_loss(
    scores: Tensor,
    label: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    axis: int,
    count_ignored: bool = False,
) -> Tensor:
    if weight is None and reduction == "mean":
        return _negative_pick(scores, label, axis, ignore_index, mean=True, count_ignored=count_ignored)
    loss = _negative_pick(scores, label, axis, ignore_index)
    if weight is None:
        return reduced(loss, reduction)
    return _weighted(loss, -_negative_pick(_spread(weight, scores, axis), label, axis, ignore_index), reduction)


def _require_same_shape(input: Tensor, label: Tensor) -> None:
    """Labels of [N] against an input of [N, 1] would broadcast to a plausible but wrong loss."""
    sizes = zip(label.shape, input.shape, strict=True)
    if label.ndim != input.ndim or any(is_fixed(a, b) and a != b for a, b in sizes):
        raise ValueError(f"The labels must have the input's shape, {input.shape}, not {label.shape}.")


def _soft_loss(scores: Tensor, label: Tensor, axis: int) -> Tensor:
    _require_same_shape(scores, label)
    # A class that is masked out by -inf costs nothing while its label is 0.
    return -(where((label == 0) & (scores == -math.inf), 0, scores) * label).sum(axis, keepdim=True)


def _log_or_floor(p: Tensor) -> Tensor:
    """The logarithm, with Paddle's -1e20 and no gradient at 0."""
    return where(p == 0, -1e20, where(p == 0, 1, p).log())


def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Cross-entropy against class ids, or against probabilities if `soft_label`.

    The input holds logits, or probabilities without `use_softmax`. `weight` has one number for each class.
    As in Paddle, labels equal to a negative `ignore_index` cost nothing but still count in an unweighted mean.

    Args:
        input: Scores, with the classes along `axis`.
        label: Ids, for which `axis` is absent or of size 1. Soft labels have the shape of `input`.
        weight: With it, the mean is over the total weight of the labels.
        ignore_index: An id that costs nothing.
        reduction: "mean", "sum", or "none" for a loss for each label.
        soft_label: The labels are probabilities.
        axis: The axis of the classes.
        use_softmax: The scores are logits.
        label_smoothing: The share of each label that is spread evenly over all classes.

    Examples:
        >>> import dualmode as paddle
        >>> logits, labels = paddle.zeros([2, 4]), paddle.to_tensor([3, 0])
        >>> round(paddle.nn.functional.cross_entropy(logits, labels).item(), 4)  # log(4)
        1.3863
    """
    count_ignored = weight is None and bool(ignore_index < 0)
    scores = log_softmax(input, axis) if use_softmax else _log_or_floor(input)
    if not soft_label and not label_smoothing:
        return _hard_loss(scores, label, weight, ignore_index, reduction, axis, count_ignored)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {label_smoothing}.")
    weights = None if weight is None else _spread(weight, scores, axis)
    if label_smoothing and not is_inexact(dtype_of(label)) and not (soft_label and label.ndim == scores.ndim):
        ids = label if label.ndim == scores.ndim else label.unsqueeze(axis)

        def expected(values: Tensor) -> Tensor:
            picked = -_negative_pick(values, ids, axis, ignore_index)
            return (1 - label_smoothing) * picked + label_smoothing * values.mean(axis, keepdim=True)

        shares = where(ids == ignore_index, 0, expected(ones_like(scores) if weights is None else weights))
        loss = -expected(scores)
        return reduced(loss, reduction, shares) if count_ignored else _weighted(loss, shares, reduction)
    label = cast_to(label, dtype_of(scores))
    if label_smoothing:
        label = (1 - label_smoothing) * label + label_smoothing / scores.shape[axis]
    loss = _soft_loss(scores, label, axis)
    if weights is None:
        return reduced(loss, reduction)
    return _weighted(loss, (weights * label).sum(axis, keepdim=True), reduction)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """`cross_entropy` of each sample, with size 1 along `axis`. It is always numerically stable."""
    label = label if label.ndim == logits.ndim else label.unsqueeze(axis)
    loss = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis)
    return (loss, softmax(logits, axis)) if return_softmax else loss


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability of each label. The classes are on axis 1."""
    label = label.squeeze(1) if label.ndim == input.ndim else label
    return _hard_loss(input, label, weight, ignore_index, reduction, 1)


def binary_cross_entropy(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Cross-entropy of the probabilities of independent events. Each logarithm is at least -100."""
    return reduced(apply(losses.binary_cross_entropy, input, label), reduction, weight)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`, without its underflow. `pos_weight` scales the positive term."""
    _require_same_shape(logit, label)
    positive = label if pos_weight is None else label * pos_weight
    return reduced(-positive * log_sigmoid(logit) - (1 - label) * log_sigmoid(-logit), reduction, weight)


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy_with_logits` that counts easy cases less, and positive ones by `alpha`."""
    if normalizer is not None and normalizer.ndim > 1:
        raise ValueError(f"normalizer must be a single number, but its shape is {normalizer.shape}.")
    loss = binary_cross_entropy_with_logits(logit, label, reduction="none")
    missed = label * sigmoid(-logit) + (1 - label) * sigmoid(logit)
    focus = where(missed == 0, 0.0**gamma, where(missed == 0, 1, missed) ** gamma)  # a root is infinitely steep at 0
    loss = (alpha * label + (1 - alpha) * (1 - label)) * focus * loss
    return reduced(loss if normalizer is None else loss / normalizer, reduction)


def log_loss(input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None) -> Tensor:
    """Binary cross-entropy of each element, with `epsilon` added inside both logarithms.

    Args:
        input: Predicted probabilities.
        label: Zeros and ones, as floats in the shape of `input`.
        epsilon: Keeps the loss finite at probabilities of 0 and 1.

    Examples:
        >>> import dualmode as paddle
        >>> loss = paddle.nn.functional.log_loss(paddle.to_tensor([0.5, 0.0]), paddle.ones([2]))
        >>> [round(each, 2) for each in loss.tolist()]
        [0.69, 9.21]
    """
    _require_same_shape(input, label)
    return -label * (input + epsilon).log() - (1 - label) * (1 - input + epsilon).log()


def kl_div(
    input: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False, name: str | None = None
) -> Tensor:
    """`label * (log(label) - input)`. The reduction 'batchmean' divides the sum by the first size."""
    if log_target:
        loss = label.exp() * (label - input)
    else:
        loss = label * where(label <= 0, 0, where(label <= 0, 1, label).log() - input)
    if reduction == "batchmean":
        return loss.sum() / input.shape[0] if input.ndim else loss
    return reduced(loss, reduction)


def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None) -> Tensor:
    """One minus the overlap of the probabilities [N, ..., classes] with the ids [N, ..., 1], averaged over N."""
    wanted, axes = one_hot(label.squeeze(-1), input.shape[-1]).astype(input.dtype), list(range(1, input.ndim))
    return (1 - 2 * (input * wanted).sum(axes) / (input.sum(axes) + wanted.sum(axes) + epsilon)).mean()


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification of logits [time, batch, classes].

    The mean first divides each loss by its label's length. `norm_by_times` divides only the gradient, by the input's
    length. Labels too long to be aligned cost 0, so no loss is infinite, whatever `zero_infinity` is.
    """
    steps, lengths = operand(input_lengths).flatten(), operand(label_lengths).flatten()
    loss = apply(losses.ctc, log_probs, labels, steps, lengths, blank=blank, per_step_gradient=bool(norm_by_times))
    return reduced(loss / maximum(lengths, 1).astype(loss.dtype) if reduction == "mean" else loss, reduction)


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer loss of log-probabilities [batch, time, labels + 1, classes].

    `fastemit_lambda` enlarges the gradient of emitting labels, which makes a model emit them sooner.
    """
    lengths = operand(input_lengths), operand(label_lengths)
    return reduced(
        apply(transducer.transducer, input, label, *lengths, blank=blank, emit_boost=float(fastemit_lambda)), reduction
    )


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """The squared difference of each element."""
    return (input - label).square()


def mse_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The squared difference."""
    return reduced(square_error_cost(input, label), reduction)


def l1_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The absolute difference."""
    return reduced((input - label).abs(), reduction)


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Half the squared difference up to `delta`, and linear beyond. Without `is_huber`, that over `delta`."""
    _require_same_shape(input, label)
    difference = input - label
    gap = difference.abs()
    loss = where(gap <= delta, 0.5 * difference.square(), delta * (gap - 0.5 * delta))
    return reduced(loss if is_huber else loss / delta if delta else gap, reduction)


def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-likelihood of counts under Poisson rates. `full` adds Stirling's estimate of `log(label!)`."""
    if epsilon <= 0:
        raise ValueError(f"epsilon must be positive, not {epsilon}.")
    loss = input.exp() - label * input if log_input else input - label * (input + epsilon).log()
    if full:
        count = maximum(label, 1)
        loss = loss + where(label > 1, count * count.log() - count + 0.5 * (2 * math.pi * count).log(), 0)
    return reduced(loss, reduction)


def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-likelihood of `label` under normal distributions. A variance below `epsilon` counts as that."""
    variance = maximum(variance.unsqueeze(-1) if variance.ndim == input.ndim - 1 else variance, epsilon)
    loss = 0.5 * (variance.log() + (input - label).square() / variance)
    return reduced(loss + 0.5 * math.log(2 * math.pi) if full else loss, reduction)
