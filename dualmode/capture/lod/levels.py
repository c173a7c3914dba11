"""The sequence lengths (LoD) of a Program's variables.

Lengths are ordinary variables: hidden inputs beside a feed, or operands of a `with_lengths` op. Any other variable's
are found by following its rows back to one of those, so they survive cloning and saving with no table of their own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from dualmode.core.context import Mode, state
from dualmode.core.dispatch import apply
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import dtypes, sizes
from dualmode.ir import row_independence
from dualmode.ir.graph import Atom, Aval, Node, Var
from dualmode.ops import framework_ops, ragged

_LENGTHS, _STEPS = "@LOD", "@STEPS"


@runtime_checkable
class FedFrame(Protocol):
    """A Frame whose inputs have names."""

    feeds: dict[str, Var]

    def add_feed(self, name: str, aval: Aval, is_hint: bool = False) -> Tensor: ...


class Level(NamedTuple):
    lengths: Tensor
    #: A 0-d bound on the lengths. Where it can, it follows from shapes, so that XLA knows it.
    steps: Tensor


def is_hidden(name: str) -> bool:
    return name.rstrip("0123456789").endswith((_LENGTHS, _STEPS))


def feed_of_hidden(name: str) -> str | None:
    return name.rpartition("@")[0] if is_hidden(name) else None


def hidden_inputs(frame: FedFrame, name: str) -> list[tuple[str, str]]:
    """For each level of a feed, the inputs that hold its lengths and, as a first size, a bound on them."""
    found: list[tuple[str, str]] = []
    while f"{name}{_LENGTHS}{len(found)}" in frame.feeds:
        found.append((f"{name}{_LENGTHS}{len(found)}", f"{name}{_STEPS}{len(found)}"))
    return found


def declare_levels(frame: FedFrame, name: str, lod_level: int) -> None:
    for level in range(lod_level):
        frame.add_feed(f"{name}{_LENGTHS}{level}", Aval((sizes.unknown(),), dtypes.INT64))
        frame.add_feed(f"{name}{_STEPS}{level}", Aval((sizes.unknown(), 0), dtypes.INT64))


def _keeps_rows(node: Node, source: Atom, result: Var) -> bool:
    before, after = source.aval.shape[:1], result.aval.shape[:1]
    if not (isinstance(source, Var) and before and after) or node.op.regroups_rows:
        return False
    if before == after:
        return True
    varying = [atom for atom in node.inputs if any(map(sizes.is_unknown, atom.aval.shape[:1]))]
    return source in varying and row_independence.keeps_rows_apart(
        node.op, row_independence.operands_of(node.inputs, varying), node.attrs
    )


def _origins(mode: Mode, start: Var) -> Iterator[Node | tuple[FedFrame, str]]:
    """The `with_lengths` nodes and the feeds that a Var's rows come from, through first inputs first."""
    makers: dict[Var, Node] = {}
    outside: dict[Var, Any] = {}
    feeds: dict[Var, tuple[FedFrame, str]] = {}
    while isinstance(mode, Frame):
        makers |= {var: node for node in mode.nodes for var in node.outputs}
        if isinstance(mode, FedFrame):
            feeds = {var: (mode, name) for name, var in mode.feeds.items() if not is_hidden(name)}
        else:
            outside |= {each.var: mode.outer.peek(each.handle)._value for each in mode.captures.values()}
        mode = mode.outer
    waiting, seen = [start], set()
    while waiting:
        var = waiting.pop()
        if var in seen:
            continue
        seen.add(var)
        if var in feeds:
            yield feeds[var]
        elif var in outside:
            waiting.append(outside[var])
        elif (node := makers.get(var)) and node.op is ragged.with_lengths:
            yield node
        elif node:
            waiting += [atom for atom in node.inputs[::-1] if _keeps_rows(node, atom, var)]  # type: ignore[misc]


def _marks(mode: Mode, var: Var) -> tuple[Sequence[Atom], bool]:
    """Lengths and bounds in turn, and whether they are a feed's hidden inputs."""
    for origin in _origins(mode, var):
        if isinstance(origin, Node):
            if len(origin.inputs) > 1:
                return origin.inputs[1:], False
        elif hidden := hidden_inputs(*origin):
            return [origin[0].feeds[name] for pair in hidden for name in pair], True
    return (), False


def length_vars(mode: Mode, var: Any) -> Sequence[Atom]:
    """What holds the lengths of each level of a Var."""
    return _marks(mode, var)[0][::2]


def levels_of(x: Tensor) -> list[Level]:
    """The levels of `x`, outermost first. It has none unless it holds sequences."""
    marks, is_fed = _marks(state.mode, state.mode.peek(x)._value)
    pairs = zip(map(wrap, marks[::2]), map(wrap, marks[1::2]), strict=True)
    return [Level(lengths, apply(framework_ops.size, steps, axis=0) if is_fed else steps) for lengths, steps in pairs]


def require_levels(x: Tensor, caller: str) -> list[Level]:
    """Like `levels_of`. An input whose sizes are hints need not declare the one level that it is fed with."""
    if levels := levels_of(x):
        return levels
    for origin in _origins(state.mode, state.mode.peek(x)._value):
        if not isinstance(origin, Node) and origin[0].feeds[origin[1]].is_hint:
            declare_levels(*origin, 1)
            return levels_of(x)
    raise ValueError(
        f"{caller} works on sequences in a Program, but {x.name} has no lengths. Declare its input with "
        "lod_level=1, or give it lengths with lod_reset or sequence_unpad."
    )


def with_levels_of(source: Tensor, x: Tensor) -> Tensor:
    """`x`, with the levels of `source` if that has any."""
    return with_levels(x, levels) if (levels := levels_of(source)) else x


def with_levels(x: Tensor, levels: Sequence[Level]) -> Tensor:
    return apply(ragged.with_lengths, x, *(part for level in levels for part in level))
