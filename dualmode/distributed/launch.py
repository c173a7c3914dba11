"""Run a script as several trainers. In it, `import paddle` gives dualmode."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from dualmode.distributed.processes import Job, TrainerFailed, visible_gpus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--nproc_per_node", "-n", type=int, help="trainers on this host (default: one for each GPU, or one)")
    add("--devices", "--gpus", "--selected_gpus", help="the GPUs to use, such as 0,1")
    add("--nnodes", type=int, default=1, help="the number of hosts; run this command on each")
    add("--rank", type=int, default=0, help="this host's number, from 0")
    add("--master", metavar="HOST:PORT", help="where host 0 listens (default: a free port on loopback)")
    add("--max_restart", type=int, default=0, help="how often to start all trainers again after one has failed")
    add("--log_dir", type=Path, help="write each trainer's output to workerlog.N there")
    add("--paddle", choices=["1.8", "2.6", "3.3"], help="the release that the script was written for")
    add("script", help="a Python file")
    add("arguments", nargs=argparse.REMAINDER, help="passed on to the script")


def _job(options: argparse.Namespace) -> Job:
    devices = options.devices.split(",") if options.devices else visible_gpus()
    count = max(1, len(devices)) if options.nproc_per_node is None else options.nproc_per_node
    if not Path(options.script).is_file():
        raise ValueError(f"There is no script at {options.script}.")
    if options.script.endswith(".ipynb"):
        raise ValueError(f"{options.script} is a notebook. Export it with `jupyter nbconvert --to script`.")
    if count < 1 or 0 < len(devices) < count:
        raise ValueError(
            f"Cannot start {count} trainers on {len(devices)} GPUs. Lower --nproc_per_node, or set JAX_PLATFORMS=cpu."
        )
    if not 0 <= options.rank < options.nnodes or (options.nnodes > 1 and options.master is None):
        raise ValueError("On several hosts, give each the same --master HOST:PORT, and a --rank below --nnodes.")
    arguments = [f"--paddle={options.paddle or ''}", options.script, *options.arguments]
    return Job(arguments, count, devices, options.master, options.nnodes, options.rank, options.log_dir)


def main(options: argparse.Namespace) -> int:
    job = _job(options)
    for restarts_left in range(max(0, options.max_restart), -1, -1):
        try:
            job.run()
            return 0
        except TrainerFailed as failure:
            logs = f" Their output is in {job.log_dir}." if job.log_dir else ""
            sequel = "Starting again." if restarts_left else "Run it again to resume from your last checkpoint."
            print(f"dualmode launch: {failure}{logs} {sequel}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    _parser = argparse.ArgumentParser(prog="python -m dualmode.distributed.launch", description=__doc__)
    add_arguments(_parser)
    try:
        sys.exit(main(_parser.parse_args()))
    except ValueError as error:
        _parser.error(str(error))
