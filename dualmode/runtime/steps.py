"""What an Executable is made of, is asked for, and gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

from jax.sharding import Sharding

from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.sites import Site
from dualmode.foundation.targets import Target
from dualmode.ir.graph import Literal
from dualmode.ir.lowering import FaultNote
from dualmode.runtime.calls import Call

#: The call, the slots of its inputs, and the slot of its first result. Slot `~n` is operand `n`.
Step = tuple[Call, tuple[int, ...], int]


#: What a run is given for an operand.
Given = AnyArray | Literal


class Wanted(NamedTuple):
    """What a run must produce."""

    results: tuple[int, ...]
    #: (result, earlier value) for results that are state, and so must keep the earlier value after a fault.
    state: tuple[tuple[int, int], ...] = ()
    #: Operands that nothing refers to any more.
    donated: tuple[int, ...] = ()
    target: Target | None = None
    #: On a mesh, how each operand is sharded.
    shardings: tuple[Sharding, ...] = ()

    @property
    def is_on_a_mesh(self) -> bool:
        return self.target is not None and self.target.is_sharded


class Failure(NamedTuple):
    note: FaultNote
    value: int

    @classmethod
    def of(cls, code: Sequence[int], notes: Sequence[FaultNote]) -> Failure:
        return cls(notes[code[0] - 1], code[1])

    def error(self, site: Site | None = None) -> Exception:
        return self.note.error(self.value, site)


class Outcome(NamedTuple):
    arrays: dict[int, AnyArray]
    #: Gives the checks that failed, by step, for which it may have to wait. None if nothing was checked.
    failures: Callable[[], dict[int, Failure]] | None


class Runner(Protocol):
    """One way of running an Executable."""

    #: It gives up the buffers of `Wanted.donated`.
    donates: bool

    @property
    def on_device(self) -> Collection[int]:
        """The positions of the operands that XLA reads."""

    def run(self, operands: Sequence[Given]) -> Outcome: ...


def as_argument(operand: Given) -> AnyArray:
    return operand.array if type(operand) is Literal else operand
