"""Making tensors whose rows are sequences of unequal length, laid end to end."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode.foundation.annotations import PlaceLike
from dualmode.static.annotations import FeedValue
from dualmode.static.scope import DenseTensor as LoDTensor

__all__ = ["LoDTensor", "LoDTensorArray", "create_lod_tensor", "create_random_int_lodtensor"]


class LoDTensorArray(list[LoDTensor]):
    """A list of LoDTensors."""


def create_lod_tensor(
    data: FeedValue, recursive_seq_lens: Sequence[Sequence[int]], place: PlaceLike | None
) -> LoDTensor:
    """From an array or a LoDTensor of rows, or from a list of sequences, whose items each gain a last axis."""
    if isinstance(data, list):
        items = data
        for level in recursive_seq_lens:
            if [len(item) for item in items] != list(level):
                raise ValueError(f"The sequences in `data` do not have the lengths {recursive_seq_lens}.")
            items = [each for item in items for each in item]
        data = np.array(items)[..., None]
    tensor = LoDTensor()
    tensor.set(data, place)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise ValueError(f"The lengths {recursive_seq_lens} do not add up to the rows of a {tensor.shape()} array.")
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]], base_shape: Sequence[int], place: PlaceLike | None, low: int, high: int
) -> LoDTensor:
    """Rows of `base_shape`, with integers from `low` to `high`, both included."""
    rows = np.random.randint(low, high + 1, [sum(recursive_seq_lens[-1]), *base_shape], "int64")
    return create_lod_tensor(rows, recursive_seq_lens, place)
