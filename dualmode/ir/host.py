"""What the driven form of an op that owns blocks may ask of the host. `core/replay.py` has the host itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from dualmode.ir.graph import Attrs, Graph
from dualmode.ops.registry import Op

#: The host's own kind of value, which a driven form only passes around.
Held = TypeVar("Held")


class Host(Protocol[Held]):
    #: Whether the turns of a loop so far have earned a compile.
    has_paid: Callable[[], bool]

    def run(self, graph: Graph, inputs: Sequence[Held]) -> list[Held]: ...

    def call(self, op: Op, inputs: Sequence[Held], **attrs: object) -> list[Held]: ...

    def holds(self, condition: Held) -> bool: ...

    def unstack(self, x: Held, count: int) -> list[Held]: ...

    def stack(self, parts: Sequence[Held]) -> Held: ...

    def with_rule(
        self, outputs: Sequence[Held], captured: Sequence[Held], inputs: Sequence[Held], rule: Graph
    ) -> list[Held]: ...

    def pullback(
        self,
        op: Op,
        inputs: Sequence[Held],
        attrs: Attrs,
        wrt: Sequence[int],
        outs: Sequence[int],
        seeds: Sequence[Held],
    ) -> list[Held]: ...
