import importlib.util
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import dualmode as paddle
import dualmode.nn.functional as F
from dualmode import cli, nn
from dualmode.errors import ExportError
from dualmode.formats.export.rules.table import Rule
from dualmode.formats.onnx import writer
from dualmode.formats.onnx.builder import OnnxBuilder
from dualmode.static import InputSpec

ROOT = Path(__file__).parents[2]


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def served(file="model.onnx"):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(file, options)
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))


def kinds(file="model.onnx"):
    return {node.op_type for node in onnx.load(file).graph.node}


def assert_agrees(target, specs, *calls, **options):
    """At sizes that the export's own check did not see."""
    paddle.onnx.export(target, "model", specs, check=False, **options)
    run = served()
    if isinstance(target, nn.Layer):
        target.eval()
    for call in calls:
        arrays = call if isinstance(call, tuple) else (call,)
        wanted = paddle.utils.flatten(target(*map(paddle.to_tensor, arrays)))
        for got, want in zip(run(*arrays), wanted, strict=True):
            assert (got.dtype, list(got.shape)) == (want.numpy().dtype, want.shape)
            np.testing.assert_allclose(got, want.numpy(), rtol=1e-4, atol=1e-5)


def small_cnn():
    layers = nn.Conv2D(3, 16, 3, 2, "SAME"), nn.BatchNorm2D(16), nn.ReLU(), nn.MaxPool2D(2, ceil_mode=True)
    return nn.Sequential(
        *layers, nn.Conv2D(16, 32, 3, padding=1), nn.AdaptiveAvgPool2D(3), nn.Flatten(), nn.Linear(288, 40)
    )


IMAGES = [InputSpec([None, 3, None, None], name="image")]


@pytest.mark.parametrize("opset", [None, 11, 13, 21])
def test_open_axes_stay_open_and_are_named(opset):
    assert_agrees(small_cnn(), IMAGES, floats(1, 3, 13, 22), floats(5, 3, 30, 17), opset_version=opset)
    model = onnx.load("model.onnx")
    assert [(each.domain, each.version) for each in model.opset_import] == [("", opset or 17)]
    sizes = [each.dim_param or each.dim_value for each in model.graph.input[0].type.tensor_type.shape.dim]
    assert sizes == ["image_axis_0", 3, "image_axis_2", "image_axis_3"]


def test_paddle_s_default_opset_becomes_the_oldest_with_a_warning():
    with pytest.warns(UserWarning, match="not 9"):
        assert_agrees(nn.Linear(3, 2), [InputSpec([None, 3])], floats(4, 3), opset_version=9)
    assert onnx.load("model.onnx").opset_import[0].version == 11


def test_the_opset_rises_only_if_it_was_left_open():
    specs, call = [InputSpec([None], "int32")], np.arange(-3, 9, dtype="int32")
    assert_agrees(lambda x: x & (x + 1), specs, call)
    assert onnx.load("model.onnx").opset_import[0].version == 18
    with pytest.raises(ExportError, match=r"bitwise_and.*opset_version=18"):
        paddle.onnx.export(lambda x: x & (x + 1), "model", specs, 13)
    with pytest.raises(ValueError, match="opset_version must be from 11"):
        paddle.onnx.export(lambda x: x, "model", specs, 300)


def test_branches_and_loops_become_if_and_loop():
    def halve(x):
        grown = x[:1]
        while x.abs().max() > 0.1:
            x = x / 2
            grown = paddle.concat([grown, x[:1]])
        return grown if grown.sum() > 0 else -grown[::-1]

    assert_agrees(halve, [InputSpec([None, 2])], floats(3, 2), -floats(3, 2), floats(1, 2) * 1e3, floats(4, 2) * 0)
    assert {"If", "Loop"} <= kinds()


def test_the_greedy_decoder_stops_where_eager_does():
    spec = importlib.util.spec_from_file_location("greedy_decoder", ROOT / "examples" / "greedy_decoder.py")
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    specs = [InputSpec([None], "int64"), InputSpec([], "int64")]
    assert_agrees(example.Decoder(), specs, (np.array([3]), np.array(7)), (np.array([9, 5, 2, 1, 4]), np.array(3)))


def test_a_list_of_unequal_items_is_joined():
    def prefixes(x, count):
        found = []
        for at in range(count):
            found.append(x[:, : at + 1] * at)
        return paddle.concat(found, 1), found[-1]

    assert_agrees(prefixes, [InputSpec([None, None, 2]), InputSpec([], "int64")], (floats(3, 5, 2), np.array(4)))


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
def test_recurrent_layers_are_onnx_s_own(kind):
    layer = getattr(nn, kind)(3, 4, 2, "bidirect")
    specs = [InputSpec([None, None, 3]), InputSpec([None], "int64")]
    assert_agrees(lambda x, n: layer(x, sequence_length=n), specs, (floats(4, 7, 3), np.array([7, 2, 0, 5])))
    assert kind.removeprefix("Simple") in kinds() and "Loop" not in kinds()
    cell = nn.RNN(getattr(nn, f"{kind}Cell")(3, 4))
    assert_agrees(lambda x, n: cell(x, sequence_length=n), specs, (floats(2, 5, 3), np.array([3, 5])))


