"""The profiler's calls of Paddle 1.8. It times the profiled stretch and its `RecordEvent` spans, not single ops."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NoReturn

from dualmode.profiler import Profiler, RecordEvent

__all__ = ["cuda_profiler", "profiler", "reset_profiler", "start_profiler", "stop_profiler"]

_running = contextlib.ExitStack()
_current: list[Profiler] = []


def start_profiler(state: str, tracer_option: str = "Default") -> None:
    """Start timing, unless that has been done."""
    if state not in ("CPU", "GPU", "All"):
        raise ValueError(f"state must be 'CPU', 'GPU' or 'All', not {state!r}.")
    if not _current:
        _current.append(_running.enter_context(Profiler(on_trace_ready=lambda _: None)))
        _running.enter_context(RecordEvent("profiled"))


def reset_profiler() -> None:
    """Forget what has been timed so far."""
    if _current:
        _running.close()
        _current.clear()
        start_profiler("All")


def stop_profiler(sorted_key: str | None = None, profile_path: str | None = None) -> None:
    """Print the times. With `profile_path`, write them there too, as a trace for Chrome."""
    if _current:
        _running.close()
        finished = _current.pop()
        finished.summary()
        if profile_path:
            finished.export(profile_path)


@contextlib.contextmanager
def profiler(
    state: str, sorted_key: str | None = None, profile_path: str | None = None, tracer_option: str = "Default"
) -> Iterator[None]:
    """Time a block."""
    start_profiler(state, tracer_option)
    try:
        yield
    finally:
        stop_profiler(sorted_key, profile_path)


def cuda_profiler(output_file: str, output_mode: str | None = None, config: object = None) -> NoReturn:
    """Not supported: it drives nvprof."""
    raise NotImplementedError(
        "cuda_profiler is not supported. Use fluid.profiler.profiler, or jax.profiler for kernels."
    )
