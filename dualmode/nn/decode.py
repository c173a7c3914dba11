"""Generating sequences step by step, and beam search."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dualmode.core.annotations import IntLike
from dualmode.core.context import state
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.annotations import Nest
from dualmode.foundation.errors import CaptureError
from dualmode.nn import functional as F
from dualmode.nn.layer.rnn import Cell, choose_rows, stack_steps, swap_batch_and_time
from dualmode.tensor import arange, full, stack, where, zeros_like
from dualmode.tensor.array import create_array

__all__ = ["BeamSearchDecoder", "dynamic_decode"]


class Decoder:
    """What `dynamic_decode` drives."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """The first inputs, the first states, and which sequences are finished."""
        raise NotImplementedError(f"{type(self).__name__} needs an initialize method.")

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: object) -> tuple[Any, Any, Any, Tensor]:
        """The outputs, the next states, the next inputs, and which sequences are finished."""
        raise NotImplementedError(f"{type(self).__name__} needs a step method.")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        """The outputs and states to return, from the time-major outputs of all steps."""
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` remembers what is finished, as it must if it reorders the sequences."""
        return False


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest sequences of each sample. The cell sees batches of `batch * beam_size` rows.

    `embedding_fn` turns ids into the cell's inputs, and `output_fn` turns its outputs into logits.
    """

    class OutputWrapper(NamedTuple):
        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    #: Stands for infinity in log-probabilities.
    kinf = 1e9

    def __init__(
        self,
        cell: Cell,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Tensor], Nest[Tensor]] | None = None,
        output_fn: Callable[..., Tensor] | None = None,
    ) -> None:
        if beam_size < 1:
            raise ValueError(f"beam_size must be positive, not {beam_size}.")
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Each row `beam_size` times, for what the cell reads beside its states, such as an encoder's output."""
        return x.repeat_interleave(beam_size, 0)

    # Subclasses in model libraries call and override the private methods, so these have Paddle's names.
    def _split_batch_beams(self, x: Tensor) -> Tensor:
        return x.reshape([x.shape[0] // self.beam_size, self.beam_size, *x.shape[1:]])

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return x.unsqueeze(1).repeat_interleave(self.beam_size, 1)

    def _mask_probs(self, probs: Tensor, finished: Tensor) -> Tensor:
        """A finished beam can only end again, at no cost."""
        only_end = (arange(probs.shape[-1]) != self.end_token).astype(probs.dtype) * -self.kinf
        return where(finished.unsqueeze(-1), only_end, probs)

    def _gather(self, x: Tensor, indices: Tensor, batch_size: IntLike) -> Tensor:
        return x[arange(indices.shape[0]).unsqueeze(1), indices]

    def _embedded(self, ids: Tensor) -> Nest[Tensor]:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)

    def initialize(self, initial_cell_states: Nest[Tensor] | None) -> tuple[Any, Any, Tensor]:
        if initial_cell_states is None:
            raise ValueError("Beam search takes its batch size from the cell's first states. Pass them as inits.")
        self.batch_size = nests.leaves(initial_cell_states)[0].shape[0]
        sizes = [self.batch_size, self.beam_size]
        # All beams start alike, so only one may be extended.
        log_probs = where(arange(self.beam_size) == 0, 0.0, full(sizes, -self.kinf))
        finished, states = full(sizes, False, "bool"), nests.map_leaves(self._expand_to_beam_size, initial_cell_states)
        inputs = self._embedded(full(sizes, self.start_token, "int64"))
        return inputs, self.StateWrapper(states, log_probs, finished, full(sizes, 0, "int64")), finished

    def _beam_search_step(
        self, time: Tensor, logits: Tensor, next_cell_states: Nest[Tensor], beam_state: StateWrapper
    ) -> tuple[OutputWrapper, StateWrapper]:
        self.vocab_size = logits.shape[-1]
        totals = self._mask_probs(F.log_softmax(logits), beam_state.finished) + beam_state.log_probs.unsqueeze(-1)
        scores, best = totals.flatten(1).topk(self.beam_size)
        parents, ids = best // self.vocab_size, best % self.vocab_size
        inherited = next_cell_states, beam_state.finished, beam_state.lengths
        states, finished, lengths = nests.map_leaves(lambda x: self._gather(x, parents, self.batch_size), inherited)
        lengths = lengths + (~finished).astype(lengths.dtype)
        new = self.StateWrapper(states, scores, finished | (ids == self.end_token), lengths)
        return self.OutputWrapper(scores, ids, parents), new

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: object) -> tuple[Any, Any, Any, Tensor]:
        results = self.cell(*nests.map_leaves(self._merge_batch_beams, (inputs, states.cell_states)), **kwargs)
        outputs, cell_states = nests.map_leaves(self._split_batch_beams, results)
        logits = outputs if self.output_fn is None else self.output_fn(outputs)
        chosen, states = self._beam_search_step(time, logits, cell_states, states)
        return chosen, states, self._embedded(chosen.predicted_ids), states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        return F.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    @property
    def tracks_own_finished(self) -> bool:
        return True


