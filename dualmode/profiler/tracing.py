"""Wall-clock times of training steps, named spans, ops and layers."""

from __future__ import annotations

import contextlib
import enum
import json
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from dualmode.core.context import state
from dualmode.device import synchronize
from dualmode.profiler.op_timer import OpTimer

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "export_chrome_tracing",
    "make_scheduler",
]

ProfilerState = enum.Enum("ProfilerState", "CLOSED READY RECORD RECORD_AND_RETURN", start=0)
ProfilerTarget = enum.Enum("ProfilerTarget", "CPU GPU XPU CUSTOM_DEVICE", start=0)
SortedKeys = enum.Enum("SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin GPUTotal GPUAvg GPUMax GPUMin", start=0)

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_recording: list[Profiler] = []


class _Span(NamedTuple):
    name: str
    start: float
    seconds: float
    thread: int
    #: For an op, the layer that called it, or "" if none did.
    layer: str | None = None


def _now() -> float:
    synchronize()  # deferred work belongs to the span that asked for it
    return time.perf_counter()


def _span_since(name: str, start: float) -> _Span:
    return _Span(name, start, _now() - start, threading.get_ident())


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """After `skip_first` steps, cycle through so many steps in each state: `repeat` times, or for ever if that is 0."""
    if record < 1 or min(closed, ready, repeat, skip_first) < 0:
        raise ValueError("A schedule must record at least one step, and no count may be negative.")

    def state_at(step: int) -> ProfilerState:
        cycle, at = divmod(step - skip_first, closed + ready + record)
        if cycle < 0 or 0 < repeat <= cycle or at < closed:
            return ProfilerState.CLOSED
        if at < closed + ready:
            return ProfilerState.READY
        return ProfilerState.RECORD_AND_RETURN if at == closed + ready + record - 1 else ProfilerState.RECORD

    return state_at


def export_chrome_tracing(dir_name: str, worker_name: str | None = None) -> Callable[[Profiler], None]:
    """An `on_trace_ready` that writes each trace to a new file in this folder."""

    def export(profiler: Profiler) -> None:
        worker = worker_name or f"pid_{os.getpid()}"
        profiler.export(Path(dir_name) / f"{worker}_time_{time.time_ns()}.paddle_trace.json")

    return export


class RecordEvent(contextlib.ContextDecorator):
    """A named span in the trace: a context, a decorator, or a pair of calls."""

    def __init__(self, name: str, event_type: object = None) -> None:
        self.name = name
        self._starts: list[float | None] = []

    def begin(self) -> None:
        self._starts.append(_now() if _recording else None)

    def end(self) -> None:
        start = self._starts.pop() if self._starts else None
        for profiler in _recording:
            if start is not None:
                profiler._spans.append(_span_since(self.name, start))

    def __enter__(self) -> RecordEvent:
        self.begin()
        return self

    def __exit__(self, *error: object) -> None:
        self.end()


class Profiler:
    """Times each `step`, and traces those that `scheduler` chooses: a `(start, stop)` pair, or `make_scheduler`.

    A traced step runs op by op, so that each op of this thread can be timed, compiling aside. With `with_ops=False`
    it stays fused, and the trace holds steps and `RecordEvent`s only. Shapes, memory and flops are not recorded.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Callable[[int], ProfilerState] | tuple[int, int] | list[int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Iterable[str] | None = (),
        with_flops: bool = False,
        with_ops: bool = True,
    ) -> None:
        if isinstance(scheduler, (tuple, list)):
            start, stop = scheduler
            scheduler = make_scheduler(closed=start, ready=0, record=stop - start, repeat=1)
        self.scheduler = scheduler or (lambda step: ProfilerState.RECORD)
        self.on_trace_ready = on_trace_ready or export_chrome_tracing("profiler_log")
        self.timer_only, self.step_num, self.current_state = timer_only, 0, ProfilerState.CLOSED
        self._with_ops = with_ops
        self._spans: list[_Span] = []
        self._unreported: list[tuple[float, int | None]] = []

    def start(self) -> None:
        """Begin timing a step."""
        self.current_state = ProfilerState.CLOSED if self.timer_only else self.scheduler(self.step_num)
        if self.current_state in (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN) and self not in _recording:
            self._spans = []
            _recording.append(self)
            if self._with_ops:
                state.observer = OpTimer(self._note_op)
        self._started = _now()

    def _note_op(self, name: str, layer: str, start: float, seconds: float) -> None:
        self._spans.append(_Span(name, start, seconds, threading.get_ident(), layer))

    def step(self, num_samples: int | None = None) -> None:
        """End one step and begin the next."""
        span = _span_since("ProfileStep", self._started)
        self._unreported.append((span.seconds, num_samples))
        self.step_num += 1
        if self in _recording:
            self._spans.append(span)
            is_paused = self.scheduler(self.step_num) in (ProfilerState.CLOSED, ProfilerState.READY)
            if is_paused or self.current_state is ProfilerState.RECORD_AND_RETURN:
                self.stop()
        self.start()

    def stop(self) -> None:
        """Hand any trace in progress to `on_trace_ready`."""
        if self in _recording:
            _recording.remove(self)
            if self._with_ops:
                state.observer = None
            self.on_trace_ready(self)

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def step_info(self, unit: str | None = None) -> str:
        """The mean time and the throughput of the steps since the last call."""
        steps, self._unreported = self._unreported, []
        if not steps:
            return ""
        seconds, samples = sum(each for each, _ in steps), sum(count or 0 for _, count in steps)
        rate = f"{(samples or len(steps)) / seconds:.3f} {(unit or 'samples') if samples else 'steps'}/s"
        return f" batch_cost: {seconds / len(steps):.5f} s ips: {rate}"

    def export(self, path: str | Path, format: str = "json") -> None:
        """Write the latest trace in Chrome's format."""
        if format != "json":
            raise ValueError(f'The only format is "json", not {format!r}.')
        events = [
            {"name": name, "ph": "X", "ts": start * 1e6, "dur": seconds * 1e6, "pid": os.getpid(), "tid": thread}
            | ({"args": {"layer": layer}} if layer else {})
            for name, start, seconds, thread, layer in self._spans
        ]
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(json.dumps({"traceEvents": events}))

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: object = None,
    ) -> None:
        """Print the times of the latest trace: by span and, with `op_detail`, by op and by layer."""
        ops = [span for span in self._spans if span.layer is not None and op_detail]
        tables = {
            "Name": [(span.name, span.seconds) for span in self._spans if span.layer is None],
            "Op": [(span.name, span.seconds) for span in ops],
            "Layer": [(span.layer, span.seconds) for span in ops if span.layer],
        }
        for title, entries in tables.items():
            if entries:
                _print_table(title, entries, sorted_by, time_unit)


def _print_table(title: str, entries: list[tuple[str, float]], sorted_by: SortedKeys, unit: str) -> None:
    times: dict[str, list[float]] = {}
    for name, seconds in entries:
        times.setdefault(name, []).append(seconds * _PER_SECOND[unit])
    rows = {name: (sum(each), sum(each) / len(each), max(each), min(each)) for name, each in times.items()}
    print(f"{title:<32}{'Calls':>8}", *(f"{f'{each} ({unit})':>12}" for each in ("Total", "Avg", "Max", "Min")))
    for name in sorted(rows, key=lambda name: -rows[name][sorted_by.value % 4]):
        print(f"{name:<32}{len(times[name]):>8}", *(f"{each:>12.3f}" for each in rows[name]))
