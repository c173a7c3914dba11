"""The Executable: a list of ops at fixed shapes, which chooses how to run from what it has done so far."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Hashable, Sequence
from typing import Any

from dualmode.foundation import flags
from dualmode.foundation.caches import BoundedCache
from dualmode.ir.graph import Aval, Literal
from dualmode.runtime import costs, stretches, variants
from dualmode.runtime.calls import Call
from dualmode.runtime.forking import xla
from dualmode.runtime.fused import Fused
from dualmode.runtime.steps import Runner, Step, Wanted
from dualmode.runtime.stepwise import Stepwise, Stretch

#: Where each op needs a compile of its own anyway, a sequence is compiled whole when it is seen for this time.
FUSE_AT_SIGHTING = 3
#: The same ops may come at this many shapes, such as a short last batch, before each further one must wait longer.
_FREE_VARIANTS, _LONGEST_WAIT = 2, 200
#: Results of this many bytes make it so at once, since op by op they would set the peak of the whole run's memory.
_HEAVY_BYTES = 2**31
#: After this many scalars have begun to vary at different times, none is compiled in any more.
_MAX_REVISIONS = 6
#: A part earns a compile of its own only while it is this many times as common as the sequence around it.
_COMMONER = 3


class Urgency(enum.IntEnum):
    #: It is the inside of an op with blocks, which should be compiled whole in its place if it can be.
    LOW = 0
    NORMAL = 1
    #: It is a Program's run.
    HIGH = 2
    AT_ONCE = 3


@dataclasses.dataclass
class _Use:
    """An Executable's record for one set of wanted results."""

    #: The estimated seconds of its runs on NumPy.
    spent: float = 0.0
    fused: Fused | None = None
    revision: int = 0
    stepwise: dict[Hashable, Stepwise] = dataclasses.field(default_factory=dict)
    parts: tuple[list[stretches.Span] | None, Sequence[tuple[stretches.Span, stretches.Part]]] = (None, ())


