"""Labelling sequences: CRF, CTC and their metrics. Each takes rows with a LoD, or padded tensors and lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, as_sequences, scan, size_of
from dualmode.capture.lod.tagging import aligned_ids, among, collapsed, likeliest_tags, padded_ids, with_ends
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.foundation import names
from dualmode.nn import functional as F
from dualmode.nn.layer.rnn import swap_batch_and_time
from dualmode.nn.param_attr import AttrLike, ParamAttr, new_parameter
from dualmode.ops import losses

__all__ = ["chunk_eval", "crf_decoding", "ctc_greedy_decoder", "edit_distance", "linear_chain_crf", "warpctc"]


def _transitions(input: Tensor, param_attr: AttrLike) -> Tensor:
    """The scores of each first tag, of each last tag, and then of each pair [from, to]."""
    tags = int(input.shape[-1])
    return new_parameter(names.generate("linear_chain_crf"), [tags + 2, tags], input.dtype, param_attr, False, None)


def linear_chain_crf(input: Tensor, label: Tensor, param_attr: AttrLike = None, length: Tensor | None = None) -> Tensor:
    """Minus the log-probability of each sequence's labels, as [sequences, 1], from the tags' scores at each step."""
    batch = Batch.of(input, "linear_chain_crf", length)
    transitions = _transitions(input, param_attr)
    scores, pairs, valid = with_ends(batch, transitions), transitions[2:], batch.valid()
    labels = aligned_ids(label, batch, "linear_chain_crf").filled(0)
    chosen = T.where(valid.unsqueeze(2), F.one_hot(labels, pairs.shape[0]).astype(input.dtype), 0)
    gold = (chosen * scores).sum([1, 2]) + ((chosen[:, :-1] @ pairs) * chosen[:, 1:]).sum([1, 2])

    def step(item: Sequence[Tensor], totals: Tensor) -> tuple[list[Tensor], Tensor]:
        emitted, moves = item
        return [], T.where(moves.unsqueeze(1), T.logsumexp(totals.unsqueeze(2) + pairs, 1) + emitted, totals)

    _, totals = scan(step, swap_batch_and_time([scores, valid & (batch.positions() > 0)]), scores[:, 0])
    return T.where(batch.lengths > 0, T.logsumexp(totals, 1) - gold, 0).unsqueeze(1)


def crf_decoding(
    input: Tensor, param_attr: AttrLike, label: Tensor | None = None, length: Tensor | None = None
) -> Tensor:
    """The likeliest tags under the CRF whose parameter `param_attr` names. With `label`, 1 where they are right."""
    if not ParamAttr._to_attr(param_attr).name:
        raise ValueError("crf_decoding needs a param_attr with the name of linear_chain_crf's parameter.")
    return likeliest_tags(input, _transitions(input, param_attr), label, length)


def warpctc(
    input: Tensor,
    label: Tensor,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> Tensor:
    """The CTC loss of each sequence of logits, as [sequences, 1]. Padded logits are [time, batch, classes]."""
    frames = Batch.of(input, "warpctc", input_length)
    logits = input if input_length is not None else swap_batch_and_time(frames.values)
    labels = padded_ids(label, "warpctc", label_length)
    operands = logits, labels.values, frames.lengths, labels.lengths
    return apply(losses.ctc, *operands, blank=blank, per_step_gradient=norm_by_times).unsqueeze(1)


def ctc_greedy_decoder(
    input: Tensor, blank: int, input_length: Tensor | None = None, padding_value: int = 0, name: str | None = None
) -> Any:
    """The likeliest class at each step, less repeats and blanks. Padded input gives padded ids and their lengths."""
    ids = collapsed(Batch.of(T.argmax(input, -1), "ctc_greedy_decoder", input_length), blank)
    if input_length is None:
        return as_sequences(ids.values.unsqueeze(2), ids.lengths)
    return ids.filled(padding_value), ids.lengths.unsqueeze(1)


def edit_distance(
    input: Tensor,
    label: Tensor,
    normalized: bool = True,
    ignored_tokens: Sequence[int] | None = None,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The Levenshtein distance of each pair, as [sequences, 1], and their number. `normalized` divides by the label's
    length, or by 1 if it is empty."""
    said, wanted = padded_ids(input, "edit_distance", input_length), padded_ids(label, "edit_distance", label_length)
    if ignored_tokens:
        said, wanted = (each.only(~among(each.values, ignored_tokens)) for each in (said, wanted))
    columns = F.pad(wanted.positions() + 1, [0, 0, 1, 0])

    def step(item: Sequence[Tensor], costs: Tensor) -> tuple[list[Tensor], Tensor]:
        token, is_valid = (each.unsqueeze(1) for each in item)
        replaced = costs[:, :-1] + (wanted.values != token).astype("int64")
        best = T.concat([costs[:, :1] + 1, T.minimum(costs[:, 1:] + 1, replaced)], 1)
        # An insertion costs one for each column that it moves, so a running minimum makes them all at once.
        return [], T.where(is_valid, T.cummin(best - columns, 1)[0] + columns, costs)

    _, costs = scan(step, swap_batch_and_time([said.values, said.valid()]), T.assign(columns))
    ends = wanted.lengths.unsqueeze(1)
    distances = T.take_along_axis(costs, ends, 1).astype("float32")
    return distances / T.clip(ends, min=1).astype("float32") if normalized else distances, size_of(ends).reshape([1])


#: For each scheme, its tags in the order of their numbers. A label is `type * len(tags) + tag`.
_SCHEMES = {"IOB": "BI", "IOE": "IE", "IOBES": "BIES", "plain": "I"}


def _chunks(batch: Batch, tags: str, outside: int) -> tuple[Tensor, Tensor, Tensor]:
    """At each step: whether a chunk ends there, where it started, and its type."""
    labels, positions = batch._replace(values=batch.filled(outside * len(tags))), batch.positions()
    here, before = labels.values, labels.at(positions - 1)

    def is_tag(x: Tensor, letters: str) -> Tensor:
        return among(x % len(tags), [tags.index(letter) for letter in letters if letter in tags])

    types = here // len(tags)
    starts = (positions == 0) | (types != before // len(tags)) | is_tag(here, "BS") | is_tag(before, "ES")
    ends = (positions == batch.lengths.unsqueeze(1) - 1) | batch._replace(values=starts).at(positions + 1)
    return ends & (types != outside), T.cummax(T.where(starts, positions, 0), 1)[0], types


def chunk_eval(
    input: Tensor,
    label: Tensor,
    chunk_scheme: str,
    num_chunk_types: int,
    excluded_chunk_types: Sequence[int] | None = None,
    seq_length: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Precision, recall and F1 of the chunks in `input`, then the numbers of its, the label's and the right chunks."""
    if chunk_scheme not in _SCHEMES:
        raise ValueError(f"chunk_scheme must be one of {list(_SCHEMES)}, not {chunk_scheme!r}.")
    labels = padded_ids(label, "chunk_eval", seq_length)
    found, wanted = (
        _chunks(each, _SCHEMES[chunk_scheme], num_chunk_types)
        for each in (aligned_ids(input, labels, "chunk_eval"), labels)
    )
    ends = [each[0] & ~among(each[2], excluded_chunk_types) for each in (found, wanted)]
    agreed = ends[0] & ends[1] & (found[1] == wanted[1]) & (found[2] == wanted[2])
    counts = [each.astype("int64").sum().reshape([1]) for each in (*ends, agreed)]
    said, true, right = (each.astype("float32") for each in counts)
    shares = [right / T.clip(total, min=0.5) for total in (said, true, (said + true) / 2)]
    return (*shares, *counts)
