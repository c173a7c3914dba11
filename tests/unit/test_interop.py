"""Layers under JAX's transformations and in Flax, and JAX and Flax inside layers."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import dualmode as paddle
from dualmode import interop, nn, static
from dualmode.errors import CaptureError, KernelFault
from dualmode.testing import assert_parity

X = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")


def network():
    return nn.Sequential(nn.Linear(3, 4, bias_attr=False), nn.BatchNorm1D(4), nn.Tanh(), nn.Linear(4, 2))


def reloaded(layer, spec):
    paddle.jit.save(layer, "model", [spec], check=False)
    return paddle.jit.load("model")


def test_jit_grad_and_vmap_of_a_loaded_model():
    net = nn.Sequential(nn.Embedding(5, 3), nn.GRU(3, 2))
    ids = np.array([[[1, 4, 1]], [[0, 2, 3]]])
    function, state = interop.as_function(reloaded(net, static.InputSpec([None, 3], "int64")))

    def loss(params, words):
        return jnp.square(function({**state, "params": params}, words)[0][0]).sum()

    gradients = jax.jit(jax.vmap(jax.grad(loss), (None, 0)))(state["params"], ids)
    net(paddle.to_tensor(ids[1]))[0].square().sum().backward()
    for key, parameter in net.named_parameters():
        np.testing.assert_allclose(gradients[key][1], parameter.grad, atol=1e-6)
    with pytest.raises(KernelFault, match="id 9"):
        function(state, np.array([[9, 0, 0]]))
    assert np.isnan(jax.jit(loss)(state["params"], np.array([[9, 0, 0]])))


def test_state_is_returned_and_draws_need_a_key():
    net = nn.Sequential(network(), nn.Dropout())
    function, state = interop.as_function(net)
    with pytest.raises(ValueError, match="key="):
        function(state, X, training=True)
    (first, updated), (second, _) = (function(state, X, training=True, key=jax.random.key(seed)) for seed in (0, 1))
    assert not np.array_equal(first, second) and not net[0][1]._mean.numpy().any()
    net(paddle.to_tensor(X))
    np.testing.assert_allclose(updated["buffers"]["0.1._mean"], net[0][1]._mean, atol=1e-6)


def test_a_layer_trains_with_optax_as_it_does_here():
    net = network()
    module = interop.to_flax(net)
    theirs, ours = nnx.Optimizer(module, optax.sgd(0.1), wrt=nnx.Param), paddle.optimizer.SGD(0.1, net.parameters())

    @nnx.jit
    def step(module, optimizer):
        optimizer.update(module, nnx.grad(lambda module: jnp.square(module(X) - 1).mean())(module))

    for _ in range(3):
        step(module, theirs)
        (net(paddle.to_tensor(X)) - 1).square().mean().backward()
        ours.step()
        ours.clear_grad()
    module.eval()
    np.testing.assert_allclose(module(X), net.eval()(paddle.to_tensor(X)), atol=1e-5)


def flax_network(rate):
    rngs = nnx.Rngs(0)
    return nnx.Sequential(
        nnx.Linear(3, 4, use_bias=False, rngs=rngs), nnx.BatchNorm(4, rngs=rngs), nnx.Dropout(rate, rngs=rngs), jnp.tanh
    )


def test_a_flax_module_is_a_sublayer_in_both_modes():
    module = flax_network(0.0)
    layer = interop.from_flax(module)
    layer(paddle.to_tensor(X)).sum().backward()
    wanted = nnx.grad(lambda module: module(X).sum())(module)
    np.testing.assert_allclose(layer.layers_0_kernel.grad, wanted["layers"][0]["kernel"][...], atol=1e-5)
    np.testing.assert_allclose(layer.layers_1_mean, module.layers[1].mean[...], atol=1e-6)
    assert_parity(lambda: nn.Sequential(interop.from_flax(flax_network(0.5)), nn.Linear(4, 1)), [[X], [X * 2]])
    with pytest.raises(CaptureError, match="Flax module is Python code"):
        reloaded(layer, static.InputSpec([None, 3]))


def test_an_op_of_ones_own_trains_and_saves():
    @interop.register_op("softsign_power")
    def softsign_power(x, *, power=2):
        return (x / (1 + jnp.abs(x))) ** power

    x = paddle.to_tensor([1.0], stop_gradient=False)
    reloaded(lambda x: softsign_power(x, power=3), static.InputSpec([None]))(x).backward()
    assert x.grad.item() == pytest.approx(3 * 0.25 * 0.25)
    elsewhere = subprocess.run([sys.executable, "-m", "dualmode", "inspect", "model"], capture_output=True, text=True)
    assert "'softsign_power'; first run the interop.register_op" in elsewhere.stderr


def test_a_depthwise_convolution_is_exported_as_a_convolution():
    exported = interop.export_stablehlo(nn.Conv2D(4, 4, 3, groups=4), [static.InputSpec([1, 4, 5, 5])], ["cuda"])
    assert "stablehlo.convolution" in exported.mlir_module() and "stablehlo.slice" not in exported.mlir_module()


def test_stablehlo_with_an_open_batch():
    net = nn.Sequential(nn.Conv1D(1, 2, 2), nn.Flatten(), nn.Linear(4, 2), nn.Softmax()).eval()
    exported = jax.export.deserialize(interop.export_stablehlo(net, [static.InputSpec([None, 1, 3])]).serialize())
    assert "stablehlo.dot_general" in exported.mlir_module()
    for rows in (X[:, None], X[:1, None]):
        np.testing.assert_allclose(exported.call(rows), net(paddle.to_tensor(rows)), atol=1e-6)
