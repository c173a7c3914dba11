"""Give an example the same random inputs and initial weights on both sides, and let every other draw vary."""

import functools
import math
import random
import sys
import zlib

import numpy as np

#: A function of Paddle -> what replaces its result, from a generator, a shape and the call's arguments.
LAWS = {
    "rand": lambda rng, size, /, *args, **kwargs: rng.random(size, np.float32),
    "randn": lambda rng, size, /, *args, **kwargs: rng.standard_normal(size, np.float32),
    "standard_normal": lambda rng, size, /, *args, **kwargs: rng.standard_normal(size, np.float32),
    "normal": lambda rng, size, /, mean=0.0, std=1.0, *args, **kwargs: rng.normal(
        np.asarray(mean), np.asarray(std), size
    ),
    "uniform": lambda rng, size, /, shape, dtype=None, min=-1.0, max=1.0, *args, **kwargs: rng.uniform(min, max, size),
    "randint": lambda rng, size, /, low=0, high=None, *args, **kwargs: rng.integers(low, high, size),
    "randperm": lambda rng, size, /, *args, **kwargs: rng.permutation(size[0]),
    "empty": lambda rng, size, /, *args, **kwargs: np.zeros(size),
    "empty_like": lambda rng, size, /, *args, **kwargs: np.zeros(size),
}
NUMPY_DRAWS = ["rand", "randn", "random", "random_sample", "randint", "uniform", "normal", "choice", "permutation"]


def _for_the_example(owner, name, replacement):
    """Replace a function for calls from the example alone. A library's own draws stay as they are."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def choose(*args, **kwargs):
        is_example = sys._getframe(1).f_globals.get("__name__") == "example"
        return (replacement if is_example else original)(*args, **kwargs)

    setattr(owner, name, choose)


def _fix_inputs(paddle, subject):
    rng, legacy = np.random.default_rng(0), np.random.RandomState(0)

    def redraw(original, law, *args, **kwargs):
        if not paddle.in_dynamic_mode():
            return original(*args, **kwargs)
        state = paddle.get_rng_state()
        real = original(*args, **kwargs)  # which checks the arguments, and gives the shape and dtype
        paddle.set_rng_state(state)  # a draw that is replaced does not count
        fixed = paddle.to_tensor(np.asarray(law(rng, tuple(real.shape), *args, **kwargs))).astype(real.dtype)
        fixed.stop_gradient = real.stop_gradient
        return fixed

    for name, law in LAWS.items():
        if name != subject or name.startswith("empty"):
            _for_the_example(paddle, name, functools.partial(redraw, getattr(paddle, name), law))
    for name in NUMPY_DRAWS:
        _for_the_example(np.random, name, getattr(legacy, name))


def _fix_weights(paddle):
    made = []

    def create(original, *args, **kwargs):
        if not paddle.in_dynamic_mode():
            return original(*args, **kwargs)
        state, parameter = paddle.get_rng_state(), original(*args, **kwargs)
        next_draw = float(paddle.rand([]))
        paddle.set_rng_state(state)
        if next_draw != float(paddle.rand([])):  # so the initializer drew
            values = parameter.numpy()
            # By shape and turn, since the sides may make a layer's parameters in different orders.
            rng = np.random.default_rng([zlib.crc32(repr(values.shape).encode()), made.count(values.shape)])
            made.append(values.shape)
            fan = math.prod(values.shape[:1] if values.ndim < 3 else values.shape[1:])
            drawn = (rng.random(values.shape, np.float32) - 0.5) * math.sqrt(12 / fan)
            parameter.set_value(drawn.astype(values.dtype))
        paddle.set_rng_state(state)
        return parameter

    original = paddle.nn.Layer.create_parameter
    paddle.nn.Layer.create_parameter = lambda *args, **kwargs: create(original, *args, **kwargs)
    paddle.create_parameter = functools.partial(create, paddle.create_parameter)


def arrange(paddle, example, turn):
    """Results that change with `turn` rest on draws that the sides cannot share."""
    seed = paddle.seed
    _for_the_example(paddle, "seed", lambda number: seed(number + turn))
    _for_the_example(np.random, "seed", lambda number: None)
    restart(seed, turn)
    _fix_inputs(paddle, example["name"].partition("-")[0])
    _fix_weights(paddle)


def restart(seed, turn):
    for each in (seed, random.seed, np.random.seed):
        each(turn + 1)


def has_drawn(paddle, turn):
    """Whether any generator has moved since `arrange`."""
    paddle.disable_static()

    def position():
        return float(paddle.rand([])), random.random(), np.random.random()

    now = position()
    restart(paddle.seed, turn)
    return now != position()
