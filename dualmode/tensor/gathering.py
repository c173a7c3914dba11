"""Reading elements at computed positions. A negative index counts from the end, and one out of range raises."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.annotations import IntLike, TensorLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import number_attr, operand
from dualmode.core.tensor import Tensor
from dualmode.ops import gathering
from dualmode.tensor.binding import method
from dualmode.tensor.manipulation import reshape, squeeze, stack

__all__ = [
    "gather",
    "gather_nd",
    "index_sample",
    "index_select",
    "multiplex",
    "shard_index",
    "take",
    "take_along_axis",
    "take_along_dim",
]


@method
def gather(x: Tensor, index: TensorLike, axis: IntLike | None = None, name: str | None = None) -> Tensor:
    """The entries at `index` along an axis, by default the first. A 0-d index drops that axis.

    In the order `gather(x, axis, index)`, it is `take_along_axis` without broadcasting.

    Args:
        x: The tensor to read.
        index: Integers, as a 0-d tensor, a vector or one column. One out of range raises.
        axis: The axis that they index.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.gather(x, paddle.to_tensor([2, 0]), axis=1).tolist()
        [[3, 1], [6, 4]]
    """
    if type(index) is int and isinstance(axis, Tensor):
        return take_along_axis(x, axis, index, broadcast=False)
    return apply(gathering.gather, x, operand(index), axis=0 if axis is None else number_attr(axis))


@method
def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    """The entries at a vector of indices along an axis.

    Args:
        x: The tensor to read.
        index: A vector of integers, which may repeat.
        axis: The axis that they index.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.index_select(x, paddle.to_tensor([1, 1])).tolist()
        [[4, 5, 6], [4, 5, 6]]
    """
    index = operand(index)
    return gather(x, index if index.ndim else reshape(index, [1]), axis)


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The elements or slices whose leading coordinates are listed along the last axis of `index`.

    Args:
        x: The tensor to read.
        index: Integers of shape `[..., k]`, where each row of `k` indexes the first `k` axes of `x`.
        name: Ignored.

    Returns:
        A tensor of shape `index.shape[:-1] + x.shape[k:]`.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> paddle.gather_nd(x, paddle.to_tensor([[0, 2], [1, 0]])).tolist()
        [3, 4]
    """
    return apply(gathering.gather_nd, x, operand(index))


@method
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """Pick from each line of `arr` along `axis` with the matching line of `indices`."""
    return apply(gathering.take_along_axis, arr, operand(indices), axis=axis, broadcast=bool(broadcast))


@method
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """`out[i, j] = x[i, index[i, j]]`."""
    if x.ndim != 2:
        raise ValueError(f"index_sample takes a matrix, not {x.ndim} axes. Use take_along_axis.")
    return take_along_axis(x, index, 1)


@method
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Elements of the flattened `x`, in the shape of `index`. An index out of range may "raise", "wrap" or "clip"."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}.")
    return apply(gathering.take, x, operand(index), mode=mode)


def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Row i of the result is row i of `inputs[index[i]]`."""
    candidates = stack(inputs, 1)
    return squeeze(take_along_axis(candidates, reshape(index, [-1] + [1] * (candidates.ndim - 1)), 1), 1)


@method
def shard_index(input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Tensor:
    """Each id's offset within shard `shard_id` of `nshards` equal ones, or `ignore_value` if it lies in another."""
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_id must be from 0 to {nshards - 1}, not {shard_id}.")
    return apply(gathering.shard_index, input, count=index_num, shards=nshards, shard=shard_id, ignore=ignore_value)


@method
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`take_along_axis`, by default of the flattened tensors."""
    return take(input, indices.flatten()) if dim is None else take_along_axis(input, indices, dim)
