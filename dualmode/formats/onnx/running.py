"""Running a model on ONNX Runtime's CPU engine."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from dualmode.formats.onnx.encoding import Model
from dualmode.runtime.forking import never_free

_FATAL = 4
#: Idle threads would otherwise spin for some 50 ms, on cores that the next model or the caller needs.
_SPIN_MICROSECONDS = 1000
_LONGEST_EXIT_SECONDS = 10


class Session:
    """`threads` of 0 is one for each core. ONNX Runtime's errors share no base class but Exception."""

    def __init__(self, model: Model | Path, threads: int = 0, optimises: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _FATAL, threads
        options.add_session_config_entry("session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS))
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has ever seen
        if not optimises:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        source: Any = model
        if isinstance(model, Model):  # the session copies the weights as it is made
            weights = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in model.weights.values()]
            options.add_external_initializers(list(model.weights), weights)
            source = model.proto.SerializeToString()
        self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]
        # The Python wrapper only repeats checks, and adds a twentieth to a small model's time.
        self._run = self._session._sess.run
        #: It was made before a fork, and its threads are gone.
        self.is_lost = False
        _sessions.add(self)

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._run(self._outputs, dict(zip(self._inputs, arrays)), None)  # noqa: B905 (it counts them itself)


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _lose_sessions() -> None:
    for session in _sessions:
        session.is_lost = True
        never_free(session)


class _DaemonStop:
    """A daemon thread that comes back from a run while Python is being torn down aborts the process.

    `atexit` lets go of its arguments after the last handler, which may itself need such a thread, and before that.
    """

    def __del__(self) -> None:
        for session in list(_sessions):
            session._run = _only_in_this_thread(session._run)
        deadline, running = time.monotonic() + _LONGEST_EXIT_SECONDS, Session.__call__.__code__
        while any(each.f_code is running for each in sys._current_frames().values()) and time.monotonic() < deadline:
            time.sleep(0.005)


def _only_in_this_thread(run: Callable[..., Any]) -> Callable[..., Any]:
    owner = threading.get_ident()
    return lambda *given: run(*given) if threading.get_ident() == owner else threading.Event().wait()


atexit.register(id, _DaemonStop())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lose_sessions)
