"""The check that each public name is called: what it counts, and that it can fail."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

from dualmode import nn
from tests.public_calls import names, traps
from tests.public_calls.plugin import LOG_VARIABLE


def watching(**callables):
    seen = []
    return traps.Watcher(callables, seen.append), seen


def scaling(factor):
    def scale(x, /, shift=0, *more, power=1, **options):
        return (x * factor + shift) ** power, more, options

    return scale


def test_products_of_one_factory_are_told_apart_and_left_as_they_were():
    double, triple = scaling(2), scaling(3)
    code, signature = double.__code__, inspect.signature(double)
    _, seen = watching(double=double, triple=triple)
    assert inspect.signature(double) == signature
    assert double(1, 2, 5, power=2, x=7) == (16, (5,), {"x": 7})
    assert double(4) == (8, (), {})
    assert seen == ["double"] and double.__code__ is code


def test_a_call_that_does_not_count_leaves_the_trap_set():
    watcher, seen = watching(double=(double := scaling(2)))
    watcher.is_counting = False
    assert (double(1)[0], seen) == (2, [])
    watcher.is_counting = True
    assert (double(1)[0], seen) == (2, ["double"])


def test_classes_that_inherit_one_constructor_are_told_apart():
    class Base:
        def __init__(self, *, size=3):
            super().__init__()
            self.size = size

    kinds = {name: type(name, (Base,), {}) for name in ("first", "second", "third")}
    _, seen = watching(**kinds)
    assert (kinds["second"]().size, kinds["first"](size=4).size, seen) == (3, 4, ["second", "first"])


def test_a_layer_counts_once_it_runs():
    class Negate(nn.Layer):
        def forward(self, x):
            return -x

    _, seen = watching(negate=Negate)
    layer = Negate()
    assert seen == []
    assert (layer(2), seen) == (-2, ["negate"])


def test_what_is_public():
    found = names.public_callables()
    assert {"abs", "nn.Linear", "onnx.export", "distributed.sharding.group_sharded_parallel"} <= found.keys()
    assert not {"tensor.abs", "errors.KernelFault", "distributed.ReduceOp", "distributed.split"} & found.keys()
    assert names.EXEMPT.keys() <= found.keys()


CONFTEST = """
import dualmode
from tests.public_calls import names
names.public_callables = lambda: {name: getattr(dualmode, name) for name in ("cos", "sin", "tan")}
pytest_plugins = ["tests.public_calls.plugin"]
"""
TESTS = """
import dualmode, pytest
def test_cos(): dualmode.cos(dualmode.ones([1]))
@pytest.mark.slow
def test_sin(): dualmode.sin(dualmode.ones([1]))
"""


def test_a_run_fails_for_names_that_only_slow_tests_and_docstrings_call():
    Path("conftest.py").write_text(CONFTEST)
    Path("test_some.py").write_text(TESTS)
    Path("test_docstrings.py").write_text("import dualmode\ndef test_tan(): dualmode.tan(dualmode.ones([1]))")
    environment = {key: value for key, value in os.environ.items() if key != LOG_VARIABLE}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    command = [sys.executable, "-m", "pytest", "-q", "-n", "1", "--require-public-calls"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1 and "3 passed" in done.stdout, done.stdout + done.stderr
    assert "no test calls 2 public names" in done.stdout and "\nsin\ntan\n" in done.stdout
