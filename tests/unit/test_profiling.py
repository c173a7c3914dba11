"""The profiler's op and layer names, and the report of what was compiled."""

import json
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn, profiler
from dualmode.runtime import variants


def test_ops_are_timed_under_their_layers_in_both_directions(capsys):
    net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
    with profiler.Profiler(on_trace_ready=lambda done: done.export("trace.json")) as timing:
        net(paddle.ones([2, 3])).sum().backward()
        timing.step()
    events = {
        (each["name"], each.get("args", {}).get("layer"))
        for each in json.loads(Path("trace.json").read_text())["traceEvents"]
    }
    assert {("linear", "linear_0"), ("linear_grad", "linear_0"), ("tanh_grad", "tanh_0")} <= events
    timing.summary()
    assert "linear_0" in capsys.readouterr().out


def test_the_report_says_what_was_compiled_and_why():
    x = paddle.to_tensor(np.ones((300, 1700), "float32"))
    for number in [1] * 100 + [2]:
        (x.erf() * number).numpy()
    report = profiler.compile_report(limit=10_000)
    for reason in ("2 ops: it repeats", "2 ops: a Python number has begun to vary"):
        assert any(reason in line and "test_profiling.py" in line for line in report.splitlines())


def test_a_loop_that_keeps_compiling_is_named_once(monkeypatch, compiled):
    monkeypatch.setattr(variants._Family, "has_warned", False)
    with pytest.warns(UserWarning, match=r"keeps compiling.*sinh gets \[float32\[16\]\]") as caught:
        for size in range(1, 20):
            x = paddle.to_tensor([0.0] * size)
            for _ in range(30):
                x = x.sinh()
            x.numpy()
    assert len(caught) == 1
