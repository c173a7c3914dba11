"""The sequence lengths (LoD) of a Program's feeds and variables."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from dualmode.capture.lod.levels import declare_levels, feed_of_hidden, hidden_inputs, is_hidden, length_vars
from dualmode.core.context import state
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor
from dualmode.foundation import sizes
from dualmode.static.annotations import FeedValue
from dualmode.static.recorder import Recorder, owner_of
from dualmode.static.scope import DenseTensor

__all__ = [
    "bucket",
    "declare_levels",
    "feed_of_hidden",
    "hidden_inputs",
    "is_hidden",
    "length_vars",
    "lod_level",
    "with_lengths_fed",
]

_SMALLEST_BUCKET = 8


def bucket(size: int) -> int:
    """The power of two to which a size that varies is rounded up."""
    return max(_SMALLEST_BUCKET, 1 << (size - 1).bit_length())


def with_lengths_fed(recorder: Recorder, feed: Mapping[str, FeedValue]) -> tuple[dict[str, FeedValue], set[str]]:
    """The feed with its hidden inputs, and the names of the feeds whose number of rows is free to vary."""
    complete, varying = dict(feed), set()
    for name, value in feed.items():
        if not isinstance(value, DenseTensor) or not value._lengths or name not in recorder.feeds:
            continue
        if not value.has_valid_recursive_sequence_lengths():
            raise ValueError(f"Input {name!r} has shape {value.shape()}, but its lengths are {value._lengths}.")
        declared = recorder.feeds[name]
        if declared.is_hint:  # a cast on the device would compile for each number of rows
            complete[name] = np.asarray(value).astype(declared.aval.dtype)
        if declared.aval.shape and sizes.is_unknown(declared.aval.shape[0]):
            varying.add(name)
        for (lengths, steps), level in zip(hidden_inputs(recorder, name)[::-1], value._lengths[::-1], strict=False):
            complete[lengths] = np.array(level, np.int64)
            complete[steps] = np.zeros((bucket(max(level, default=0)), 0), np.int64)
    return complete, varying


def lod_level(x: Tensor) -> int:
    """How many levels of sequences a variable holds, even outside the guard of its Program."""
    mode = state.mode if state.mode.sees(x) else owner_of(x)
    return len(length_vars(mode, mode.peek(x)._value)) if isinstance(mode, Frame) else 0
