"""Compiled code on disk, in JAX's own cache."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from dualmode.foundation import flags
from dualmode.ops.registry import Shaped

_DISK_LIMIT, _TRIM_EVERY = 2**30, 1000
_UNREADABLE = "Error reading persistent compilation cache entry for 'jit_dualmode_"


def prepare(compile_count: int) -> None:
    folder = _enabled()
    if folder is not None and compile_count % _TRIM_EVERY == _TRIM_EVERY - 1:
        with contextlib.suppress(OSError):
            _trim(folder)


def entry_name(name: str, arguments: Sequence[Shaped]) -> str:
    """A function's name is part of its key. XLA divides loops by the number of cores, which JAX's key leaves out."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    facts = cores, os.environ.get("NPROC"), os.environ.get("PJRT_NPROC"), [each.shape for each in arguments]
    return f"dualmode_{re.sub('[^A-Za-z0-9]', '_', name)}_{zlib.crc32(repr(facts).encode()):08x}"


def compiled(lowered: jax.stages.Lowered, name: str, options: dict[str, Any]) -> jax.stages.Compiled:
    """JAX never replaces an entry that it cannot read, so those of this name are removed and written again."""
    try:
        return lowered.compile(options)
    except UserWarning as warning:
        if not str(warning).startswith(_UNREADABLE):
            raise
    for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"jit_{name}-*"):
        with contextlib.suppress(OSError):
            entry.unlink()
    with warnings.catch_warnings(action="ignore"):  # it may have been impossible to remove
        return lowered.compile(options)


@functools.cache
def _enabled() -> Path | None:
    if not flags.values["FLAGS_compile_cache"] or jax.config.values["jax_compilation_cache_dir"] is not None:
        return None
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("DUALMODE_CACHE_DIR") or home / "dualmode" / "compiled")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Entries are machine code, so nobody else may be able to write them.
        if hasattr(os, "getuid") and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o022):
            return None
        _trim(folder)
    except (OSError, RuntimeError):
        return None  # with no cache, compiling only takes longer
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    warnings.filterwarnings("error", _UNREADABLE)
    return folder


def _trim(folder: Path) -> None:
    """Drop the oldest entries past the limit. JAX's own limit would list the folder again on every write."""
    entries = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.name.endswith("-cache")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > _DISK_LIMIT:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)
