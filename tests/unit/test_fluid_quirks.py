"""Under `--paddle 1.8`, the numbers are those of Paddle 1.8.5, even where it strays from its manual."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid
from dualmode.fluid import dygraph as D
from dualmode.fluid import layers as L
from dualmode.foundation import legacy


@pytest.fixture(autouse=True)
def version_1_8(monkeypatch):
    monkeypatch.setattr(legacy, "is_on", True)


def floats(*values):
    return paddle.to_tensor(np.array(values, "float32"))


def ignoring(name):
    return pytest.warns(UserWarning, match=f"As in Paddle 1.8, {name}")


def trained(make):
    weight = paddle.create_parameter([2], "float32", default_initializer=paddle.nn.initializer.Assign([1.0, -2.0]))
    optimizer = make([weight])
    for _ in range(3):
        loss = L.reduce_sum(weight * weight)
        loss.backward()
        optimizer.minimize(loss)
        weight.clear_gradient()
    return weight.numpy()


def test_adadelta_and_ftrl():
    np.testing.assert_allclose(
        trained(lambda p: fluid.optimizer.Adadelta(0.1, 0.01, 0.9, p)), [0.174222, -0.967268], 1e-5
    )
    with ignoring("Ftrl"):
        weight = trained(lambda p: fluid.optimizer.Ftrl(0.1, 0.0, 0.5, parameter_list=p))
    np.testing.assert_allclose(weight, [0.780456, -1.775822], 1e-5)


def test_arguments_that_it_ignores_are_ignored_with_a_warning():
    x, hidden = floats([1, -2, 3]), floats([0.5])
    with ignoring("swish"):
        np.testing.assert_allclose(L.swish(x, 3.0), x.numpy() / (1 + np.exp(-x.numpy())), 1e-6)
    with ignoring("GRUUnit"):
        cell = D.GRUUnit(3, origin_mode=True)
    new, _, gates = cell(x, hidden)
    update, _, candidate = gates.numpy()[0]
    assert new.item() == pytest.approx((1 - update) * 0.5 + update * candidate)
    with ignoring("gru_unit"):
        gates = L.gru_unit(x, hidden * 0, 3, activation="relu", gate_activation="identity")[2]
    np.testing.assert_allclose(gates, [[0.731059, 0.119203, 0.995055]], 1e-5)
    with ignoring("LinearLrWarmup"):
        assert D.LinearLrWarmup(1.0, 4, 0.2, 1.0).step() == pytest.approx(0.2)
    with ignoring("elementwise_pow"):
        assert L.elementwise_pow(floats(2), floats([3])).tolist() == [[9]]


def test_a_programs_warmup_starts_where_it_was_asked_to():
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        rate, executor = L.linear_lr_warmup(1.0, 4, 0.2, 1.0), fluid.Executor()
        executor.run(fluid.default_startup_program())
        assert executor.run(fetch_list=[rate])[0].item() == pytest.approx(0.2)


def test_a_transposed_volume_convolution_adds_only_a_bias_that_was_asked_for():
    with ignoring("Conv3DTranspose"):
        unasked = D.Conv3DTranspose(1, 1, 1)
    for layer, shift in [(unasked, 0), (D.Conv3DTranspose(1, 1, 1, bias_attr=True), 2)]:
        layer.bias.set_value(floats(2))
        assert layer(paddle.zeros([1] * 5)).item() == shift


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: L.leaky_relu(floats(-1, 1), 2.0), [-1, 2]),
        (lambda: L.elu(floats(-1, 1), -0.5), [0, 1 - 0.5 * np.expm1(1)]),
        (lambda: L.hard_shrink(floats(-0.5, 0.5, 1)), [0, 0, 1]),
        (lambda: L.round(floats(*[2.5] * 9)), [2] * 8 + [3]),
        (lambda: L.elementwise_mod(floats(-7, 7), floats(2, -2)), [1, -1]),
        (lambda: L.equal(floats(0, 0), floats(1e-9, 1e-7)), [True, False]),
        (lambda: L.range(1, 1.3, 0.1, "float32"), [1, 1.1, 1.2]),
        (lambda: L.strided_slice(floats(1, 2, 3), [0], [1], [-1], [-1]), [2, 1]),
        (lambda: L.pool2d(paddle.ones([1, 1, 2, 3]), 2, "avg", 2, ceil_mode=True, exclusive=False), [1, 0.5]),
        (lambda: L.resize_bilinear(floats([[[1, 2, 3]]]), [1, 1], align_corners=False, align_mode=0), [1]),
    ],
)
def test_formulas_that_later_releases_changed(call, expected):
    np.testing.assert_allclose(call().numpy().ravel(), expected, 1e-6)


def test_numbers_that_are_not_reproduced_warn():
    with pytest.warns(UserWarning, match="Unlike in Paddle 1.8, sampled softmax"):
        L.sampled_softmax_with_cross_entropy(floats([1, 2, 3]), paddle.to_tensor([[0]]), 2)


def slots(line, tmp_path):
    (tmp_path / "slots").write_text(line)
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        dataset = fluid.DatasetFactory().create_dataset()
        dataset.set_use_var([L.data("ids", [1], dtype="int64", lod_level=1)])
        dataset.set_filelist([tmp_path / "slots"])
        return np.array(next(dataset._feeds())["ids"]).ravel().tolist()


def test_a_slot_keeps_the_bits_of_unsigned_ids(tmp_path):
    assert slots(f"3 {2**64 - 1} {2**63} 7", tmp_path) == [-1, -(2**63), 7]
    for value in (2**64, "seven"):
        with pytest.raises(ValueError, match=r"Line 1 from .* the int64 slot 'ids' cannot hold"):
            slots(f"1 {value}", tmp_path)
