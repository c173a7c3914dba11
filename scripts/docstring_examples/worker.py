"""Run examples on one side, each in a process forked from this one: worker.py SIDE JOBS.json FOLDER."""

import gc
import importlib
import json
import os
import pickle
import resource
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import draws
import observe

CPU_SECONDS = 60
WALL_SECONDS = 400
MEMORY_BYTES = 4 << 30
REFUSED_EVENTS = {"socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen", "os.system"}


def refuse_the_outside(event, args):
    if event in REFUSED_EVENTS:
        raise PermissionError(f"An example may not use {event}.")


def load(side):
    """`dualmode-cold` has computed nothing, so its children can still start XLA."""
    if side != "paddle":
        importlib.import_module("dualmode").compat.install()
    paddle = importlib.import_module("paddle")
    for name in ("amp", "distribution", "fft", "io", "jit", "linalg", "optimizer", "static", "vision.models"):
        importlib.import_module(f"paddle.{name}")
    if side != "dualmode-cold":
        x = paddle.randn([2, 3, 4, 4]) + paddle.rand([]) + paddle.uniform([4])
        paddle.nn.Linear(4, 2)(paddle.nn.Conv2D(3, 2, 1)(x)).tanh().astype("float64").mean().backward()
        x.numpy()
    gc.freeze()
    return paddle


def _in_child(paddle, example, turn, folder):
    os.chdir(folder)
    os.environ["HOME"] = tempfile.tempdir = folder
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(WALL_SECONDS)
    sys.addaudithook(refuse_the_outside)
    draws.arrange(paddle, example, turn)
    notes, error = observe.run(paddle, example["source"])
    has_drawn = paddle.__name__ == "paddle" and not error and draws.has_drawn(paddle, turn)
    result = {"notes": notes, "error": error, "has_drawn": has_drawn, "seconds": time.process_time()}
    Path(folder, "result").write_bytes(pickle.dumps(result))


def run(paddle, example, turn=0):
    with tempfile.TemporaryDirectory() as folder:
        if not (child := os.fork()):
            try:
                _in_child(paddle, example, turn, folder)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if not (file := Path(folder, "result")).exists():
            return {"notes": {}, "error": f"The process ended with status {status}.", "has_drawn": False, "seconds": 0}
        return pickle.loads(file.read_bytes())


def varying(paddle, example, first):
    """The notes that change with the seed. A few integers may repeat by chance, so a quick example tries more seeds."""
    found = {}
    for turn in range(1, 5 if first["has_drawn"] else 1):
        if (result := run(paddle, example, turn))["error"]:
            continue
        again = result["notes"]
        for name, note in first["notes"].items():
            if name not in again or again[name][1] != note[1]:
                found[name] = "shape"
            elif repr(again[name]) != repr(note):
                found.setdefault(name, "values")
        if first["seconds"] > 0.1 or not any(_is_coarse(note) for note in first["notes"].values()):
            break
    return found


def _is_coarse(note):
    values = note[2]
    return values is not None and len(values) < 16 and all(value.real % 1 == 0 for value in values)


def main():
    side, jobs, folder = sys.argv[1:]
    warnings.simplefilter("ignore")
    paddle = load(side)
    for example in json.loads(Path(jobs).read_text()):
        result = run(paddle, example)
        result["varying"] = varying(paddle, example, result)
        Path(folder, example["key"]).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    main()
