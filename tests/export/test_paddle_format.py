"""Writing Paddle's format. What needs Paddle itself is in `make test-on-paddle`."""

import os
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid, nn
from dualmode.errors import ExportError
from dualmode.formats.export import checking
from dualmode.formats.paddle import legacy_reader, schema
from dualmode.formats.paddle.writing import arithmetic, writer
from dualmode.static import InputSpec
from tests.export import records
from tests.export.paddle_cases import CASES

ROWS = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)
SPEC = [InputSpec([None, 3], name="rows")]
QUICK = ["ties_of_round", "nearly_equal", "negative_index", "embedding_range", "in_float16", "swapping_loop"]


def ops_in(file):
    return [op.type for op in legacy_reader.read(Path(file).read_bytes()).main.ops]


def test_a_network_is_written_in_paddles_own_ops_and_keeps_its_state():
    parts = nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4), nn.Hardsigmoid(), nn.Conv2D(4, 4, 3, groups=4, bias_attr=False)
    net = nn.Sequential(*parts, nn.Dropout(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(4, 2))
    net[0].bias.trainable = False
    paddle.jit.save(net, "out/model", [InputSpec([None, 3, None, None])], format="paddle")
    assert sorted(os.listdir("out")) == ["model.pdiparams", "model.pdiparams.info", "model.pdmodel"]
    assert " ".join(ops_in("out/model.pdmodel")) == (
        "conv2d elementwise_add batch_norm hard_sigmoid depthwise_conv2d pool2d reshape2 matmul_v2 elementwise_add"
    )
    loaded, x = paddle.jit.load("out/model"), paddle.randn([3, 3, 9, 7])
    described = [{key: (each.name, each.stop_gradient) for key, each in m.state_dict().items()} for m in (loaded, net)]
    assert described[0] == described[1]
    net.eval()
    np.testing.assert_allclose(loaded(x).numpy(), net(x).numpy(), atol=1e-5)


def test_fields_that_paddle_requires_are_there_though_zero():
    paddle.jit.save(lambda x: x > 0, "model", SPEC, format="paddle")
    (block,) = schema.program_message("proto2").FromString(Path("model.pdmodel").read_bytes()).blocks
    assert block.HasField("index")
    assert all(each.HasField("kind") for op in block.ops for each in op.attrs)
    assert Path("model.pdiparams").stat().st_size, "Paddle cannot open an empty file of weights"


@pytest.mark.parametrize(
    "name", [each if each in QUICK else pytest.param(each, marks=pytest.mark.slow) for each in CASES]
)
def test_a_hard_case_reads_back(name):
    function = CASES[name].function()
    run = writer.read_back(writer.encode(function))
    for arrays in CASES[name].calls:
        try:
            wanted = checking.answers(function, arrays)
        except (IndexError, ValueError, ZeroDivisionError):
            with pytest.raises(IndexError):
                run(arrays)
            continue
        for got, want in zip(run(arrays), wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("record", records.RECORDS.values(), ids=records.RECORDS)
def test_an_op_record_reads_back_or_is_refused(record):
    try:
        model = writer.encode(records.function_of(record, is_open=True))
    except (ExportError, paddle.errors.CaptureError) as error:
        pytest.skip(str(error))
    records.assert_right(writer.read_back(model)(record.inputs), record)


def test_a_refusal_names_the_op_and_keeps_the_earlier_files():
    class Noisy(nn.Layer):
        def forward(self, x):
            return x + paddle.rand([3])

    paddle.jit.save(nn.Linear(3, 2), "model", SPEC, format="paddle")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    with pytest.raises(ExportError, match=r"op uniform in the layer '1', called at .*test_paddle_format.py"):
        paddle.jit.save(nn.Sequential(nn.Linear(3, 3), Noisy()), "model", SPEC, format="paddle")
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


def test_a_wrongly_written_op_is_caught(monkeypatch):
    scaled = arithmetic.scaled
    monkeypatch.setattr(arithmetic, "scaled", lambda x, factor, bias=0.0: scaled(x, factor + 1, bias))
    with pytest.raises(ExportError, match=r"Nothing was written.*multiply"):
        paddle.jit.save(lambda x: x.tanh() * 2, "model", SPEC, format="paddle")
    assert not os.listdir()


@pytest.mark.parametrize("options", [{"format": "pdmodel"}, {"format": "paddle", "metadata": ["cat"]}])
def test_bad_options_raise(options):
    with pytest.raises(ValueError, match="format"):
        paddle.jit.save(nn.Linear(3, 2), "model", SPEC, **options)
    assert not os.listdir()


@pytest.mark.parametrize("formats", [("dualmode", "paddle"), ("paddle", "dualmode")])
def test_the_newer_of_two_formats_is_opened_with_a_warning(formats):
    for factor, format in enumerate(formats, 2):
        paddle.jit.save(lambda x, factor=factor: x * factor, "model", SPEC, format=format, check=False)
    with pytest.warns(UserWarning, match="newest"):
        np.testing.assert_allclose(paddle.jit.load("model")(ROWS).numpy(), ROWS * 3)
    assert {"model.dualmode", "model.pdmodel"} <= set(os.listdir())


def test_programs_take_the_keyword():
    main, startup, executor = paddle.static.Program(), paddle.static.Program(), paddle.static.Executor()
    with paddle.static.program_guard(main, startup):
        x = paddle.static.data("x", [None, 3])
        y = paddle.static.nn.fc(x, 2)
    executor.run(startup)
    (wanted,) = executor.run(main, {"x": ROWS}, [y])
    paddle.static.save_inference_model("model", x, y, executor, program=main, format="paddle")
    fluid.io.save_inference_model("folder", ["x"], [x], executor, main)
    fluid.io.save_inference_model("folder", ["x"], [y], executor, main, format="paddle")
    assert ops_in("model.pdmodel") == ops_in("folder/model.pdmodel")
    with pytest.warns(UserWarning, match="newest"):
        from_folder = fluid.io.load_inference_model("folder", executor)
    for program, feeds, fetches in (paddle.static.load_inference_model("model", executor), from_folder):
        assert feeds == ["x"]
        np.testing.assert_allclose(executor.run(program, {"x": ROWS}, fetches)[0], wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "file"), [(paddle.jit.TracedLayer, "saved.pdmodel"), (fluid.dygraph.TracedLayer, "saved/model.pdmodel")]
)
def test_traces_take_the_keyword(kind, file):
    wanted, traced = kind.trace(nn.Linear(3, 2), [paddle.to_tensor(ROWS)])
    traced.save_inference_model("saved", format="paddle")
    np.testing.assert_allclose(paddle.jit.load(file)(ROWS).numpy(), wanted.numpy(), atol=1e-6)
