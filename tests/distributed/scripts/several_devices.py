"""Run by test_devices.py, in a process with four CPU devices."""

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid, nn, static
from dualmode.inference import Predictor
from dualmode.runtime import fused

ROWS = np.random.default_rng(0).normal(size=(3, 8, 3)).astype("float32")


def devices_of(tensor):
    return sorted(device.id for device in jax.numpy.asarray(tensor._value.resolved()).sharding.device_set)


def test_tensors_are_placed_and_ops_follow_them():
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    for _ in range(4):  # fused too
        y = (x.to("cpu:2") * 3).exp()
        assert (y.place, devices_of(y), devices_of(x * 2)) == (paddle.CPUPlace(2), [2], [0])
    y.sum().backward()
    np.testing.assert_allclose(x.grad, 3 * np.exp([3, 6]), rtol=1e-5)
    with pytest.raises(ValueError, match="cuda12"):
        x.to(paddle.CUDAPlace(0))


def test_a_model_trains_where_set_device_says_and_loads_anywhere(tmp_path):
    paddle.set_device("cpu:1")
    net = nn.Linear(3, 2)
    optimizer = paddle.optimizer.Adam(parameters=net.parameters())
    for _ in range(5):
        net(paddle.to_tensor(ROWS[0])).square().mean().backward()
        optimizer.step()
    assert (paddle.get_device(), devices_of(net.weight), devices_of(paddle.zeros([2]) + 1)) == ("cpu:1", [1], [1])
    paddle.jit.save(net, tmp_path / "model", [static.InputSpec([None, 3])])
    paddle.set_device("cpu:3")
    answer = paddle.jit.load(tmp_path / "model")(ROWS[0])
    assert devices_of(answer) == [3]
    np.testing.assert_allclose(Predictor(tmp_path / "model")(ROWS[0]), answer, rtol=1e-6)
    paddle.set_device("cpu")
    np.testing.assert_allclose(net.to("cpu:2")(paddle.to_tensor(ROWS[0])), answer, rtol=1e-6)
    assert devices_of(net.weight) == [2]


def trained(make_runner, first=None, second=None):
    main, startup, scope = static.Program(), static.Program(), static.Scope()
    paddle.seed(1)
    with static.program_guard(main, startup), paddle.utils.unique_name.guard(), static.scope_guard(scope):
        with static.device_guard(first):
            hidden = nn.Sequential(nn.Linear(3, 5, bias_attr=False), nn.BatchNorm1D(5), nn.Dropout(), nn.Tanh())(
                static.data("x", [None, 3])
            )
        with static.device_guard(second):
            loss = nn.Linear(5, 1)(hidden).square().mean()
        paddle.optimizer.Momentum(0.1).minimize(loss)
        static.Executor().run(startup)
        run = make_runner(main, loss)
        fetches = [loss, "linear_0.w_0@GRAD", "linear_1.w_0@GRAD"]
        results = [
            run(feed={"x": rows}, fetch_list=fetches, return_numpy=False) for rows in [*ROWS, ROWS[0, :7], ROWS[1, :3]]
        ]
        state = main.state_dict()
    return [np.array(each) for each in (*sum(results, []), *state.values())], results[-1], state  # noqa: RUF017


def plainly(main, loss):
    return lambda **options: static.Executor().run(main, **options)


def compiled(main, loss):
    return plainly(static.CompiledProgram(main).with_data_parallel(loss.name), loss)


def assert_close(got, wanted):
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.mark.parametrize("runner", [compiled, lambda main, loss: fluid.ParallelExecutor(False, loss.name, main).run])
def test_a_batch_is_dealt_out_to_four_devices(runner, monkeypatch):
    wanted, executables, compile_function = trained(plainly)[0], [], fused.compile_function
    monkeypatch.setattr(
        fused, "compile_function", lambda *all: executables.append(compile_function(*all)) or executables[-1]
    )
    got, _, state = trained(runner)
    assert_close(got, wanted)
    assert devices_of(state["linear_0.w_0"]) == [0, 1, 2, 3]
    texts = [each.__wrapped__.as_text() for each in executables if hasattr(each, "__wrapped__")]
    assert len(texts) >= 3 and all("all-reduce" in text for text in texts)
    assert "f32[2,5]" in texts[0] and "f32[8,5]" not in texts[0]  # each device computes two of the eight rows


def test_device_guard_places_parts_and_their_gradients():
    got, (loss, first, second), state = trained(plainly, "cpu:1", "cpu:2")
    assert_close(got, trained(plainly)[0])
    assert [devices_of(each._tensor) for each in (loss, first, second)] == [[2], [1], [2]]
    assert (devices_of(state["linear_0.w_0"]), devices_of(state["linear_1.w_0"])) == ([1], [2])
