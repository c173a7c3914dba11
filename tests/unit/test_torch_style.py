import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import dualmode as paddle
from dualmode import compat

ROWS = np.array([[3, 1, 3, 2], [0, 5, 4, 7]], "float32")


def test_reductions_give_values_and_positions():
    x = paddle.to_tensor(ROWS, stop_gradient=False)
    expected = {
        "max": ([3, 7], [0, 3]),
        "min": ([1, 0], [1, 0]),
        "median": ([2, 4], [3, 2]),
        "nanmedian": ([2, 4], [3, 2]),
    }
    for name, pair in expected.items():
        found = getattr(compat, name)(x, dim=1)
        assert (found.values.tolist(), found.indices.tolist()) == pair
    compat.max(x, 1, True).values.sum().backward()
    assert x.grad.tolist() == [[1, 0, 0, 0], [0, 0, 0, 1]]
    assert (compat.max(x).item(), compat.min(x[0], x[1]).tolist()) == (7, [0, 1, 3, 2])
    compat.sort(x.detach(), out=(out := (paddle.zeros([2, 4]), paddle.zeros([2, 4], "int64"))))
    assert [each.tolist() for each in out] == [np.sort(ROWS).tolist(), np.argsort(ROWS, stable=True).tolist()]


def test_the_other_functions():
    x = paddle.to_tensor(ROWS)
    assert [each.tolist() for each in compat.split(x[0], 3)] == [[3, 1, 3], [2]]
    assert [each.tolist() for each in compat.unique(x[0], True, False, True)] == [[1, 2, 3], [1, 1, 2]]
    assert_allclose([each.item() for each in compat.slogdet(x[:, 1:3])], np.linalg.slogdet(ROWS[:, 1:3]), rtol=1e-6)
    assert (compat.equal(x, x.astype("int32")), compat.equal(x, x[0])) == (True, False)
    number, drawn = compat.seed(), paddle.rand([]).item()
    paddle.seed(number)
    assert paddle.rand([]).item() == drawn


def test_layers_take_pytorchs_layouts():
    x, layer = paddle.to_tensor(ROWS), compat.nn.Linear(4, 3)
    assert_allclose(layer(x), ROWS @ layer.weight.numpy().T + layer.bias.numpy(), atol=1e-5)
    assert_allclose(compat.nn.functional.pad(x, [1, 0, 0, 2]), np.pad(ROWS, [(0, 2), (1, 0)]))
    assert_allclose(compat.nn.Softmax()(x[None].tile([2, 1, 1])), 0.5)
    assert compat.nn.AvgPool1d(2, padding=1)(x[None, :1]).tolist() == [[[1.5, 2, 1]]]
    assert compat.nn.AvgPool2d(2, divisor_override=1)(x[None, None]).tolist() == [[[[9, 16]]]]
    assert compat.nn.Unfold([1, 2], stride=[1, 2])(x[None, None]).tolist() == [[[3, 3, 0, 4], [1, 2, 5, 7]]]
    heads = np.stack([ROWS, -ROWS / 3])[None]
    attended = compat.nn.functional.scaled_dot_product_attention(*[paddle.to_tensor(heads)] * 3, scale=0.1)
    assert_allclose(attended, softmax(0.1 * heads @ heads.swapaxes(2, 3), -1) @ heads, atol=1e-5)


def test_attention_agrees_with_numpy():
    layer = compat.nn.MultiheadAttention(4, 2, add_zero_attn=True)
    x = np.random.default_rng(0).standard_normal((3, 2, 4), "float32")
    padding = np.array([[False, False, False], [False, True, False]])
    result, weights = layer(*[paddle.to_tensor(x)] * 3, paddle.to_tensor(padding), is_causal=True)
    q, k, v = (x @ layer.in_proj_weight.numpy().T).reshape(3, 2, 3, 2, 2).transpose(2, 1, 3, 0, 4)
    scores = np.where(
        np.triu(np.ones((3, 3), bool), 1) | padding[:, None, None], -np.inf, q @ k.swapaxes(2, 3) / 2**0.5
    )
    shares = softmax(np.pad(scores, [(0, 0)] * 3 + [(0, 1)]), -1)
    joined = (shares[..., :3] @ v).transpose(2, 0, 1, 3).reshape(3, 2, 4)
    assert_allclose(weights, shares.mean(1), atol=1e-5)
    assert_allclose(result, joined @ layer.out_proj.weight.numpy().T + layer.out_proj.bias.numpy(), atol=1e-5)


def test_making_and_resizing_tensors():
    assert not paddle.tensor([1.0], requires_grad=True).stop_gradient
    assert not paddle.asarray([1.0], requires_grad=True).stop_gradient
    assert (paddle.range(3, 9, 2).tolist(), paddle.range(2.9).tolist()) == ([3, 5, 7, 9], [0, 1, 2])
    size = paddle.Size([2, 3, 4])
    assert (size == (2, 3, 4), size[1:].numel(), paddle.ones(size).shape) == (True, 12, [2, 3, 4])
    x = paddle.to_tensor([1, 2, 3])
    assert [each.tolist() for each in x.split_with_sizes([1, 2])] == [[1], [2, 3]]
    assert (x.resize_([2, 2]).tolist(), x.resize_([1]).tolist()) == ([[1, 2], [3, 0]], [1])
    assert set(paddle.zeros([99]).random_(2, 5).tolist()) == {2, 3, 4}
    assert paddle.assign(x, paddle.tensor.create_tensor("int64")).tolist() == [1]
    with pytest.raises(ValueError, match="always copies"):
        paddle.asarray([1], copy=False)
