"""Returning to eager mode, and asking whether it is on. Eager programs do both, and need no Program for it."""

from __future__ import annotations

from dualmode.core.context import Mode, state
from dualmode.foundation import places
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.targets import choice


def disable_static(place: PlaceLike | None = None) -> None:
    """Run ops as they are called."""
    if place is not None:
        choice.default = places.target_unless_default(place)
    state.mode = Mode.eager


def in_dynamic_mode() -> bool:
    """Whether ops run as they are called, and are not being recorded."""
    return state.mode is Mode.eager
