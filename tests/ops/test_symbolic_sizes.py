"""One trace serves many shapes: given symbolic sizes, a kernel raises or computes what it does for concrete ones."""

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import InconclusiveDimensionOperation

import dualmode as paddle
from dualmode.foundation import sizes
from dualmode.ops.registry import OPS
from tests.ops.test_forms import assert_close, computed, waves
from tests.ops.test_records import captured, each_record

UNPADDED, PADDED = ((0, 0), (0, 0)), ((1, 1), (1, 1))
POOL = {"window": (3, 3), "strides": (2, 2), "padding": PADDED, "ceil_mode": False, "channels_last": False}
CONV = {"strides": (2, 1), "padding": PADDED, "dilations": (1, 1), "groups": 1, "channels_last": False}
RESIZE = {"sizes": None, "scales": None, "align_corners": False, "half_pixel": True, "channels_last": False}
FILTERS, CHANNELS, RANDOM_STATE = np.arange(9, dtype="float32").reshape(1, 1, 3, 3), np.ones(1, "float32"), [7, 3]


def calling(name, *others, **attrs):
    return lambda x: OPS[name].kernel(x, *map(jnp.asarray, others), **attrs)


def symbolic(text):
    shape = jax.export.symbolic_shape(text, constraints=[f"{name} >= 2" for name in "nhw" if name in text])
    return jax.ShapeDtypeStruct(shape, "float32")


def traced(function, text):
    with jax.enable_x64(True):
        return jax.eval_shape(function, symbolic(text))


TRACEABLE = {
    "dropout": calling("dropout", RANDOM_STATE, p=0.4, axes=None, upscale=True, training=True),
    "conv": calling("conv", FILTERS, **CONV),
    "max pool": calling("max_pool", **POOL),
    "average pool": calling("avg_pool", **POOL | {"ceil_mode": True}, exclusive=True),
    "adaptive average pool": calling("adaptive_avg_pool", sizes=(3, None), channels_last=False),
    "adaptive max pool": calling("adaptive_max_pool", sizes=(2, 3)),
    "nearest by a scale": calling("resize", **RESIZE | {"scales": (3.0, 2.0)}, mode="nearest"),
    "cubic to a size": calling("resize", **RESIZE | {"sizes": (5, 3), "align_corners": True}, mode="cubic"),
    "linear to a symbolic size": lambda x: calling("resize", **RESIZE | {"sizes": x.shape[:1:-1]}, mode="linear")(x),
    "batch norm": calling("batch_norm", *[CHANNELS] * 4, training=True, momentum=0.9, epsilon=0.1, channels_last=False),
    "gather": calling("gather", [-1, 0, 1], axis=2),
    "subscript": calling("subscript", index=(-2, "...", None, (1, None, 2), 1)),
    "reshape": calling("reshape", shape=(0, -1)),
    "pad": calling("pad", np.float32(0), amounts=(*UNPADDED, *PADDED), mode="reflect"),
}


@pytest.mark.parametrize("function", TRACEABLE.values(), ids=TRACEABLE)
def test_one_trace_gives_the_results_of_every_shape(function):
    with jax.enable_x64(True):
        exported = jax.export.export(jax.jit(function))(symbolic("n, 1, h, w"))
    inputs = waves([np.empty(shape, "float32") for shape in ((2, 1, 2, 2), (3, 1, 7, 4))])
    assert_close(*computed(lambda *xs: ([*map(exported.call, xs)], [*map(function, xs)]), *inputs))


def test_resizing_to_the_same_size_keeps_an_infinity_to_itself():
    x = np.array([[[[np.inf, 1], [2, 3]]]], "float32")
    with jax.enable_x64(True):
        exported = jax.export.export(jax.jit(TRACEABLE["linear to a symbolic size"]))(symbolic("1, 1, h, w"))
    np.testing.assert_array_equal(computed(lambda x: exported.call(x), x), x)


