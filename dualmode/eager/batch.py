"""The ops that one thread has called and nothing has yet needed."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from dualmode.core.context import state as thread
from dualmode.core.value import Contents, EagerValue, Value
from dualmode.foundation import flags
from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.interrupts import Uninterrupted
from dualmode.foundation.sites import Site, user_site
from dualmode.ir.graph import Aval, Literal, Var
from dualmode.runtime import costs
from dualmode.runtime.calls import Call, Work
from dualmode.runtime.executable import Urgency, executable_for
from dualmode.runtime.steps import Failure, Given, Runner, Step, Wanted

MAX_STEPS = 4096
MAX_HOST_BYTES = 2**28
_new = object.__new__


class Batch:
    """Only its thread appends to it; any thread may flush it."""

    def __init__(self, work: Work | None = None) -> None:
        #: While the host drives an op with blocks, where its inner ops are counted.
        self.work, self.urgency = work, Urgency.NORMAL
        self.lock = threading.RLock()
        self.owner = threading.get_ident()
        self.steps: list[Step] = []
        self.inputs: dict[EagerValue, int] = {}
        self.results: list[Value] = []
        self.slot_count = 0
        self.sites: dict[int, Site] = {}
        #: For a result that is state, the slot of the value that it replaces.
        self.replaces: dict[int, int] = {}
        self.host_bytes = 0
        #: Positions of NumPy inputs that earlier batches have read too, such as weights at inference.
        self.reread: list[int] = []
        #: Where all its ops run.
        self.target: Any = None
        self.is_open, self.is_full = True, False
        self.sealed: tuple[list[Any], list[Any], list[Any]] | None = None
        #: An error met by another thread's flush, for the owner to raise.
        self.unreported: Exception | None = None
        #: Once the ops have been started without waiting: waits for their checks, and binds the other results.
        self.unchecked: Callable[[], Exception | None] | None = None

    def append(self, call: Call, values: Sequence[EagerValue], site: Site | None) -> list[Value] | None:
        """The call's promised results. None if this batch is closed, or an input is pending in another."""
        with self.lock:
            if not self.is_open:
                return None
            slots = []
            for value in values:  # `slots_of`, without the cost of a call
                if type(value) is Value and value.batch is self:
                    slots.append(value.slot)
                elif (slot := self.inputs.get(value) or self._admit(value)) is not None:
                    slots.append(slot)
                else:
                    return None
            slot = first = self.slot_count
            results = []
            for aval in call.outputs:
                result = _new(Value)
                result.aval, result.batch, result.slot = aval, self, slot
                results.append(result)
                slot += 1
            if site is not None:
                self.sites[len(self.steps)] = site
            step = call, tuple(slots), first
            # A signal's handler may have used the batch meanwhile. It cannot run in these lines, which call nothing.
            if not self.is_open or self.slot_count != first:
                return None
            self.results += results
            self.steps += (step,)
            self.slot_count = slot
            if self.work is not None:
                self.work.add(call)
                self.urgency = Urgency.LOW
            if len(self.steps) >= MAX_STEPS:
                self.is_full = True
            return results

    def slots_of(self, values: Sequence[EagerValue]) -> list[int | None] | None:
        """Where steps find these values. None as for `append`."""
        with self.lock:
            if not self.is_open:
                return None
            known, admit = self.inputs.get, self._admit
            slots = [v.slot if type(v) is Value and v.batch is self else known(v) or admit(v) for v in values]
            return None if None in slots else slots

    def extend(self, steps: list[Step], first: int, kept: Sequence[tuple[int, Aval]]) -> list[Value] | None:
        """Append steps whose results start at slot `first`, and promise the `kept` ones. None if they do not fit."""
        results = []
        for slot, aval in kept:
            result = _new(Value)
            result.aval, result.batch, result.slot = aval, self, slot
            results.append(result)
        end = steps[-1][2] + len(steps[-1][0].outputs)
        with self.lock:
            if len(self.steps) + len(steps) >= MAX_STEPS or not self.is_open or self.slot_count != first:
                return None
            self.results += results
            self.steps += steps
            self.slot_count = end
            return results

    def _admit(self, value: Contents) -> int | None:
        if type(value) is Value:
            if value.batch is not None:
                return None
            if type(value.resolved()) is np.ndarray:
                self._note_host_input(value)
        elif type(value) is not Literal:
            raise stale_variable(value)
        slot = self.inputs[value] = ~len(self.inputs)
        return slot

    def _note_host_input(self, value: Value) -> None:
        value.host_reads += 1
        if value.host_reads > 1 and (value.array.nbytes > 1024 or not costs.is_host(self.target)):
            self.reread.append(len(self.inputs))
        elif value.is_given:
            self.host_bytes += value.array.nbytes
            self.is_full |= self.host_bytes >= MAX_HOST_BYTES

    def note_replacement(self, new: Value, old: object) -> None:
        """`new` is about to replace `old` as state, and must fall back to it if anything in the batch faults."""
        with self.lock:
            if not self.is_open or type(old) is not Value or old.aval is not new.aval or old.fault or old is new:
                return
            slot = old.slot if old.batch is self else self.inputs.get(old) or self._admit(old)
            if slot is not None:
                self.replaces[new.slot] = self.replaces.get(slot, slot)

    def flush(self, is_program: bool = False, waits: bool = True) -> None:
        """Run the ops. An interrupted flush leaves them as they were, to be run by the next.

        Unless it `waits`, an accelerator's checks are left to the next flush, which reading a result brings about.
        """
        with self.lock:
            self.is_open = False
            if self.unchecked is not None:
                error, self.unchecked = self.unchecked(), None
            elif not self.steps:
                return
            else:
                with jax.enable_x64(True):
                    error = self._run(is_program, waits)
        if error is not None and threading.get_ident() == self.owner:
            raise error
        self.unreported = error

    def _seal(self) -> tuple[list[Any], list[Any], list[Any]]:
        """Trade our references to values for weak ones: those still alive afterwards are the ones in use."""
        inputs, results, sealed = self.inputs, self.results, self.sealed
        if sealed is None:
            operands = [value if type(value) is Literal else value.array for value in inputs]
            owners = [None if type(value) is Literal or value.is_shared else weakref.ref(value) for value in inputs]
            sealed = operands, owners, list(map(weakref.ref, results))
        self.sealed, self.inputs, self.results = sealed if self.steps else None, {}, []
        return sealed

    def _run(self, is_program: bool, waits: bool) -> Exception | None:
        """A signal's handler that reads a tensor may run all of this from inside it, and then `steps` is emptied."""
        steps, (operands, owners, promises) = self.steps, self._seal()
        if not self.steps:
            return None
        live = {value.slot: value for promise in promises if (value := promise()) is not None}
        state = tuple(pair for pair in self.replaces.items() if pair[0] in live)
        spent = dict.fromkeys(~old for _, old in state if old < 0 and owners[~old] and owners[~old]() is None)
        is_sharded = self.target is not None and self.target.is_sharded
        shardings = tuple(map(self.target.sharding_of, operands)) if is_sharded else ()
        wanted = Wanted(tuple(live), state, tuple(spent), self.target, shardings)
        with contextlib.ExitStack() as guards:
            try:
                runner = executable_for(steps).prepare(operands, wanted, self._urgency(is_program))
                if self.reread and self.steps:
                    self._transfer(runner, operands, owners)
                if runner.donates:
                    guards.enter_context(Uninterrupted())  # until the results are bound, donated state has no owner
                if not self.steps:
                    return None
                outcome = runner.run(operands)
                waits = waits or not outcome.failures or not runner.donates or costs.is_host(self.target)
                failures = outcome.failures() if outcome.failures and waits else {}
            except Exception as error:
                if not self.steps:
                    return None
                arrays = {new: operands[~old] for new, old in state if old < 0}
                self._bind(live, arrays, {slot: error for slot in live if slot not in arrays}, is_shared=True)
                return error
            if not self.steps:
                return None
            if waits:
                return self._conclude(steps, live, outcome.arrays, failures, wanted)
            # State that came into the batch is right either way: after a fault, the device has kept it as it was.
            settled = {new: live.pop(new) for new, old in state if old < 0}
            read, others = outcome.failures, {slot: outcome.arrays[slot] for slot in live}
            self.unchecked = lambda: self._conclude(steps, live, others, read() if read else {}, wanted)
            self._bind(settled, outcome.arrays, {}, is_shared=False)
            return None

    def _conclude(
        self,
        steps: list[Step],
        live: dict[int, Value],
        arrays: Mapping[int, AnyArray],
        failures: dict[int, Failure],
        wanted: Wanted,
    ) -> Exception | None:
        errors = {step: failure.error(self.sites.get(step)) for step, failure in failures.items()}
        self._bind(live, arrays, self._poisoned(steps, errors, wanted) if errors else {}, is_shared=bool(errors))
        return next(iter(errors.values()), None)

    def _urgency(self, is_program: bool) -> Urgency:
        if thread.fuses_at_once or flags.values["FLAGS_engine"] == "xla":
            return Urgency.AT_ONCE
        return Urgency.HIGH if is_program and self.urgency is not Urgency.LOW else self.urgency

    def _transfer(self, runner: Runner, operands: list[Given], owners: Sequence[Any]) -> None:
        """Give XLA its own copy of what it reads again and again, in place of one on every call."""
        for position in self.reread:
            if position in runner.on_device and owners[position] and (value := owners[position]()) is not None:
                if value.target is None and self.target is not None and self.target.is_sharded:
                    continue  # ops off the mesh may read it too
                put = jax.device_put if value.target is None else value.target.put
                value.array = operands[position] = put(value.array)

    def _poisoned(self, steps: list[Step], errors: dict[int, Exception], wanted: Wanted) -> dict[int, Exception]:
        """The results that depend on a failed check. State is not among them, as it has kept its earlier value."""
        poisoned: dict[int, Exception] = {}
        for index, (call, slots, first) in enumerate(steps):
            cause = next((poisoned[slot] for slot in slots if slot in poisoned), errors.get(index))
            if cause is not None:
                poisoned.update(dict.fromkeys(range(first, first + len(call.outputs)), cause))
        for new, old in wanted.state:
            if old not in poisoned:
                poisoned.pop(new, None)
        return poisoned

    def _bind(
        self, live: dict[int, Value], arrays: Mapping[int, AnyArray], poisoned: dict[int, Exception], is_shared: bool
    ) -> None:
        if flags.values["FLAGS_op_by_op"]:  # NumPy's rounding depends on layout, which a checkpoint does not keep
            arrays = {
                at: np.asarray(each, order="C") if type(each) is np.ndarray else each for at, each in arrays.items()
            }
        for slot, value in live.items():
            value.array, value.fault, value.is_shared = arrays.get(slot), poisoned.get(slot), is_shared
            value.batch = None
        self.steps, self.sealed = [], None


def stale_variable(var: Var) -> CaptureError:
    return CaptureError(
        f"{user_site()}: {var.name} is a variable of a Program or of a finished capture, and has no value here. "
        "Fetch it with Executor.run, or return it from the captured function."
    )
