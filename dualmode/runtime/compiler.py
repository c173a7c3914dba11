"""Compiling with XLA."""

from __future__ import annotations

import collections
import dataclasses
import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from dualmode.foundation import flags, memory
from dualmode.foundation.sites import Site, user_site
from dualmode.foundation.targets import Target, platform_of
from dualmode.ir.lowering import usual_jax_settings
from dualmode.ops.extremes import keeping_barriers
from dualmode.ops.registry import Shaped
from dualmode.runtime import disk_cache
from dualmode.runtime.forking import require_xla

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
_counting = threading.RLock()


def compile_count() -> int:
    """How many executables this process has built or loaded from disk."""
    return totals.count


def compile_function(
    function: Callable[..., object],
    arguments: Sequence[Shaped],
    name: str,
    reason: str,
    donated: int = 0,
    target: Target | None = None,
    shardings: tuple[object, object] | None = None,
) -> Callable[..., Any]:
    """Compile for the shapes of `arguments`, of which the first `donated` are given up on each call.

    Only the executable is kept, so dropping it frees what JAX has cached about `function` as well.
    Compile and call it under `jax.enable_x64`. `shardings`, of the arguments and the results, are whole by default.
    """
    return lower_function(function, arguments, name, reason, donated, target, False, shardings)()


def lower_function(
    function: Callable[..., object],
    arguments: Sequence[Shaped],
    name: str,
    reason: str,
    donated: int = 0,
    target: Target | None = None,
    is_small: bool = True,
    shardings: tuple[object, object] | None = None,
) -> Callable[[], Callable[..., Any]]:
    """The half of `compile_function` that needs Python. It returns the other half, which any thread may run."""
    require_xla()
    disk_cache.prepare(totals.count)
    memory.keep_freed_memory()
    function.__name__, site, start = disk_cache.entry_name(name, arguments), user_site(), time.perf_counter()
    is_cpu = platform_of(target) == "cpu"
    placed: dict[str, Any] = {}
    if target is not None:
        placed["in_shardings"], placed["out_shardings"] = shardings or (target.whole, target.whole)
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in arguments]
    with (
        jax.default_matmul_precision(None if is_cpu else flags.values["FLAGS_matmul_precision"]),
        usual_jax_settings(),
        keeping_barriers(not is_cpu or bool(_options(False, True))),
    ):
        lowered = jax.jit(function, donate_argnums=tuple(range(donated)), **placed).lower(*shapes)
    options = _options(is_small, "optimization_barrier" in lowered.as_text()) if is_cpu else _gpu_options(target)
    lowering_seconds = time.perf_counter() - start

    def finish() -> Callable[..., Any]:
        start = time.perf_counter()
        if lowering_seconds > _LONG_COMPILE_SECONDS:
            memory.release_freed_memory()
        with jax.enable_x64(True):
            executable = disk_cache.compiled(lowered, function.__name__, options)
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


def _gpu_options(target: Target | None) -> dict[str, object]:
    must_repeat = flags.values["FLAGS_cudnn_deterministic"] or flags.values["FLAGS_op_by_op"]
    return {"xla_gpu_deterministic_ops": True} if must_repeat and platform_of(target) == "gpu" else {}


@functools.cache
def _options(is_small: bool, has_barriers: bool) -> dict[str, object]:
    wanted = {**(_FOR_ONE_OP if is_small else {}), **(_FOR_BARRIERS if has_barriers else {})}
    return {name: value for name, value in wanted.items() if _may_set(name, value)}


@functools.cache
def _may_set(name: str, value: object) -> bool:
    """These are debugging options, so a later XLA may not take them. The user's own setting comes first."""
    if jax.default_backend() != "cpu" or name in os.environ.get("XLA_FLAGS", ""):
        return False

    def dualmode_probe(x: jax.Array) -> jax.Array:
        return jax.lax.optimization_barrier(x + 1) * 2

    try:
        probe = disk_cache.compiled(jax.jit(dualmode_probe).lower(np.float32(1)), "dualmode_probe", {name: value})
        return float(probe(np.float32(1))) == 4
    except Exception:
        return False
