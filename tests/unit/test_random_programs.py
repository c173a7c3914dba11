"""Random programs of ops, branches and loops: eager, converted and reloaded agree, on both engines."""

import os
import random
import runpy
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode.static import InputSpec

PROGRAMS = int(os.environ.get("RANDOM_PROGRAMS", "10"))
TENSORS = ["a", "b", "c"]
VALUES = [
    "paddle.tanh({0} + {1})",
    "paddle.sin({0} * {1})",
    "{0} * 0.5 - {1}.mean()",
    "paddle.cos({0}) * (k % 3)",
    "{0}.flip(0) / len({1})",
    "paddle.where({0} > {1}, {0}, weight * {1})",
    "({0} if {test} else -{1})",
    "items[-1] * 0.3 + {0} * 0.5",
    "paddle.stack(items).mean(0)",
]
TESTS = ["{0}.sum() > 0.1", "{0}[0] < {1}[-1] - 0.05", "k > 1", "len({0}) % 2 == 0", "len(items) < 3"]


class Writer:
    def __init__(self, seed):
        self.random, self.loops = random.Random(seed), 0

    def pick(self, templates, **extra):
        return self.random.choice(templates).format(*self.random.choices(TENSORS, k=2), **extra)

    def test(self):
        form = self.random.choice(["{0}", "{0}", "not {0}", "{0} and {1}", "{0} or {1}"])
        return form.format(self.pick(TESTS), self.pick(TESTS))

    def block(self, depth, in_loop):
        return ["    " + line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        kinds = ["assign"] * 3 + ["count", "append", "write", "jump"] + ["if", "if", "for", "while"] * (depth > 0)
        kind, self.loops = self.random.choice(kinds), self.loops + 1
        if kind == "assign":
            return [f"{self.random.choice(TENSORS)} = {self.pick(VALUES, test=self.test())}"]
        if kind == "jump":
            jumps = ["return {0} + k, {1}", *["break", "continue"] * (2 * in_loop)]
            return [f"if {self.test()}:", "    " + self.pick(jumps)]
        if kind == "if":
            return [f"if {self.test()}:", *self.block(depth - 1, in_loop), "else:", *self.block(depth - 1, in_loop)]
        if kind == "for":
            over = self.pick(["range(2)", "range(len({0}))", "x"])
            return [f"for i{self.loops} in {over}:", *self.block(depth - 1, True)]
        if kind == "while":
            turn = f"turn{self.loops}"
            return [
                f"{turn} = 0",
                f"while {turn} < 3 and ({self.test()}):",
                f"    {turn} += 1",
                *self.block(depth - 1, True),
            ]
        simple = {
            "count": "k += 1",
            "append": "items.append({0} * 0.5)",
            "write": "{0} = {0} * 1; {0}[0] = {1}[-1] * 0.5",
        }
        return [self.pick([simple[kind]])]

    def program(self):
        body = [line for _ in range(2) for line in self.block(2, False)]
        start = ["def program(x):", "    a, b, c, k, items = x, x * x, x * weight, 0, [x * 2]"]
        return "\n".join([*start, *body, "    return a * b + k, c"])


class Model(paddle.nn.Layer):
    def __init__(self, source, weight=None):
        super().__init__()
        self.weight = self.create_parameter([1]) if weight is None else weight
        file = Path("program.py").absolute()
        file.write_text(source)
        self.program = runpy.run_path(str(file), {"paddle": paddle, "weight": self.weight})["program"]

    def forward(self, x):
        return self.program(x)


def answers(model, array):
    x = paddle.to_tensor(array, stop_gradient=False)
    first, second = model(x)
    gradients = paddle.grad((first.sin() + second).sum(), [x, model.weight], allow_unused=True)
    return [first, second, *(paddle.zeros([1]) if each is None else each for each in gradients)]


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 2)) for n in range(PROGRAMS)])
def test_a_random_program(seed):
    paddle.set_default_dtype("float64")  # so that rounding never flips a comparison
    source, specs = Writer(seed).program(), [InputSpec([None], "float64")]
    model = Model(source)
    arrays = [np.random.default_rng([seed, size]).uniform(-1, 1, size) for size in (3, 3, 2)]
    arrays[1] = -arrays[1]
    paddle.set_flags({"FLAGS_engine": "numpy"})
    wanted = [[each.numpy() for each in answers(model, array)] for array in arrays]
    paddle.jit.save(model, "model", specs, check=False)
    loaded, converted = (
        paddle.jit.load("model"),
        paddle.jit.to_static(Model(source, model.weight), specs, full_graph=True),
    )
    for engine, other in [("numpy", loaded), ("numpy", converted), ("xla", loaded), ("xla", model)]:
        paddle.set_flags({"FLAGS_engine": engine})
        for array, expected in zip(arrays, wanted, strict=True):
            for got, want in zip(answers(other, array), expected, strict=True):
                np.testing.assert_allclose(*np.broadcast_arrays(got.numpy(), want), atol=1e-9, err_msg=source)
