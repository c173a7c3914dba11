"""Compiling with XLA, and the cache of compiled code on disk."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from dualmode.foundation import flags, memory
from dualmode.foundation.sites import Site, user_site
from dualmode.foundation.targets import Target, platform_of
from dualmode.ops.extremes import keeping_barriers

_DISK_LIMIT, _TRIM_EVERY = 2**30, 1000
_LONG_COMPILE_SECONDS = 1.0
#: On the CPU, these compile a single op two to three times as fast, and leave its own speed about the same.
_FOR_ONE_OP = {
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
}
#: XLA drops barriers before it fuses, and a transpose fused with its producer is ten times slower. It also makes one
#: kernel of a small loop, and aborts the process if a barrier is still in it.
_FOR_BARRIERS = {"xla_disable_hlo_passes": "cse_barrier_expander,small-while-loop-hoisting"}


class Compilation(NamedTuple):
    #: An op's name, or "sequence".
    name: str
    reason: str
    site: Site
    seconds: float


@dataclasses.dataclass
class _Totals:
    count: int = 0
    seconds: float = 0.0


totals = _Totals()
recent: collections.deque[Compilation] = collections.deque(maxlen=4096)
_counting = threading.Lock()


def compile_count() -> int:
    """How many executables this process has built or loaded from disk."""
    return totals.count


def compile_function(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    name: str,
    reason: str,
    donated: int = 0,
    target: Target | None = None,
) -> Callable[..., Any]:
    """Compile for the shapes of `arguments`, of which the first `donated` are given up on each call.

    Only the executable is kept, so dropping it frees what JAX has cached about `function` as well.
    Compile and call it under `jax.enable_x64`.
    """
    return lower_function(function, arguments, name, reason, donated, target, is_small=False)()


def lower_function(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    name: str,
    reason: str,
    donated: int = 0,
    target: Target | None = None,
    is_small: bool = True,
) -> Callable[[], Callable[..., Any]]:
    """The half of `compile_function` that needs Python. It returns the other half, which any thread may run."""
    folder = _enable_disk_cache()
    if folder is not None and totals.count % _TRIM_EVERY == _TRIM_EVERY - 1:
        with contextlib.suppress(OSError):
            _trim(folder)
    memory.keep_freed_memory()
    function.__name__, site, start = name, user_site(), time.perf_counter()
    is_cpu = platform_of(target) == "cpu"
    placed: dict[str, Any] = {} if target is None else {"in_shardings": target.whole, "out_shardings": target.whole}
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in arguments]
    with (
        jax.default_matmul_precision(None if is_cpu else flags.values["FLAGS_matmul_precision"]),
        keeping_barriers(not is_cpu or bool(_options(False, True))),
    ):
        lowered = jax.jit(function, donate_argnums=tuple(range(donated)), **placed).lower(*shapes)
    options = _options(is_small, "optimization_barrier" in lowered.as_text()) if is_cpu else {}
    lowering_seconds = time.perf_counter() - start

    def finish() -> Callable[..., Any]:
        start = time.perf_counter()
        if lowering_seconds > _LONG_COMPILE_SECONDS:
            memory.release_freed_memory()
        with jax.enable_x64(True):
            executable = lowered.compile(options)
        seconds = lowering_seconds + time.perf_counter() - start
        if seconds > _LONG_COMPILE_SECONDS:
            memory.release_freed_memory()
        with _counting:
            totals.count, totals.seconds = totals.count + 1, totals.seconds + seconds
            recent.append(Compilation(name, reason, site, seconds))
        return executable if target is None else target.calling(executable)

    return finish


def workspace_bytes(executable: Any) -> int:
    """The memory that a call needs beyond its inputs and outputs, or 0 if the backend does not say."""
    return getattr(getattr(executable, "__wrapped__", executable).memory_analysis(), "temp_size_in_bytes", 0)


@functools.cache
def _options(is_small: bool, has_barriers: bool) -> dict[str, Any]:
    wanted = {**(_FOR_ONE_OP if is_small else {}), **(_FOR_BARRIERS if has_barriers else {})}
    return {name: value for name, value in wanted.items() if _may_set(name, value)}


@functools.cache
def _may_set(name: str, value: Any) -> bool:
    """These are debugging options, so a later XLA may not take them. The user's own setting comes first."""
    if jax.default_backend() != "cpu" or name in os.environ.get("XLA_FLAGS", ""):
        return False
    try:
        probe = jax.jit(lambda x: jax.lax.optimization_barrier(x + 1) * 2).lower(np.float32(1)).compile({name: value})
        return float(probe(np.float32(1))) == 4
    except Exception:
        return False


@functools.cache
def _enable_disk_cache() -> Path | None:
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
