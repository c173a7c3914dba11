"""Each kind of writer with its reader. As a script, it kills each writer before each of its steps on the disk."""

import itertools
import os
import signal
from pathlib import Path

import numpy as np

import dualmode as paddle
from dualmode import fluid, static
from dualmode.formats.loading import read_model
from dualmode.formats.native import model_file
from dualmode.formats.saved_model import SavedModel


def tensors(version):
    return {name: paddle.to_tensor(np.full(3, version, "float32")) for name in "abc"}


def versions_in(state):
    assert len(state) == 3
    return tuple(np.unique([np.asarray(each) for each in state.values()]).tolist())


def on_program(action, version=0):
    program, scope = static.Program(), static.Scope()
    with static.program_guard(program, static.Program()), static.scope_guard(scope):
        for name in "ab":
            static.create_parameter([3], "float32", attr=paddle.ParamAttr(name))
        static.create_global_var([3], 0, "float32", name="c")
        program.set_state_dict({name: np.full(3, version, "float32") for name in "abc"})
        action(program)
        return {name: np.array(scope.find_var(name).get_tensor()) for name in "abc"}


WRITERS = {
    "model": (
        lambda folder, version: model_file.write(SavedModel({}, tensors(version)), folder / "m.dualmode"),
        lambda folder: read_model(folder / "m").state,
    ),
    "checkpoint": (
        lambda folder, version: paddle.save(tensors(version), folder / "m.pdparams"),
        lambda folder: paddle.load(folder / "m.pdparams"),
    ),
    "safetensors": (
        lambda folder, version: paddle.save(tensors(version), folder / "m.safetensors"),
        lambda folder: paddle.load(folder / "m.safetensors"),
    ),
    "program": (
        lambda folder, version: on_program(lambda program: static.save(program, folder / "m"), version),
        lambda folder: static.load_program_state(folder / "m"),
    ),
    "persistables": (
        lambda folder, version: on_program(lambda program: fluid.io.save_persistables(None, folder, program), version),
        lambda folder: on_program(lambda program: fluid.io.load_persistables(None, folder, program)),
    ),
}


def die_at(step):
    steps = itertools.count()

    def fatal(function):
        return lambda *arguments: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == step else function(*arguments)

    os.fsync, os.replace = fatal(os.fsync), fatal(os.replace)


if __name__ == "__main__":
    for kind, (write, _) in WRITERS.items():
        for step in itertools.count():
            write(folder := Path(f"{kind}-{step}"), 1)
            if (child := os.fork()) == 0:  # nothing here computes, so forking is safe
                die_at(step)
                write(folder, 2)
                os._exit(0)
            print(status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            if status >= 0:
                break
