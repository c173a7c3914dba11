"""Generating sequences step by step."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, size_of
from dualmode.capture.lod.levels import levels_of, with_levels
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply_many
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor, snapshot
from dualmode.fluid.layers.arrays import create_array, level_arrays, measured, tensor_array_to_tensor
from dualmode.fluid.layers.control_flow import While
from dualmode.fluid.layers.results import written
from dualmode.foundation import nests
from dualmode.foundation.annotations import Nest
from dualmode.nn import functional as F
from dualmode.nn.decode import Advance, BeamSearchDecoder, Decoder, Progress, Rules, decode, decode_by_steps
from dualmode.nn.layer.rnn import Cell
from dualmode.ops import beams
from dualmode.tensor.array import array_write

__all__ = [
    "BasicDecoder",
    "BeamSearchDecoder",
    "DecodeHelper",
    "Decoder",
    "GreedyEmbeddingHelper",
    "SampleEmbeddingHelper",
    "TrainingHelper",
    "beam_search",
    "beam_search_decode",
    "dynamic_decode",
]


def _copied(advance: Advance, time: Tensor, old: Progress) -> tuple[Nest[Tensor], Progress]:
    """Code of 1.x overwrites its variables, so each step's results are copied. The states stay nested as at first."""
    outputs, new = advance(time, old)
    pairs = zip(nests.leaves(new), nests.leaves(old), strict=True)
    return nests.map_leaves(snapshot, outputs), nests.refill(old, [T.assign(value) for value, _ in pairs])


def _repeat(advance: Advance, progress: Progress, last_step: int | None) -> tuple[Nest[Tensor], Progress]:
    """A graph records the step only once, since it may make parameters each time that it is called."""
    outer, advance = state.mode, functools.partial(_copied, advance)
    if not isinstance(outer, Frame):
        return decode_by_steps(advance, progress, last_step)
    time, going = T.zeros([1], "int64"), ~progress.finished.all()
    with While(going).block():
        outputs, new = advance(T.assign(time), progress)
        with using(mode=outer):
            arrays = [create_array(each.dtype) for each in nests.leaves(outputs)]
        for output, array in zip(nests.leaves(outputs), arrays, strict=True):
            array_write(output, time, array)
        goes_on = ~new.finished.all() if last_step is None else ~new.finished.all() & (time[0] < last_step)
        for value, handle in zip(
            nests.leaves([new, time + 1, goes_on]), nests.leaves([progress, time, going]), strict=True
        ):
            written(value, handle)
    return nests.refill(outputs, [tensor_array_to_tensor(each, 0, use_stack=True)[0] for each in arrays]), progress


def dynamic_decode(
    decoder: Decoder,
    inits: object = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: object,
) -> tuple[Any, ...]:
    """Step `decoder` until every sequence is finished, or through step `max_step_num`, counted from 0.

    Returns the outputs, the last states and, if asked, the lengths. In a Program the step is recorded once, as a loop.
    """
    rules = Rules(_repeat, counts_ending_step=True, converts_step=False)
    first = nests.map_leaves(T.assign, decoder.initialize(inits))
    return decode(rules, decoder, first, max_step_num, output_time_major, impute_finished, return_length, kwargs)


def beam_search(
    pre_ids: Tensor,
    pre_scores: Tensor,
    ids: Tensor | None,
    scores: Tensor,
    beam_size: int,
    end_id: int,
    level: int = 0,
    is_accumulated: bool = True,
    name: str | None = None,
    return_parent_idx: bool = False,
) -> tuple[Tensor, ...]:
    """One step: the ids and scores of each source's best candidates, and if asked the rows that they extend.

    `scores` has two levels, sources and prefixes. Unless `is_accumulated`, it holds this step's probabilities.
    """
    levels = levels_of(scores) or levels_of(pre_scores) or levels_of(pre_ids)
    if len(levels) != 2 or level:
        raise ValueError("beam_search needs level=0, and scores with two levels of LoD: sources, then prefixes.")
    per_source = Batch.of(with_levels(levels[1].lengths, levels[:1]), "beam_search").filled(0).sum(1)
    ids = T.cumsum(T.ones_like(scores, "int64"), 1) - 1 if ids is None else ids
    totals = scores if is_accumulated else pre_scores.reshape([-1, 1]) + T.log(scores)
    *chosen, parents, per_prefix = apply_many(
        beams.select_beams, pre_ids, pre_scores, ids, totals, per_source, beam_size=beam_size, end_id=end_id
    )
    results = [with_levels(each, [measured(per_source), measured(per_prefix)]) for each in chosen]
    return (*results, parents.astype("int32")) if return_parent_idx else tuple(results)


