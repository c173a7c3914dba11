"""The many spellings of window sizes, paddings and layouts, as op attributes."""

from __future__ import annotations

from typing import Any

from dualmode.core.operands import sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.foundation.annotations import PaddingLike
from dualmode.nn.annotations import PooledSizes, Scales, Sizes


def per_axis(value: PooledSizes | Scales, count: int) -> tuple[Any, ...]:
    """One number for every axis, or one for each."""
    values = sizes_attr(value)
    if len(values) not in (1, count):
        raise ValueError(f"Expected one size or {count}, not {value!r}.")
    return values * count if len(values) == 1 else values


def positive_per_axis(value: Sizes, count: int, name: str) -> tuple[Any, ...]:
    values = per_axis(value, count)
    if any(is_fixed(each) and each < 1 for each in values):
        raise ValueError(f"{name} must be positive, not {value!r}.")
    return values


def is_channels_last(data_format: str) -> bool:
    if data_format not in ("NC", "NCL", "NCW", "NCHW", "NCDHW", "NLC", "NWC", "NHWC", "NDHWC"):
        raise ValueError(f"data_format must be a layout such as 'NCHW' or 'NHWC', not {data_format!r}.")
    return not data_format.startswith("NC")


def padding_attr(padding: PaddingLike | Sizes, count: int, channels_last: bool) -> Any:
    """ "SAME", or (before, after) for each of `count` spatial axes."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"A padding given as text must be 'SAME' or 'VALID', not {padding!r}.")
        return "SAME" if padding.upper() == "SAME" else ((0, 0),) * count
    if isinstance(padding, (list, tuple)) and padding and isinstance(padding[0], (list, tuple)):
        pairs = [tuple(pair) for pair in padding]
        if len(pairs) == count + 2 and pairs.pop(0) == pairs.pop(-1 if channels_last else 0) == (0, 0):
            return tuple(pairs)
        raise ValueError(f"Nested padding needs a pair for every axis, with [0, 0] for batch and channels: {padding}.")
    flat = sizes_attr(padding)
    if len(flat) == 2 * count:
        return tuple(zip(flat[::2], flat[1::2], strict=True))
    return tuple((size, size) for size in per_axis(flat, count))
