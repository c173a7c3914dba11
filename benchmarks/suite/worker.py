"""One engine with one model, in a process of its own. It answers each line of JSON on its input with one line."""

import functools
import importlib
import itertools
import json
import os
import resource
import sys
import time

import numpy as np
from models import SERVING_THREADS, WORKLOADS

LONGEST_WARM_UP = 120


def with_threads(step, set_threads):
    def run(threads, x, y):
        set_threads(threads)
        return step(x, y)

    return {f"{threads} threads": functools.partial(run, threads) for threads in (2, 1)}


def on_onnx_runtime(file):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = SERVING_THREADS
    session = onnxruntime.InferenceSession(file, options)
    return {"": lambda x, y: session.run(None, {"x": x})[0]}


def settings_of(engine, workload, dropout):
    """The engine's step under each of its settings."""
    framework, _, mode = engine.partition("-")
    if framework == "flax":
        return {"": importlib.import_module("flax_kit").jitted(workload, dropout)}
    if framework == "onnx":
        kit = importlib.import_module("paddle_kit")
        return on_onnx_runtime(kit.onnx_file(importlib.import_module("dualmode"), workload))
    if framework == "torch":
        kit = importlib.import_module("torch_kit")
        if mode == "onnx":
            return on_onnx_runtime(kit.onnx_file(workload))
        if mode == "compile":  # another number of threads would compile it again
            return {"": kit.eager(workload, dropout, compiles=True)}
        return with_threads(kit.eager(workload, dropout), kit.torch.set_num_threads)
    kit, paddle = importlib.import_module("paddle_kit"), importlib.import_module(framework)
    if mode == "predictor":
        return kit.predictors(paddle, workload)
    if mode == "static":
        return {"": kit.static(paddle, workload, dropout)}
    step = kit.eager(paddle, workload, dropout, converts=mode == "to_static", in_bfloat16=mode == "bfloat16")
    return with_threads(step, paddle.base.core.set_num_threads) if framework == "paddle" else {"": step}


class Worker:
    def __init__(self, engine, model, dropout):
        self.workload, self.is_ours = WORKLOADS[model], engine.startswith("dualmode")
        self.settings = settings_of(engine, self.workload, float(dropout))
        self.step = next(iter(self.settings.values()))

    def first(self, steps, batch=None, lengths=None):
        """The result and the seconds of each of the next steps."""
        self.batches = itertools.cycle([self.workload.data(number, batch) for number in range(4)])
        results, seconds = [], []
        for number in range(steps):
            data = self.workload.data(number, batch, lengths and [lengths[number]])
            start = time.perf_counter()
            results.append(np.ravel(self.step(*data))[:20].tolist())
            seconds.append(time.perf_counter() - start)
        return {"results": results, "seconds": seconds}

    def settle(self):
        """Step until dualmode has compiled its work, and then nothing more for a while."""
        if not self.is_ours:
            return {}
        if hasattr(self.step, "predictor"):
            return self.choose_engine(self.step.predictor)
        profiler = importlib.import_module("dualmode.profiler")
        start = latest = time.perf_counter()
        count = quiet_steps = 0
        while (now := time.perf_counter()) < start + LONGEST_WARM_UP:
            if count and quiet_steps > 5 and now > latest + 1:
                break
            self.step(*next(self.batches))
            words, quiet_steps = profiler.compile_report(limit=0).split(), quiet_steps + 1
            if int(words[0]) > count:
                count, quiet_steps, latest = int(words[0]), 0, time.perf_counter()
        return {"settled_s": latest - start, "compiles": count, "compile_s": float(words[words.index("took") + 1])}

    def choose_engine(self, predictor):
        start, data = time.perf_counter(), next(self.batches)
        predictor.warmup([data[0].shape])
        self.step(*data)
        report = predictor.engine_report() if hasattr(predictor, "engine_report") else ["xla"]  # as in a baseline
        return {"settled_s": time.perf_counter() - start, "engine": ": ".join(report)}

    def time(self, seconds, step=None):
        """Milliseconds a step, over at least this long."""
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            (step or self.step)(*next(self.batches))
            count += 1
        return elapsed / count * 1e3

    def tune(self):
        """Keep the fastest setting, and name it."""
        if len(self.settings) == 1:
            return next(iter(self.settings))
        rounds = [{label: self.time(0.15, step) for label, step in self.settings.items()} for _ in range(2)]
        best = min(self.settings, key=lambda label: min(times[label] for times in rounds))
        self.step = self.settings[best]
        return best

    def peak_mib(self):
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # frameworks print banners
    worker = Worker(*sys.argv[1:])
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, name)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
