"""Connecting this process to the other trainers, with JAX's distributed runtime."""

from __future__ import annotations

import atexit
import functools
import ipaddress
import os
import sys
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from dualmode.core.context import Mode
from dualmode.foundation import memory
from dualmode.foundation.targets import AXIS, on_processes

#: For a trainer that is late. XLA waits as long in each collective, and so does Paddle.
_WAIT_SECONDS = 30 * 60
#: For one that works on after the others have finished, so in effect without a limit.
_LAST_TRAINER_SECONDS = 20 * 24 * 3600


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def join() -> None:
    """It must come before JAX computes anything, so the launcher does it before the script starts."""
    count = int(os.environ.get("PADDLE_TRAINERS_NUM", "1"))
    if count == 1 or jax.distributed.is_initialized():
        return
    master = os.environ.get("PADDLE_MASTER") or os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").partition(",")[0]
    if not master:
        raise RuntimeError(f"There are to be {count} trainers, but PADDLE_MASTER is not set. Use `dualmode launch`.")
    memory.keep_freed_memory()
    # Source lines are part of an executable's identity, and trainers may reach one collective from different lines.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    is_local = is_loopback(master.rpartition(":")[0])
    if is_local:
        _keep_to_loopback()
    jax.distributed.initialize(
        master,
        count,
        int(os.environ["PADDLE_TRAINER_ID"]),
        cluster_detection_method="deactivate",
        coordinator_bind_address=master if is_local else None,
        initialization_timeout=_WAIT_SECONDS,
    )
    jax.devices()  # the trainers exchange their devices, so all must ask now
    connect(tuple(range(count)))
    atexit.register(_wait_for_the_last_trainer)


def _meet(occasion: str, ranks: tuple[int, ...], seconds: int) -> None:
    from jax._src.distributed import global_state  # JAX has no public barrier that needs no connection

    Mode.eager.flush()  # the others may be waiting in a collective that is still pending here
    client: Any = global_state.client
    client.wait_at_barrier("_".join(map(str, ("dualmode", occasion, *ranks))), 1000 * seconds, list(ranks))


def _wait_for_the_last_trainer() -> None:
    """JAX's own exit, which comes next, aborts after 300 s of waiting, whatever its settings say."""
    has_failed = hasattr(sys, "last_value")  # the others may then be waiting for this one
    if jax.distributed.is_initialized() and not has_failed:
        _meet("exit", tuple(range(jax.process_count())), _LAST_TRAINER_SECONDS)


@functools.cache
def connect(ranks: tuple[int, ...]) -> None:
    """Wait for these trainers, and open the connections between them, for which Gloo itself waits only 30 s."""
    if len(ranks) == 1:
        return
    target = on_processes(ranks)
    zero = jax.make_array_from_callback((), NamedSharding(target.mesh, PartitionSpec()), lambda _: np.int32(0))
    total = jax.shard_map(
        lambda x: jax.lax.psum(x + jax.lax.axis_index(AXIS), AXIS),
        mesh=target.mesh,
        in_specs=PartitionSpec(),
        out_specs=PartitionSpec(),
    )
    exchange = jax.jit(total).lower(zero).compile()
    _meet("connect", ranks, _WAIT_SECONDS)
    exchange(zero).block_until_ready()


def _keep_to_loopback() -> None:
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    # Gloo listens on the host name's address, and JAX has no public setting for another.
    from jaxlib import xla_client

    backend = getattr(xla_client, "_xla", None)
    if not hasattr(backend, "make_gloo_tcp_collectives"):
        raise RuntimeError(f"With JAX {jax.__version__}, dualmode cannot keep its trainers to loopback. Use JAX 0.10.")
    make = functools.partial(backend.make_gloo_tcp_collectives, hostname="127.0.0.1")  # type: ignore[union-attr]
    backend.make_gloo_tcp_collectives = make  # type: ignore[union-attr]
