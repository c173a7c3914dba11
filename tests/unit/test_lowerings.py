"""The CPU's own lowerings, against XLA's stock ones."""

import os

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

import dualmode as paddle
from dualmode.nn import functional as F
from dualmode.ops.tuned.convolution import convolve_stored
from dualmode.ops.tuned.pooling import largest_in_windows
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


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_large_product_has_the_gradients_that_numpy_gives(is_transposed, compiled):
    rng = np.random.default_rng(0)
    x, matrix, seed = (rng.normal(size=shape).astype("float32") for shape in ((3, 100, 128), (128, 160), (3, 100, 160)))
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