#: Each takes another path, or is refused, at some of the sizes.
DEPENDS_ON_THE_SIZE = {
    "a window that may not fit": (calling("conv", FILTERS, **CONV | {"padding": UNPADDED}), "n, 1, h, w"),
    "a pool that may be short": (calling("max_pool", **POOL | {"padding": UNPADDED}), "n, 1, h, w"),
    "a position from the start": (calling("subscript", index=(None, 2)), "n, 9"),
    "a position from the end": (calling("subscript", index=("...", -3)), "9, n"),
    "a position beyond a fixed axis": (calling("subscript", index=(0, 9)), "n, 9"),
    "a position to write": (calling("put_subscript", np.float32(0), index=(2,)), "n, 9"),
    "the first axis of size 3": (lambda x: OPS["cross"].kernel(x, x, axis=None), "n, 3"),
    "vectors or a matrix": (calling("solve", np.ones((3, 3), "float32")), "n, 3, 3"),
    "equal shapes": (lambda x: OPS["equal_all"].kernel(x, x.T), "h, w"),
    "growing a fixed axis": (lambda x: calling("expand", shape=x.shape[:1] * 2)(x), "n, 3"),
    "equal pieces": (calling("split", sections=2, axis=0), "n"),
    "a fixed total": (calling("reshape", shape=(2, 4)), "n"),
    "whole rows": (calling("reshape", shape=(-1, 2)), "n"),
    "a scale with a fraction": (calling("resize", **RESIZE | {"scales": (1.5, 1.5)}, mode="nearest"), "n, 1, h, w"),
}


@pytest.mark.parametrize(("function", "shape"), DEPENDS_ON_THE_SIZE.values(), ids=DEPENDS_ON_THE_SIZE)
def test_a_kernel_does_not_guess(function, shape):
    with pytest.raises((InconclusiveDimensionOperation, ValueError, TypeError, IndexError)):
        traced(function, shape)


def test_assumptions_are_listed_for_the_caller_to_check():
    with sizes.assuming() as assumed:
        result = traced(calling("subscript", index=(4,)), "n, 9")
    assert (result.shape, list(map(str, assumed))) == ((9,), ["n - 5"])


def primitives(jaxpr):
    inner = [name for each in jax.extend.core.subjaxprs(jaxpr) for name in primitives(each)]
    return {*inner, *(equation.primitive.name for equation in jaxpr.eqns)}


@each_record(lambda record: record.op in OPS and OPS[record.op].is_elementwise)
def test_an_elementwise_op_does_to_an_array_what_it_does_to_one_element(record):
    node = next(node for node in captured(record).graph.walk() if node.op.name == record.op)

    def kernel_and_check(*inputs):
        fault = node.op.check and node.op.check(*inputs, **dict(node.attrs))
        return node.op.kernel(*inputs, **dict(node.attrs)), fault and fault[:2]

    def used_at(shapes):
        inputs = [jax.ShapeDtypeStruct(shape, x.aval.dtype) for shape, x in zip(shapes, node.inputs, strict=False)]
        with jax.enable_x64(True):
            jaxpr = jax.make_jaxpr(kernel_and_check)(*inputs)
        assert jaxpr.out_avals[0].shape == np.broadcast_shapes(*(each.shape for each in inputs))
        return primitives(jaxpr.jaxpr) - {"broadcast_in_dim", "convert_element_type", "jit"}

    used = used_at([()] * 3)
    assert used == used_at([(2, 1), (3,), ()])
    assert not any(name.startswith(("reduce_", "while", "scan", "cond", "iota")) for name in used)


def test_the_interpreter_leaves_a_shared_trace_where_its_assumptions_end():
    for size in (9, 8, 7, 4, 2):
        x = np.arange(size * size, dtype="float32").reshape(1, 1, size, size)
        ends = [min(start + 3, size) - 1 for start in range(0, max(size - 2, 1), 2)]
        pooled = paddle.nn.functional.max_pool2d(paddle.to_tensor(x), 3, 2)
        np.testing.assert_array_equal(pooled.numpy()[0, 0], x[0, 0][np.ix_(ends, ends)])
    with pytest.raises(ValueError, match="larger than the padded input"):
        for size in (9, 8, 7, 2):
            paddle.nn.functional.conv2d(paddle.ones([1, 1, size, size]), paddle.to_tensor(FILTERS))
