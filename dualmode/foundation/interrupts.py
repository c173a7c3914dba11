"""Holding back signal handlers across a step that must not be left, or seen, half done."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable
from types import FrameType

#: Ctrl-C, and those by which schedulers and timers ask a job to save its work.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGBREAK")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


class Uninterrupted:
    """A context in which these signals are noted, and handled on the way out."""

    def __enter__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._noted: dict[int, FrameType | None] | None = {}
        # Only the main thread is ever interrupted, and only by a handler written in Python.
        if threading.current_thread() is threading.main_thread():
            self._handlers = {each: own for each in _SIGNALS if callable(own := signal.getsignal(each))}
            try:
                for number in self._handlers:
                    signal.signal(number, self._note)
            except BaseException:
                self.__exit__()
                raise

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self._noted is None:  # another's handler raised before this one was put back
            signal.signal(number, self._handlers[number])
            self._handlers[number](number, frame)
        else:
            self._noted[number] = frame

    def __exit__(self, *exception: object) -> None:
        try:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        finally:
            noted, self._noted = self._noted, None
            if noted:
                with contextlib.ExitStack() as handlers:  # each runs, even if another raises
                    for number, frame in noted.items():
                        handlers.callback(self._handlers[number], number, frame)
