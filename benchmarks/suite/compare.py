"""Time the same models on dualmode and on its peers, in interleaved rounds, once their results agree."""

import argparse
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from models import WORKLOADS
from ocr import OCR_DETECTOR

HERE = Path(__file__).parent
TRAINING = [
    *("dualmode-eager", "dualmode-static", "dualmode-to_static", "dualmode-bfloat16"),
    *("paddle-eager", "paddle-to_static", "torch-eager", "torch-compile", "flax-jit"),
]
SERVING = ["dualmode-predictor", "paddle-predictor", "onnx-runtime", "torch-onnx"]
MODELS = [name for name in WORKLOADS if name != "resnet50"]
PARTS = ["products", "training", "serving", "ocr", "resnet50", "lengths", "overheads"]


class Bench:
    def __init__(self, options, cache):
        self.options = options
        caches = {
            name: f"{options.cache or cache}/{name}" for name in ("DUALMODE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
        }
        self.environment = os.environ | caches | {"ORT_DISABLE_TELEMETRY": "1"}

    def python(self, engine):
        peer = {"paddle": "paddle", "torch": "torch"}.get(engine.partition("-")[0])
        return getattr(self.options, peer) if peer else sys.executable

    @contextlib.contextmanager
    def worker(self, engine, model, dropout=0.1, **environment):
        if engine.startswith("baseline"):
            engine, environment["PYTHONPATH"] = engine.replace("baseline", "dualmode"), self.options.baseline
        command = [self.python(engine), HERE / "worker.py", engine, model, str(dropout)]
        pipes = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "text": True,
            "env": self.environment | environment,
        }
        with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log, **pipes) as process:

            def ask(*request):
                with contextlib.suppress(BrokenPipeError):
                    os.write(process.stdin.fileno(), f"{json.dumps(request)}\n".encode())
                if not (reply := process.stdout.readline()):
                    log.seek(0)
                    raise SystemExit(f"{engine} failed on {model}:\n{log.read()[-3000:]}")
                return json.loads(reply)

            yield ask

    def engines(self, known):
        chosen = [engine for engine in known if not self.options.engines or engine in self.options.engines]
        earlier = [each.replace("dualmode", "baseline") for each in chosen if each.startswith("dualmode")]
        return chosen + (earlier if self.options.baseline else [])

    def race(self, label, workers, steps, batch=None, agree=True):
        starts = {engine: ask("first", steps, batch) for engine, ask in workers.items()}
        if agree:
            require_agreement(label, starts)
        found = {
            engine: {"first_s": starts[engine]["seconds"][0], **ask("settle"), "setting": ask("tune"), "ms": []}
            for engine, ask in workers.items()
        }
        for _ in range(self.options.rounds):
            for engine, ask in workers.items():
                time.sleep(0.08)  # until the threads of the engine before have stopped spinning
                found[engine]["ms"].append(ask("time", self.options.seconds))
        for engine, ask in workers.items():
            each = found[engine] | {"peak_mib": ask("peak_mib"), "warm_up_s": sum(starts[engine]["seconds"])}
            found[engine], times = each, each["ms"]
            print(
                f"{label:20} {engine:19} {statistics.median(times):9.3f} ms ({min(times):.3f} to {max(times):.3f})",
                f" first {each['first_s']:5.1f} s, of {steps}: {each['warm_up_s']:5.1f} s",
                f" {each['peak_mib']:5.0f} MiB  {each.get('engine', each['setting'])}",
                f"compiled by {each['settled_s']:.1f} s, in {each['compile_s']:.1f} s" if "compiles" in each else "",
                flush=True,
            )
        return found

    def products(self):
        command = [sys.executable, HERE / "products.py", *self.options.models]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])

    def training(self):
        found, engines = {}, self.engines(TRAINING)
        for model in self.options.models:
            if has_dropout := model == "transformer":  # masks differ between frameworks, so it is checked without any
                starts = {}
                for engine in engines:
                    with self.worker(engine, model, dropout=0.0) as ask:
                        starts[engine] = ask("first", 2)
                require_agreement(model, starts)
            with contextlib.ExitStack() as stack:
                workers = {engine: stack.enter_context(self.worker(engine, model)) for engine in engines}
                found[model] = self.race(model, workers, 5, agree=not has_dropout)
        return found

    def serving(self):
        found = {}
        for model in [each for each in self.options.models if each != "sparse_embedding"]:
            with contextlib.ExitStack() as stack:
                workers = {engine: stack.enter_context(self.worker(engine, model)) for engine in self.engines(SERVING)}
                for batch in (1, 32):
                    found[f"{model}/{batch}"] = self.race(f"{model}/{batch}", workers, 2, batch)
        return found

    def ocr(self):
        """Load PP-OCR's detector and run 20 image sizes, in a new process with an empty disk cache."""
        if not OCR_DETECTOR.is_dir():
            print(f"Skipped ocr: there is no model at {OCR_DETECTOR}.")
            return {}
        runs = {engine: [] for engine in ("dualmode", "paddle-onednn", "paddle-native")}

        def best_peer():
            return min(each[0]["job_s"] for engine, each in runs.items() if engine != "dualmode")

        for number, engine in itertools.product(range(self.options.rounds), runs):
            if number and engine != "dualmode" and runs[engine][0]["job_s"] > 1.5 * best_peer():
                continue  # one run has shown that it is not Paddle's better engine
            with tempfile.TemporaryDirectory() as cache:
                command = [self.python(engine), HERE / "ocr.py", engine]
                environment = self.environment | {"DUALMODE_CACHE_DIR": cache}
                done = subprocess.run(command, capture_output=True, check=True, env=environment)
            runs[engine].append(json.loads(done.stdout.splitlines()[-1]))
        require_agreement("ocr", {engine: each[0] for engine, each in runs.items()})
        found = {
            engine: {key: statistics.median(run[key] for run in each) for key in ("import_s", "job_s")}
            for engine, each in runs.items()
        }
        for engine, each in found.items():
            print(f"ocr {engine:14} {each['job_s']:5.2f} s, after an import of {each['import_s']:.2f} s", flush=True)
        return found

    def once(self, label, engine, model, *request, **environment):
        with self.worker(engine, model, **environment) as ask:
            run = ask("first", *request)
            found = {"seconds": sum(run["seconds"]), "last_s": run["seconds"][-1], "peak_mib": ask("peak_mib")}
        print(
            f"{label:32} {found['seconds']:7.1f} s, the last {found['last_s']:.2f} s  {found['peak_mib']:5.0f} MiB",
            flush=True,
        )
        return found

    def resnet50(self):
        """Ten steps: with an empty disk cache, with a warm one, and on Paddle."""
        with tempfile.TemporaryDirectory() as cache:
            runs = {"cold": "dualmode-eager", "warm": "dualmode-eager", "paddle": "paddle-eager"}
            return {
                key: self.once(f"resnet50 {key}", engine, "resnet50", 10, DUALMODE_CACHE_DIR=cache)
                for key, engine in runs.items()
            }

    def lengths(self):
        """1,000 Transformer steps at batch 4 over 40 lengths, with an empty disk cache."""
        request = "transformer", 1000, 4, np.random.default_rng(0).integers(25, 65, 1000).tolist()
        with tempfile.TemporaryDirectory() as cache:
            engines = self.engines(["dualmode-eager", "paddle-eager"])
            return {each: self.once(f"40 lengths {each}", each, *request, DUALMODE_CACHE_DIR=cache) for each in engines}

    def overheads(self):
        found = {}
        for framework in ("dualmode", "paddle"):
            done = subprocess.run(
                [self.python(framework), HERE / "overheads.py", framework], capture_output=True, check=True
            )
            found[framework] = json.loads(done.stdout.splitlines()[-1])
            print(framework, found[framework], flush=True)
        return found


