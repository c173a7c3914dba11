"""Starting trainers, watching them, and ending all of them when one fails."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.metadata
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

_GRACE_SECONDS = 5


class TrainerFailed(RuntimeError):
    """One trainer ended with an error, and so the others were ended."""


@dataclasses.dataclass
class Job:
    #: What `distributed.worker` is given.
    arguments: Sequence[str]
    count: int
    #: The GPU of each trainer on this host.
    devices: Sequence[str] = ()
    master: str | None = None
    hosts: int = 1
    host_rank: int = 0
    log_dir: Path | None = None

    def environment(self, local_rank: int, master: str) -> dict[str, str]:
        own = {
            "PADDLE_MASTER": master,
            "PADDLE_TRAINER_ID": str(self.host_rank * self.count + local_rank),
            "PADDLE_TRAINERS_NUM": str(self.hosts * self.count),
            "PADDLE_LOCAL_RANK": str(local_rank),
            "PADDLE_RANK_IN_NODE": str(local_rank),
            "PADDLE_GLOBAL_RANK": str(self.host_rank * self.count + local_rank),
            "PADDLE_GLOBAL_SIZE": str(self.hosts * self.count),
            "PADDLE_LOCAL_SIZE": str(self.count),
            "PADDLE_NNODES": str(self.hosts),
        }
        if self.devices:
            given = ",".join(self.devices) if self.count == 1 else self.devices[local_rank]  # one may use a mesh
            own |= {"CUDA_VISIBLE_DEVICES": given, "FLAGS_selected_gpus": "0"}
        return os.environ | own

    def run(self) -> None:
        master, trainers = self.master or _free_loopback_address(), {}
        with contextlib.ExitStack() as logs:
            try:
                for local_rank in range(self.count):
                    log = None
                    if self.log_dir is not None:
                        self.log_dir.mkdir(parents=True, exist_ok=True)
                        log = logs.enter_context((self.log_dir / f"workerlog.{local_rank}").open("ab"))
                    command = [
                        sys.executable,
                        "-u",
                        "-m",
                        "dualmode.distributed.worker",
                        str(os.getpid()),
                        *self.arguments,
                    ]
                    environment = self.environment(local_rank, master)
                    trainers[environment["PADDLE_TRAINER_ID"]] = subprocess.Popen(
                        command, env=environment, stdout=log, stderr=log
                    )
                _watch(trainers)
            finally:
                _end(list(trainers.values()))


def _free_loopback_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def _watch(trainers: dict[str, subprocess.Popen[bytes]]) -> None:
    while True:
        statuses = {rank: process.poll() for rank, process in trainers.items()}
        if failed := {rank: status for rank, status in statuses.items() if status}:
            causes = [
                f"Trainer {rank} "
                + (f"exited with status {code}" if code > 0 else f"was killed by {signal.Signals(-code).name}")
                for rank, code in failed.items()
            ]
            raise TrainerFailed(f"{'. '.join(causes)}. The other trainers on this host were ended.")
        if None not in statuses.values():
            return
        time.sleep(0.05)


def _end(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def visible_gpus() -> list[str]:
    """Those that JAX could use, without asking it, since it would take their memory."""
    platforms = os.environ.get("JAX_PLATFORMS") or "cuda"
    has_plugin = any("cuda" in each.name for each in importlib.metadata.entry_points(group="jax_plugins"))
    if not has_plugin or {"cuda", "gpu"}.isdisjoint(platforms.split(",")):
        return []
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [each for each in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if each not in ("", "-1")]
    return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


def spawn(
    func: Callable[..., object],
    args: Sequence[object] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    gpus: str | None = None,
    backend: str | None = None,
) -> None:
    """Run `func(*args)` in `nprocs` trainers on this host, by default one for each GPU, and wait for them."""
    import cloudpickle

    if not join:
        raise NotImplementedError("spawn does not support join=False.")
    devices = visible_gpus() if gpus is None else gpus.split(",")
    count = max(1, len(devices)) if nprocs == -1 else nprocs
    if count < 1 or 0 < len(devices) < count:
        raise ValueError(f"Cannot start {count} trainers on {len(devices)} GPUs. For the CPU, set JAX_PLATFORMS=cpu.")
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "task")
        has_alias = getattr(sys.modules.get("paddle"), "__name__", "") == "dualmode"
        task.write_bytes(cloudpickle.dumps((sys.path, has_alias, cloudpickle.dumps((func, tuple(args))))))
        Job(["--task", str(task)], count, devices).run()
