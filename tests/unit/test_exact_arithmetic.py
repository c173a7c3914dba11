"""Compiled arithmetic gives what was written: on edge values, against NumPy, and under a caller's `jax.jit`."""

import random

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode import interop

#: Zeros, ones, ties, exact quotients and infinities. None of the programs makes a subnormal of them.
EDGES = np.array([0, 1, -1, 0.5, 0.1, 3.3, 7, 49, 61, 61 * 47, 1e4, np.inf, -np.inf], "float32")
CONSTANTS = ["1", "1e-8", "0.1", "3", "49", "61"]
#: IEEE 754 fixes the bits of these.
ROUNDED = ["({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} / {1})", "({c} - {0} + {d})", "({0} * {c} * {d})"]
ROUNDED += ["({0} / {c})", "({0} * {0} - {1} * {1})", "m.sqrt(m.abs({0}))", "({0} / m.sqrt({1}))", "m.sqrt({0} * {0})"]
ROUNDED += ["m.maximum({0}, {1})", "m.floor({0})", "({0} * ({1} > 1).astype('float32'))"]
LAST = [
    "m.log({0})",
    "m.log(m.exp(m.abs({0})))",
    "(m.exp({0} * {0}) / m.exp({0} * {0}))",
    "m.tanh({0})",
    "m.log1p({0})",
    "{0}",
]


def expression(choose, forms, depth):
    if not depth:
        return choose("ab")
    parts = [expression(choose, ROUNDED, depth - 1) for _ in range(2)]
    return choose(forms).format(*parts, c=choose(CONSTANTS), d=choose(CONSTANTS))


class Function(paddle.nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def run(way, function, *arrays):
    if way == "a caller's jit":
        pure, state = interop.as_function(Function(function))
        return jax.tree.map(np.asarray, jax.jit(lambda *inputs: pure(state, *inputs)[0])(*arrays))
    paddle.set_flags({"FLAGS_engine": way})
    return [each.numpy() for each in function(*map(paddle.to_tensor, arrays))]


every_way = pytest.mark.parametrize("way", ["numpy", "xla", "a caller's jit"])


@every_way
@pytest.mark.parametrize("seed", range(2))
def test_random_expressions_on_edge_values(way, seed):
    choose = random.Random(seed).choice
    exact = [expression(choose, ROUNDED, 2) for _ in range(15)]
    sources = exact + [expression(choose, LAST, 2) for _ in range(10)]

    def evaluated(a, b, m=paddle):
        return [eval(source, {"a": a, "b": b, "m": m}) for source in sources]

    arrays = np.tile(EDGES, (len(EDGES), 1)), EDGES[:, None]
    with np.errstate(all="ignore"):
        wanted = evaluated(*arrays, np)
    for source, got, want in zip(sources, run(way, evaluated, *arrays), wanted, strict=True):
        if source in exact and paddle.get_device() == "cpu":  # a GPU's quotient and root are off by an ulp or two
            np.testing.assert_array_equal(got, want, err_msg=source)
        elif paddle.get_device() == "cpu":
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, err_msg=source)
            assert (np.sign(got) * np.sign(want) < 0).sum() == 0, source
        else:
            np.testing.assert_array_equal(np.isnan(got), np.isnan(want), err_msg=source)


@every_way
def test_the_usual_victims(way):
    def function(x):
        ones = x / x.max(1, keepdim=True)
        return paddle.log(1 - ones + 1e-8), ones.max(1), (x * x - x.flip(0).flip(0) * x).sqrt()

    x = np.arange(1, 201, dtype="float32").reshape(100, 2)
    logarithm, ones, zeros = run(way, function, x)
    assert np.isfinite(logarithm).all() and (ones == 1).all() and (zeros == 0).all()


@every_way
def test_the_mean_of_equal_numbers_is_that_number(way):
    rows = np.tile(np.arange(100, dtype="float32")[:, None], 61)
    mean, centered = run(way, lambda x: [x.mean(1), x - x.mean(1, keepdim=True)], rows)
    assert mean.tolist() == list(range(100)) and not centered.any()


@pytest.mark.parametrize(
    ("function", "at", "first", "second"),
    [
        (lambda x: x**0, 0, 0, 0),
        (lambda x: x**1, 0, 1, 0),
        (lambda x: x**2, 0, 0, 2),
        (lambda x: x**3, -2, 12, -12),
        (lambda x: x ** paddle.zeros([1]), 0, 0, 0),
        (lambda x: 0.0**x, 2, 0, 0),
        (lambda x: 2.0**x, 0, np.log(2), np.log(2) ** 2),
        (lambda x: x / 1e-20, 0, 1e20, 0),
        (lambda x: 3 / x, 2, -0.75, 0.75),
    ],
)
def test_derivatives_at_the_edges(function, at, first, second, engine):
    x = paddle.to_tensor([float(at)], stop_gradient=False)
    (slope,) = paddle.grad(function(x), x, create_graph=True)
    (curve,) = paddle.grad(slope + x, x)
    assert [slope.item(), curve.item()] == pytest.approx([first, second + 1], rel=1e-5)


def test_the_slope_of_a_quotient_by_a_tiny_number_is_finite(engine):
    x = paddle.to_tensor([1e-20], stop_gradient=False)
    assert paddle.grad(1e-30 / x, x)[0].item() == pytest.approx(-1e10, rel=1e-5)
