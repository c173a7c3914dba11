"""Plain kernels are pure JAX, and each tuned form computes what its plain kernel does."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from dualmode.foundation.targets import on_devices
from dualmode.ir.lowering import NotStageable, Stage
from dualmode.ops import convolution, pooling
from dualmode.ops.registry import OPS
from dualmode.runtime.compiler import lower_function
from tests.ops.record import RECORDS
from tests.ops.test_records import captured, each_record, has_gradient, is_float

OPS["conv"].kernel_for("cpu")  # loads the tuned forms


def computed(function, *arrays):
    """On the CPU, for which most forms are written."""
    cpu = on_devices((jax.local_devices(backend="cpu")[0],))
    with jax.enable_x64(True):
        return jax.tree.map(np.asarray, lower_function(function, arrays, "test", "a test", target=cpu)()(*arrays))


def waves(like):
    """Unequal numbers in the shapes of these arrays."""
    return [np.sin(np.arange(at, at + x.size)).reshape(x.shape).astype(x.dtype) for at, x in enumerate(like, 1)]


def as_function(record):
    """The record from its float inputs to its float results, on a platform, and those inputs."""
    function = captured(record)
    arrays = [*record.inputs, *(tensor.numpy() for tensor in function.state)]
    varied = [at for at, array in enumerate(record.inputs) if is_float(array)]

    def run(platform, *floats):
        given = dict(zip(varied, floats, strict=True))
        inputs = [jnp.asarray(given.get(at, array)) for at, array in enumerate(arrays)]
        outputs = Stage(platform=platform).run(function.graph, inputs)[0]
        return [jnp.asarray(each) for each in outputs if jnp.issubdtype(each.dtype, jnp.floating)]

    return run, [arrays[at] for at in varied], function.graph


def with_gradients(function, *arrays):
    outputs, pullback = jax.vjp(function, *arrays)
    return outputs, pullback(waves(outputs))


def assert_close(got, wanted, tolerance=2e-5):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


def test_every_op_with_a_tuned_form_has_a_record_with_float_inputs():
    tried = {record.op for record in RECORDS.values() if any(map(is_float, record.inputs))}
    assert {"conv", "batch_norm", "adam"} <= {name for name, op in OPS.items() if op.tuned} <= tried


@each_record(lambda record: record.op in OPS and OPS[record.op].tuned)
def test_tuned_forms_agree_with_the_plain_kernel(record):
    run, floats, _ = as_function(record)
    platforms = {form: platform for platform, form in OPS[record.op].tuned.items()}.values()

    def results(platform, *floats):
        function = functools.partial(run, platform)
        return with_gradients(function, *floats) if has_gradient(record) else function(*floats)

    plain, *tuned = computed(lambda *floats: [results(each, *floats) for each in (None, *platforms)], *floats)
    assert_close(tuned, [plain] * len(platforms))


@pytest.mark.slow
@each_record(has_gradient)
def test_forward_mode_works_and_agrees_with_the_reverse_gradient(record):
    run, floats, graph = as_function(record)
    if any(node.op.name == "custom_gradient" for node in graph.walk()):
        pytest.skip("the user's rule gives only a reverse gradient")

    def slopes(*floats):
        outputs, tangents = jax.jvp(functools.partial(run, None), floats, tuple(map(jnp.asarray, waves(floats))))
        gradients = with_gradients(functools.partial(run, None), *floats)[1]
        return sum(map(jnp.vdot, waves(outputs), tangents)), sum(map(jnp.vdot, waves(floats), gradients))

    try:
        forward, reverse = computed(slopes, *floats)
    except NotStageable:
        assert any(node.op.on_host or node.attr_vars or node.blocks for node in graph.walk())
        return
    assert forward == pytest.approx(reverse, rel=1e-3, abs=2e-4)


@pytest.mark.parametrize("channels_last", [False, True])
def test_max_pooling_gives_a_tie_to_the_first_in_every_form_and_mode(channels_last):
    x = np.ones((1, 2, 2, 1) if channels_last else (1, 1, 2, 2), "float32")
    attrs = {"window": (2, 2), "strides": (2, 2), "padding": ((0, 0), (0, 0)), "ceil_mode": False}

    def pooled(platform):
        return lambda x: pooling.max_pool.kernel_for(platform)(x, channels_last=channels_last, **attrs).sum()

    found = computed(lambda x: [jax.grad(pooled(None))(x), jax.grad(pooled("cpu"))(x), jax.jacfwd(pooled(None))(x)], x)
    assert [each.ravel().tolist() for each in found] == [[1, 0, 0, 0]] * 3


@pytest.mark.parametrize("platform", [None, "cpu"])
def test_a_laid_out_weight_gives_the_same_convolution(platform):
    x, weight, bias = waves([np.empty(shape, "float32") for shape in ((2, 4, 5, 6), (6, 2, 3, 2), (6,))])
    attrs = {"strides": (2, 1), "padding": "SAME", "dilations": (1, 1), "groups": 2, "channels_last": False}
    laid_out, stored = convolution.laid_out_conv.kernel_for(platform), convolution.conv.kernel

    def both(x, weight):
        return laid_out(x, weight.transpose(2, 3, 1, 0), bias, **attrs), stored(x, weight, bias, **attrs)

    assert_close(*computed(both, x, weight))


@each_record(lambda record: record.op in ("conv", "max_pool", "avg_pool", "batch_norm"))
def test_plain_kernels_work_in_the_layout_that_they_are_given(record):
    run, floats, _ = as_function(record)
    with jax.enable_x64(True):
        text = str(jax.make_jaxpr(functools.partial(run, None))(*floats))
    assert not any(word in text for word in ("transpose[", "optimization_barrier", "custom_vjp"))
    assert text.count("conv_general_dilated[") == (record.op == "conv")
