"""Finding the parts of a sequence that may be compiled by themselves, where the whole never will be."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dualmode.foundation.caches import BoundedCache
from dualmode.runtime import costs
from dualmode.runtime.calls import Call
from dualmode.runtime.steps import Step, Wanted

#: A call is steady if it was in all but one of the last so many sequences of the same kinds of op.
_WINDOW = 6
#: Shorter work would gain less than it costs to hand its operands to XLA.
LEAST_SECONDS = 5e-4

Span = tuple[int, int]
_recent: BoundedCache[frozenset[str], collections.deque[frozenset[Call]]] = BoundedCache(32)


def steady_spans(steps: Sequence[Step], calls: frozenset[Call]) -> list[Span]:
    """Note this sighting, and give the runs of steps that have stayed the same while others changed."""
    recent = _recent.obtain(frozenset(call.name for call in calls), lambda: collections.deque(maxlen=_WINDOW))
    recent.append(calls)
    if sum(each is not calls for each in tuple(recent)) < _WINDOW // 2:
        return []
    counts = collections.Counter(itertools.chain.from_iterable(tuple(recent)))
    spans, start = [], 0
    for is_steady, run in itertools.groupby(steps, lambda step: counts[step[0]] >= _WINDOW - 1):
        seconds = [call.traced.seconds + costs.SECONDS_A_STEP for call, _, _ in run]
        if is_steady and sum(seconds) >= LEAST_SECONDS and len(seconds) < len(steps):
            spans.append((start, start + len(seconds)))
        start += len(seconds)
    return spans


def in_pieces(steps: Sequence[Step], span: Span) -> Iterator[Span]:
    """The span, cut up if it is too long to compile at once.

    A piece ends where its own first calls come round again, if they do. An unrolled loop is then the same piece over
    and over, and that is compiled once.
    """
    start, stop = span
    traced = [call.traced for call, _, _ in steps[start:stop]]
    if not costs.is_too_long(sum(each.size for each in traced), sum(each.seconds for each in traced)):
        yield span
        return
    while start < stop:
        sizes = itertools.accumulate(steps[at][0].traced.size for at in range(start, stop))
        end = start + max(1, sum(1 for _ in itertools.takewhile(costs.PIECE_SIZE.__ge__, sizes)))
        if end < stop:
            opening = [call for call, _, _ in steps[start : start + 4]]
            again = (at for at in range(end, (start + end) // 2, -1) if [s[0] for s in steps[at : at + 4]] == opening)
            end = next(again, end)
        yield start, end
        start = end


class Part(NamedTuple):
    """A span as a sequence of its own, with the slots of the whole that are its operands and its results."""

    steps: tuple[Step, ...]
    wanted: Wanted
    inputs: list[int]
    outputs: list[int]


def cut_out(steps: Sequence[Step], spans: Sequence[Span], wanted: Wanted) -> Iterator[Part]:
    last_read = {slot: index for index, (_, slots, _) in enumerate(steps) for slot in slots}
    last_read.update(dict.fromkeys([*wanted.results, *(earlier for _, earlier in wanted.state)], len(steps)))
    for start, stop in spans:
        base, operands, own = steps[start][2], dict[int, int](), []
        for call, slots, first in steps[start:stop]:
            local = [slot - base if slot >= base else operands.setdefault(slot, ~len(operands)) for slot in slots]
            own.append((call, tuple(local), first - base))
        end = steps[stop - 1][2] + len(steps[stop - 1][0].outputs)
        outputs = [slot for slot in range(base, end) if last_read.get(slot, 0) >= stop]
        yield Part(
            tuple(own), Wanted(tuple(slot - base for slot in outputs), target=wanted.target), [*operands], outputs
        )
