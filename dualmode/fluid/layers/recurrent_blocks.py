"""Recurrences whose step is written as a `with` block."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.capture.lod.batches import Batch, size_of, spread, step_argument
from dualmode.capture.lod.levels import Level, levels_of, with_levels
from dualmode.core.annotations import IntLike
from dualmode.core.blocks import BlockFrame, emit_scan
from dualmode.core.context import using
from dualmode.core.replay import replay
from dualmode.core.tensor import Tensor, snapshot
from dualmode.fluid.layers.control_flow import new_block
from dualmode.fluid.layers.live_rows import LiveRows, counts_turns, looks_across_sequences
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.sizes import is_unknown
from dualmode.ir.graph import Graph, Var
from dualmode.nn.layer.rnn import swap_batch_and_time

__all__ = ["DynamicRNN", "StaticRNN"]


class _Recurrence:
    """Collects the parts of one `scan` op."""

    def __init__(self, name: str | None = None) -> None:
        self._frame: BlockFrame | None = None
        #: By the id of its handle in the block, which is kept too: a tensor from outside, and its argument.
        self._steps: dict[int, tuple[Tensor, Var, Tensor]] = {}
        self._memories: dict[int, tuple[Tensor, Var, Tensor]] = {}
        self._updates: dict[int, Tensor] = {}
        self._outputs: list[Tensor] = []
        self._results: list[Tensor] | None = None

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        owner = type(self).__name__
        frame = self._frame = new_block(owner, repeats=True)
        try:
            with using(mode=frame):
                yield
        finally:
            self._frame = None
        if not self._steps or self._memories.keys() != self._updates.keys():
            raise ValueError(f"The block of a {owner} needs a step_input, and an update_memory for each memory.")
        self._results = self._emit(frame)

    def _emit(self, frame: BlockFrame) -> list[Tensor]:
        memories = [(first, var, self._updates[key]) for key, (first, var, _) in self._memories.items()]
        return emit_scan(frame, memories, [step[:2] for step in self._steps.values()], self._outputs)[1]

    def _inside(self, method: str) -> BlockFrame:
        if self._frame is None:
            raise ValueError(f"{type(self).__name__}.{method} belongs inside the block of the step.")
        return self._frame

    def _outside(self, method: str) -> contextlib.AbstractContextManager[None]:
        return using(mode=self._inside(method).outer)

    def _argument(self, method: str, source: Tensor, is_step: bool) -> Tensor:
        frame = self._inside(method)
        if not frame.outer.sees(source):
            raise ValueError(f"{type(self).__name__}.{method} takes a variable that was made before the block.")
        argument = step_argument(frame, source, int(is_step))
        (self._steps if is_step else self._memories)[id(argument)] = source, argument._value, argument
        return argument

    def _update(self, memory: Tensor, new: Tensor) -> None:
        self._inside("update_memory")
        if id(memory) not in self._memories:
            raise ValueError("The first argument of update_memory must be what memory() returned.")
        self._updates[id(memory)] = snapshot(new)

    def output(self, *outputs: Tensor) -> None:
        """Add results of the step."""
        self._inside("output")
        self._outputs += map(snapshot, outputs)

    def __call__(self) -> Any:
        """The outputs of all steps: one variable, or a list if there are several."""
        if not self._results:
            raise ValueError(f"Call a {type(self).__name__} after its block, which must give an output.")
        return self._results[0] if len(self._results) == 1 else list(self._results)


class StaticRNN(_Recurrence):
    """Walks tensors along their first axis."""

    def step(self) -> contextlib.AbstractContextManager[None]:
        return self._recording()

    def step_input(self, x: Tensor) -> Tensor:
        """One step of `x`."""
        return self._argument("step_input", x, is_step=True)

    def memory(
        self,
        init: Tensor | None = None,
        shape: Sequence[int] | None = None,
        batch_ref: Tensor | None = None,
        init_value: float = 0.0,
        init_batch_dim_idx: int = 0,
        ref_batch_dim_idx: int = 1,
    ) -> Tensor:
        """State that starts as `init`, or as `init_value` in `shape` with the batch size of `batch_ref`.

        A step input as `batch_ref` stands for the whole tensor, whose batch is on axis 1.
        """
        if init is None:
            if shape is None or batch_ref is None:
                raise ValueError("StaticRNN.memory needs init, or both shape and batch_ref.")
            whole = batch_ref
            if not self._inside("memory").outer.sees(batch_ref) and self._steps:
                whole = self._steps.get(id(batch_ref), next(iter(self._steps.values())))[0]
            with self._outside("memory"):
                sizes: list[IntLike] = list(shape)
                sizes[init_batch_dim_idx] = size_of(whole, ref_batch_dim_idx)
                init = T.full(sizes, init_value, batch_ref.dtype)
        return self._argument("memory", init, is_step=False)

    def update_memory(self, mem: Tensor, var: Tensor) -> None:
        """Make `var` the memory of the next step."""
        self._update(mem, var)

    def step_output(self, o: Tensor) -> None:
        """Add a result of the step."""
        self.output(o)


def _stand_ins(frame: BlockFrame, x: Tensor) -> list[Var]:
    """The inputs through which a block reads the value of `x`. Lengths get a new handle at each look-up."""
    value = frame.outer.peek(x)._value
    return [each.var for each in frame.captures.values() if frame.outer.peek(each.handle)._value is value]


class DynamicRNN(_Recurrence):
    """Walks sequences of unequal length. A step has one row for each sequence that has not ended."""

    _is_live: Tensor

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._batch: Batch | None = None
        #: Each static input, and its innermost lengths if it has any.
        self._statics: list[tuple[Tensor, Tensor | None]] = []

    def block(self) -> contextlib.AbstractContextManager[None]:
        return self._recording()

    def step_input(self, x: Tensor, level: int = 0) -> Tensor:
        """One step of each sequence of `x`."""
        with self._outside("step_input"):
            batch = Batch.of(x, "DynamicRNN")
            if level != len(batch.levels) - 1:
                raise NotImplementedError("DynamicRNN walks only the innermost level, whose steps are single rows.")
            steps, live = swap_batch_and_time((batch.values, batch.valid()))
        if self._batch is None:
            self._batch, self._is_live = batch, self._argument("step_input", live, is_step=True)
        return self._argument("step_input", steps, is_step=True)

    def static_input(self, x: Tensor) -> Tensor:
        """`x` in every step. It has a row, or a sequence, for each sequence of the step input."""
        self._sequences("static_input")
        if not self._inside("static_input").outer.sees(x):
            return x
        with self._outside("static_input"):  # copies, which can lose rows while the originals keep theirs
            levels = [Level(T.assign(lengths), steps) for lengths, steps in levels_of(x)]
            own = with_levels(x, levels) if levels else T.assign(x)
        self._statics.append((own, levels[-1].lengths if levels else None))
        return own

    def _sequences(self, method: str) -> Batch:
        self._inside(method)
        if self._batch is None:
            raise ValueError(f"Call DynamicRNN.step_input before {method}.")
        return self._batch

    def memory(
        self,
        init: Tensor | None = None,
        shape: Sequence[int] | None = None,
        value: float = 0.0,
        need_reorder: bool = False,
        dtype: DTypeLike = "float32",
    ) -> Tensor:
        """State that starts as `init`, whose row n goes to sequence n, or as `value` with rows of `shape`."""
        batch = self._sequences("memory")
        if init is None:
            if shape is None:
                raise ValueError("DynamicRNN.memory needs init or shape.")
            with self._outside("memory"):
                init = T.full([size_of(batch.lengths), *shape], value, dtype)
        return self._argument("memory", init, is_step=False)

    def update_memory(self, ex_mem: Tensor, new_mem: Tensor) -> None:
        """Make `new_mem` the memory of the next step."""
        self._sequences("update_memory")
        self._update(ex_mem, T.where(spread(self._is_live, new_mem), new_mem, ex_mem))

    def _emit(self, frame: BlockFrame) -> list[Tensor]:
        assert self._batch is not None
        results = [*(self._updates[key] for key in self._memories), *self._outputs, *frame.written().values()]
        outputs = frame.atoms(results)
        statics = [
            var for pair in self._statics for each in pair if each is not None for var in _stand_ins(frame, each)
        ]
        arguments, captured = [var for var, _ in frame.arguments], [each.var for each in frame.captures.values()]
        step = frame.graph([*arguments, *captured], outputs)
        written = outputs[len(self._memories) + len(self._outputs) :]
        varying = [var for var in captured if any(map(is_unknown, var.aval.shape[:1]))]
        if looks_across_sequences(step, [*arguments, *statics, *varying]) or counts_turns(step, written):
            stacked = self._emit_on_live_rows(frame, step, self._batch.lengths)
        else:
            stacked = super()._emit(frame)
        return [self._batch.packed(swap_batch_and_time(each)) for each in stacked]

    def _emit_on_live_rows(self, recorded: BlockFrame, step: Graph, lengths: Tensor) -> list[Tensor]:
        """Record the step again, between ops that drop the ended sequences and put them back."""
        walked = [(source[: lengths.max()], var) for source, var, _ in self._steps.values()]
        batches = [None if own is None else Batch.of(x, "static_input") for x, own in self._statics]
        if any(batch is not None and len(batch.levels) > 1 for batch in batches):
            raise NotImplementedError(
                "This DynamicRNN's step looks across its sequences, so a static_input can have one level at most."
            )
        frame = BlockFrame(repeats=True)
        whole = {var: step_argument(frame, source, 1) for source, var in walked}
        whole |= {var: step_argument(frame, first, 0) for first, var, _ in self._memories.values()}
        variables = {var: argument._value for var, argument in whole.items()}
        with using(mode=frame, autocast=None):
            live = LiveRows.of(lengths, whole[self._steps[id(self._is_live)][1]])
            given = {each.var: each.handle for each in recorded.captures.values()}
            given |= {var: live.shrunk(argument) for var, argument in whole.items()}
            for (x, own), batch in zip(self._statics, batches, strict=True):
                if own is None or batch is None:
                    given |= dict.fromkeys(_stand_ins(recorded, x), live.shrunk(x))
                else:
                    given |= dict.fromkeys(_stand_ins(recorded, x), live.shrunk_sequences(batch.values, own))
                    given |= dict.fromkeys(_stand_ins(recorded, own), live.shrunk(own))
            results = iter(replay(step, [given[var] for var in step.inputs]))
            memories = [
                (first, variables[var], live.restored(next(results))) for first, var, _ in self._memories.values()
            ]
            outputs = [live.restored(next(results)) for _ in self._outputs]
            frame.commit(list(recorded.written().values()), list(results))
        return emit_scan(frame, memories, [(source, variables[var]) for source, var in walked], outputs)[1]
