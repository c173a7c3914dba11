"""Reshaping, cutting and joining. No result is a view of its input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.core.annotations import Axes, ShapeLike, Tensors
from dualmode.core.operands import sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activate, at_least_1d, separate
from dualmode.foundation import legacy
from dualmode.foundation.annotations import Ints
from dualmode.nn import functional as F

__all__ = [
    "concat",
    "crop",
    "crop_tensor",
    "expand",
    "expand_as",
    "flatten",
    "flip",
    "pad",
    "pad_constant_like",
    "rank",
    "reshape",
    "reverse",
    "roll",
    "shape",
    "size",
    "slice",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "transpose",
    "unsqueeze",
    "unstack",
]


def reshape(
    x: Tensor,
    shape: ShapeLike,
    actual_shape: ShapeLike | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Tensor:
    """The same elements in another shape. A size of 0 is copied from `x`, and one of -1 is what remains.

    Args:
        x: The variable.
        shape: The new sizes.
        actual_shape: Sizes that replace `shape`, if given.
        act: The name of an activation to apply, such as "relu".
        inplace: Ignored. `x` never changes.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.reshape(paddle.zeros([2, 3, 4]), [0, -1]).shape
        [2, 12]
    """
    return activate(separate(T.reshape(x, shape if actual_shape is None else actual_shape)), act)


def _parts(given: Any) -> Sequence[Tensor]:
    return [given] if type(given) is Tensor else given


def concat(input: Tensors, axis: int | Tensor = 0, name: str | None = None) -> Tensor:
    """Join tensors along an axis that they have.

    Args:
        input: Tensors whose sizes agree on every other axis.
        axis: The axis that grows.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.concat([paddle.to_tensor([1, 2]), paddle.to_tensor([3])]).tolist()
        [1, 2, 3]
    """
    return T.concat(_parts(input), axis)


def flatten(x: Tensor, axis: int = 1, name: str | None = None) -> Tensor:
    """A matrix whose rows run over the axes before `axis`, and whose columns over the rest."""
    if not 0 <= axis <= x.ndim:
        raise ValueError(f"axis must be from 0 to {x.ndim}, not {axis}.")
    if axis in (0, x.ndim):
        return reshape(x, [1, -1] if axis == 0 else [-1, 1])
    return separate(T.flatten(T.flatten(x, axis), 0, axis - 1))


def squeeze(input: Tensor, axes: Sequence[int], name: str | None = None) -> Tensor:
    """Drop those of `axes` that have size 1. An empty list means all axes.

    Args:
        input: The variable.
        axes: The axes to drop. One of another size stays.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> x = paddle.zeros([1, 3, 1])
        >>> fluid.layers.squeeze(x, [0]).shape, fluid.layers.squeeze(x, []).shape
        ([3, 1], [3])
    """
    return separate(T.squeeze(input, None if axes in ([], ()) else axes))


def unsqueeze(input: Tensor, axes: Axes, name: str | None = None) -> Tensor:
    """Insert axes of size 1, one after the other."""
    return separate(T.unsqueeze(input, axes))


def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Axis `perm[i]` becomes axis `i`.

    Args:
        x: The variable.
        perm: Every axis once, in the new order.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> fluid.layers.transpose(x, [1, 0]).tolist()
        [[1, 4], [2, 5], [3, 6]]
    """
    return separate(T.transpose(x, perm))


