"""Python functions and Flax modules inside a model, and a model inside JAX."""

import dataclasses
import gc
import os
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import dualmode as paddle
from dualmode import interop, nn
from dualmode.errors import CaptureError
from dualmode.ops.registry import OPS


def test_no_saver_writes_a_model_with_py_func():
    class Squared(nn.Layer):
        def forward(self, x):
            return paddle.fluid.layers.py_func(np.square, x, paddle.zeros([2]))

    with pytest.raises(CaptureError, match="no other process"):
        paddle.jit.save(Squared(), "model", [paddle.static.InputSpec([2])])
    with pytest.raises(CaptureError, match="no other process"):
        paddle.jit.TracedLayer.trace(Squared(), [paddle.ones([2])])[1].save_inference_model("model")
    assert not os.listdir()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Batch:
    values: object


class Doubling(nn.Layer):
    def forward(self, given):
        return Batch({"twice": 2 * given.values}) if isinstance(given, Batch) else 2 * given


def test_as_function_takes_and_returns_dataclasses():
    function, state = interop.as_function(Doubling())
    for call in (function, jax.jit(function)):
        assert call(state, Batch(jnp.arange(2.0)))[0].values["twice"].tolist() == [0, 2]


def test_as_function_reads_each_tensor_that_it_is_given():
    function, state = interop.as_function(Doubling())
    long, other = paddle.zeros([2000]), paddle.zeros([2000])
    other[1000] = 1  # they print alike
    assert [float(function(state, each)[0].sum()) for each in (long, other)] == [0, 2]


def test_from_flax_keeps_nothing_of_a_layer_that_is_gone():
    def use():
        module = nnx.Linear(2, 2, rngs=nnx.Rngs(0))
        module.kernel = nnx.Param(weight := jnp.ones((2, 2)))
        assert interop.from_flax(module)(paddle.ones([1, 2])).tolist() == [[2, 2]]
        return weakref.ref(weight)

    use()
    count, kernel = len(OPS), use()
    gc.collect()
    assert len(OPS) == count and kernel() is None


@pytest.mark.parametrize("mode", ["eager", "to_static", "program"])
def test_a_flax_module_updates_its_statistics(mode):
    rows, wanted = np.float32([[1, 2], [3, 6]]), [1.5, 3]
    module = nnx.BatchNorm(2, momentum=0.5, rngs=nnx.Rngs(0))
    if mode == "program":
        paddle.enable_static()
        layer = interop.from_flax(module)
        out, executor = layer(paddle.static.data("x", [2, 2])), paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        for _ in range(2):
            executor.run(feed={"x": rows}, fetch_list=[out])
        assert np.array(layer.mean.get_value()).tolist() == wanted
        return
    layer = interop.from_flax(module)
    call = paddle.jit.to_static(layer) if mode == "to_static" else layer
    for _ in range(2):
        call(paddle.to_tensor(rows)).sum().backward()
    assert layer.mean.tolist() == wanted and layer.mean.stop_gradient
