"""Recomputation changes what is kept for the backward pass, and no result."""

import numpy as np
import pytest
from dualmode.distributed.fleet.recompute import recompute, recompute_sequential

import dualmode as paddle
from dualmode import fluid, nn, static
from dualmode.runtime import fused

X = np.sin(np.arange(64 * 16, dtype="float32")).reshape(64, 16)


class Net(nn.Layer):
    def __init__(self, call, depth=3, width=32):
        super().__init__()
        self.call = call
        self.blocks = nn.LayerList(
            nn.Sequential(nn.Linear(16, width), nn.BatchNorm1D(width), nn.Tanh(), nn.Dropout(0.3), nn.Linear(width, 16))
            for _ in range(depth)
        )

    def forward(self, x):
        self.ends = []
        for block in self.blocks:
            x = x + self.call(block, x)
            self.ends.append(x.name) if not paddle.in_dynamic_mode() else None
        return (x * x).mean()


def directly(function, *args):
    return function(*args)


def eagerly(call, converts=False, **sizes):
    paddle.seed(0)
    net = Net(call, **sizes)
    optimizer, run = paddle.optimizer.SGD(0.1, net.parameters()), net.forward
    if converts:
        run = paddle.jit.to_static(lambda x: (_through(net, x) ** 2).mean(), full_graph=True)
    for _ in range(2):
        run(paddle.to_tensor(X)).backward()
        optimizer.step()
        optimizer.clear_grad()
    return [each.numpy() for each in net.state_dict().values()]


def _through(net, x):
    for block in net.blocks:
        x = x + net.call(block, x)
    return x


def in_a_program(call, by_checkpoints=False, **sizes):
    paddle.enable_static()
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), static.scope_guard(static.Scope()), paddle.utils.unique_name.guard():
        paddle.seed(0)
        loss = (net := Net(call, **sizes))(static.data("x", [None, 16]))
        optimizer = fluid.optimizer.RecomputeOptimizer(paddle.optimizer.SGD(0.1))
        optimizer._set_checkpoints(net.ends if by_checkpoints else [])
        optimizer.minimize(loss)
        static.Executor().run(startup)
        for _ in range(2):
            static.Executor().run(main, {"x": X}, [loss])
        return [np.array(each) for each in main.state_dict("param").values()]


WAYS = {
    "eager": (lambda **sizes: eagerly(directly, **sizes), lambda **sizes: eagerly(recompute, **sizes)),
    "converted": (lambda **sizes: eagerly(directly, True, **sizes), lambda **sizes: eagerly(recompute, True, **sizes)),
    "static": (lambda **sizes: in_a_program(directly, **sizes), lambda **sizes: in_a_program(recompute, **sizes)),
    "checkpoints": (lambda **sizes: in_a_program(directly, **sizes), lambda **s: in_a_program(directly, True, **s)),
}


@pytest.mark.parametrize("way", WAYS)
def test_masks_statistics_and_weights_are_those_without_it(way, engine):
    plain, recomputed = WAYS[way]
    for got, wanted in zip(recomputed(), plain(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=2e-6)


@pytest.mark.parametrize(
    "way", [each if each == "eager" else pytest.param(each, marks=pytest.mark.slow) for each in WAYS]
)
def test_the_compiled_step_needs_a_smaller_workspace(way, compiled, monkeypatch, on_the_cpu):
    found, measure = [], fused.workspace_bytes
    monkeypatch.setattr(fused, "workspace_bytes", lambda executable: found.append(measure(executable)) or found[-1])
    peaks = []
    for train in WAYS[way]:
        found.clear()
        train(depth=12, width=500)
        peaks.append(max(found))
    assert peaks[1] < 0.6 * peaks[0]


def test_python_runs_once_and_every_kind_of_gradient_passes():
    x, calls = paddle.to_tensor([1.0, 2.0], stop_gradient=False), []
    outside = x * 3

    def cubed(y):
        calls.append(y)
        (inner,) = paddle.grad(y * y * outside, y, create_graph=True, no_grad_vars=[outside])
        return recompute(paddle.multiply, inner, y)

    (slope,) = paddle.grad(recompute(cubed, x), x, create_graph=True)
    assert slope.tolist() == [18, 72] and paddle.grad(slope, x)[0].tolist() == [36, 72] and len(calls) == 1


def test_a_sequence_of_layers_and_its_saved_model():
    layers = nn.Sequential(*(nn.Linear(16, 16) for _ in range(5)))
    paddle.jit.save(lambda x: recompute_sequential({"segments": 2}, layers, x), "model", [static.InputSpec([None, 16])])
    np.testing.assert_allclose(paddle.jit.load("model")(paddle.to_tensor(X)), layers(paddle.to_tensor(X)), atol=1e-6)
