import numpy as np

import dualmode as paddle
from dualmode.core.dispatch import apply
from dualmode.errors import KernelFault, ShapeError
from dualmode.ops import framework_ops
from tests.ops.record import floats, record


def write_through_a_view(x, value):
    y = x.clone()
    y[1][2:] = value
    return y


def write_in_numpy(x, value):
    x[1, 2:] = value
    return x


def expect_positive(x):
    return apply(framework_ops.expect, x > 0, message="must be positive")


def expect_pairs(x):
    return apply(framework_ops.expect_shape, x, shape=(None, 2), message="must be pairs")


record("constant", lambda x: x + paddle.to_tensor([1.0, 2.0]), lambda x: x + np.float32([1, 2]), floats(2))
record("shape", paddle.shape, lambda x: np.array(x.shape), floats(2, 3), grad=False)
record("size", lambda x: apply(framework_ops.size, x, axis=1), lambda x: np.array(3), floats(2, 3), grad=False)
record("assign", paddle.clone, np.copy, floats(2))
record("stop_gradient", lambda x: x * x.exp().detach(), lambda x: x * np.exp(x), floats(2), grad=False)
record(
    "replace_value",
    lambda x, y: apply(framework_ops.replace_value, x, y),
    lambda x, y: y,
    floats(2),
    floats(2),
    grad=False,
)
record("cast", lambda x: x.astype("float64"), lambda x: x.astype("float64"), floats(3))
record(
    "cast:truncates", lambda x: x.astype("int32"), lambda x: x.astype("int32"), floats(6, low=-5, high=5), grad=False
)
record("fill_like", lambda x: paddle.full_like(x, 2.5), lambda x: np.full_like(x, 2.5), floats(2, 3), grad=False)
record(
    "positions",
    lambda x: apply(framework_ops.positions, x),
    lambda x: np.arange(6).reshape(2, 3),
    floats(2, 3),
    grad=False,
)
record("put_positions", write_through_a_view, write_in_numpy, floats(3, 4), floats(2))
record(
    "expect",
    expect_positive,
    lambda x: np.True_,
    np.array([1, 2]),
    rejects=[(KernelFault, "must be positive", lambda x: expect_positive(-x))],
)
record(
    "expect_shape",
    expect_pairs,
    lambda x: np.True_,
    np.zeros((3, 2), "int64"),
    rejects=[(ShapeError, "must be pairs", lambda x: expect_pairs(x.flatten()))],
)
record(
    "dense_rows",
    lambda values, rows: apply(framework_ops.dense_rows, rows, values, height=3),
    lambda values, rows: np.eye(3, dtype=values.dtype)[rows].T @ values,
    floats(3, 2),
    np.array([2, 0, 2]),
)
record(
    "join_rows",
    lambda x, y: apply(framework_ops.join_rows, x, y),
    lambda *xs: np.concatenate(xs),
    floats(2, 2),
    floats(1, 2),
)
