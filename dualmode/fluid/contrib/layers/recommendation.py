"""Functions for click prediction and for retrieval through a tree."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode import tensor as T
from dualmode.core.context import using
from dualmode.core.tensor import Tensor
from dualmode.fluid import layers
from dualmode.fluid.layers.results import separate, written
from dualmode.fluid.seeding import own_stream
from dualmode.foundation import names
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.param_attr import AttrLike, new_parameter

__all__ = ["ctr_metric_bundle", "shuffle_batch", "tdm_child", "tdm_sampler"]


def shuffle_batch(x: Tensor, seed: int | None = None) -> Tensor:
    """The vectors along the last axis, in a random order."""
    rows = T.flatten(x, 0, -2)
    order = T.argsort(own_stream(seed, lambda: T.rand([rows.shape[0]])))
    return separate(T.gather(rows, order).reshape(x.shape))


def ctr_metric_bundle(input: Tensor, label: Tensor) -> tuple[Tensor, ...]:
    """Sums over all runs: of squared errors, absolute errors, predictions, their sigmoids, labels, and rows."""
    with using(grad_enabled=False):
        label = label.astype(input.dtype)
        terms = T.square(input - label), T.abs(input - label), input, F.sigmoid(input), label, T.ones_like(label)
        totals = [layers.create_global_var([1], 0, "float32") for _ in terms]
        return tuple(
            written(total + term.sum().astype("float32"), total) for total, term in zip(totals, terms, strict=True)
        )


def _tree_table(stem: str, shape: Sequence[int], dtype: DTypeLike, attr: AttrLike) -> Tensor:
    table = new_parameter(stem, shape, dtype, attr, False, None)
    table.stop_gradient = True
    return table


def tdm_child(
    x: Tensor, node_nums: int, child_nums: int, param_attr: AttrLike = None, dtype: DTypeLike = "int32"
) -> tuple[Tensor, Tensor]:
    """The children of each node, and which of them are items. Node 0 is padding.

    The parameter has a row for each node: its item, its layer, its parent and its children.
    """
    tree = _tree_table(names.generate("tdm_child"), [node_nums, 3 + child_nums], dtype, param_attr)
    children = tree[x][..., 3:]
    has_children = (x.unsqueeze(-1) != 0) & (children[..., :1] != 0)
    return children * has_children.astype(dtype), ((tree[:, 0][children] != 0) & has_children).astype(dtype)


def tdm_sampler(
    x: Tensor,
    neg_samples_num_list: Sequence[int],
    layer_node_num_list: Sequence[int],
    leaf_node_num: int,
    tree_travel_attr: AttrLike = None,
    tree_layer_attr: AttrLike = None,
    output_positive: bool = True,
    output_list: bool = True,
    seed: int = 0,
    tree_dtype: DTypeLike = "int32",
    dtype: DTypeLike = "int32",
) -> tuple[Tensor | list[Tensor], ...]:
    """For each layer of the tree, the node on each item's path and distinct other nodes, with labels and masks."""
    stem, sizes = names.generate("tdm_sampler"), list(layer_node_num_list)
    if len(neg_samples_num_list) != len(sizes) or any(np.greater_equal(neg_samples_num_list, sizes)):
        raise ValueError(
            f"Each layer needs fewer negative samples than nodes, unlike {neg_samples_num_list} of {sizes}."
        )
    paths = T.gather(_tree_table(stem, [leaf_node_num, len(sizes)], tree_dtype, tree_travel_attr), x.reshape([-1]))
    nodes = _tree_table(stem, [sum(sizes), 1], tree_dtype, tree_layer_attr).reshape([-1])
    draws = own_stream(seed, lambda: T.rand([paths.shape[0], sum(sizes)]))
    by_layer = []
    for at, (own, keys) in enumerate(zip(T.split(nodes, sizes), T.split(draws, sizes, 1), strict=True)):
        positive = paths[:, at : at + 1]
        order = T.argsort(keys + (own == positive).astype(keys.dtype), 1)
        negatives = own[order[:, : neg_samples_num_list[at]]]
        samples = T.concat([positive, negatives], 1) if output_positive else negatives
        mask = T.ones_like(samples, dtype) * (positive != 0).astype(dtype)
        by_layer.append((samples.astype(dtype) * mask, (samples == positive).astype(dtype) * mask, mask))
    return tuple(
        [separate(each.unsqueeze(-1)) for each in parts] if output_list else T.concat(parts, 1)
        for parts in zip(*by_layer, strict=True)
    )
