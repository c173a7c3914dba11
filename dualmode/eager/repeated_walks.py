"""A backward pass over a tape like an earlier one appends that one's steps at once, and calls no op."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from dualmode.core.tape import Edge, Record
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import EagerValue
from dualmode.eager.batch import Batch
from dualmode.foundation.caches import BoundedCache
from dualmode.ir.graph import Aval
from dualmode.runtime.steps import Step

#: A shorter tape is walked as fast as it is compared.
_LEAST_RECORDS = 4
_chain = itertools.chain.from_iterable
_op, _attrs, _order, _values, _edges, _aval = map(
    operator.attrgetter, ("op", "attrs", "order", "values", "edges", "aval")
)


class _Tape(NamedTuple):
    #: What the walk reaches, numbered in the order of discovery. A record comes once for each of its results.
    edges: list[Edge]
    records: list[Record]
    numbers: dict[Edge | None, int]


class _Walked(NamedTuple):
    steps: list[Step]
    #: For each leaf: its edge's number, and the slot and the type of its gradient.
    leaves: list[tuple[int, int, Aval]]


walks: BoundedCache[tuple[Any, ...], _Walked] = BoundedCache(2**16, lambda outline: len(outline[0]))


def leaf_gradients(
    batch: Batch, seeds: Mapping[Edge, Tensor], retain_graph: bool, walk: Callable[[], dict[Edge, Tensor]]
) -> dict[Edge, Tensor]:
    """What `walk` gives, with its effects on the batch and on the tape."""
    tape = _plain_tape(list(seeds))
    outline = tape and _outline(tape, [seed._value for seed in seeds.values()], batch)
    if tape is None or outline is None:
        return walk()
    walked, first_slot, first_step, inputs = walks.get(outline), batch.slot_count, len(batch.steps), len(batch.inputs)
    if walked is not None and (results := batch.extend(walked.steps, first_slot, [at[1:] for at in walked.leaves])):
        for record in () if retain_graph else tape.records:
            record.values, record.edges = None, ()
        return {tape.edges[leaf[0]]: wrap(value) for leaf, value in zip(walked.leaves, results, strict=True)}
    found = walk()
    steps = batch.steps[first_step:]
    values = [gradient._value for gradient in found.values()]
    is_all_new = all(getattr(value, "batch", None) is batch and value.slot >= first_slot for value in values)
    if batch.is_open and len(batch.inputs) == inputs and is_all_new and all(call.is_plain for call, _, _ in steps):
        leaves = [(tape.numbers[edge], value.slot, value.aval) for edge, value in zip(found, values, strict=True)]
        walks.put(outline, _Walked(steps, leaves))
    return found


def _plain_tape(edges: list[Edge]) -> _Tape | None:
    """None if the walk would do more than call gradient ops and add their results."""
    numbers: dict[Edge | None, int] = {None: -1, **{edge: at for at, edge in enumerate(edges)}}
    records = []
    for edge in edges:  # it grows
        if (record := edge.record) is not None:
            if type(record) is not Record or type(record.values) is not list or edge.hooks or edge.keeps_gradient:
                return None
            records.append(record)
            for earlier in record.edges:
                if earlier not in numbers:
                    numbers[earlier] = len(edges)
                    edges.append(earlier)  # type: ignore[arg-type]
    ops = set(map(_op, records))
    if len(records) < _LEAST_RECORDS or any(op.reach or op.drive for op in ops):
        return None
    if any(op.sparse_gradient for op in ops) and ("sparse", True) in _chain(map(_attrs, records)):
        return None
    return _Tape(edges, records, numbers)


def _outline(tape: _Tape, seeds: Sequence[EagerValue], batch: Batch) -> tuple[Hashable, ...] | None:
    """Everything that decides which steps the walk appends."""
    edges, records, numbers = tape
    values = [*seeds, *_chain(map(_values, records))]
    if (slots := batch.slots_of(values)) is None:
        return None
    latest = records[0].order
    return (
        tuple(map(_op, records)),
        tuple(map(_attrs, records)),
        tuple([latest - order for order in map(_order, records)]),
        tuple(map(len, map(_edges, records))),
        tuple(map(numbers.__getitem__, _chain(map(_edges, records)))),
        tuple([-1 if edge.record is None else edge.index for edge in edges]),
        tuple(map(_aval, values)),
        tuple(slots),
        batch.slot_count,
    )