class Progress(NamedTuple):
    inputs: Nest[Tensor]
    states: Nest[Tensor]
    finished: Tensor
    lengths: Tensor


#: From the time and the progress so far to one step's outputs and the new progress.
Advance = Callable[[Tensor, Progress], tuple[Nest[Tensor], Progress]]


class Rules(NamedTuple):
    """Where the decoding of Paddle 1.x and that of later versions differ."""

    #: Repeats a step up to a last one, and gives the stacked outputs.
    repeat: Callable[[Advance, Progress, int | None], tuple[Nest[Tensor], Progress]]
    #: The step that ends a sequence adds to its length, and changes its states.
    counts_ending_step: bool
    #: Under `to_static`, the Python of the decoder's `step` is converted.
    converts_step: bool


def _advance(
    decoder: Decoder, rules: Rules, imputes: bool, kwargs: Mapping[str, object], time: Tensor, old: Progress
) -> tuple[Nest[Tensor], Progress]:
    step = state.convert(decoder.step) if state.convert and rules.converts_step else decoder.step
    outputs, states, inputs, ended = step(time, old.inputs, old.states, **kwargs)
    if decoder.tracks_own_finished:
        lengths = old.lengths + (~old.finished).astype("int64") if rules.counts_ending_step else old.lengths
        return outputs, Progress(inputs, states, ended, getattr(states, "lengths", lengths))
    ended = ended | old.finished
    is_idle = old.finished if rules.counts_ending_step else ended
    states = choose_rows(is_idle, old.states, states) if imputes else states
    return outputs, Progress(inputs, states, ended, old.lengths + (~is_idle).astype("int64"))


def decode_by_steps(advance: Advance, progress: Progress, last_step: int | None) -> tuple[Nest[Tensor], Progress]:
    """In a graph, the results of the steps that were not needed are dropped."""
    steps, needed = list[Nest[Tensor]](), None
    while not steps or last_step is None or len(steps) <= last_step:
        is_over = progress.finished.all()
        try:
            if steps and is_over:
                break
        except CaptureError:
            needed = (len(steps) if needed is None else needed) + (~is_over).astype("int64")
        outputs, new = advance(full([1], len(steps), "int64"), progress)
        progress = new if needed is None else Progress(new.inputs, *choose_rows(is_over, progress[1:], new[1:]))
        steps.append(outputs)
    outputs = stack_steps(steps)
    return outputs if needed is None else nests.map_leaves(lambda x: x[:needed], outputs), progress


def _decode_in_a_loop(advance: Advance, start: Progress, watched: object) -> tuple[Nest[Tensor], Progress]:
    """The first step stands apart: it always runs, and tells what the outputs are."""
    first, progress = advance(full([1], 0, "int64"), start)
    columns = [create_array(each.dtype, [each]) for each in nests.leaves(first)]
    carried: dict[str, Any] = {"time": full([1], 1, "int64"), "progress": progress}

    def turn(advance: Advance, carried: dict[str, Any], watched: object) -> None:
        outputs, carried["progress"] = advance(carried["time"], carried["progress"])
        carried["time"] = carried["time"] + 1
        for column, output in zip(columns, nests.leaves(outputs), strict=True):
            column.append(output)

    # The loop carries whatever changes among the things that the partial's arguments reach.
    Frame.loop(lambda: ~carried["progress"].finished.all(), functools.partial(turn, advance, carried, watched))
    return nests.refill(first, list(map(stack, columns))), carried["progress"]


def _repeat(
    decoder: Decoder, advance: Advance, start: Progress, last_step: int | None
) -> tuple[Nest[Tensor], Progress]:
    if last_step is None and isinstance(state.mode, Frame):
        return _decode_in_a_loop(advance, start, getattr(decoder, "__dict__", None))
    return decode_by_steps(advance, start, last_step)


def decode(
    rules: Rules,
    decoder: Decoder,
    first: tuple[Nest[Tensor], Nest[Tensor], Tensor],
    max_step_num: int | None,
    output_time_major: bool,
    impute_finished: bool,
    return_length: bool,
    kwargs: Mapping[str, object],
) -> tuple[Any, ...]:
    """`dynamic_decode` of either version, from what the decoder's `initialize` gave."""
    inputs, states, finished = first
    advance = functools.partial(_advance, decoder, rules, impute_finished, kwargs)
    start = Progress(inputs, states, finished, zeros_like(finished, "int64"))
    outputs, (_, states, _, lengths) = rules.repeat(advance, start, max_step_num)
    outputs, states = decoder.finalize(outputs, states, lengths)
    outputs = outputs if output_time_major else swap_batch_and_time(outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)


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

    Returns the outputs, the last states and, if asked, the lengths. `impute_finished` freezes the states of finished
    sequences. Without `max_step_num` a graph holds one loop. With it, it holds every step up to that.
    """
    rules = Rules(functools.partial(_repeat, decoder), counts_ending_step=False, converts_step=True)
    first = decoder.initialize(inits)
    return decode(rules, decoder, first, max_step_num, output_time_major, impute_finished, return_length, kwargs)
