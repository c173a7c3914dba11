"""The CPU's own lowerings, against XLA's stock ones."""

import functools
import os

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

import dualmode as paddle
from dualmode.ir import layouts
from dualmode.nn import functional as F
from dualmode.ops.tuned import columns
from dualmode.ops.tuned.convolution import convolve, convolve_stored, stock
from dualmode.ops.tuned.pooling import largest_in_windows
from dualmode.ops.tuned.products import gram
from dualmode.ops.windows import Geometry
from dualmode.runtime.compiler import compile_function

#: For each lowering: strategies for the groups, the input and output channels of each, and the window along one axis.
KINDS = {
    "pointwise": (st.just(1), st.integers(1, 4), st.integers(1, 3), st.just(1)),
    "few channels": (st.just(1), st.integers(1, 4), st.integers(1, 3), st.integers(2, 3)),
    "dense": (st.just(1), st.just(17), st.integers(1, 3), st.integers(2, 3)),
    "patches": (st.just(1), st.integers(1, 3), st.just(520), st.integers(2, 3)),
    "depthwise": (st.integers(2, 5), st.just(1), st.integers(1, 3), st.integers(1, 3)),
    "one block": (st.integers(2, 4), st.integers(2, 3), st.integers(1, 3), st.integers(1, 3)),
    "several blocks": (st.sampled_from([4, 6, 9]), st.just(16), st.integers(1, 3), st.integers(1, 2)),
}
EXAMPLES = int(os.environ.get("LOWERING_EXAMPLES", "5"))


def assert_same_with_gradients(ours, plain, *arrays):
    def with_gradients(function):
        y, pullback = jax.vjp(function, *arrays)
        return y, *pullback(np.sin(np.arange(y.size)).reshape(y.shape))

    with jax.enable_x64(True):
        got, wanted = compile_function(lambda: [with_gradients(ours), with_gradients(plain)], [], "test", "a test")()
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-9, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_value_and_gradients_agree_with_lax(kind, data):
    groups, inputs, outputs = map(data.draw, KINDS[kind][:3])
    dims, is_transposed = data.draw(st.sampled_from([2, 2, 1, 3])), data.draw(st.sampled_from([False, False, True]))

    def per_axis(strategy):
        return data.draw(st.tuples(*[strategy] * dims))

    window, steps, margins = per_axis(KINDS[kind][3]), st.integers(1, 3), st.integers(-is_transposed, 2)
    spacings = per_axis(st.integers(1, 1 + is_transposed))
    geometry = Geometry(per_axis(steps), per_axis(st.tuples(margins, margins)), per_axis(st.integers(1, 2)), spacings)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, *per_axis(st.integers(7, 8)), groups * inputs))
    weight = rng.normal(size=(groups * outputs, inputs, *window))

    def plain(x, weight):
        (strides, padding, dilations, _), x = geometry, x.transpose(0, -1, *range(1, dims + 1))
        y = lax.conv_general_dilated(x, weight, strides, padding, spacings, dilations, feature_group_count=groups)
        return y.transpose(0, *range(2, dims + 2), 1)

    assert_same_with_gradients(lambda *both: convolve_stored(*both, geometry, groups), plain, x, weight)


@pytest.mark.parametrize("at_a_time", [1, 2**22])
@pytest.mark.parametrize(
    ("sizes", "groups", "inputs", "outputs", "window", "strides", "padding"),
    [
        ((6, 12), 1, 1, 3, (3, 5), (1, 1), ((1, 1), (2, 2))),
        ((7, 16), 1, 3, 2, (3, 3), (2, 2), ((0, 1), (1, 1))),
        ((5, 4), 1, 2, 2, (2, 2), (1, 1), ((3, 0), (2, 3))),
        ((9,), 6, 4, 3, (2,), (1,), ((0, 0),)),
        ((6, 6), 4, 8, 2, (3, 3), (2, 1), ((1, 1), (1, 1))),
        ((4, 4, 6), 2, 2, 1, (2, 3, 3), (1, 2, 1), ((1, 0), (1, 1), (1, 1))),
        ((10, 10), 1, 128, 128, (2, 2), (1, 1), ((1, 0), (0, 1))),
    ],
)
def test_gathered_windows_agree_with_lax(
    monkeypatch, at_a_time, sizes, groups, inputs, outputs, window, strides, padding
):
    monkeypatch.setattr(columns, "_ELEMENTS_AT_A_TIME", at_a_time)
    rng, ones = np.random.default_rng(0), (1,) * len(sizes)
    x, weight = rng.normal(size=(3, *sizes, groups * inputs)), rng.normal(size=(*window, inputs, groups * outputs))
    geometry = Geometry(strides, padding, ones, ones)
    assert columns.suits_columns(x, window, geometry)
    ours, plain = (functools.partial(each, geometry=geometry, groups=groups) for each in (convolve, stock))
    assert_same_with_gradients(ours, plain, x, weight)


def test_an_infinity_reaches_only_the_windows_that_hold_it(compiled):
    x = np.ones((2, 1, 8, 16), "float32")
    x[0, 0, 4, 5] = np.inf
    y = F.conv2d(paddle.to_tensor(x), paddle.ones([1, 1, 3, 3]), padding=1).numpy()
    assert np.argwhere(~np.isfinite(y)).tolist() == [[0, 0, row, column] for row in (3, 4, 5) for column in (4, 5, 6)]


