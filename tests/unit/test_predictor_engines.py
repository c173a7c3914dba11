"""Which engine a Predictor uses, and that the choice never shows in an answer."""

import concurrent.futures
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid, nn
from dualmode.errors import ExportError, KernelFault, ShapeError, SpecError
from dualmode.formats.loading import read_model
from dualmode.formats.onnx.encoding import encode
from dualmode.formats.onnx.running import Session
from dualmode.inference import Config, Predictor, passes, routing
from dualmode.inference.racing import Race, Stage
from dualmode.nn import functional as F
from dualmode.static import InputSpec

ROWS = np.arange(6, dtype="float32").reshape(2, 3) - 2


@pytest.fixture(autouse=True)
def no_first_check(monkeypatch, on_the_cpu):
    """It would cover for ONNX Runtime in most of these tests."""
    paddle.set_flags({"FLAGS_engine": "auto"})
    monkeypatch.setattr(routing, "_MOST_CHECKED_OPS", 0)


def saved(function, *specs):
    paddle.jit.save(function, "model", list(specs) or [InputSpec([None, 3], name="x")], check=False)
    return Config("model")


def engine_of(predictor):
    return predictor.engine_report().engine


@pytest.mark.parametrize(
    ("switch", "engine", "is_enabled"),
    [
        (lambda config: None, "onnxruntime", False),
        (Config.enable_onnxruntime, "onnxruntime", True),
        (Config.disable_onnxruntime, "xla", False),
        (lambda config: config.set_engine("onnxruntime"), "onnxruntime", True),
        (lambda config: config.switch_ir_optim(False), "onnxruntime", False),
        (lambda config: paddle.set_flags({"FLAGS_engine": "numpy"}), "xla", False),
    ],
)
def test_the_config_chooses_the_engine_and_tells_which_ran(switch, engine, is_enabled):
    net = nn.Linear(3, 400)
    switch(config := saved(net))
    predictor = Predictor(config)
    assert config.engine_report() is predictor.engine_report() is None
    np.testing.assert_allclose(predictor(ROWS), ROWS @ net.weight.numpy(), atol=1e-5)
    assert (engine_of(predictor), config.onnxruntime_enabled()) == (engine, is_enabled)
    assert config.engine_report() == predictor.engine_report()


def test_the_thread_count_reaches_the_session():
    (config := saved(F.relu)).set_cpu_math_library_num_threads(3)
    (predictor := Predictor(config))(ROWS)
    assert predictor._router.onnx.session._session.get_session_options().intra_op_num_threads == 3


def test_a_model_that_does_not_translate_runs_on_xla_unless_the_other_is_pinned():
    (config := saved(lambda x: x + paddle.rand([3]))).enable_onnxruntime()
    predictor = Predictor(config)
    assert (predictor(ROWS) != predictor(ROWS)).any()
    assert engine_of(predictor) == "xla" and "random" in predictor.engine_report().reason
    config.set_engine("onnxruntime")
    with pytest.raises(ExportError, match=r"pins ONNX Runtime.*random"):
        Predictor(config)
    with pytest.raises(ValueError, match="'tensorrt'"):
        config.set_engine("tensorrt")


def test_float64_keeps_its_precision():
    predictor = Predictor(saved(lambda x: (x * 0.1) @ x.T, InputSpec([None, 3], "float64")))
    rows = ROWS.astype("float64")
    np.testing.assert_allclose(predictor(rows), (rows * 0.1) @ rows.T, rtol=1e-14)
    assert "float64" in predictor.engine_report().reason


def test_errors_are_those_of_xla():
    predictor = Predictor(saved(nn.Embedding(5, 2), InputSpec([None, 2], "int64", "words")))
    for bad, error in [([[1, 5]], KernelFault), ([[-1, 0]], KernelFault), ([[1]], SpecError), ([[1.0, 2]], SpecError)]:
        predictor(np.array([[0, 4]]))
        assert engine_of(predictor) == "onnxruntime"
        with pytest.raises(error) as caught:
            predictor(np.array(bad))
        assert "ONNX" not in repr(caught.value.__context__)


@pytest.mark.parametrize(
    ("first", "rows", "engine"),
    [
        (lambda x: x, [[1, np.nan, 2]], "xla"),
        (lambda x: x - x, [[1, np.inf, 2]], "xla"),
        (paddle.sqrt, [[1, -1, 4]], "xla"),
        (lambda x: x / x, [[1, 0, 4]], "xla"),
        (paddle.sqrt, [[1, 3e38, 4]], "onnxruntime"),
        (lambda x: x * paddle.to_tensor([1, np.nan, 1]), [[1, 2, 3]], "xla"),
        (lambda x: x, np.zeros((0, 3)), "xla"),
    ],
)
def test_nan_and_empty_batches_give_what_eager_code_gives(first, rows, engine):
    def model(x):
        return F.relu(first(x)).max(1)

    predictor, rows = Predictor(saved(model)), np.array(rows, "float32")
    np.testing.assert_allclose(predictor(rows), model(paddle.to_tensor(rows)), rtol=1e-6)
    assert engine_of(predictor) == engine


