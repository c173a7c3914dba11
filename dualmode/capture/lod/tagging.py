"""Reading tags and labels off the scores of each step."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch
from dualmode.capture.lod.levels import with_levels
from dualmode.core.context import using
from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor
from dualmode.ops import decoding


def padded_ids(x: Tensor, caller: str, lengths: Tensor | None) -> Batch:
    """Ids as [sequences, steps]."""
    batch = Batch.of(x, caller, lengths)
    return batch._replace(values=batch.values.flatten(1).astype("int64"))


def aligned_ids(x: Tensor, like: Batch, caller: str) -> Batch:
    """An id for each step of `like`."""
    return padded_ids(with_levels(x, like.levels), caller, None) if like.levels else padded_ids(x, caller, like.lengths)


def among(ids: Tensor, values: Sequence[int] | None) -> Tensor:
    return T.isin(ids, T.to_tensor(list(values), "int64")) if values else T.zeros_like(ids, "bool")


def with_ends(batch: Batch, transitions: Tensor) -> Tensor:
    """The scores of the tags, with those for starting and for ending a sequence added."""
    positions = batch.positions().unsqueeze(2)
    at_end = positions == batch.lengths.unsqueeze([1, 2]) - 1
    return batch.filled(0) + T.where(positions == 0, transitions[0], 0) + T.where(at_end, transitions[1], 0)


def likeliest_tags(input: Tensor, transitions: Tensor, label: Tensor | None, length: Tensor | None) -> Tensor:
    """`crf_decoding`, for transitions that exist."""
    with using(grad_enabled=False):
        batch = Batch.of(input, "crf_decoding", length)
        valid = batch.valid()
        _, tags = apply_many(decoding.viterbi, with_ends(batch, transitions), transitions[2:], valid.T, bos_eos=False)
        if label is not None:
            tags = (valid & (tags == aligned_ids(label, batch, "crf_decoding").values)).astype("int64")
        return batch.packed(tags.unsqueeze(2)) if length is None else tags


def collapsed(ids: Batch, blank: int, merge_repeated: bool = True) -> Batch:
    """CTC's labels: the ids, less repeats and blanks."""
    kept, positions = ids.values != blank, ids.positions()
    return ids.only(kept & ((positions == 0) | (ids.values != ids.at(positions - 1))) if merge_repeated else kept)
