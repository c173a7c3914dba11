"""Time whole jobs from a cold start on dualmode and on Paddle, in interleaved rounds, once their results agree."""

import argparse
import compileall
import importlib.util
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from jobs import FRAMEWORKS, JOBS
from vision import OCR_DETECTOR

HERE = Path(__file__).parent
COLUMNS = ["Job", "dualmode s", "Paddle s", "Ratio", "dualmode MiB", "Paddle MiB", "Compiles"]


def cache_bytecode():
    """pip compiles the packages that it installs, but not an editable one."""
    for folder in (HERE, *importlib.util.find_spec("dualmode").submodule_search_locations):
        if not compileall.compile_dir(folder, quiet=1):
            raise SystemExit(f"The bytecode of {folder} could not be cached.")


def run_cold(options, framework, job):
    """One run in a fresh process with an empty compile cache, timed from its start to its exit."""
    command = [options.paddle if framework == "paddle" else sys.executable, HERE / "jobs.py", framework, job]
    if options.steps:
        command += ["--steps", str(options.steps)]
    with (
        tempfile.TemporaryDirectory() as cache,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as log,
    ):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=log, env=os.environ | {"DUALMODE_CACHE_DIR": cache})
        _, status, usage = os.wait4(process.pid, 0)  # unlike Popen.wait, this gives the child's own peak memory
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{framework} failed on {job} with status {process.returncode}:\n{log.read()[-3000:]}")
        output.seek(0)
        return json.loads(output.readlines()[-1]) | {"seconds": seconds, "peak_mib": usage.ru_maxrss / 1024}


def agree(ours, theirs):
    """Whole numbers must be equal, and others close. NaN agrees with nothing."""
    ours, theirs = np.array(ours), np.array(theirs)
    tolerance = 0 if theirs.dtype.kind == "i" else 2e-3
    return ours.shape == theirs.shape and np.isfinite(theirs).all() and np.allclose(ours, theirs, tolerance, atol=0)


def require_agreement(job, ours, theirs):
    differences = [
        f"  {name}: {ours[name]} against {theirs[name]}" for name in theirs if not agree(ours[name], theirs[name])
    ]
    if differences:
        raise SystemExit("\n".join([f"dualmode and paddle disagree on {job}:", *differences]))


def measure(options, jobs):
    """The runs of each job on each framework."""
    runs = {job: {framework: [] for framework in options.frameworks} for job in jobs}
    for number in range(1, options.rounds + 1):
        for job in jobs:
            latest = {framework: run_cold(options, framework, job) for framework in options.frameworks}
            if latest.keys() == set(FRAMEWORKS):
                require_agreement(job, latest["dualmode"]["results"], latest["paddle"]["results"])
            for framework, run in latest.items():
                runs[job][framework].append(run)
                print(f"round {number}  {job:20} {framework:9} {run['seconds']:6.2f} s", file=sys.stderr, flush=True)
    return runs


def table(runs):
    """Medians as Markdown, and the geometric mean of dualmode's time over Paddle's where both ran."""
    rows, ratios = [COLUMNS, ["---"] + ["---:"] * (len(COLUMNS) - 1)], []
    for job, by_framework in runs.items():
        ours, theirs = (by_framework.get(framework) for framework in FRAMEWORKS)
        ratio = "-"
        if ours and theirs:
            ratios.append(median(ours, "seconds") / median(theirs, "seconds"))
            ratio = f"{ratios[-1]:.2f}"
        seconds = [cell(each, "seconds", digits=2) for each in (ours, theirs)]
        rows.append([job, *seconds, ratio, cell(ours, "peak_mib"), cell(theirs, "peak_mib"), cell(ours, "compiles")])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if ratios:
        lines += ["", f"Geometric mean of dualmode's time over Paddle's: {statistics.geometric_mean(ratios):.2f}"]
    return "\n".join(lines)


def median(runs, measurement):
    return statistics.median(run[measurement] for run in runs)


def cell(runs, measurement, digits=0):
    return f"{median(runs, measurement):.{digits}f}" if runs else "-"


def processor_name():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())}, {os.cpu_count()} cores"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paddle", default=".peers/paddle/bin/python", help="a Python with Paddle")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="cut each job down to this many steps, for a quick check")
    parser.add_argument("--output", type=Path, help="a JSON file to write every run to")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    skipped = [job for job in options.jobs if job == "ocr_detector" and not OCR_DETECTOR.is_dir()]
    cache_bytecode()
    runs = measure(options, [job for job in options.jobs if job not in skipped])
    print(f"{table(runs)}\n\nProcessor: {processor_name()}. Rounds: {options.rounds}.")
    if skipped:
        print(f"Skipped ocr_detector: there is no model at {OCR_DETECTOR}.")
    if options.steps:
        print(f"Each job was cut down to {options.steps} steps.")
    if set(options.frameworks) != set(FRAMEWORKS):
        print("Only one framework ran, so its results were not checked.")
    if options.output:
        options.output.parent.mkdir(parents=True, exist_ok=True)
        record = {"processor": processor_name(), "steps": options.steps, "skipped": skipped, "runs": runs}
        options.output.write_text(json.dumps(record, indent=1))


if __name__ == "__main__":
    main()
