"""A step that repeats skips work, and must still follow whatever has changed."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode.core import backward
from dualmode.ir import shared_weights

A, B = np.array([0.5, -1.0, 2.0], "float32"), np.array([1.5, 0.25, -0.5], "float32")


def gradients(middle=lambda a, b, product: product, reads_first=False, **options):
    """Of `sum(3 * (m * m + a))`, where `m` is by default `a * b`."""
    a, b = (paddle.to_tensor(each, stop_gradient=False) for each in (A, B))
    m = middle(a, b, a * b)
    loss = (3 * (m * m + a)).sum()
    if reads_first:
        float(loss)
    loss.backward(**options)
    if options:
        loss.backward()
    return [None if each.grad is None else each.grad.numpy() for each in (a, b)]


PLAIN = [6 * A * B * B + 3, 6 * A * A * B]


@pytest.mark.parametrize("reads_first", [False, True])
def test_a_repeated_backward_pass_calls_no_op(monkeypatch, reads_first):
    for _ in range(2):  # the first may share its batch with what an earlier test left pending
        gradients(reads_first=reads_first)
    monkeypatch.setattr(backward._Walk, "run", None)
    np.testing.assert_allclose(gradients(reads_first=reads_first), PLAIN, rtol=1e-6)


def hooked(a, b, product):
    product.register_hook(lambda gradient: gradient * 2)
    return product


def hooked_leaf(a, b, product):
    b.register_hook(lambda gradient: -gradient)
    return product


def frozen(a, b, product):
    product.stop_gradient = True
    return product


@pytest.mark.parametrize(
    ("middle", "wanted"),
    [
        (hooked, [12 * A * B * B + 3, 12 * A * A * B]),
        (hooked_leaf, [PLAIN[0], -PLAIN[1]]),
        (frozen, [np.full(3, 3), None]),
        (lambda a, b, product: a * a, [12 * A**3 + 3, None]),
        (lambda a, b, product: a + b, [6 * (A + B) + 3, 6 * (A + B)]),
        (lambda a, b, product: a * b.detach(), [PLAIN[0], None]),
        (lambda a, b, product: a.detach() * b, [np.full(3, 3), PLAIN[1]]),
    ],
)
def test_a_change_between_repeats_is_honoured(middle, wanted):
    for _ in range(2):
        np.testing.assert_allclose(gradients(), PLAIN, rtol=1e-6)
        for got, each in zip(gradients(middle), wanted, strict=True):
            assert got is None if each is None else np.allclose(got, each)


def test_a_repeat_keeps_or_releases_the_graph_as_asked():
    for _ in range(3):
        np.testing.assert_allclose(gradients(retain_graph=True), np.multiply(PLAIN, 2), rtol=1e-6)
        loss = (paddle.to_tensor(A, stop_gradient=False).exp().sin().cos() * 2).sum()
        loss.backward()
        with pytest.raises(RuntimeError, match="released"):
            loss.backward()


def test_a_repeat_keeps_an_inner_gradient_that_is_asked_for():
    kept = []
    gradients(), gradients()
    gradients(lambda a, b, product: product.retain_grads() or kept.append(product) or product)
    np.testing.assert_allclose(kept[0].grad.numpy(), 6 * A * B)


@pytest.mark.parametrize("transposes", [False, True])
@pytest.mark.parametrize(("rows", "is_joined"), [(3, True), (40, False)])
def test_a_weight_that_a_loop_shares_gets_the_sum_of_its_gradients(monkeypatch, compiled, transposes, rows, is_joined):
    joined, join = [], shared_weights.joined_inputs
    monkeypatch.setattr(shared_weights, "joined_inputs", lambda *given: joined.append(join(*given)) or joined[-1])
    generator = np.random.default_rng(0)
    xs = [generator.standard_normal((rows + turn % 2, 8), "float32") for turn in range(5)]
    w, b = generator.standard_normal((8, 8), "float32"), generator.standard_normal(8, "float32")
    weight, bias = (paddle.to_tensor(each, stop_gradient=False) for each in (w, b))

    def layer(x):
        if transposes:
            return paddle.matmul(x, weight, transpose_y=True) + bias
        return paddle.nn.functional.linear(x, weight, bias)

    sum(layer(paddle.to_tensor(x)).sin().sum() for x in xs).backward()
    x = np.concatenate(xs)
    seeds = np.cos(x @ (w.T if transposes else w) + b)
    np.testing.assert_allclose(weight.grad.numpy(), seeds.T @ x if transposes else x.T @ seeds, atol=1e-4)
    np.testing.assert_allclose(bias.grad.numpy(), seeds.sum(0), atol=1e-4)
    assert {each is not None for each in joined} == {is_joined}
