"""Run the shared conformance files and Paddle's sample files, two at a time. Known bugs of Paddle's may fail.

Give engines as arguments to run every file on each. With none, all run on the default engine, and again with everything
compiled at once, except the files of single functions and layers, whose compiles would take CI past its time.
"""

import concurrent.futures
import os
import re
import subprocess
import sys
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
#: Cases whose recorded result is a bug of Paddle's. docs/differences.md describes each.
PADDLE_BUGS = {
    "autograd::unsafe_inplace_writes_are_refused",
    "containers::named_sublayers_walk_depth_first",
    "dygraph_layers::sparse_embedding_trains_like_a_dense_one",
    "optimizers::lazy_adam_leaves_unseen_rows_still",
    "tensor_dtypes::cast_through_integer_cuts_gradient",
}
ONE_FUNCTION = ("tensor_", "functional_", "layer")
#: The files of `open` that pass.
FINISHED = ["fluid/step_rows.py"] + [
    f"modern/{name}.py"
    for name in ("aliasing", "arithmetic", "checkpoint_contents", "python_state", "reports", "small_integers")
]


def run(engine, script, *targets):
    environment = os.environ | {"FLAGS_engine": engine}
    done = subprocess.run([sys.executable, SHARED / script, *targets], capture_output=True, text=True, env=environment)
    target = (*targets, SHARED / script)[0]
    lines = done.stdout.splitlines() or [""]
    faults = [line for line in lines if line.startswith("FAIL") and line[5:].partition("[")[0] not in PADDLE_BUGS]
    if not re.fullmatch(r"[1-9]\d* passed, \d+ failed", lines[-1]):
        faults.append(f"FAIL {target.name}: nothing passed\n{done.stderr[-2000:]}")
    print(f"{target.relative_to(SHARED)} on {engine}: {lines[-1]}", *faults, sep="\n", flush=True)
    return len(faults)


def main():
    if not SHARED.is_dir():
        print("Skipped the conformance files: there is no ../shared.")
        return 0
    jobs = [("paddle-files/check.py", SHARED / "paddle-files")]
    jobs += [("conformance/run.py", file) for file in sorted(SHARED.glob("conformance/*/[a-z]*.py"))]
    jobs += [("conformance/run.py", SHARED / "open" / name) for name in FINISHED]
    jobs.append(("open/process_life.py",))
    compiled = [("xla", *job) for job in jobs if not Path(job[-1]).name.startswith(ONE_FUNCTION)]
    jobs = [(engine, *job) for engine in sys.argv[1:] or ["auto"] for job in jobs] + ([] if sys.argv[1:] else compiled)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        faults = sum(pool.map(lambda job: run(*job), jobs))
    print(f"{faults} failures beyond Paddle's known bugs")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