def require_agreement(label, starts):
    """The first two results, of which the second follows an update."""
    first, *others = starts
    for engine in others:
        wanted, got = (np.array(starts[each]["results"][:2]) for each in (first, engine))
        tolerance = 8 * 2.0**-8 if engine.endswith("bfloat16") else 2e-3  # which keeps 8 bits
        if np.abs(got - wanted).max() > tolerance * np.abs(wanted).max():
            raise SystemExit(
                f"{engine} and {first} disagree on {label}: {got.ravel()[:4]} against {wanted.ravel()[:4]}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paddle", default=".peers/paddle/bin/python", help="a Python with Paddle")
    parser.add_argument("--torch", default=".peers/torch/bin/python", help="a Python with PyTorch and ONNX Runtime")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=MODELS)
    parser.add_argument("--engines", nargs="+", choices=TRAINING + SERVING)
    parser.add_argument("--baseline", help="a checkout of another commit, to time beside this one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.4, help="how long an engine is timed in each round")
    parser.add_argument("--cache", help="a compile cache to use, in place of an empty one")
    parser.add_argument("--output", type=Path, help="a JSON file to add the results to")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        for part in options.parts:
            found = getattr(Bench(options, cache), part)()
            if options.output:
                options.output.parent.mkdir(parents=True, exist_ok=True)
                earlier = json.loads(options.output.read_text()) if options.output.exists() else {}
                options.output.write_text(json.dumps(earlier | {part: earlier.get(part, {}) | found}, indent=1))


if __name__ == "__main__":
    main()
