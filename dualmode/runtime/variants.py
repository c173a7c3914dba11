"""Sequences of the same ops that differ in their shapes or attributes, and have all come up for compiling."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.sites import warn_at_user_line
from dualmode.runtime.steps import Step

#: A sequence of at least so many ops that has come in so many variants is a loop that keeps compiling.
_WARNED_STEPS, _WARNED_VARIANTS = 24, 16


class Variant(NamedTuple):
    #: It counts from one.
    number: int
    #: How it differs from the first.
    difference: str | None


class _Family:
    has_warned = False

    def __init__(self, steps: Sequence[Step]) -> None:
        self.first, self.count = [(call.inputs, call.attrs) for call, _, _ in steps], 0

    def difference(self, steps: Sequence[Step]) -> str | None:
        for (inputs, attrs), (new, _, _) in zip(self.first, steps, strict=True):
            if inputs != new.inputs:
                return f"{new.name} gets {list(new.inputs[:3])}, and at first got {list(inputs[:3])}"
            if attrs != new.attrs:
                changed = [name for name, value in new.attrs if dict(attrs).get(name) != value]
                return f"{new.name} gets another {' and '.join(changed)} than at first"
        return None


_families: BoundedCache[Hashable, _Family] = BoundedCache(256)


def new_variant(steps: Sequence[Step]) -> Variant:
    family = _families.obtain(tuple((call.name, slots) for call, slots, _ in steps), lambda: _Family(steps))
    family.count += 1
    variant = Variant(family.count, family.difference(steps))
    if len(steps) >= _WARNED_STEPS and variant.number >= _WARNED_VARIANTS and not _Family.has_warned:
        _Family.has_warned = True
        warn_at_user_line(
            f"This loop keeps compiling: its ops have come in {variant.number} variants. Here "
            f"{variant.difference}. Pad to a few shapes; profiler.compile_report() has the details."
        )
    return variant
