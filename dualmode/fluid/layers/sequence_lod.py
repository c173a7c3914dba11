"""Sequences laid end to end: setting their lengths, and the functions that read them."""

from __future__ import annotations

from dualmode.capture.lod.sequences import im2sequence, lod_append, lod_reset
from dualmode.core.annotations import IntLike
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.static.nn import sequence_lod
from dualmode.static.nn.sequence_lod import *  # noqa: F403

__all__ = ["im2sequence", "lod_append", "lod_reset", "sequence_mask"]
__all__ += sequence_lod.__all__


def sequence_mask(
    x: Tensor, maxlen: IntLike | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """A new last axis that is 1 at the first `x` positions. By default, it is as long as the largest `x`."""
    return F.sequence_mask(x, None if isinstance(maxlen, int) and maxlen < 0 else maxlen, dtype)
