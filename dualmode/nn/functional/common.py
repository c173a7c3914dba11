"""Linear maps, lookups, encodings of labels and dropout."""

from __future__ import annotations

from dualmode.core.aliasing import overwrite
from dualmode.core.annotations import Axes, IntLike
from dualmode.core.context import using
from dualmode.core.dispatch import apply
from dualmode.core.operands import number_attr, sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor, snapshot
from dualmode.foundation.dtypes import DTypeLike, dtype_name
from dualmode.nn.functional.windows import is_channels_last
from dualmode.ops import decoding, products
from dualmode.ops import dropout as dropout_ops
from dualmode.ops import embedding as embedding_ops

__all__ = [
    "alpha_dropout",
    "bilinear",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "embedding",
    "embedding_renorm_",
    "feature_alpha_dropout",
    "gather_tree",
    "label_smooth",
    "linear",
    "one_hot",
    "sequence_mask",
]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x @ weight + bias`."""
    return apply(products.linear, x, weight) if bias is None else apply(products.linear, x, weight, bias)


def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x1[n] @ weight[k] @ x2[n] + bias[k]` at [n, k]."""
    if (x1.ndim, x2.ndim, weight.ndim) != (2, 2, 3):
        raise ValueError("bilinear takes inputs of shapes [N, a] and [N, b], and a weight of shape [out, a, b].")
    result = ((x1 @ weight) * x2).sum(-1).transpose([1, 0])
    return result if bias is None else result + bias


def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rows of `weight` at the ids `x`. With `sparse`, the gradient holds only those rows.

    With `max_norm`, those rows are first shortened in place.
    """
    if padding_idx is not None:
        height = weight.shape[0]
        if not -height <= padding_idx < height:
            raise ValueError(f"padding_idx must be in [-{height}, {height}), not {padding_idx}.")
        padding_idx = number_attr(padding_idx % height)
    if max_norm is True:  # Paddle 2 has `sparse` in this position
        max_norm, sparse = None, True
    if max_norm:
        embedding_renorm_(x, weight, max_norm, norm_type)
    if not scale_grad_by_freq:
        return apply(embedding_ops.embedding, weight, x, padding_idx=padding_idx, sparse=bool(sparse))
    if sparse:
        raise ValueError("scale_grad_by_freq needs a dense gradient. Pass sparse=False.")
    return apply(embedding_ops.embedding, weight, x, padding_idx=padding_idx, sparse=False, averaged=True)


def embedding_renorm_(x: Tensor, weight: Tensor, max_norm: float, norm_type: float = 2.0) -> Tensor:
    """Shorten the rows of `weight` at the ids `x` to at most `max_norm`, in place."""
    with using(grad_enabled=False):
        table = apply(embedding_ops.embedding_renorm, snapshot(weight), x, max_norm=max_norm, norm_type=norm_type)
        return overwrite(weight, table)


def one_hot(x: Tensor, num_classes: IntLike = -1, name: str | None = None) -> Tensor:
    """A new last axis of float32 that is 1 at each id. By default, it reaches the largest id.

    Args:
        x: Integer ids, from 0 up to `num_classes - 1`.
        num_classes: The size of the new axis, or -1 to find it from `x`.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.functional.one_hot(paddle.to_tensor([2, 0]), 3).tolist()
        [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    if is_fixed(num_classes) and num_classes == -1:
        num_classes = x.max() + 1
    return apply(embedding_ops.one_hot, x, classes=number_attr(num_classes))


def sequence_mask(
    x: Tensor, maxlen: IntLike | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """A new last axis that is 1 at the first `x` positions. By default, it is as long as the largest `x`."""
    width = x.max().astype("int64") if maxlen is None else number_attr(maxlen)
    return apply(embedding_ops.sequence_mask, x, width=width, dtype=dtype_name(dtype))


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Mix a share `epsilon` of `prior_dist`, by default uniform, into the probabilities on the last axis."""
    _check_probability(epsilon, "epsilon")
    return (1 - epsilon) * label + (epsilon / label.shape[-1] if prior_dist is None else epsilon * prior_dist.flatten())


def _check_probability(value: float, name: str = "p") -> None:
    if is_fixed(value) and not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}.")


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Axes | None = None,
    training: bool = True,
    inplace: bool | str = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero elements with probability `p`. With `axis`, the mask varies only along those axes.

    Args:
        x: A floating tensor.
        p: The chance that an element is zeroed.
        axis: One axis or several. The others share their draws.
        training: If false, nothing is zeroed.
        inplace: Overwrite `x`.
        mode: "upscale_in_train" divides what is kept by `1 - p`. "downscale_in_infer" multiplies by `1 - p` when
            not training instead.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.ones([1000])
        >>> paddle.nn.functional.dropout(x, p=0.75).unique().tolist()
        [0.0, 4.0]
        >>> paddle.nn.functional.dropout(x, p=0.75, training=False).unique().tolist()
        [1.0]
    """
    if isinstance(inplace, str):  # Paddle 2 has `mode` in this position
        mode = inplace
        inplace = False
    if type(inplace) is not bool:
        raise TypeError(f"inplace must be True or False, not {inplace!r}. Pass axis and mode by keyword.")
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(f"mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}.")
    _check_probability(p)
    upscale, is_idle = mode == "upscale_in_train", not training or (is_fixed(p) and p == 0)
    if is_idle and upscale:  # Paddle copies, unless p is 0
        return x if inplace or (is_fixed(p) and p == 0) else x.clone()
    if inplace:
        return overwrite(x, dropout(snapshot(x), p, axis, training, mode=mode))
    if is_idle:
        return x * (1 - p)
    axes = None if axis is None else sizes_attr(axis)
    return apply(dropout_ops.dropout, x, p=number_attr(p), axes=axes, upscale=upscale, training=True)


def _drop_channels(x: Tensor, rank: int, p: float, training: bool, data_format: str) -> Tensor:
    if x.ndim != rank:
        raise ValueError(f"dropout{rank - 2}d takes an input with {rank} axes, not {x.ndim}.")
    return dropout(x, p, (0, -1 if is_channels_last(data_format) else 1), training)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero whole channels of [C, L] or [N, C, L] with probability `p`."""
    if input.ndim not in (2, 3):
        raise ValueError(f"dropout1d takes an input with 2 or 3 axes, not {input.ndim}.")
    return dropout(input, p, range(input.ndim - 1), training, inplace)


def dropout2d(
    x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Zero whole channels of images with probability `p`."""
    return _drop_channels(x, 4, p, training, data_format)


def dropout3d(
    x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """Zero whole channels of volumes with probability `p`."""
    return _drop_channels(x, 5, p, training, data_format)


def _alpha_dropout(x: Tensor, p: float, training: bool, axes: tuple[int, ...] | None) -> Tensor:
    _check_probability(p)
    return apply(dropout_ops.alpha_dropout, x, p=p, axes=axes, training=True) if training else x


def alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None) -> Tensor:
    """Dropout that preserves zero mean and unit variance, for use with `selu`."""
    return _alpha_dropout(x, p, training, None)


def feature_alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _alpha_dropout(x, p, training, (0, 1))


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The whole sequences of a beam search, from each step's ids and the beams they extend, all [time, batch, beam]."""
    return apply(decoding.gather_tree, ids, parents)