def beam_search_decode(
    ids: Any, scores: Any, beam_size: int, end_id: int, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """From arrays of each step's `beam_search`, the ids and scores of whole hypotheses, grouped by source."""
    if len(level_arrays(ids)) != 2:
        raise ValueError("beam_search_decode takes arrays of what beam_search gave, which has two levels of LoD.")
    per_source, per_prefix = level_arrays(ids)
    all_ids, all_scores = (tensor_array_to_tensor(each, 0)[0].reshape([-1]) for each in (ids, scores))
    counts = tensor_array_to_tensor(per_source, 0, use_stack=True)[0], tensor_array_to_tensor(per_prefix, 0)[0]
    positions, *lengths = apply_many(beams.trace_beams, all_ids, all_scores, *counts, end_id=end_id)
    levels = list(map(measured, lengths))
    return with_levels(T.gather(all_ids, positions), levels), with_levels(T.gather(all_scores, positions), levels)


class DecodeHelper:
    """How a `BasicDecoder` chooses ids, and finds its next inputs."""

    def initialize(self) -> tuple[Nest[Tensor], Tensor]:
        """The first inputs, and which sequences are finished."""
        raise NotImplementedError(f"{type(self).__name__} needs an initialize method.")

    def sample(self, time: Tensor, outputs: Tensor, states: Nest[Tensor]) -> Tensor:
        """The ids chosen at this step: by default, the likeliest."""
        return T.argmax(outputs, -1)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, states: Nest[Tensor], sample_ids: Tensor
    ) -> tuple[Tensor, Nest[Tensor], Nest[Tensor]]:
        """Which sequences are finished, the next inputs and the next states."""
        raise NotImplementedError(f"{type(self).__name__} needs a next_inputs method.")


class TrainingHelper(DecodeHelper):
    """Feeds the given inputs, whatever was chosen."""

    def __init__(self, inputs: Nest[Tensor], sequence_length: Tensor, time_major: bool = False) -> None:
        self.inputs, self.sequence_length, self.time_major = inputs, sequence_length, time_major

    def _at(self, time: Tensor) -> Nest[Tensor]:
        axis = 0 if self.time_major else 1
        return nests.map_leaves(
            lambda x: T.gather(x, T.minimum(time, size_of(x, axis) - 1), axis).squeeze(axis), self.inputs
        )

    def initialize(self) -> tuple[Nest[Tensor], Tensor]:
        return self._at(T.zeros([1], "int64")), self.sequence_length == 0

    def next_inputs(
        self, time: Tensor, outputs: Tensor, states: Nest[Tensor], sample_ids: Tensor
    ) -> tuple[Tensor, Nest[Tensor], Nest[Tensor]]:
        return self.sequence_length <= time + 1, self._at(time + 1), states


class GreedyEmbeddingHelper(DecodeHelper):
    """Feeds the embedding of the likeliest id."""

    def __init__(self, embedding_fn: Callable[[Tensor], Nest[Tensor]], start_tokens: Tensor, end_token: int) -> None:
        self.embedding_fn, self.start_tokens, self.end_token = embedding_fn, start_tokens, end_token

    def initialize(self) -> tuple[Nest[Tensor], Tensor]:
        return self.embedding_fn(self.start_tokens), T.full([size_of(self.start_tokens)], False, "bool")

    def next_inputs(
        self, time: Tensor, outputs: Tensor, states: Nest[Tensor], sample_ids: Tensor
    ) -> tuple[Tensor, Nest[Tensor], Nest[Tensor]]:
        return sample_ids == self.end_token, self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of an id drawn from the softmax of the outputs."""

    def __init__(
        self,
        embedding_fn: Callable[[Tensor], Nest[Tensor]],
        start_tokens: Tensor,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        if seed:
            raise NotImplementedError("SampleEmbeddingHelper has no seed of its own. Set the Program's random_seed.")
        super().__init__(embedding_fn, start_tokens, end_token)
        self.softmax_temperature = softmax_temperature

    def sample(self, time: Tensor, outputs: Tensor, states: Nest[Tensor]) -> Tensor:
        return T.multinomial(F.softmax(outputs / (self.softmax_temperature or 1.0))).squeeze(1)


class BasicDecoder(Decoder):
    """Steps a cell, with a helper to choose ids and inputs. `output_fn` turns the cell's outputs into logits."""

    class OutputWrapper(NamedTuple):
        cell_outputs: Any
        sample_ids: Tensor

    def __init__(self, cell: Cell, helper: DecodeHelper, output_fn: Callable[..., Tensor] | None = None) -> None:
        self.cell, self.helper, self.output_fn = cell, helper, output_fn

    def initialize(self, initial_cell_states: Nest[Tensor]) -> tuple[Nest[Tensor], Nest[Tensor], Tensor]:
        inputs, finished = self.helper.initialize()
        return inputs, initial_cell_states, finished

    def step(
        self, time: Tensor, inputs: Nest[Tensor], states: Nest[Tensor], **kwargs: object
    ) -> tuple[OutputWrapper, Nest[Tensor], Nest[Tensor], Tensor]:
        outputs, states = self.cell(inputs, states, **kwargs)
        outputs = outputs if self.output_fn is None else self.output_fn(outputs)
        ids = self.helper.sample(time=time, outputs=outputs, states=states)
        finished, inputs, states = self.helper.next_inputs(time=time, outputs=outputs, states=states, sample_ids=ids)
        return self.OutputWrapper(outputs, ids), states, inputs, finished
