"""Losses that look at only a few of very many classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.quirks import warn_unlike_1_8
from dualmode.fluid.seeding import own_stream
from dualmode.foundation import names
from dualmode.nn import functional as F
from dualmode.nn.param_attr import AttrLike, new_parameter
from dualmode.static.nn.common import declared_sizes

__all__ = ["hsigmoid", "nce", "sampled_softmax_with_cross_entropy"]


def _chances(sampler: str, classes: int, custom_dist: Sequence[float] | np.ndarray | None = None) -> Tensor:
    """The probability with which `sampler` draws each class."""
    if sampler == "uniform":
        return T.ones([classes], "float32") / classes
    if sampler == "log_uniform":
        weights = T.log1p(1 / T.arange(1, classes + 1, dtype="float32"))
        return weights / weights.sum()
    if sampler != "custom_dist" or custom_dist is None:
        raise ValueError(
            f"sampler must be 'uniform', 'log_uniform', or 'custom_dist' with a custom_dist, not {sampler!r}."
        )
    return T.to_tensor(np.asarray(custom_dist), "float32")


def _with_negatives(label: Tensor, chances: Tensor, count: int, seed: int) -> Tensor:
    """Each row's labels, then `count` classes drawn with replacement."""
    draws = own_stream(seed, lambda: T.rand([label.shape[0], count], "float32"))
    return T.concat([label.astype("int64"), T.searchsorted(T.cumsum(chances)[:-1], draws, right=True)], 1)


def sampled_softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    num_samples: int,
    num_true: int = 1,
    remove_accidental_hits: bool = True,
    use_customized_samples: bool = False,
    customized_samples: Any = None,
    customized_probabilities: Any = None,
    seed: int = 0,
) -> Tensor:
    """Cross entropy over the true classes and `num_samples` others, which are given or drawn log-uniformly."""
    if use_customized_samples:
        samples, expected = customized_samples, customized_probabilities
    else:
        warn_unlike_1_8("sampled softmax draws classes for each row, with replacement")
        chances = _chances("log_uniform", logits.shape[1])
        samples = _with_negatives(label, chances, num_samples, seed)
        expected = (chances[samples] * num_samples).astype(logits.dtype)
    scores = T.take_along_axis(logits, samples, 1, broadcast=False) - T.log(expected)
    true, others = scores[:, :num_true], scores[:, num_true:]
    if remove_accidental_hits:
        is_hit = (samples[:, num_true:, None] == samples[:, None, :num_true]).any(-1)
        others = T.where(is_hit, T.full_like(others, -1e20), others)
    return T.logsumexp(T.concat([true, others], 1), 1, keepdim=True) - true.mean(1, keepdim=True)


def contrastive_cost(
    input: Tensor,
    label: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sample_weight: Tensor | None,
    num_neg_samples: int | None,
    sampler: str,
    custom_dist: Sequence[float] | np.ndarray | None,
    seed: int,
    is_sparse: bool,
) -> Tensor:
    """`nce`, for parameters that exist."""
    count = 10 if num_neg_samples is None else num_neg_samples
    chances = _chances(sampler, weight.shape[0], custom_dist)
    samples = _with_negatives(label, chances, count, seed)
    logits = T.sum(F.embedding(samples, weight, sparse=is_sparse) * input.unsqueeze(1), -1)
    model = F.sigmoid(logits if bias is None else logits + bias.reshape([-1])[samples])
    noise = (chances[samples] * count).astype(input.dtype)
    cost = -T.log(T.concat([model[:, :-count], noise[:, -count:]], 1) / (model + noise)).sum(1, keepdim=True)
    return (cost if sample_weight is None else cost * sample_weight.reshape([-1, 1])) / (count + 1)


def nce(
    input: Tensor,
    label: Tensor,
    num_total_classes: int,
    sample_weight: Tensor | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Sequence[float] | np.ndarray | None = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Tensor:
    """Noise-contrastive estimation, with a new weight for each class."""
    stem = name or names.generate("nce")
    weight = new_parameter(stem, [num_total_classes, *declared_sizes(input, 1)], input.dtype, param_attr, False, None)
    bias = new_parameter(stem, [num_total_classes, 1], input.dtype, bias_attr, True, None)
    return contrastive_cost(
        input, label, weight, bias, sample_weight, num_neg_samples, sampler, custom_dist, seed, is_sparse
    )


def hsigmoid(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: str | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Tensor:
    """Hierarchical sigmoid, with a new weight for each inner node of a complete tree, or of a custom one."""
    if is_custom != (path_table is not None):
        raise ValueError("path_table and path_code go with is_custom=True, and only with it.")
    stem, nodes = name or names.generate("hierarchical_sigmoid"), num_classes if is_custom else num_classes - 1
    weight = new_parameter(stem, [nodes, *declared_sizes(input, 1)], input.dtype, param_attr, False, None)
    bias = new_parameter(stem, [nodes, 1], input.dtype, bias_attr, True, None)
    return F.hsigmoid_loss(input, label, num_classes, weight, bias, path_table, path_code, is_sparse)
