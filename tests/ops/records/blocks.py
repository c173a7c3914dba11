"""Ops that own blocks, and the gradient op."""

import numpy as np

import dualmode as paddle
from dualmode.core.context import using
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.function import FunctionFrame
from dualmode.core.tensor_list import TensorList
from dualmode.ir import blocks
from dualmode.ir.gradient import grad
from tests.ops.record import floats, record


def block(function, *like):
    frame = FunctionFrame()
    arguments = [frame.argument(each._value.aval, f"x{at}") for at, each in enumerate(like)]
    with using(mode=frame, grad_enabled=True):
        return frame.finish(function(*arguments)).graph


def branch(x):
    return apply(
        blocks.cond, x.sum() > 0, x, if_true=block(lambda x: [x.exp()], x), if_false=block(lambda x: [x * x], x)
    )


def uneven_branch(x):
    return apply(blocks.cond, x.sum() > 0, x, if_true=block(lambda x: [x[:1]], x), if_false=block(lambda x: [x * 2], x))


def grow(x, factor):
    body = block(lambda x, factor: [(x * factor).mean() < 7, x * factor], x, factor)
    return apply_many(blocks.while_loop, x.mean() < 7, x, factor, body=body)


def grow_in_numpy(x, factor):
    while x.mean() < 7:
        x = x * factor
    return x


record(
    "run_program",
    lambda x: apply(blocks.run_program, x, program=block(lambda x: [x.sin() * x], x)),
    lambda x: np.sin(x) * x,
    floats(3),
)
record("cond:true", branch, np.exp, floats(3, low=0.1))
record("cond:false", branch, np.square, floats(3, high=-0.1))
record("cond:unequal_shapes", uneven_branch, lambda x: x[:1], floats(3, low=0.1))
record("while", grow, grow_in_numpy, floats(3, low=0.5), floats(3, low=1.5, high=2))
record(
    "grad",
    lambda x, seed: apply(grad, x, seed, op="sin", attrs=(), wrt=(0,), outs=(0,)),
    lambda x, seed: np.cos(x) * seed,
    floats(3),
    floats(3),
)


class Cube(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, seed):
        (x,) = ctx.saved_tensor()
        return 3 * x * x * seed


record("custom_gradient", Cube.apply, lambda x: x**3, floats(2, 3))
record("print", lambda x: paddle.static.Print(x, message="seen"), lambda x: x, floats(2, 3))


def listed(*items):
    array = TensorList(items[0]._value.aval.dtype)
    array.extend(items)
    return array


record(
    "list_item",
    lambda x, y: listed(x, y)[-1],
    lambda x, y: y,
    floats(2, 3),
    floats(4, 3),
    rejects=[(IndexError, "out of range", lambda x, y: listed(x, y)[2])],
)
record(
    "list_joined",
    lambda x, y: paddle.concat(listed(x, y), 1),
    lambda x, y: np.hstack([x, y]),
    floats(2, 3),
    floats(2, 1),
    rejects=[(ValueError, "list_joined", lambda x, y: paddle.stack(listed(x, y)))],
)
record("list_load", lambda x: paddle.stack(listed(x, -x), 1), lambda x: np.stack([x, -x], 1), floats(2, 3))
record("list_store", lambda x: listed(x, x * 2, x * 3)[1], lambda x: x * 2, floats(40, 3))
record("list_reserve", lambda x: paddle.tensor.array_write(-x, 0, listed(x, x))[0], np.negative, floats(2, 3))
