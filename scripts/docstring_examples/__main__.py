"""Run the examples in Paddle's docstrings on real Paddle and on dualmode, and compare the tensors that they leave.

The examples and Paddle's results are kept in CACHE, so Paddle runs once. An example passes by
  values   when all that it leaves is the same on both sides,
  shapes   when some of it is random or a graph's variable, so that only the shape and dtype of that can be compared,
  runs     when it leaves no tensor or number.
It exits with 1 if under 95% pass, or if a result differs that explained.py does not list.
"""

import argparse
import collections
import hashlib
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

from scripts.docstring_examples.compare import verdict
from scripts.docstring_examples.explained import EXPLAINED
from scripts.docstring_examples.observe import NEEDS_XLA

HERE = Path(__file__).parent
PASSES = ("values", "shapes", "runs")
TARGET = 0.95


def call(python, script, *arguments):
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # a forked child has no threads
    subprocess.run([python, HERE / script, *arguments], env=os.environ | threads, check=True)


def run(python, side, examples, folder):
    folder.mkdir(exist_ok=True)
    if examples:
        (jobs := folder / "jobs.json").write_text(json.dumps(examples))
        call(python, "worker.py", side, jobs, folder)


def result(folder, example):
    file = folder / example["key"]
    return pickle.loads(file.read_bytes()) if file.exists() else None


def read_examples(options):
    if not (file := options.cache / "examples.json").exists():
        options.cache.mkdir(parents=True, exist_ok=True)
        call(options.paddle, "collect.py", file)
    examples = [each for each in json.loads(file.read_text()) if re.search(options.only, each["name"])]
    return [{**each, "key": hashlib.sha256(each["source"].encode()).hexdigest()[:16]} for each in examples]


def print_table(outcomes):
    columns = (*PASSES, "differs", "fails")
    print("| Namespace | Run on Paddle | Same values | Same shapes | Only run | Differ | Fail |\n" + "|---" * 7 + "|")
    for namespace in [*sorted({each["namespace"] for each, *_ in outcomes}, key=str.lower), "All"]:
        counts = collections.Counter(kind for each, kind, _ in outcomes if namespace in (each["namespace"], "All"))
        print(f"| {namespace} | {counts.total()} | {' | '.join(str(counts[kind]) for kind in columns)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--paddle", type=os.path.abspath, required=True, help="a Python with Paddle 3.3.1")
    parser.add_argument("--cache", type=Path, default=Path("build/docstring-examples"))
    parser.add_argument("--only", default="", help="a pattern for the examples' names")
    parser.add_argument("--run", choices=["all", "misses", "none"], default="all", help="which to run on dualmode")
    options = parser.parse_args()
    examples = read_examples(options)
    theirs, ours = options.cache.resolve() / "paddle", options.cache.resolve() / "dualmode"
    safe = [each for each in examples if not each["skip"]]
    run(options.paddle, "paddle", [each for each in safe if not (theirs / each["key"]).exists()], theirs)
    working = [each for each in safe if not result(theirs, each)["error"]]

    def judge(example):
        found = result(ours, example)
        return verdict(result(theirs, example), found) if found else ("fails", "It has not been run.")

    if options.run != "none":
        chosen = [each for each in working if options.run == "all" or judge(each)[0] not in PASSES]
        run(sys.executable, "dualmode", chosen, ours)
        run(sys.executable, "dualmode-cold", [each for each in chosen if NEEDS_XLA in judge(each)[1]], ours)
    outcomes = [(each, *judge(each)) for each in working]
    for example, kind, detail in outcomes:
        if kind not in PASSES:
            note = " (explained)" if kind == "differs" and example["name"] in EXPLAINED else ""
            print(f"{example['name']} {kind}{note}: {' '.join(detail.split())}")
    print_table(outcomes)
    skipped = collections.Counter(each["skip"] for each in examples if each["skip"])
    passed = sum(kind in PASSES for _, kind, _ in outcomes)
    print(f"{passed} of {len(working)} pass. {len(safe) - len(working)} fail on Paddle. Skipped: {dict(skipped)}")
    is_wrong = any(kind == "differs" and each["name"] not in EXPLAINED for each, kind, _ in outcomes)
    return int(is_wrong or passed < TARGET * len(working))


if __name__ == "__main__":
    sys.exit(main())
