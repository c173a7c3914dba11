"""Timing the two engines on the requests of one shape."""

from __future__ import annotations

import collections
import enum
import statistics
import threading

from dualmode.inference.config import ONNXRUNTIME, XLA, EngineReport

_RUNS = 7
#: XLA must take at most this share of ONNX Runtime's time, so that noise seldom moves a shape.
_CLEAR_WIN = 0.8

Stage = enum.Enum("Stage", "SERVING COMPILING TRYING_XLA CONFIRMING")


class Race:
    """ONNX Runtime serves for `due` seconds. After a compile, XLA takes a few requests.

    If it leads, ONNX Runtime is timed again, since the load on the machine may have changed.
    """

    def __init__(self, due: float) -> None:
        self.due, self.stage = due, Stage.SERVING
        self.spent: float | None = None
        self.before: collections.deque[float] = collections.deque(maxlen=_RUNS)
        self.xla: list[float] = []
        self.after: list[float] = []
        self.verdict: EngineReport | None = None
        self._claim = threading.Lock()

    def note(self, stage: Stage, seconds: float) -> bool:
        """Count a request that began in this stage. True when a compile is due."""
        if stage is Stage.SERVING:
            self.before.append(seconds)
            self.spent = 0.0 if self.spent is None else self.spent + seconds  # the first may have made the session
            return self.spent >= self.due
        if stage is Stage.TRYING_XLA:
            self.xla.append(seconds)
            if len(self.xla) >= 2 and min(self.xla) > _CLEAR_WIN * statistics.median(self.before.copy()):
                self._judge()
            elif len(self.xla) >= _RUNS:
                self.stage = Stage.CONFIRMING
        elif stage is Stage.CONFIRMING:
            self.after.append(seconds)
            if len(self.after) >= _RUNS:
                self._judge()
        return False

    def claim(self) -> bool:
        """True for the one caller that is to compile."""
        if is_first := self._claim.acquire(blocking=False):
            self.stage = Stage.COMPILING
        return is_first

    def _judge(self) -> None:
        xla = statistics.median(self.xla)
        onnx = min(statistics.median(times.copy()) for times in (self.before, self.after) if times)
        self.verdict = EngineReport(
            XLA if self.after and xla <= _CLEAR_WIN * onnx else ONNXRUNTIME,
            f"at these shapes ONNX Runtime took {onnx * 1e3:.3g} ms, and XLA {xla * 1e3:.3g} ms",
        )
