"""Run Paddle's toolkits, unmodified, on dualmode and on real Paddle, and write the table in docs/compatibility.md.

ROOT has the toolkits' checkouts, under their repositories' names. Both Pythons need the toolkits' own dependencies.
Results add up in WORK, so rows can be run one at a time. Each step's output is in WORK/MODEL/SIDE/STEP.log.
"""

import argparse
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from scripts.toolkits import table

HERE = Path(__file__).parent
TOOLKITS = [path.stem for path in sorted(HERE.glob("paddle*.py"))]
#: Paddle 2.6 has a copy of zlib. Unless the system's is loaded first, the two mix and the toolkits' imports crash.
ENVIRONMENT = os.environ | {"LD_PRELOAD": "libz.so.1"}


def run(python, command, job, out, log, limit):
    """The seconds that it took, or None if it failed."""
    command = [*python, *(str(each).replace("{out}", str(out)) for each in command)]
    out.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    with (out / f"{log}.log").open("w") as stream:
        options = {"cwd": job.folder, "env": ENVIRONMENT | job.environment, "stdout": stream, "stderr": stream}
        try:
            has_failed = subprocess.run(command, stdin=subprocess.DEVNULL, timeout=limit, **options).returncode
        except subprocess.TimeoutExpired:
            has_failed = True
    has_failed = has_failed or job.success_marks.get(log, "") not in Path(stream.name).read_text(errors="replace")
    seconds = None if has_failed else round(time.perf_counter() - start, 1)
    print(f"{job.model:16} {out.name:9} {log:9} {seconds or f'FAILED: {stream.name}'}", flush=True)
    return seconds


def compared_export(python, job, folder, options):
    """The seconds of the export itself, and its gap from eager at the unseen size."""
    shared = folder / "probe"
    (shared / "unseen.json").write_text(json.dumps(job.unseen))
    (file := shared / "export.json").unlink(missing_ok=True)
    command = [HERE / "probe.py", "export", shared, *job.commands["export"]]
    seconds = run(python, command, job, folder / "dualmode", "export", options.limit)
    if seconds is None or not file.exists():
        return seconds, None
    comparison = json.loads(file.read_text())
    return round(seconds - comparison["seconds"], 1), comparison["gap"]


def run_job(job, options, folder, found):
    pythons = {"paddle": [options.paddle], "dualmode": [options.python, "-m", "dualmode", "run"]}
    probe, shared = HERE / "probe.py", folder / "probe"
    shared.mkdir(parents=True, exist_ok=True)
    job.prepare()
    for side in options.sides:
        for step, command in job.commands.items():
            is_compared = side == "dualmode" and step == "export" and job.unseen
            if options.steps and step not in options.steps and not (is_compared and "unseen" in options.steps):
                continue
            if is_compared:
                found["dualmode export"], found["export gap"] = compared_export(pythons[side], job, folder, options)
                continue
            if step == "train":
                shutil.rmtree(folder / side, ignore_errors=True)
            found[f"{side} {step}"] = run(pythons[side], command, job, folder / side, step, options.limit)
        if "train" in job.commands and (not options.steps or "losses" in options.steps):
            mode = "record" if side == "paddle" else "replay"
            (file := shared / f"losses-{mode}.json").unlink(missing_ok=True)
            command = [probe, mode, shared, *(job.losses_command or job.commands["train"])]
            run(pythons[side], command, job, folder / f"{side}-losses", "losses", options.limit)
            found[f"{side} losses"] = json.loads(file.read_text()) if file.exists() else None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=lambda text: Path(text).resolve())
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--paddle", type=os.path.abspath, required=True, help="a Python with real Paddle")
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable, help="a Python with dualmode")
    parser.add_argument("--toolkits", nargs="+", choices=TOOLKITS, default=TOOLKITS)
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--sides", nargs="+", choices=["paddle", "dualmode"], default=["paddle", "dualmode"])
    parser.add_argument("--steps", nargs="+", help="of a job's own, `losses`, and `unseen`, which is dualmode's export")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for one step")
    parser.add_argument("--table", choices=["write", "print", "only"], default="print", help="`only` runs nothing")
    options = parser.parse_args()
    rows = []
    for toolkit in options.toolkits:
        for job in importlib.import_module(f"scripts.toolkits.{toolkit}").jobs(options.root, options.work):
            folder = options.work / re.sub(r"\W+", "-", f"{toolkit} {job.model}")
            file = folder / "results.json"
            found = json.loads(file.read_text()) if file.exists() else {}
            if options.models and job.model not in options.models:
                continue
            if options.table != "only":
                run_job(job, options, folder, found)
                file.write_text(json.dumps(found))
            rows.append(table.Row(toolkit, job, found))
    print(table.text(rows)) if options.table == "print" else table.write(rows)
    return int(not all(row.passes for row in rows))


if __name__ == "__main__":
    sys.exit(main())
