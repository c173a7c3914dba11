"""Forks, the end of a process, and JAX settings that a program has chosen for its own code."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn
from dualmode.runtime import disk_cache

FORKING = """
import multiprocessing
import numpy as np
import dualmode as paddle

net, x = paddle.nn.Linear(300, 300), np.ones((300, 300), "float32")
paddle.jit.save(net, "model", [paddle.static.InputSpec([None, 300])], check=False)
predictor, loaded = paddle.inference.Predictor("model"), paddle.jit.load("model")
wanted, pending = predictor(x), loaded(paddle.to_tensor(x)) + 0

def child(number):
    for got in (predictor(x), loaded(paddle.to_tensor(x)), net(paddle.to_tensor(x))):
        np.testing.assert_allclose(np.array(got), wanted, atol=1e-4)
    try:
        paddle.linalg.eig(paddle.eye(2))[0].numpy()
    except RuntimeError as error:
        return "spawn" in str(error)

pending.numpy()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(child, [0]).get(60))
"""
EXITING = """
import atexit, threading

def compute(size):
    print((paddle.ones([size]).exp().log() * held).sum().round().item(), flush=True)

atexit.register(compute, 4)  # so it runs after JAX's own handler
import dualmode as paddle

atexit.register(compute, 3)
held = paddle.ones([1]) * 2
held.numpy()
paddle.set_flags({"FLAGS_op_by_op": True})
threading.Thread(target=lambda: (threading.main_thread().join(), compute(2))).start()
"""


def output_of(script):
    environment = os.environ | {"FLAGS_engine": "xla", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)
    return done.stdout.split() if done.returncode == 0 and "Traceback" not in done.stderr else done.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_answers_on_numpy_or_says_to_spawn():
    assert output_of(FORKING) == ["[True]"]


def test_ops_run_after_the_main_thread_has_ended():
    assert output_of(EXITING) == ["4.0", "6.0", "8.0"]


def test_a_programs_own_jax_settings_change_nothing(engine):
    def gradient(width):
        paddle.seed(0)
        net = nn.Sequential(nn.Conv1D(2, width, 2), nn.BatchNorm1D(width), nn.Dropout(), nn.LayerNorm(2), nn.Flatten())
        nn.functional.cross_entropy(net(paddle.randn([3, 2, 3])), paddle.to_tensor([0, 1, 2])).backward()
        paddle.optimizer.Adam(parameters=net.parameters()).step()
        return net[0].weight.grad.numpy()

    width = {"numpy": 13, "xla": 17}[engine]  # so that nothing has been traced before
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"), jax.default_prng_impl("rbg"):
        got = gradient(width)
    np.testing.assert_allclose(got, gradient(width), atol=1e-5)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="a process cannot choose its cores")
def test_compiled_code_is_kept_apart_by_the_number_of_cores(monkeypatch):
    names = set()
    for cores in ({0}, {1}, {0, 1}):
        monkeypatch.setattr(os, "sched_getaffinity", lambda process, cores=cores: cores)
        names.add(disk_cache.entry_name("sequence", []))
    assert len(names) == 2
