"""Where Paddle 1.8 strays from its own manual. Weights trained there depend on it, so `--paddle 1.8` strays too."""

from __future__ import annotations

from dualmode.foundation import legacy
from dualmode.foundation.sites import warn_at_user_line


def as_in_1_8(what_happens: str) -> bool:
    """Whether to follow 1.8 in ignoring something that the program asked for. If so, it warns."""
    if legacy.is_on:
        warn_at_user_line(f"As in Paddle 1.8, {what_happens}.")
    return legacy.is_on


def warn_unlike_1_8(what_happens: str) -> None:
    """For numbers of 1.8's that dualmode does not reproduce."""
    if legacy.is_on:
        warn_at_user_line(f"Unlike in Paddle 1.8, {what_happens}, so the numbers differ.")
