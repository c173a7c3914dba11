"""A forked child has none of XLA's threads. If the parent had started them, the child keeps to NumPy."""

from __future__ import annotations

import ctypes
import dataclasses
import os

import jax


@dataclasses.dataclass
class _Xla:
    is_started: bool = False
    is_lost: bool = False


xla = _Xla()


def require_xla() -> None:
    if xla.is_lost:
        raise RuntimeError(
            "This needs XLA, whose threads do not survive a fork. Start the process with spawn, as in "
            "multiprocessing.get_context('spawn'), or fork before dualmode first computes anything."
        )
    xla.is_started = True


def never_free(value: object) -> None:
    """For what owned threads before a fork. Freeing it in the child, even at exit, would wait for them for ever."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _finish_running_work() -> None:
    if xla.is_started and not xla.is_lost:
        jax.block_until_ready(jax.live_arrays())


def _lose_xla() -> None:
    if xla.is_started and not xla.is_lost:
        xla.is_lost = True
        never_free(jax.local_devices()[0].client)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_running_work, after_in_child=_lose_xla)
