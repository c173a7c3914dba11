"""Sequences laid end to end: setting their lengths, and the functions that read them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.static.lod import Level, levels_of, with_levels
from dualmode.static.nn import sequence_lod
from dualmode.static.nn.sequence_batches import size_of
from dualmode.static.nn.sequence_lod import *  # noqa: F403

__all__ = ["im2sequence", "lod_append", "lod_reset", "sequence_mask"]
__all__ += sequence_lod.__all__


def _level(offsets: Tensor | Sequence[int]) -> Level:
    if isinstance(offsets, Tensor):
        lengths = T.diff(offsets.reshape([-1]).astype("int64"))
        return Level(lengths, T.clip(lengths.max(), min=1))
    steps = np.diff(np.array(offsets, np.int64))
    if not steps.size or offsets[0] != 0 or (steps < 0).any():
        raise ValueError(f"A level is given as offsets, which start at 0 and never fall, unlike {list(offsets)}.")
    return Level(T.to_tensor(steps), T.to_tensor(np.int64(max(steps.max(), 1))))


def lod_reset(x: Tensor, y: Tensor | None = None, target_lod: Sequence[int] | None = None) -> Tensor:
    """`x` with the LoD of `y`. If `y` has none, it holds the offsets, as `target_lod` does."""
    if y is not None:
        return with_levels(x, levels_of(y) or [_level(y)])
    if target_lod is None:
        raise ValueError("lod_reset needs y or target_lod.")
    return with_levels(x, [_level(target_lod)])


def lod_append(x: Tensor, level: Tensor | Sequence[int]) -> Tensor:
    """`x` with one more, innermost level, given as offsets."""
    return with_levels(x, [*levels_of(x), _level(level)])


def sequence_mask(x: Tensor, maxlen: Any = None, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """A new last axis that is 1 at the first `x` positions. By default, it is as long as the largest `x`."""
    return F.sequence_mask(x, None if isinstance(maxlen, int) and maxlen < 0 else maxlen, dtype)


def im2sequence(
    input: Tensor,
    filter_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    input_image_size: Tensor | None = None,
    out_stride: Any = 1,
    name: str | None = None,
) -> Tensor:
    """Each image as a sequence of its windows, row by row. Four paddings are top, left, bottom, right."""
    if input_image_size is not None:
        raise NotImplementedError("im2sequence does not take input_image_size. Cut the result with sequence_slice.")
    sides = nests.listed(padding)
    windows = F.unfold(input, filter_size, stride, sides * (4 // len(sides))).transpose([0, 2, 1])
    steps = size_of(windows, 1)
    return with_levels(windows.flatten(0, 1), [Level(T.full([size_of(windows)], steps, "int64"), steps)])
