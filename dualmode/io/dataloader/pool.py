"""Worker processes, seen from the training process.

A fork of a process in which JAX runs can deadlock, and `multiprocessing`'s other ways of starting run the main module
again. So a worker is a fresh interpreter that is sent what it needs.
"""

from __future__ import annotations

import collections
import json
import os
import pickle
import queue
import signal
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from dualmode.io.dataloader.channel import Channel, Kind
from dualmode.io.dataloader.shipping import Surroundings, worker_environment

# Ctrl-C goes to the whole process group, and is for the training process to handle.
_BOOTSTRAP = """\
import json, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
descriptor, sys.path[:], sys.argv[:] = json.loads(sys.argv[1])
from dualmode.io.dataloader.worker import main
main(descriptor)
"""
_POLL_SECONDS = 0.5
_END = object()


def _terminate(process: subprocess.Popen[bytes], channel: Channel, owner: int) -> None:
    if os.getpid() == owner:  # a fork of the training process must leave its workers alone
        process.kill()
        process.wait()
        channel.close()


class _Worker:
    def __init__(self, number: int) -> None:
        self.number = number
        ours, theirs = socket.socketpair()
        search_path = [*map(str, sys.path), str(Path(__file__).parents[3])]
        with theirs:
            theirs.set_inheritable(True)  # unlike pass_fds, this works on Windows too
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    _BOOTSTRAP,
                    json.dumps([theirs.fileno(), search_path, sys.argv], default=str),
                ],
                stdin=subprocess.DEVNULL,
                close_fds=False,
                env=worker_environment(),
            )
        self.channel = Channel(ours)
        self.close = weakref.finalize(self, _terminate, self._process, self.channel, os.getpid())

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def receive(self, timeout: float = 0) -> tuple[Kind, bytes]:
        """The next message. Raises if the worker has failed, has died, or takes more than a nonzero `timeout`."""
        started = time.monotonic()
        while True:
            was_alive = self.is_alive
            try:
                kind, payload = self.channel.inbox.get(timeout=min(timeout or _POLL_SECONDS, _POLL_SECONDS))
            except queue.Empty:
                # A child of the worker may hold the channel open after its death.
                if not was_alive:
                    raise self._death() from None
                if timeout and time.monotonic() - started >= timeout:
                    raise TimeoutError(f"DataLoader worker {self.number} made no batch in {timeout} seconds.") from None
                continue
            if kind is Kind.CLOSED:
                raise self._death()
            if kind is Kind.FAILED:
                raise self._failure(*pickle.loads(payload))
            return kind, payload

    def _death(self) -> RuntimeError:
        self.close()
        code = self._process.returncode
        cause = (
            f"exited with status {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
        )
        return RuntimeError(
            f"DataLoader worker {self.number} (process {self._process.pid}) {cause}. It may have run out of memory; "
            "num_workers=0 shows a crash in this process."
        )

    def _failure(self, pickled: bytes, trace: str) -> Exception:
        origin = f"Raised in DataLoader worker {self.number}:\n{trace}"
        try:
            error = pickle.loads(pickled)
        except Exception:  # not every exception can be rebuilt from its arguments
            error = None
        if not isinstance(error, Exception):
            return RuntimeError(origin)
        error.add_note(origin)
        return error


class Pool:
    """Workers that serve one pass at a time. After a pass that did not finish, the pool must be closed."""

    def __init__(self, size: int) -> None:
        self._workers = [_Worker(number) for number in range(size)]
        self._owner = os.getpid()

    def can_serve(self, size: int) -> bool:
        return (
            self._owner == os.getpid() and len(self._workers) == size and all(each.is_alive for each in self._workers)
        )

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def load(self, job: bytes) -> None:
        """Give each worker a new copy of the dataset."""
        surroundings = pickle.dumps(Surroundings.here())
        for worker in self._workers:
            worker.channel.send(Kind.SETUP, surroundings)
            worker.channel.send(Kind.JOB, job)

    def run(self, requests: Iterator[object], base_seed: int, ahead: int, timeout: float) -> Iterator[object]:
        """The batches in the order of the requests, which go to the workers in turn, `ahead` to each in advance."""
        import cloudpickle

        awaited: collections.deque[_Worker] = collections.deque()
        active = set(self._workers)

        def ask(worker: _Worker) -> None:
            if (request := next(requests, _END)) is not _END:
                worker.channel.send(Kind.REQUEST, cloudpickle.dumps(request))
                awaited.append(worker)

        for worker in self._workers:
            worker.channel.send(Kind.START, pickle.dumps((worker.number, len(self._workers), base_seed)))
        for worker in self._workers * ahead:
            ask(worker)
        for worker in self._workers:
            worker.receive()  # starting up does not count towards the timeout
        while awaited:
            worker = awaited.popleft()
            if worker not in active:
                continue
            kind, payload = worker.receive(timeout)
            if kind is Kind.EXHAUSTED:
                active.remove(worker)
            else:
                ask(worker)
                yield pickle.loads(payload)
        for worker in self._workers:
            worker.channel.send(Kind.STOP)
        for worker in active:
            worker.receive(timeout)
