"""Models in Paddle's format, collected so that real Paddle is started once to run them all."""

import collections
import os
import pickle
import re
import subprocess
from pathlib import Path

import numpy as np

RUNNER = Path(__file__).with_name("run_on_paddle.py")


class Batch:
    def __init__(self, folder, seconds=30):
        """A model that takes longer than `seconds` has crashed."""
        self.seconds = seconds
        self.folder, self.cases = Path(folder).resolve(), {}

    def prefix(self):
        """Where the next model is to be saved."""
        return self.folder / f"{len(self.cases):04}" / "model"

    def add(self, name, calls):
        """`calls` pairs input arrays with a function that says what is wrong with outputs, or None if it must fail."""
        folder, calls = self.prefix().parent, [*calls, calls[0]]  # a call must leave nothing behind
        inputs = [[(each.dtype.name, each.shape, each.tobytes()) for each in arrays] for arrays, _ in calls]
        (folder / "inputs.pickle").write_bytes(pickle.dumps(inputs))
        self.cases[folder] = name, [judge for _, judge in calls]

    def outcomes(self, python):
        """For each model its name, "right", "wrong" or "failed", and why."""
        files = [folder / "results.pickle" for folder in self.cases]
        for file in files:
            file.unlink(missing_ok=True)
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        while waiting := [file for file in files if not file.exists()]:
            done = subprocess.run(
                [python, RUNNER, self.folder, str(self.seconds)], env=environment, capture_output=True
            )
            if not waiting[0].exists():
                raise SystemExit(f"{python} cannot run Paddle:\n{done.stderr[-2000:].decode(errors='replace')}")
        for file, (name, judges) in zip(files, self.cases.values(), strict=True):
            if not file.stat().st_size:
                yield name, "failed", "Paddle crashed"
                continue
            faults = [
                (fault[0], f"with IR optimisation {setting}, in call {at}: {fault[1]}")
                for setting, results in zip(("on", "off"), pickle.loads(file.read_bytes()), strict=True)
                for at, pair in enumerate(zip(results, judges, strict=True))
                if (fault := _fault(*pair))
            ]
            yield name, *max(faults, key=lambda each: each[0] == "wrong", default=("right", None))


def _fault(result, judge):
    if isinstance(result, str):
        return judge and ("failed", re.sub(r"\s+", " ", result.rpartition("Error Message Summary:")[2]).strip("- "))
    if judge is None:
        return "wrong", "it answers where it must fail"
    difference = judge([np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in result])
    return difference and ("wrong", difference)


def report(title, outcomes, width=300):
    """Print the outcomes, and return whether none is wrong or failed."""
    counts = collections.Counter()
    for name, outcome, detail in outcomes:
        counts[outcome] += 1
        if detail:
            print(f"{outcome} {name} {detail[:width]}", flush=True)
    shares = (f"{count} {outcome} ({count / counts.total():.1%})" for outcome, count in counts.most_common())
    print(f"{title}: {', '.join(shares)} of {counts.total()}", flush=True)
    return not (counts["wrong"] or counts["failed"])
