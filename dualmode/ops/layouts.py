"""Where the channels and the spatial axes of a batch of images lie. The batch always comes first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from jax import Array
from numpy.lib.array_utils import normalize_axis_index

_Setting = TypeVar("_Setting")


def check_rank(ndim: int, count: int) -> None:
    if ndim != count + 2:
        raise ValueError(f"the input must have {count + 2} axes: batch, channels and {count} spatial.")


def channel_axis(x: Array, channels_last: bool) -> int:
    return normalize_axis_index(-1 if channels_last else 1, x.ndim)


def spatial_axes(x: Array, channels_last: bool) -> range:
    return range(1, x.ndim - 1) if channels_last else range(2, x.ndim)


def spatial_sizes(x: Array, channels_last: bool) -> tuple[int, ...]:
    return x.shape[1:-1] if channels_last else x.shape[2:]


def for_every_axis(spatial: Sequence[_Setting], other: _Setting, channels_last: bool) -> tuple[_Setting, ...]:
    """A setting of each spatial axis, with `other` for the batch and the channels."""
    return (other, *spatial, other) if channels_last else (other, other, *spatial)


def along(vector: Array, axis: int, ndim: int) -> Array:
    """`vector`, shaped to broadcast along this axis."""
    return vector.reshape(*vector.shape, *[1] * (ndim - axis - 1))
