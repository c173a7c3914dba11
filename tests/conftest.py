import os

import pytest
from hypothesis import settings

import dualmode as paddle
from dualmode.foundation.targets import choice
from dualmode.static.building import default_programs

pytest_plugins = ["tests.public_calls.plugin"]

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # some tests import ONNX Runtime before dualmode does
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def clean_state(tmp_path, monkeypatch):
    """Each test starts as a new process would, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    flags = dict(paddle.foundation.flags.values)
    paddle.seed(0)
    with (
        default_programs(paddle.static.Program(), paddle.static.Program()),
        paddle.static.scope_guard(paddle.static.Scope()),
        paddle.utils.unique_name.guard(),
    ):
        yield
    paddle.disable_static()
    choice.default, choice.is_in_use = None, False
    paddle.set_default_dtype("float32")
    paddle.set_flags(flags)


@pytest.fixture
def compiled():
    """Every sequence of ops is compiled whole, the first time."""
    paddle.set_flags({"FLAGS_engine": "xla"})


@pytest.fixture(params=["numpy", "xla"])
def engine(request):
    paddle.set_flags({"FLAGS_engine": request.param})
    return request.param


@pytest.fixture
def on_the_cpu(monkeypatch):
    """For what holds only there. Processes that the test starts see no GPU."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    if paddle.get_device() != "cpu":
        paddle.set_device("cpu")


@pytest.fixture
def op_by_op():
    paddle.set_flags({"FLAGS_op_by_op": True})
