"""Losses that avoid one softmax over very many classes."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.tensor import Tensor
from dualmode.nn.functional.activation import log_sigmoid, log_softmax
from dualmode.nn.functional.common import embedding, linear
from dualmode.nn.functional.loss import nll_loss
from dualmode.tensor import arange, concat, isin, numel, rand, searchsorted, where

__all__ = ["adaptive_log_softmax_with_loss", "class_center_sample", "hsigmoid_loss"]


def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The logistic losses of the choices that lead down a binary tree to each label, added up, as [N, 1].

    By default the tree is complete. Otherwise `path_table` holds each sample's nodes, padded with -1, and `path_code`
    the choice at each.
    """
    if path_table is None and path_code is None:
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, not {num_classes}.")
        # Numbered from 1 at the root, node n has the children 2n and 2n + 1, and the leaves start at num_classes.
        leaves = arange(num_classes, 2 * num_classes).gather(label.reshape([-1])).unsqueeze(1)
        children = leaves // 2 ** arange((num_classes - 1).bit_length())
        path_table, path_code = children // 2 - 1, children % 2
    elif path_table is None or path_code is None:
        raise ValueError("Give both path_table and path_code, or neither.")
    nodes = path_table.clip(0)
    logits = (embedding(nodes, weight, sparse=is_sparse) * input.unsqueeze(1)).sum(-1)
    logits = logits if bias is None else logits + bias.reshape([-1])[nodes]
    return where(path_table < 0, 0, -log_sigmoid(where(path_code != 0, logits, -logits))).sum(1, keepdim=True)


def adaptive_log_probs(
    input: Tensor, head_weight: Tensor, tail_weights: Sequence[Sequence[Tensor]], head_bias: Tensor | None
) -> Tensor:
    """The last columns of the head choose a cluster, and that cluster's two matrices choose within it."""
    head = log_softmax(linear(input, head_weight, head_bias))
    common = head_weight.shape[1] - len(tail_weights)
    tails = [
        log_softmax(input @ narrow @ widen) + head[..., column : column + 1]
        for column, (narrow, widen) in enumerate(tail_weights, common)
    ]
    return concat([head[..., :common], *tails], -1)


def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The log-probability of each label, and minus their mean. The classes are cut into clusters at `cutoffs`."""
    ends = [head_weight.shape[1] - len(tail_weights)]
    for _, widen in tail_weights:
        ends.append(ends[-1] + widen.shape[1])
    if list(cutoffs) not in (ends, ends[:-1]):
        raise ValueError(f"These weights make clusters that end at {ends}, not at {list(cutoffs)}.")
    if input.ndim != label.ndim + 1 or label.ndim > 1:
        raise ValueError("The input must be [N, features] for labels of [N], or [features] for one label.")
    scores = adaptive_log_probs(input, head_weight, tail_weights, head_bias).reshape([-1, ends[-1]])
    losses = nll_loss(scores, label.reshape([-1]), reduction="none")
    return -losses.reshape(label.shape), losses.mean()


def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: object = None
) -> tuple[Tensor, Tensor]:
    """Every class in `label`, then random others up to `num_samples`. Returns the labels' places in those, and them."""
    if group:
        raise NotImplementedError("class_center_sample works on one device. Pass group=None.")
    if not 0 < num_samples <= num_classes:
        raise ValueError(f"num_samples must be from 1 to num_classes ({num_classes}), not {num_samples}.")
    classes = arange(num_classes, dtype=label.dtype)
    present = classes.gather(label).unique()
    others = classes[rand([num_classes]).argsort()]
    others = others[~isin(others, present)][: (num_samples - numel(present)).clip(0)]
    return searchsorted(present, label).astype(label.dtype), concat([present, others])
