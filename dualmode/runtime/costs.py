"""The estimates by which work earns a compile. They go by sizes and counts, never by clock, so runs repeat bit for bit.

They are seconds on a two-core x86 machine, but only their ratios decide anything.
"""

from __future__ import annotations

import functools

import jax

from dualmode.foundation import flags
from dualmode.foundation.targets import Target
from dualmode.runtime.forking import xla

#: What running one op costs beyond its kernel, and what the host adds when it replays one from a graph.
SECONDS_A_STEP, SECONDS_A_REPLAY = 2e-6, 12e-6
#: What handing a Python number to XLA costs.
SECONDS_A_NUMBER = 20e-6
_SECONDS_A_COMPILE, _SECONDS_A_PRIMITIVE = 0.04, 0.002
#: One compile may take this long, or as long as this many runs.
_LONGEST_COMPILE_SECONDS, _LONGEST_COMPILE_RUNS = 12.0, 40
#: Longer work is cut into pieces of at most this many primitives.
PIECE_SIZE = 750


def compile_seconds(size: float) -> float:
    return _SECONDS_A_COMPILE + size * _SECONDS_A_PRIMITIVE


def is_too_long(size: float, seconds: float) -> bool:
    """Whether compiling this in one go would stall a step out of all proportion."""
    return compile_seconds(size) > max(_LONGEST_COMPILE_SECONDS, _LONGEST_COMPILE_RUNS * seconds)


def has_paid(spent: float, size: float) -> bool:
    """Compiling once as much has been spent without it costs at most twice what foresight would."""
    return may_compile() and spent >= compile_seconds(size)


def may_compile() -> bool:
    return flags.values["FLAGS_engine"] != "numpy" and not xla.is_lost


def interprets(target: Target | None) -> bool:
    """Whether work for this target starts on NumPy."""
    return (flags.values["FLAGS_engine"] != "xla" or xla.is_lost) and is_host(target)


@functools.cache
def is_host(target: Target | None) -> bool:
    xla.is_started = True
    if target is None:
        return jax.default_backend() == "cpu"
    return not target.is_sharded and target.devices == (jax.local_devices(backend="cpu")[0],)