def stack(x: Tensors, axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors along a new axis."""
    return T.stack(_parts(x), axis)


def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """The slices along `axis`, each without that axis."""
    return [separate(part) for part in T.unstack(x, axis, num)]


def split(input: Tensor, num_or_sections: Axes, dim: int | Tensor = -1, name: str | None = None) -> list[Tensor]:
    """Equal parts, or parts of given sizes, along the last axis by default."""
    return [separate(part) for part in T.split(input, num_or_sections, dim)]


def slice(input: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike) -> Tensor:
    """The part from `starts` up to `ends` along `axes`.

    Args:
        input: The variable.
        axes: The axes to cut. The others stay whole.
        starts: The first position on each. A negative one counts from the end.
        ends: The position after the last on each, which may lie beyond the end.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> fluid.layers.slice(x, axes=[1], starts=[1], ends=[100]).tolist()
        [[2, 3], [5, 6]]
    """
    return separate(T.slice(input, axes, starts, ends))


def strided_slice(input: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike, strides: ShapeLike) -> Tensor:
    """`slice`, in steps of `strides`. Under `--paddle 1.8`, going backwards to -1 includes the first element."""
    if legacy.is_on:
        bounds = zip(sizes_attr(ends), sizes_attr(strides), strict=True)
        ends = [-(2**31) if is_fixed(end, step) and step < 0 and end == -1 else end for end, step in bounds]
    return separate(T.strided_slice(input, axes, starts, ends, strides))


def crop(
    x: Tensor, shape: ShapeLike | None = None, offsets: ShapeLike | None = None, name: str | None = None
) -> Tensor:
    """A box from `offsets` on. A variable given as `shape` stands for its own shape."""
    return crop_tensor(x, shape.shape if isinstance(shape, Tensor) else shape, offsets)


def crop_tensor(
    x: Tensor, shape: ShapeLike | None = None, offsets: ShapeLike | None = None, name: str | None = None
) -> Tensor:
    """A box from `offsets` on. A size of -1 reaches to the end."""
    return separate(T.crop(x, shape, offsets))


def reverse(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    """Reverse the order along each of `axis`."""
    return separate(T.flip(x, axis))


def flip(input: Tensor, dims: int | Sequence[int], name: str | None = None) -> Tensor:
    """Another name for `reverse`."""
    return reverse(input, dims)


def roll(input: Tensor, shifts: Axes, dims: Ints | None = None) -> Tensor:
    """Shift elements round along `dims`, or through the flattened tensor."""
    return T.roll(input, shifts, dims)


def expand(x: Tensor, expand_times: ShapeLike, name: str | None = None) -> Tensor:
    """Repeat the whole tensor so many times along each axis."""
    if isinstance(expand_times, (list, tuple)) and len(expand_times) != x.ndim:
        raise ValueError(f"expand_times needs a count for each of {x.ndim} axes, but it is {expand_times}.")
    return separate(T.tile(x, expand_times))


def expand_as(x: Tensor, target_tensor: Tensor, name: str | None = None) -> Tensor:
    """Repeat `x` until it has the shape of `target_tensor`."""
    wanted = target_tensor.shape
    return reshape(expand(x, [size // own for size, own in zip(wanted, x.shape, strict=True)]), wanted)


def pad(x: Tensor, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None) -> Tensor:
    """Add `paddings[2 * i]` elements before axis `i`, and `paddings[2 * i + 1]` after it."""
    if len(sizes_attr(paddings)) != 2 * x.ndim:
        raise ValueError(f"paddings needs two numbers for each of {x.ndim} axes, but it is {paddings}.")
    return F.pad(x, paddings, "constant", pad_value)


def pad_constant_like(x: Tensor, y: Tensor, pad_value: float = 0.0, name: str | None = None) -> Tensor:
    """`y`, padded at the end of each axis to the shape of `x`."""
    return pad(y, [each for size, own in zip(x.shape, y.shape, strict=True) for each in (0, size - own)], pad_value)


def shape(input: Tensor) -> Tensor:
    """The sizes at run time, as int32.

    Args:
        input: The variable, whose sizes may be open.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.shape(paddle.zeros([2, 5])).tolist()
        [2, 5]
    """
    return T.shape(input).astype("int32")


def rank(input: Tensor) -> Tensor:
    """The number of axes."""
    return at_least_1d(T.rank(input))


def size(input: Tensor) -> Tensor:
    """The number of elements."""
    return at_least_1d(T.numel(input))
