"""Threads, NaNs and the compile cache."""

import concurrent.futures
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn, static
from dualmode.inference import Predictor
from dualmode.runtime import compiler

X = np.ones((2, 3), "float32")


def test_threads_that_train_trace_and_serve_leave_each_other_alone(engine):
    nets = [nn.Linear(3, 1, paddle.ParamAttr(initializer=nn.initializer.Constant(0.5))) for _ in range(4)]
    paddle.jit.save(nets[0], "model", [static.InputSpec([None, 3])])
    predictor = Predictor("model")

    def train(net):
        optimizer = paddle.optimizer.SGD(0.01, net.parameters())
        for _ in range(40):
            net(paddle.to_tensor(X)).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
        return net(paddle.to_tensor(X))  # still pending when another thread reads it

    def trace():
        return {paddle.jit.TracedLayer.trace(nets[1], [paddle.to_tensor(X)])[1]([X])[0].sum() for _ in range(10)}

    def build():
        with static.program_guard(program := static.Program()), paddle.no_grad():
            total = static.data("x", [None, 3]).sum()
            return {static.Executor().run(program, {"x": X}, [total])[0].item() for _ in range(40)}

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        trained = [pool.submit(train, net) for net in nets[2:]]
        others = [pool.submit(job) for job in (trace, build, lambda: {predictor(X).sum() for _ in range(200)})]
    assert [job.result() for job in others] == [{3}, {6}, {3}]
    for job in trained:
        np.testing.assert_allclose(job.result(), 1.5 * (1 - 0.01 * 8) ** 40, rtol=1e-4)


def test_the_first_op_to_make_a_nan_or_an_infinity_is_named():
    def model(x):
        masked = x + paddle.to_tensor([0.0, -np.inf])
        root = (masked.exp() - 1).sqrt()
        return root.sum()

    line = rf"test_running.py:{model.__code__.co_firstlineno + 2}\."
    paddle.jit.save(model, "model", [static.InputSpec([2])], check=False)
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    for function in (model, paddle.jit.load("model")):
        with pytest.raises(FloatingPointError, match=f"sqrt made a NaN.*{line}"):
            function(paddle.ones([2]))
    x = paddle.to_tensor([0.0], stop_gradient=False)
    root, line = x.sqrt(), sys._getframe().f_lineno
    with pytest.raises(FloatingPointError, match=rf"gradient of sqrt made an infinity.*:{line}\."):
        root.backward()


def test_a_damaged_or_shared_compile_cache_costs_only_time():
    def run(folder):
        code = "import dualmode as paddle; print((paddle.to_tensor([2.0]) ** 3).item())"
        environment = os.environ | {"DUALMODE_CACHE_DIR": folder, "FLAGS_engine": "xla"}
        assert subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True).stdout == b"8.0\n"
        return list(Path(folder).glob("*-cache"))

    entries = run("cache")
    assert entries and Path("cache").stat().st_mode & 0o077 == 0
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:40])
    assert all(entry.stat().st_size > 40 for entry in run("cache"))
    Path("shared").mkdir()
    Path("shared").chmod(0o777)
    Path("a file").touch()
    assert run("shared") == run("a file/cache") == []


def test_new_shapes_leave_the_users_own_jit_alone(engine):
    traces, x = [], paddle.to_tensor(X)
    mine = jax.jit(lambda: traces.append(None))
    mine()
    assert x.cumsum(1).sum().item() == 12
    assert [paddle.ones([3, size]).cumsum(1).max().item() for size in range(2, 12)] == list(range(2, 12))
    compiled = compiler.compile_count()
    assert x.cumsum(1).sum().item() == 12 and compiler.compile_count() == compiled
    mine()
    assert len(traces) == 1
