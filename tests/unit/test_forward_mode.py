"""Function transforms, against derivatives worked out by hand."""

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn
from dualmode.incubate.autograd import Hessian, Jacobian, jvp, vjp
from dualmode.interop import as_function

A, V = np.array([[1.0, 2.0], [3.0, -1.0]], "float32"), np.array([[0.5, 0.0], [1.0, 2.0]], "float32")


def test_products_with_a_jacobian():
    a, v = paddle.to_tensor(A), paddle.to_tensor(V)
    value, slope = jvp(lambda x: x @ x, a, v)
    np.testing.assert_allclose([value, slope], [A @ A, A @ V + V @ A])
    np.testing.assert_allclose(vjp(lambda x: x @ x, a, v)[1], V @ A.T + A.T @ V)
    assert [each.tolist() for each in vjp(lambda x, y, unused: x * y.exp().log(), [a, a * 0, a])[1]] == [
        each.tolist() for each in (0 * A, A, 0 * A)
    ]
    assert [each.tolist() for each in jvp(lambda x, y: (x * y, x.sum()), [a, a])[1]] == [(2 * A).tolist(), 4]
    assert a.stop_gradient


def test_jacobians_and_hessians_of_functions():
    a = paddle.to_tensor(A)
    np.testing.assert_allclose(Jacobian(lambda x, y: x * y, [a[0], a[1]])[:], np.hstack([np.diag(A[1]), np.diag(A[0])]))
    hessian = Hessian(lambda x: (x**3).sum(1), a, is_batched=True)
    assert hessian.shape == [2, 2, 2] and hessian[1].tolist() == np.diag(6 * A[1]).tolist()
    with pytest.raises(ValueError, match="one number"):
        Hessian(lambda x: x, a)


def test_a_layer_under_each_of_jaxs_transforms():
    net = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    function, state = as_function(net)
    weight, y = net[0].weight.numpy(), net(paddle.to_tensor(A)).numpy()

    def forward(x):
        return function(state, x)[0]

    np.testing.assert_allclose(jax.jit(lambda x: jax.jvp(forward, [x], [V]))(A)[1], V @ weight * (1 - y * y), atol=1e-6)
    np.testing.assert_allclose(jax.vmap(forward)(A[:, None])[:, 0], y, atol=1e-6)
    gradient = jax.grad(lambda x: jax.checkpoint(forward)(x).sum())(A)
    np.testing.assert_allclose(gradient, (1 - y * y) @ weight.T, atol=1e-6)
    curvature = np.einsum("j,aj,bj", -2 * y[0] * (1 - y[0] ** 2), weight, weight)
    np.testing.assert_allclose(jax.hessian(lambda row: forward(row[None]).sum())(A[0]), curvature, atol=1e-5)
