"""The keywords that Paddle took over from PyTorch."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.special

import dualmode as paddle
from dualmode import nn
from dualmode.nn import functional as F

X = np.arange(24, dtype="float32").reshape(2, 3, 4) / 7


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: paddle.sum(input=x, dim=1), X.sum(1)),
        (lambda x: x.sum(1, True), X.sum(1, keepdims=True)),
        (lambda x: x.mean(dim=-1, keepdim=True), X.mean(-1, keepdims=True)),
        (lambda x: paddle.subtract(other=x * 2, input=x), -X),
        (lambda x: paddle.cat(tensors=[x, x], dim=1), np.concatenate([X, X], 1)),
        (lambda x: x.flatten(start_dim=1, end_dim=2), X.reshape(2, 12)),
        (lambda x: paddle.linalg.norm(x, ord=1, dim=2), X.sum(2)),
        (lambda x: paddle.searchsorted(x[0, 0], input=x[0, 0, 2:]), [2, 3]),
        (lambda x: F.softmax(x, dim=1), scipy.special.softmax(X, 1)),
        (paddle.softmax, scipy.special.softmax(X, 0)),
        (lambda x: x[0].softmax(), scipy.special.softmax(X[0], 1)),
        (lambda x: nn.LayerNorm(4, eps=9)(x), (X - X.mean(2, keepdims=True)) / (X.var(2, keepdims=True) + 9) ** 0.5),
    ],
)
def test_a_newer_spelling(call, expected):
    np.testing.assert_allclose(call(paddle.to_tensor(X)), expected, atol=1e-6)


def test_a_spelling_that_would_mislead_is_refused():
    x = paddle.to_tensor(X)
    with pytest.raises(TypeError, match="dim"):
        x.max(dim=1)
    with pytest.raises(TypeError, match="two names"):
        x.sum(dim=1, axis=0)


def test_out_receives_the_result_and_its_history():
    x, out = paddle.full([2], 3.0, requires_grad=True, device="cpu"), paddle.empty([0])
    assert paddle.multiply(x, x, out=out) is out
    out.sum().backward()
    assert (out.tolist(), x.grad.tolist()) == ([9, 9], [6, 6])
    pair = paddle.empty([1]), paddle.empty([1], "int64")
    paddle.topk(paddle.to_tensor([1.0, 5.0]), 1, out=pair)
    assert [each.item() for each in pair] == [5, 1]
    rows = paddle.zeros([2, 2])
    paddle.ones([2], out=rows[1])
    assert rows.tolist() == [[0, 0], [1, 1]]


def test_wrapped_functions_show_their_signature_and_can_be_pickled():
    assert {"shape", "out", "device", "requires_grad"} <= inspect.signature(paddle.zeros).parameters.keys()
    assert pickle.loads(pickle.dumps([F.relu, paddle.tanh])) == [F.relu, paddle.tanh]


def test_detach_in_place_and_recompute():
    from dualmode.distributed.fleet.utils import recompute

    x = paddle.ones([1], requires_grad=True)
    (recompute(paddle.multiply, x * 2, (x * 3).detach_(), use_reentrant=False)).backward()
    assert x.grad.item() == 6


@pytest.mark.parametrize(("name", "wanted"), [("equal_", [True, False]), ("less_than_", [False, True])])
def test_a_comparison_in_place_leaves_booleans(name, wanted):
    x = paddle.to_tensor([1.0, 2.0])
    assert getattr(x, name)(paddle.to_tensor([1.0, 3.0])) is x and (x.dtype, x.tolist()) == (paddle.bool, wanted)
