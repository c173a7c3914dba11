"""Asking about the random stream. The functions that draw from it are at the top of the package."""

from dualmode.core.random import stream_position

__all__ = ["initial_seed"]


def initial_seed() -> int:
    """The seed that the random stream last started from."""
    return int(stream_position()[0])
