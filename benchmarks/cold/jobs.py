"""Run one cold job on one framework, and print its results as a line of JSON."""

import argparse
import importlib
import json

import detection
import numpy as np
import sequences
import small_calls
import vision

FRAMEWORKS = ["dualmode", "paddle"]
# Each takes the framework's module, a NumPy generator and a number of steps, and gives lists of numbers by name.
JOBS = {
    job.__name__: job
    for job in (
        small_calls.small_calls,
        vision.resnet18,
        sequences.transformer_lengths,
        sequences.decoding,
        detection.detection_loss,
        vision.ocr_detector,
        sequences.static_lstm,
        vision.save_and_load,
        sequences.gru_loop,
        detection.post_processing,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--steps", type=int, help="cut the job down to this many calls, steps, images or rows")
    options = parser.parse_args()
    paddle = importlib.import_module(options.framework)
    size = {"steps": options.steps} if options.steps else {}
    results = JOBS[options.job](paddle, np.random.default_rng(0), **size)
    report = {"results": {name: np.asarray(numbers).tolist() for name, numbers in results.items()}}
    if options.framework == "dualmode":
        report["compiles"] = int(paddle.profiler.compile_report(limit=0).split()[0])
    print(json.dumps(report))


if __name__ == "__main__":
    main()