def test_the_least_integer_divided_by_minus_one_wraps():
    predictor = Predictor(saved(lambda x, y: (x // y, x % y), *[InputSpec([None], "int64")] * 2))
    quotients, rests = predictor(np.array([-(2**63), 7, -7]), np.array([-1, -1, 2]))
    assert (quotients.tolist(), rests.tolist()) == ([-(2**63), -7, -4], [0, 0, 1])
    assert engine_of(predictor) == "onnxruntime"


@pytest.mark.parametrize(("channels", "groups", "left"), [(32, 8, 2), (16, 2, 1), (24, 6, 6), (16, 16, 16)])
def test_narrow_groups_are_joined_without_changing_the_answer(channels, groups, left):
    net, image = nn.Conv2D(channels, channels, 3, groups=groups), paddle.randn([2, channels, 4, 5])
    predictor = Predictor(saved(net, InputSpec([None, channels, 4, 5])))
    np.testing.assert_allclose(predictor(image), net(image), atol=1e-5)
    widened = passes.optimised(read_model("model").exportable(), [passes.widen_groups])
    assert (dict(widened.graph.nodes[0].attrs)["groups"], engine_of(predictor)) == (left, "onnxruntime")


def test_a_session_owns_its_weights_and_gives_away_its_results():
    table = paddle.ones([400])
    saved(lambda x: (x, table, x[:, :1] + table))
    model = encode(read_model("model").exportable())
    model.weights = {name: array.copy() for name, array in model.weights.items()}
    session, rows = Session(model), ROWS.copy()
    for array in (*model.weights.values(), *session([rows])):
        array[...] = 9
    assert model.weights and [each.flat[0] for each in session([rows])] == [-2, 1, -1]


def saved_with_hints():
    paddle.enable_static()
    x = fluid.layers.data("x", [2, 4, 4])
    y = fluid.layers.conv2d(x, 1, 1, param_attr=fluid.initializer.Constant(1.0), bias_attr=False)
    (executor := fluid.Executor()).run(fluid.default_startup_program())
    fluid.io.save_inference_model("model", ["x"], [y], executor)
    return Predictor("model")


def test_sizes_that_are_hints_are_opened_for_good_requests_only():
    predictor = saved_with_hints()
    for shape in [(1, 2, 4, 4), (1, 2, 6, 4), (3, 2, 5, 7), (1, 2, 4, 4)]:
        image = np.random.default_rng(0).random(shape, "float32")
        np.testing.assert_allclose(predictor(image), image.sum(1, keepdims=True), rtol=1e-6)
        assert engine_of(predictor) == "onnxruntime"
    session = predictor._router.onnx.session
    for _ in range(2):
        with pytest.raises((SpecError, ShapeError), match="axis 1"):
            predictor(np.ones((1, 3, 4, 4), "float32"))
    assert predictor._router.onnx.session is session
    with pytest.raises(ShapeError):
        predictor.warmup([(1, 3, 4, 4)])


def test_threads_and_clones_share_one_session():
    predictor = Predictor(saved(lambda x: x * 2))

    def ask(number):
        mine = predictor.clone() if number % 2 else predictor
        return mine(ROWS + number)[0, 2], engine_of(mine), id(mine._router.onnx.session)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        found = list(pool.map(ask, range(100)))
    assert found == [(2 * number, "onnxruntime", found[0][2]) for number in range(100)]


@pytest.mark.parametrize(
    ("xla", "again", "winner"), [(0.5, 1.0, "xla"), (0.9, 1.0, "onnxruntime"), (0.5, 0.5, "onnxruntime")]
)
def test_a_race_starts_when_it_is_paid_for_and_needs_a_clear_win(xla, again, winner):
    race = Race(due=3.0)
    assert [race.note(race.stage, each) for each in (100.0, 1.0, 1.0, 1.0)] == [False, False, False, True]
    assert race.claim() and not race.claim()
    race.stage = Stage.TRYING_XLA
    while race.verdict is None:
        race.note(race.stage, xla if race.stage is Stage.TRYING_XLA else again)
    assert race.verdict.engine == winner


def change_sessions(monkeypatch, change):
    run = Session.__call__
    monkeypatch.setattr(Session, "__call__", lambda *given: change(run(*given)))


def serve_through_a_race(monkeypatch, predictor):
    monkeypatch.setattr(routing, "_COMPILES_SERVED", 0)
    for _ in range(20):
        answer = predictor(ROWS)
        for thread in threading.enumerate():
            if thread.name == "dualmode-race":
                thread.join()
    return answer


@pytest.mark.parametrize("warms_up", [False, True])
def test_xla_takes_over_the_shapes_at_which_it_is_faster(monkeypatch, warms_up):
    change_sessions(monkeypatch, lambda outputs: time.sleep(0.02) or outputs)
    predictor = Predictor(saved(lambda x: x * 2))
    if warms_up:
        predictor.warmup([ROWS.shape])
    np.testing.assert_array_equal(
        predictor(ROWS) if warms_up else serve_through_a_race(monkeypatch, predictor), ROWS * 2
    )
    assert engine_of(predictor) == "xla" and "took" in predictor.engine_report().reason
    monkeypatch.setattr(routing, "_COMPILES_SERVED", 10)
    predictor(ROWS[:1])
    assert engine_of(predictor) == "onnxruntime"


@pytest.mark.parametrize("is_small", [False, True])
def test_an_engine_that_disagrees_is_left(monkeypatch, is_small):
    change_sessions(monkeypatch, lambda outputs: [each + 1 for each in outputs])
    monkeypatch.setattr(routing, "_MOST_CHECKED_OPS", 40 * is_small)
    predictor = Predictor(saved(lambda x: x * 2))
    with pytest.warns(UserWarning, match="disagreed"):
        answer = predictor(ROWS) if is_small else serve_through_a_race(monkeypatch, predictor)
    np.testing.assert_array_equal(answer, ROWS * 2)
    np.testing.assert_array_equal(predictor(ROWS[:1]), ROWS[:1] * 2)


def saved_with_sequences():
    paddle.enable_static()
    x, unused = (fluid.data(name, [None, 1], lod_level=1) for name in ("x", "y"))
    twice = fluid.layers.sequence_concat([x, x])
    fetches = [fluid.layers.sequence_pool(x, "sum"), x * 2, twice, unused + 1]
    fluid.io.save_inference_model("model", ["x", "y"], fetches, fluid.Executor())
    return Config("model")


@pytest.mark.parametrize("engine", ["auto", "xla"])
def test_handles_take_and_give_lod(engine):
    (config := saved_with_sequences()).set_engine(engine)
    predictor, rows = Predictor(config), np.array([[1], [2], [3]], "float32")
    assert predictor.get_input_names() == ["x", "y"]
    x, y = map(predictor.get_input_handle, "xy")
    x.copy_from_cpu(rows), y.copy_from_cpu(rows)
    with pytest.raises(SpecError, match=r"'x' holds sequences.*set_lod"):
        predictor.run()
    x.set_lod([[0, 2, 4]])
    with pytest.raises(SpecError, match="covers 4 rows"):
        predictor.run()
    with pytest.raises(ValueError, match="start at 0"):
        x.set_lod([[2, 1]])
    x.set_lod([[0, 2, 3]])
    predictor.run()
    outputs = map(predictor.get_output_handle, predictor.get_output_names())
    assert [(each.copy_to_cpu().ravel().tolist(), each.lod()) for each in outputs] == [
        ([3, 3], []),
        ([2, 4, 6], [[0, 2, 3]]),
        ([1, 2, 1, 2, 3, 3], [[0, 4, 6]]),
        ([2, 3, 4], []),
    ]
    assert x.lod() == [[0, 2, 3]]
    assert engine_of(predictor) == {"auto": "onnxruntime"}.get(engine, engine), predictor.engine_report()
    predictor.warmup([[(4, 1), (4, 1)]])
    assert predictor(fluid.create_lod_tensor(rows, [[1, 2]], fluid.CPUPlace()), rows)[0].ravel().tolist() == [1, 5]


LIFE = """
import atexit, os, signal, sys, threading
import numpy as np
import dualmode as paddle

x = np.ones((300, 3), "float32")
predictor = paddle.inference.Predictor("model")
assert "onnxruntime" not in sys.modules

def ask(who):
    print(who, predictor(x).sum(), predictor.engine_report().engine, flush=True)

ask("parent")
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
if (child := os.fork()) == 0:
    signal.alarm(30)
    ask("child")
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
atexit.register(ask, "exit")

def serve():
    while True:
        predictor(x)

for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forks_exit_handlers_and_daemon_threads_do_no_harm():
    saved(lambda x: x * 2)
    environment = os.environ | {"PYTHONPATH": str(Path(paddle.__file__).parents[1]), "FLAGS_engine": "auto"}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    done = subprocess.run([sys.executable, "-c", LIFE], capture_output=True, text=True, env=environment, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [f"{who} 1800.0 onnxruntime" for who in ("parent", "child", "exit")]
