"""Keeping the memory that compiled code frees, so that the next step does not fault it in again.

XLA allocates a step's whole workspace on every call. glibc hands blocks of that size straight back to the system, and
touching their pages anew costs a quarter to a half of a training step on the CPU.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import platform

from dualmode.foundation import flags

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MADV_COLLAPSE = 25


@functools.cache
def keep_freed_memory() -> ctypes.CDLL | None:
    """Call before XLA starts its threads. Returns glibc if it was told, which it is not if the user has tuned it."""
    is_tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get(
        "GLIBC_TUNABLES", ""
    )
    if is_tuned or not flags.values["FLAGS_keep_freed_memory"] or platform.libc_ver()[0] != "glibc":
        return None
    glibc = ctypes.CDLL(None)
    # Only the main arena can hold large blocks, so every thread must use that one.
    for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
        glibc.mallopt(option, value)
    return glibc


def prefer_huge_pages(size: int) -> None:
    """Ask for them where the next block of this size is likely to lie. That saves up to a tenth of a large step."""
    if (glibc := keep_freed_memory()) is not None:
        glibc.malloc.restype = ctypes.c_void_p
        if block := glibc.malloc(ctypes.c_size_t(size)):
            _advise(glibc, block, size, mmap.MADV_DONTNEED, mmap.MADV_HUGEPAGE)  # small pages in place would stay
            glibc.free(ctypes.c_void_p(block))


def move_to_huge_pages(address: int, size: int) -> None:
    """For memory that is in use, and keeps its contents."""
    if (glibc := keep_freed_memory()) is not None:
        _advise(glibc, address, size, mmap.MADV_HUGEPAGE, _MADV_COLLAPSE)


def _advise(glibc: ctypes.CDLL, address: int, size: int, *advice: int) -> None:
    """On the whole pages inside the block. A kernel that cannot follow the advice loses only the speed."""
    first, end = -(-address // mmap.PAGESIZE), (address + size) // mmap.PAGESIZE
    for each in advice:
        glibc.madvise(ctypes.c_void_p(first * mmap.PAGESIZE), ctypes.c_size_t((end - first) * mmap.PAGESIZE), each)


def release_freed_memory() -> None:
    """Give back what is free now, such as all that a compile has used."""
    if (glibc := keep_freed_memory()) is not None:
        glibc.malloc_trim(0)