class Executable:
    """Get one from `executable_for`. Prepare and run it under `jax.enable_x64`."""

    def __init__(self, steps: tuple[Step, ...]) -> None:
        self.steps = steps
        self.sightings = self.revisions = self.number_count = 0
        #: Scalars that have never changed. As constants they let XLA fuse far more than as operands.
        self.constants: dict[int, complex] = {}
        self.uses: BoundedCache[Wanted, _Use] = BoundedCache(8)
        self.was_compiled = False

    @functools.cached_property
    def calls(self) -> frozenset[Call]:
        return frozenset([call for call, _, _ in self.steps])

    @functools.cached_property
    def seconds(self) -> float:
        return sum([call.traced.seconds for call, _, _ in self.steps]) + costs.SECONDS_A_STEP * len(self.steps)

    @functools.cached_property
    def size(self) -> int:
        return sum([call.traced.size for call, _, _ in self.steps])

    @functools.cached_property
    def variant(self) -> variants.Variant:
        return variants.new_variant(self.steps)

    @functools.cached_property
    def is_fusible(self) -> bool:
        return len({group for call in self.calls for group in call.groups}) < 2 and not self.steps[0][0].runs_alone

    @functools.cached_property
    def has_blocks(self) -> bool:
        return any(call.has_blocks for call in self.calls)

    def prepare(self, operands: Sequence[object], wanted: Wanted, urgency: Urgency = Urgency.NORMAL) -> Runner:
        """Count one more run, compile whatever has now earned it, and give the way to run."""
        use = self._observe(operands, wanted)
        if wanted.is_on_a_mesh:  # an op's own kernel takes its operands whole
            return self._fused(use, operands, wanted)
        if flags.values["FLAGS_op_by_op"] or not self.is_fusible or xla.is_lost:
            return self._stepwise(use, wanted, {})
        if use.fused is None and not self._is_due(use, wanted, urgency):
            return self._stepwise(use, wanted, self._compiled_parts(use, operands, wanted))
        return self._fused(use, operands, wanted)

    def _observe(self, operands: Sequence[object], wanted: Wanted) -> _Use:
        self.sightings += 1
        if self.sightings == 1:
            self.constants = {at: operand.value for at, operand in enumerate(operands) if type(operand) is Literal}
            self.number_count = len(self.constants)
        elif changed := {at for at, value in self.constants.items() if not _is_same_number(operands[at], value)}:
            self.revisions += 1
            kept = self.constants.items() if self.revisions < _MAX_REVISIONS else ()
            self.constants = {at: value for at, value in kept if at not in changed}
        return self.uses.obtain(wanted, _Use)

    def _is_due(self, use: _Use, wanted: Wanted, urgency: Urgency) -> bool:
        if urgency is Urgency.AT_ONCE:
            return True
        is_spread = wanted.target is not None and wanted.target.is_spread
        if urgency is Urgency.HIGH and (is_spread or (self.has_blocks and len(self.steps) == 1)):
            return True
        # Its blocks have earned a compile. One for all the steps saves another, unless their neighbours vary.
        if self.has_blocks and urgency > Urgency.LOW and self._is_among_few(wanted):
            return True
        if not costs.interprets(wanted.target):
            return self._has_repeated() and not costs.is_too_long(self.size, self.seconds)
        saved = self.seconds - costs.SECONDS_A_NUMBER * (self.number_count - len(self.constants))
        use.spent += saved / (_COMMONER if urgency is Urgency.LOW else 1)
        return costs.has_paid(use.spent, self.size) and not costs.is_too_long(self.size, self.seconds)

    def _is_among_few(self, wanted: Wanted) -> bool:
        size = sum(call.traced.size for call, _, _ in self.steps if not call.has_blocks)
        is_affordable = not costs.is_too_long(size, self.seconds)
        return costs.interprets(wanted.target) and is_affordable and self.variant.number <= _FREE_VARIANTS

    def _has_repeated(self) -> bool:
        if len(self.steps) == 1:  # the op's own kernel is the same code
            return False
        number = self.variant.number
        if number == self.sightings == 1:
            return sum(aval.nbytes for call, _, _ in self.steps for aval in call.outputs) >= _HEAVY_BYTES
        # Compiling costs as much as hundreds of steps gain from it, which a shape that is one of many may never see.
        return self.sightings >= min(FUSE_AT_SIGHTING * 8 ** min(3, max(0, number - _FREE_VARIANTS)), _LONGEST_WAIT)

    def _fused(self, use: _Use, operands: Sequence[object], wanted: Wanted) -> Fused:
        if use.fused is None or use.revision != self.revisions:
            avals: dict[int, Aval] = {}
            for call, slots, _ in self.steps:
                avals.update(zip(slots, call.inputs, strict=True))
            known = [avals.get(~at) or _aval_of(each) for at, each in enumerate(operands)]
            revision = self.revisions
            use.fused = Fused(self.steps, known, self.constants, wanted, self._reason(use))
            use.revision, use.stepwise, use.parts, self.was_compiled = revision, {}, (None, ()), True
            _compiled.put(self.steps, self)
        return use.fused

    def _reason(self, use: _Use) -> str:
        if self.was_compiled:
            cause = "other results are kept" if use.fused is None else "a Python number has begun to vary"
        elif self.has_blocks:
            cause = self.variant.difference or "a Program has earned it"
        else:
            cause = self.variant.difference or ("it repeats" if self.sightings > 1 else "it is asked for, or heavy")
        return f"{len(self.steps)} ops: {cause}"

    def _stepwise(self, use: _Use, wanted: Wanted, compiled: dict[int, Stretch]) -> Stepwise:
        interprets = costs.interprets(wanted.target)
        key = interprets, *((start, each.fused) for start, each in compiled.items())
        if (runner := use.stepwise.get(key)) is None:
            runner = Stepwise(self.steps, wanted, interprets, compiled)
            use.stepwise = {key: runner} if self.sightings > 1 else {}
        return runner

    def _compiled_parts(self, use: _Use, operands: Sequence[object], wanted: Wanted) -> dict[int, Stretch]:
        """The stretches that have earned a compile of their own, by their first step. One run adds at most one."""
        if len(self.steps) == 1 or not costs.may_compile() or self.seconds < stretches.LEAST_SECONDS:
            return {}
        is_too_long = costs.is_too_long(self.size, self.seconds)
        spans = stretches.steady_spans(self.steps, self.calls) or [(0, len(self.steps))] * is_too_long
        if use.parts[0] != spans:
            pieces = [piece for span in spans for piece in stretches.in_pieces(self.steps, span)]
            use.parts = (
                spans,
                list(zip(pieces, stretches.cut_out(self.steps, pieces, wanted) if pieces else (), strict=True)),
            )
        compiled, may_compile = {}, True
        for (start, stop), part in use.parts[1]:
            piece = executable_for(part.steps)
            given = [operands[~slot] if slot < 0 else None for slot in part.inputs]
            own = piece._observe(given, part.wanted)
            if own.fused is None:
                is_common = is_too_long or piece.sightings >= _COMMONER * self.sightings
                if not (is_common and piece._is_due(own, part.wanted, Urgency.NORMAL) and may_compile):
                    continue
                may_compile = False
            compiled[start] = Stretch(stop, piece._fused(own, given, part.wanted), part.inputs, part.outputs)
            use.spent -= piece.seconds
        use.spent = max(use.spent, 0.0)
        return compiled


def _aval_of(operand: Any) -> Aval:
    return operand.aval if type(operand) is Literal else Aval(operand.shape, operand.dtype)


def _is_same_number(operand: object, value: complex) -> bool:
    return type(operand) is Literal and (
        operand.value is value or (operand.value == value and (value != 0 or repr(operand.value) == repr(value)))
    )


#: Bounded by their steps, with a further charge for each.
_seen: BoundedCache[tuple[Step, ...], Executable] = BoundedCache(2**17, lambda steps: len(steps) + 32)
#: Apart, so that a flood of new sequences never evicts compiled code.
_compiled: BoundedCache[tuple[Step, ...], Executable] = BoundedCache(256)


def executable_for(steps: Sequence[Step]) -> Executable:
    key = tuple(steps)
    return _compiled.get(key) or _seen.obtain(key, lambda: Executable(key))
