import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import dualmode as paddle
from dualmode import nn, static
from dualmode.errors import CaptureError, FileFormatError, ShapeError, SpecError
from dualmode.formats.native import container

X = np.random.default_rng(0).random((4, 3), "float32")
SPEC = [static.InputSpec([None, 3], name="rows")]


@pytest.fixture
def net():
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1D(4), nn.Dropout(), nn.Linear(4, 2))
    net[0].bias.stop_gradient = True
    paddle.jit.save(net, "model", SPEC)
    return net


def test_one_file_serves_in_a_process_without_the_source(net):
    assert os.listdir() == ["model.dualmode"]
    np.save("x.npy", X)
    script = "import numpy, dualmode; numpy.save('y.npy', dualmode.jit.load('model')(numpy.load('x.npy')).numpy())"
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_allclose(np.load("y.npy"), net.eval()(paddle.to_tensor(X)).numpy(), atol=1e-6)


def test_a_loaded_layer_keeps_keys_and_frozen_parameters(net):
    loaded = paddle.jit.load("model")
    assert [(k, t.stop_gradient) for k, t in loaded.state_dict().items()] == [
        (k, t.stop_gradient) for k, t in net.state_dict().items()
    ]
    loaded(X).sum().backward()
    assert [p.grad is None for p in loaded.parameters()] == [p.stop_gradient for p in net.parameters()]


def test_a_loaded_layer_follows_train_and_eval(net):
    loaded = copy.deepcopy(paddle.jit.load("model"))
    for switch in ("train", "eval"):
        outputs = []
        for layer in (net, loaded):
            paddle.seed(5)
            outputs.append(getattr(layer, switch)()(paddle.to_tensor(X)).numpy())
        np.testing.assert_allclose(*outputs, atol=1e-5)


def test_the_forward_of_a_loaded_layer_is_one_op(net):
    loaded, program = paddle.jit.load("model"), static.Program()
    with static.program_guard(program):
        loaded(static.data("x", [None, 3]))
    assert [op.type for op in program.global_block().ops] == ["run_program"]


def test_gradient_cuts_and_unused_parameters_survive():
    class Cut(nn.Layer):
        def __init__(self):
            super().__init__()
            self.a, self.b, self.c, self.idle = (nn.Linear(3, 3) for _ in range(4))

        def forward(self, x):
            with paddle.no_grad():
                frozen = self.c(x)
            self.idle(x)
            return self.a(x) * self.b(x).detach() * frozen * self.a.bias.detach().exp()

    net = Cut()
    paddle.jit.save(net, "model", SPEC)
    loaded = paddle.jit.load("model")
    for layer in (net, loaded):
        layer(paddle.to_tensor(X)).sum().backward()
    for own, theirs in zip(net.parameters(), loaded.parameters(), strict=True):
        assert (own.grad is None) == (theirs.grad is None)
        if own.grad is not None:
            np.testing.assert_allclose(own.gradient(), theirs.gradient(), rtol=1e-5)


def test_arithmetic_on_open_sizes_holds_at_every_size():
    def fold(x):
        rows, width = x.shape
        return x.reshape([rows * 2, width // 2])[: (rows + 1) // 2] * width**-0.5

    paddle.jit.save(fold, "model", [static.InputSpec([None, None])])
    for shape in [(1, 2), (3, 4), (4, 6)]:
        x = np.random.default_rng(0).random(shape, "float32")
        np.testing.assert_allclose(paddle.jit.load("model")(x).numpy(), fold(x), rtol=1e-6)


def test_a_forecast_that_python_used_is_checked():
    def average(x):
        head = x.squeeze(0)
        return head.sum() / head.ndim

    paddle.jit.save(average, "model", SPEC)
    assert float(paddle.jit.load("model")(X)) == pytest.approx(X.sum() / 2)
    with pytest.raises(ShapeError, match="Python read its shape"):
        paddle.jit.load("model")(X[:1])


@pytest.mark.parametrize(
    "read", [lambda x: x * x.tolist()[0][0], lambda x: paddle.to_tensor(x.numpy()), lambda x: [x] * len(x)]
)
def test_reading_a_value_is_refused_and_the_old_file_stays(net, read):
    before = Path("model.dualmode").read_bytes()
    with pytest.raises(CaptureError, match=r"test_saved_models.py:\d+: Python reads"):
        paddle.jit.save(read, "model", SPEC)
    assert Path("model.dualmode").read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(net, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = Path("model.dualmode").read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        paddle.jit.save(nn.Linear(3, 1), "model", SPEC)
    assert (os.listdir(), Path("model.dualmode").read_bytes()) == (["model.dualmode"], before)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: data[:-5], "truncated"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "weights were altered"),
        (lambda data: data.replace(b"1e-05", b"1e-02"), "program was altered"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 9'), "format version 9"),
        (lambda data: safetensors.numpy.save({"x": X}), "no dualmode program"),
    ],
)
def test_a_damaged_file_is_named_for_what_it_is(net, damage, words):
    path = Path("model.dualmode")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(FileFormatError, match=f"model.dualmode: .*{words}"):
        paddle.jit.load("model")


def test_a_missing_path_is_named():
    with pytest.raises(FileNotFoundError, match=r"nowhere/model\.dualmode does not exist"):
        paddle.jit.load("nowhere/model")


@pytest.mark.parametrize(
    ("x", "words"), [(X.T, "size 3 on axis 1"), (X[0], "2 axes"), (X.astype("int32"), "be float32")]
)
def test_a_feed_against_the_spec_is_named(net, x, words):
    with pytest.raises(SpecError, match=f"'rows' must .*{words}"):
        paddle.jit.load("model")(x)


@pytest.mark.parametrize("dtype", [paddle.bool, paddle.int8, paddle.bfloat16, paddle.complex128])
def test_every_dtype_and_layout_is_stored_exactly(dtype):
    arrays = {"turned": (X * 9).astype(dtype._numpy).T, "single": np.array(3).astype(dtype._numpy)}
    _, back = container.unpack(container.pack(None, arrays))
    for key, array in arrays.items():
        np.testing.assert_array_equal(back[key], array, strict=True)


@pytest.mark.parametrize("is_converted", [False, True])
def test_an_example_leaves_the_batch_open(is_converted):
    net, x = paddle.nn.Linear(3, 2), paddle.ones([16, 3])
    if is_converted:
        paddle.jit.to_static(net)(x)
    paddle.jit.save(net, "model", None if is_converted else [x])
    rows = np.float32([[1, 2, 3]])
    np.testing.assert_allclose(paddle.jit.load("model")(rows), rows @ net.weight.numpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("function", "shape"), [(lambda x: x * np.ones(x.shape).size, [6]), (lambda x: x * x.squeeze().ndim, [1, 3])]
)
def test_a_model_that_needs_its_examples_size_keeps_it(function, shape):
    x = paddle.ones(shape)
    paddle.jit.save(function, "model", [x])
    assert paddle.jit.load("model")(x).tolist() == function(x).tolist()
    with pytest.raises(paddle.errors.SpecError, match="axis 0"):
        paddle.jit.load("model")(paddle.concat([x, x]))