@pytest.mark.parametrize("opset", [17, 23])
def test_attention_is_one_op_from_opset_23(opset):
    specs = [InputSpec([None, None, 8]), InputSpec([None, 1, 1, None])]
    layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")
    assert_agrees(layer, specs, (floats(3, 5, 8), floats(3, 1, 1, 5)), opset_version=opset)
    assert ("Attention" in kinds()) == (opset == 23)


@pytest.mark.parametrize(
    "options",
    [
        {"scale_factor": 2},
        {"scale_factor": 0.7},
        {"size": [7, 11]},
        {"size": [7, 1], "mode": "bilinear"},
        {"scale_factor": 1.5, "mode": "bilinear", "align_mode": 1},
        {"scale_factor": 1.3, "mode": "bicubic"},
        {"size": [9, 4], "mode": "bicubic", "align_corners": True},
        {"size": [4, 3], "mode": "area"},
    ],
    ids=str,
)
def test_resizing_reads_the_same_pixels(options):
    calls = [floats(1, 3, *size) for size in ((10, 6), (7, 11), (21, 33))]
    assert_agrees(lambda x: F.interpolate(x, **options), IMAGES, *calls)
    assert "Resize" in kinds() or options.get("scale_factor") != 2


def test_a_deformable_convolution_takes_any_size():
    layer, moves = paddle.vision.ops.DeformConv2D(3, 4, 3, 2, 1), nn.Conv2D(3, 27, 3, 2, 1)
    assert_agrees(lambda x: layer(x, moves(x)[:, :18], moves(x)[:, 18:]), IMAGES, floats(2, 3, 9, 14))


def boxes(*shape):
    corners = np.abs(floats(*shape, 2)) * 3
    return np.concatenate([corners, corners + 2 + floats(*shape, 1, 2)[..., 0, :]], -1)  # a few are inside out


def test_nms_is_onnx_s_own():
    def keep(found, scores, labels):
        return paddle.vision.ops.nms(found, 0.3, scores), paddle.vision.ops.nms(found, 0.3, scores, labels, [0, 1, 2])

    specs = [InputSpec([None, 4]), InputSpec([None]), InputSpec([None], "int64")]
    assert_agrees(keep, specs, (boxes(60), floats(60), np.arange(60) % 3))
    assert "NonMaxSuppression" in kinds()


@pytest.mark.parametrize("normalized", [True, False])
def test_multiclass_nms_keeps_the_same_rows(normalized):
    from dualmode.core.dispatch import apply_many
    from dualmode.ops.detections import multiclass_nms

    def keep(found, scores):
        limits = {"min_score": 0.2, "candidates": 15, "most": 12, "max_overlap": 0.4, "eta": 1.0, "background": 1}
        return apply_many(multiclass_nms, found, scores, normalized=normalized, **limits)

    calls = (boxes(3, 50), floats(3, 4, 50)), (boxes(1, 6), floats(1, 4, 6) - 9)
    assert_agrees(keep, [InputSpec([None, None, 4]), InputSpec([None, 4, None])], *calls)


def test_a_spectrogram_goes_through_complex_numbers():
    window = paddle.to_tensor(np.hanning(16).astype("float32"))
    assert_agrees(lambda x: paddle.signal.stft(x, 16, 4, window=window).abs(), [InputSpec([None, 64])], floats(3, 64))


def test_extremes_keep_a_nan_and_an_empty_mean_is_one():
    x = floats(3, 5)
    x[1, 2] = np.nan
    assert_agrees(lambda x: (x.max(1), x.min(1), x.argmax(1), x.mean(0)), [InputSpec([None, 5])], x, x[:0])


def test_float64_is_computed_in_float64():
    x = np.linspace(-0.99, 0.99, 41)
    names = "tan asin acos atan sinh cosh asinh atanh erf erfinv lgamma digamma i0e i1e expm1 log1p".split()  # noqa: SIM905
    paddle.onnx.export(
        lambda x: [getattr(paddle, name)(x) for name in names], "model", [InputSpec([40], "float64")], check=False
    )
    x = np.delete(x, 20)
    for name, got in zip(names, served()(x), strict=True):
        np.testing.assert_allclose(got, getattr(paddle, name)(paddle.to_tensor(x)).numpy(), rtol=1e-11, err_msg=name)


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda ids: F.embedding(ids, paddle.ones([4, 2])), -1),
        (lambda ids: F.embedding(ids, paddle.ones([4, 2])), 4),
        (lambda ids: F.one_hot(ids, 4), 4),
        (lambda ids: 7 // (ids - 3), 3),
    ],
)
def test_the_file_fails_on_a_value_that_eager_refuses(function, bad):
    assert_agrees(function, [InputSpec([None], "int64")], np.array([1, 2]))
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        served()(np.array([1, bad]))


