"""Fuzz one reader with atheris (pip install atheris), under a memory cap.

python -m scripts.fuzz READER FOLDER [SECONDS]
"""

import contextlib
import os
import random
import sys
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dualmode.io", "dualmode.formats", "dualmode.ir"]):
    from tests.faults.readers import ALLOWED, READERS, changed_json


def main(name, folder, seconds="600"):
    read, seeds = READERS[name]
    Path(folder, "corpus").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    for number, seed in enumerate(seeds()):
        Path("corpus", f"seed{number}").write_bytes(seed)
    warnings.simplefilter("ignore")

    def attempt(data):
        with contextlib.suppress(*ALLOWED):
            read(data)

    def mutate(data, most, seed):
        changed = changed_json(data, random.Random(seed)) if seed % 4 else None
        return changed[:most] if changed else atheris.Mutate(data, most)

    options = [f"-max_total_time={seconds}", "-rss_limit_mb=2048", "-timeout=60", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], "corpus", *options], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
