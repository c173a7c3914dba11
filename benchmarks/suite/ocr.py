"""Time the cold suite's PP-OCR job apart from the import, at the serving thread count. It prints a line of JSON.

python ocr.py dualmode|paddle-onednn|paddle-native
"""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np
from paddle_kit import configure

sys.path.append(str(Path(__file__).parents[1] / "cold"))
from vision import OCR_DETECTOR, ocr_detector

__all__ = ["OCR_DETECTOR"]


def main(engine):
    framework, _, setting = engine.partition("-")
    start = time.perf_counter()
    paddle = importlib.import_module(framework)
    imported = time.perf_counter()
    found = ocr_detector(paddle, np.random.default_rng(0), configure=lambda each: configure(each, setting == "onednn"))
    times = {"import_s": imported - start, "job_s": time.perf_counter() - imported}
    print(json.dumps({**times, "results": [np.array(each).tolist() for each in found.values()]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
