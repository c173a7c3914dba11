"""The inside of a worker process."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
import random
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dualmode.core.random import seed
from dualmode.io.dataloader.channel import Channel, Kind
from dualmode.io.dataloader.fetcher import Fetcher

__all__ = ["WorkerInfo", "get_worker_info"]


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    """A worker's number, the number of workers, its own copy of the dataset, and its seed."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None
_is_unpacking = False


def get_worker_info() -> WorkerInfo | None:
    """Which DataLoader worker this process is, or None in the training process."""
    return _info


def require_not_unpacking() -> None:
    if _is_unpacking:
        raise RuntimeError(
            "The module that defines the dataset runs a DataLoader when a worker imports it. "
            'Put that code in a function, or under `if __name__ == "__main__":`.'
        )


def _dumps(item: object) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(item)


def _unpack(payload: bytes) -> tuple[Fetcher, Callable[[int], object] | None]:
    global _is_unpacking
    _is_unpacking = True
    try:
        return pickle.loads(payload)
    finally:
        _is_unpacking = False


def _begin(
    number: int, count: int, base_seed: int, dataset: object, initialise: Callable[[int], object] | None
) -> None:
    global _info
    own, for_numpy, for_python = np.random.SeedSequence([base_seed, number]).generate_state(3).tolist()
    seed(own)
    np.random.seed(for_numpy)
    random.seed(for_python)
    _info = WorkerInfo(number, count, dataset, own)
    if initialise is not None:
        initialise(number)


def _requests(channel: Channel) -> Iterator[object]:
    while (message := channel.inbox.get())[0] is Kind.REQUEST:
        yield pickle.loads(message[1])


def _run_pass(channel: Channel, fetcher: Fetcher) -> None:
    channel.send(Kind.READY)
    requests = _requests(channel)
    for batch in fetcher.batches(requests):
        channel.send(Kind.BATCH, _dumps(batch))
    _flush_output()
    channel.send(Kind.EXHAUSTED)
    for _ in requests:  # those that were sent ahead to a stream that has ended
        pass


def _serve(channel: Channel) -> None:
    while True:
        kind, payload = channel.inbox.get()
        if kind is Kind.SETUP:
            pickle.loads(payload).adopt()
        elif kind is Kind.JOB:
            fetcher, initialise = _unpack(payload)
            is_new = True
        elif kind is Kind.START:
            if is_new:
                number, count, base_seed = pickle.loads(payload)
                _begin(number, count, base_seed, fetcher.dataset, initialise)
                is_new = False
            _run_pass(channel, fetcher)


def _failure(error: BaseException) -> bytes:
    try:
        pickled = _dumps(error)
    except Exception:  # the text of the traceback is enough
        pickled = b""
    return pickle.dumps((pickled, "".join(traceback.format_exception(error))))


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def main(descriptor: int) -> None:
    """Serve until the training process closes the channel or dies, which ends this one even in mid-batch."""
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    channel = Channel(connection, on_close=lambda: os._exit(0))
    try:
        _serve(channel)
    except BaseException as error:
        _flush_output()
        channel.send(Kind.FAILED, _failure(error))
