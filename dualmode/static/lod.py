"""The sequence lengths (LoD) of a Program's variables.

Lengths are ordinary variables: hidden inputs beside a feed, or operands of a `with_lengths` op. Any other variable's
are found by following its rows back to one of those, so they survive cloning and saving with no table of their own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dualmode.core.context import Mode, state
from dualmode.core.dispatch import apply
from dualmode.core.frame import Frame
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import dtypes, sizes
from dualmode.ir import rows
from dualmode.ir.graph import Atom, Aval, Node, Var
from dualmode.ops import essentials, ragged
from dualmode.static.recorder import Recorder, owner_of
from dualmode.static.scope import DenseTensor

_LENGTHS, _STEPS = "@LOD", "@STEPS"
_SMALLEST_BUCKET = 8


class Level(NamedTuple):
    lengths: Tensor
    #: A 0-d bound on the lengths. Where it can, it follows from shapes, so that XLA knows it.
    steps: Tensor


def bucket(size: int) -> int:
    """The power of two to which a size that varies is rounded up."""
    return max(_SMALLEST_BUCKET, 1 << (size - 1).bit_length())


def is_hidden(name: str) -> bool:
    return name.rstrip("0123456789").endswith((_LENGTHS, _STEPS))


def feed_of_hidden(name: str) -> str | None:
    return name.rpartition("@")[0] if is_hidden(name) else None


def hidden_inputs(recorder: Recorder, name: str) -> list[tuple[str, str]]:
    """For each level of a feed, the inputs that hold its lengths and, as a first size, a bound on them."""
    found: list[tuple[str, str]] = []
    while f"{name}{_LENGTHS}{len(found)}" in recorder.feeds:
        found.append((f"{name}{_LENGTHS}{len(found)}", f"{name}{_STEPS}{len(found)}"))
    return found


def declare_levels(recorder: Recorder, name: str, lod_level: int) -> None:
    for level in range(lod_level):
        recorder.add_feed(f"{name}{_LENGTHS}{level}", Aval((sizes.unknown(),), dtypes.INT64))
        recorder.add_feed(f"{name}{_STEPS}{level}", Aval((sizes.unknown(), 0), dtypes.INT64))


def with_lengths_fed(recorder: Recorder, feed: Mapping[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """The feed with its hidden inputs, and the names of the feeds whose number of rows is free to vary."""
    complete, varying = dict(feed), set()
    for name, value in feed.items():
        if not isinstance(value, DenseTensor) or not value._lengths or name not in recorder.feeds:
            continue
        if not value.has_valid_recursive_sequence_lengths():
            raise ValueError(f"Input {name!r} has shape {value.shape()}, but its lengths are {value._lengths}.")
        declared = recorder.feeds[name]
        if declared.is_hint:  # a cast on the device would compile for each number of rows
            complete[name] = np.asarray(value).astype(declared.aval.dtype)
        if declared.aval.shape and sizes.is_unknown(declared.aval.shape[0]):
            varying.add(name)
        for (lengths, steps), level in zip(hidden_inputs(recorder, name)[::-1], value._lengths[::-1], strict=False):
            complete[lengths] = np.array(level, np.int64)
            complete[steps] = np.zeros((bucket(max(level, default=0)), 0), np.int64)
    return complete, varying


def _keeps_rows(node: Node, source: Atom, result: Var) -> bool:
    before, after = source.aval.shape[:1], result.aval.shape[:1]
    if not (isinstance(source, Var) and before and after) or node.op.regroups_rows:
        return False
    if before == after:
        return True
    varying = [atom for atom in node.inputs if any(map(sizes.is_unknown, atom.aval.shape[:1]))]
    return source in varying and rows.keeps_rows_apart(node.op, rows.operands_of(node.inputs, varying), node.attrs)


def _origins(mode: Mode, start: Var) -> Iterator[Node | tuple[Recorder, str]]:
    """The `with_lengths` nodes and the feeds that a Var's rows come from, through first inputs first."""
    makers: dict[Var, Node] = {}
    outside: dict[Var, Any] = {}
    feeds: dict[Var, tuple[Recorder, str]] = {}
    while isinstance(mode, Frame):
        makers |= {var: node for node in mode.nodes for var in node.outputs}
        if isinstance(mode, Recorder):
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
    return [Level(lengths, apply(essentials.size, steps, axis=0) if is_fed else steps) for lengths, steps in pairs]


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


def with_levels(x: Tensor, levels: Sequence[Level]) -> Tensor:
    return apply(ragged.with_lengths, x, *(part for level in levels for part in level))


def lod_level(x: Tensor) -> int:
    """How many levels of sequences a variable holds, even outside the guard of its Program."""
    mode = state.mode if state.mode.sees(x) else owner_of(x)
    return len(length_vars(mode, mode.peek(x)._value)) if isinstance(mode, Frame) else 0
