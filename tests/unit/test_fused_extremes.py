"""Fused code may round two copies of one value differently, and must still find its extremes."""

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode import interop, nn
from dualmode.core.context import using
from dualmode.nn import functional as F

USES = {
    "max_pool": lambda y: F.max_pool2d(y, 3, 2, 1),
    "max": lambda y: y.max([2, 3]),
    "norm": lambda y: paddle.linalg.vector_norm(y, np.inf, 1),
    "cummax": lambda y: y.cummax(1)[0],
    "maximum": lambda y: paddle.maximum(y, y.flip(0)).tanh(),
    "equal to the maximum": lambda y: y * (y == y.max(1, keepdim=True)),
    "equal to the pooled": lambda y: y * (y == F.max_pool2d(y, 3, 1, 1)),
    "among the top": lambda y: y * (y >= y.topk(2, 1)[0][:, 1:]),
}


@pytest.mark.parametrize("use", USES)
def test_fused_gradients_are_those_of_single_ops(use):
    net = nn.Sequential(nn.Conv2D(3, 6, 3, padding=1), nn.BatchNorm2D(6), nn.ReLU())
    x = paddle.to_tensor(np.random.default_rng(0).normal(size=(5, 3, 12, 12)).astype("float32"), stop_gradient=False)
    gradients = []
    for is_fused in (False, True):
        with using(fuses_at_once=is_fused):
            gradients.append(paddle.grad(USES[use](net(x)).square().sum(), x)[0].numpy())
    np.testing.assert_allclose(*gradients, atol=1e-4 * np.abs(gradients[0]).max())


@pytest.mark.parametrize("use", USES)
def test_and_so_are_those_under_a_callers_jit(use):
    net = nn.Sequential(nn.Conv2D(3, 6, 3, padding=1), nn.BatchNorm2D(6), nn.ReLU())
    net.register_forward_post_hook(lambda layer, inputs, y: USES[use](y).square().sum())
    x = paddle.to_tensor(np.random.default_rng(0).normal(size=(5, 3, 12, 12)).astype("float32"), stop_gradient=False)
    function, state = interop.as_function(net)
    with jax.default_matmul_precision("float32"):
        got = jax.jit(jax.grad(lambda x: function(state, x, training=True)[0]))(x.numpy())
    wanted = paddle.grad(net(x), x)[0].numpy()
    np.testing.assert_allclose(got, wanted, atol=1e-4 * np.abs(wanted).max())