@pytest.mark.parametrize(("rows", "left", "right"), [(8, 3, 2), (9000, 8, 64), (600, 90, 100), (900, 700, 40)])
def test_each_way_of_a_weights_gradient_agrees_with_numpy(rows, left, right):
    a, b = (np.random.default_rng(width).normal(size=(rows, width)).astype("float32") for width in (left, right))
    np.testing.assert_allclose(compile_function(gram, [a, b], "gram", "a test")(a, b), a.T.astype(float) @ b, atol=1e-3)


def test_ops_between_convolutions_keep_the_channels_last_and_the_values(monkeypatch):
    def gradients(engine):
        paddle.set_flags({"FLAGS_engine": engine})
        paddle.seed(0)
        x, conv, gate = paddle.randn([2, 4, 5, 6]), paddle.nn.Conv2D(4, 4, 3, padding=1), paddle.randn([2, 4, 1, 1])
        gate.stop_gradient = False
        y = conv(F.relu(conv(x) * gate + paddle.arange(6.0)) - x[0]).tanh()
        return [each.numpy() for each in (*paddle.grad(y.sum(), [conv.weight, gate]), y)]

    moved, original = [], layouts.with_channels_last
    monkeypatch.setattr(layouts, "with_channels_last", lambda op: moved.append(op.name) or original(op))
    for got, wanted in zip(gradients("xla"), gradients("numpy"), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
    assert paddle.get_device() != "cpu" or {"multiply", "relu", "add", "subtract", "tanh"} <= set(moved)


@pytest.mark.parametrize("layer", [paddle.nn.LSTM, paddle.nn.GRU])
def test_a_wide_recurrent_layer_agrees_across_engines(layer):
    net, x, lengths = layer(8, 128), paddle.randn([3, 4, 8]), paddle.to_tensor([4, 2, 3])

    def gradients(engine):
        paddle.set_flags({"FLAGS_engine": engine})
        y = net(x, sequence_length=lengths)[0]
        return [each.numpy() for each in (*paddle.grad((y * y).sum(), net.parameters()), y)]

    for got, wanted in zip(gradients("xla"), gradients("numpy"), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


@settings(max_examples=2 * EXAMPLES)
@given(data=st.data())
def test_max_pooling_agrees_with_lax_even_on_ties(data):
    dims = data.draw(st.sampled_from([2, 1, 3]))
    window, strides = (data.draw(st.tuples(*[st.integers(1, 3)] * dims)) for _ in range(2))
    padding = tuple(data.draw(st.tuples(*[st.integers(0, width - 1)] * 2)) for width in window)
    x = (
        np.random.default_rng(0)
        .integers(0, 4, (2, *data.draw(st.tuples(*[st.integers(3, 7)] * dims)), 3))
        .astype(float)
    )
    assert_same_with_gradients(
        lambda x: largest_in_windows(x, window, Geometry(strides, padding, (1,) * dims, (1,) * dims)),
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, *window, 1), (1, *strides, 1), [(0, 0), *padding, (0, 0)]),
        x,
    )


def test_tiled_max_pooling_leaves_the_odd_edge_without_a_gradient():
    x, none = np.random.default_rng(0).integers(0, 3, (2, 5, 7, 3)).astype(float), ((0, 0), (0, 0))
    assert_same_with_gradients(
        lambda x: largest_in_windows(x, (2, 3), Geometry((2, 3), none, (1, 1), (1, 1))),
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 2, 3, 1), (1, 2, 3, 1), "VALID"),
        x,
    )


@pytest.mark.parametrize("rows", [100, 7])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_large_product_has_the_gradients_that_numpy_gives(is_transposed, rows, compiled):
    rng = np.random.default_rng(0)
    x, matrix, seed = (
        rng.normal(size=shape).astype("float32") for shape in ((3, rows, 128), (128, 260), (3, rows, 260))
    )
    inputs = [paddle.to_tensor(each, stop_gradient=False) for each in (x, matrix.T if is_transposed else matrix)]
    for_x, for_matrix = paddle.grad(paddle.matmul(*inputs, transpose_y=is_transposed), inputs, paddle.to_tensor(seed))
    np.testing.assert_allclose(for_x, seed @ matrix.T, atol=2e-4)
    np.testing.assert_allclose(for_matrix.T if is_transposed else for_matrix, np.einsum("abi,abj", x, seed), atol=2e-4)


def test_dropout_masks_have_the_right_rate_and_no_pattern(engine):
    first, second = (F.dropout(paddle.ones([512, 512]), 0.3).numpy() == 0 for _ in range(2))
    bound = 5 / 512  # five standard deviations of a correlation over this many draws
    assert abs(first.mean() - 0.3) < bound / 2
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1), first.T):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < bound


def test_same_padding_drops_the_dilation_as_in_paddle_and_says_so():
    x, weight = paddle.rand([1, 1, 7]), paddle.rand([1, 1, 3])
    with pytest.warns(UserWarning, match="dilation to 1"):
        y = F.conv1d(x, weight, padding="same", dilation=2)
    np.testing.assert_allclose(y.numpy(), F.conv1d(x, weight, padding=1).numpy(), rtol=1e-6)


def test_a_barrier_inside_a_small_loop_compiles():
    def double_both(_, pair):
        return jax.lax.optimization_barrier((pair[0] * 2, pair[1] + pair[0]))

    one = np.ones(2, "float32")
    loop = compile_function(lambda x: jax.lax.fori_loop(0, 5, double_both, (x, x)), [one], "loop", "a test")
    assert np.array(loop(one)).tolist() == [[32, 32], [32, 32]]
