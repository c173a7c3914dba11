"""The interpreter's own threads, which stand in for those of BLAS.

BLAS's threads spin while they wait for each other. With a loader's workers, XLA or another process on the same cores,
that makes a job five times slower. These sleep, and the caller takes on whatever they have not begun.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import threadpoolctl

_Item = TypeVar("_Item")


class _Blas:
    """A context in which NumPy's BLAS has one thread. Any number of threads, and signal handlers, may be in it."""

    def __init__(self) -> None:
        self.lock, self.users = threading.RLock(), set[int]()
        #: What each library had before, which is how users ask for fewer threads.
        self.counts: list[int] = []

    @functools.cached_property
    def libraries(self) -> Sequence[threadpoolctl.LibController]:
        return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self.lock:
            self.users.add(threading.get_ident())
            if not self.counts:
                self.counts = [each.get_num_threads() or 1 for each in self.libraries]
                for each in self.libraries:
                    each.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.users.discard(threading.get_ident())
            if not self.users:
                for each, count in zip(self.libraries, self.counts, strict=False):
                    each.set_num_threads(count)
                self.counts = []


in_place_of_blas = _Blas()


def count() -> int:
    return min(in_place_of_blas.counts, default=1)


@functools.cache
def _pool() -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(os.cpu_count(), "dualmode", functools.partial(np.seterr, "ignore"))


def for_each(function: Callable[[_Item], object], items: Sequence[_Item]) -> None:
    waiting, helpers = iter(items), []

    def work() -> None:
        for item in waiting:
            function(item)

    with contextlib.suppress(RuntimeError):  # the pool takes no work once Python has begun to exit
        for _ in range(min(count(), len(items)) - 1):
            helpers.append(_pool().submit(work))
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _after_fork() -> None:
    _pool.cache_clear()
    in_place_of_blas.lock, in_place_of_blas.users = threading.RLock(), set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