def test_squeezing_an_open_axis_is_warned_of_and_never_wrong():
    with pytest.warns(UserWarning, match="fails at that size"):
        paddle.onnx.export(lambda x: x.squeeze(), "model", [InputSpec([None, 1, 3])])
    assert served()(floats(2, 1, 3))[0].shape == (2, 3)
    with pytest.raises(Exception, match="squeeze met an open axis"):
        served()(floats(1, 1, 3))


def test_a_refusal_names_the_op_the_layer_and_the_line_and_keeps_the_old_file():
    class Noise(nn.Layer):
        def forward(self, x):
            return x + paddle.randn(x.shape)

    Path("model.onnx").write_bytes(b"earlier")
    with pytest.raises(ExportError, match=r"standard_normal in the layer '1', called at .*test_onnx.py:\d+, because"):
        paddle.onnx.export(nn.Sequential(nn.Linear(2, 2), Noise()), "model", [InputSpec([None, 2])])
    assert [(each.name, each.read_bytes()) for each in Path().iterdir()] == [("model.onnx", b"earlier")]


def test_a_model_that_changes_its_state_is_refused():
    class Counter(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", paddle.zeros([1]))

        def forward(self, x):
            self.calls.add_(paddle.ones([1]))
            return x * self.calls

    with pytest.raises(ExportError, match="each call changes"):
        paddle.onnx.export(Counter(), "model", [InputSpec([2])])


def test_the_check_finds_an_op_that_is_written_wrong(monkeypatch):
    monkeypatch.setitem(OnnxBuilder.rules, "relu", Rule(abs, checks=False))
    with pytest.raises(ExportError, match=r"Nothing was written.*relu in the layer '2'"):
        paddle.onnx.export(small_cnn(), "model", IMAGES)
    assert not list(Path().iterdir())


def test_large_weights_go_to_a_file_of_their_own(monkeypatch):
    monkeypatch.setattr(writer, "MOST_INNER_BYTES", 1000)
    assert_agrees(small_cnn(), IMAGES, floats(1, 3, 20, 20))
    assert Path("model.onnx").stat().st_size < 20_000 < Path("model.onnx.data").stat().st_size


def test_a_program_is_exported_from_its_feeds_to_its_fetches():
    paddle.enable_static()
    x = paddle.static.data("rows", [None, 3])
    y = F.dropout(paddle.static.nn.fc(x, 2), 0.5)
    executor, program = paddle.static.Executor(), paddle.static.default_main_program()
    executor.run(paddle.static.default_startup_program())
    paddle.onnx.export(program, "model.onnx", [x], output_spec=[y])
    (wanted,) = executor.run(program.clone(for_test=True), {"rows": floats(7, 3)}, [y])
    np.testing.assert_allclose(served()(floats(7, 3))[0], wanted, atol=1e-6)


def test_convert_takes_shapes_and_names_a_wrong_one(capsys):
    net = small_cnn()
    net.eval()
    paddle.jit.save(net, "saved/net", IMAGES, check=False)
    assert cli.main(["convert", "saved/net", "--to", "onnx", "--shape", "image=1,3,24,-1"]) == 0
    sizes = onnx.load("saved/net.onnx").graph.input[0].type.tensor_type.shape.dim
    assert [each.dim_value for each in sizes] == [1, 3, 24, 0]
    x = floats(1, 3, 24, 9)
    np.testing.assert_allclose(served("saved/net.onnx")(x)[0], net(paddle.to_tensor(x)).numpy(), atol=1e-5)
    with pytest.raises(SystemExit):
        cli.main(["convert", "saved/net", "--to", "onnx", "--shape", "img=1,3,8,8"])
    assert "the model's inputs are ['image']" in capsys.readouterr().err


def test_quantising_reports_the_size_and_the_gap_that_the_file_has(capsys):
    net, rows = small_cnn(), floats(12, 3, 16, 16)
    net.eval()
    report = paddle.onnx.quantize(net, "small", [rows[:6], rows[6:]], IMAGES)
    gaps = served("small.onnx")(rows)[0] - net(paddle.to_tensor(rows)).numpy()
    assert report.int8_bytes == Path("small.onnx").stat().st_size < report.float_bytes / 2
    assert report.largest_gap == pytest.approx(np.abs(gaps).max(), rel=0.05)
    assert 0 < report.relative_gap < 0.05
    paddle.jit.save(net, "net", IMAGES, check=False)
    np.save("rows.npy", rows.astype("float64"))
    assert cli.main(["convert", "net", "--to", "onnx", "--int8", "rows.npy"]) == 0
    assert "of the float results" in capsys.readouterr().out and "QuantizeLinear" in kinds("net.int8.onnx")
    with pytest.raises(ValueError, match="NaN"):
        paddle.onnx.quantize(net, "small", [rows * np.nan], IMAGES)
