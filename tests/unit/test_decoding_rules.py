"""The two `dynamic_decode` functions share their code, and keep their own rules for the step that ends a sequence."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid, nn


class Countdown(fluid.layers.Decoder):
    """Each state falls by one a step, and its sequence ends at zero."""

    def __init__(self, tracks_own_finished=False):
        self.tracks = tracks_own_finished

    @property
    def tracks_own_finished(self):
        return self.tracks

    def initialize(self, inits):
        return inits, [inits], inits <= 0

    def step(self, time, inputs, states):
        left = states[0] - 1
        return left, [left], inputs, left <= 0


def evaluated(build, is_static):
    if not is_static:
        return [each.tolist() for each in build()]
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            return [each.tolist() for each in paddle.static.Executor().run(fetch_list=build())]
    finally:
        paddle.disable_static()


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize(
    ("decode", "tracks", "options", "expected"),
    [
        (nn.dynamic_decode, False, {}, [[[2, 1, 0], [0, -1, -2]], [0, -2], [2, 0]]),
        (fluid.layers.dynamic_decode, False, {}, [[[2, 1, 0], [0, -1, -2]], [0, -2], [3, 1]]),
        (nn.dynamic_decode, False, {"impute_finished": True}, [[[2, 1, 0], [0, 0, 0]], [1, 1], [2, 0]]),
        (fluid.layers.dynamic_decode, False, {"impute_finished": True}, [[[2, 1, 0], [0, -1, -1]], [0, 0], [3, 1]]),
        (nn.dynamic_decode, True, {"max_step_num": 1}, [[[2, 1], [0, -1]], [1, -1], [0, 0]]),
        (fluid.layers.dynamic_decode, True, {"max_step_num": 1}, [[[2, 1], [0, -1]], [1, -1], [2, 1]]),
    ],
)
def test_only_fluid_counts_the_step_that_ends_a_sequence(decode, tracks, options, expected, is_static):
    def build():
        outputs, states, lengths = decode(
            Countdown(tracks), paddle.assign(np.int64([3, 1])), return_length=True, **options
        )
        return [outputs, *states, lengths]

    assert evaluated(build, is_static) == expected


@pytest.mark.parametrize("is_static", [False, True])
def test_a_fluid_decoder_may_overwrite_its_output_and_nest_its_states_anew(is_static):
    class Counting(Countdown):
        def initialize(self, inits):
            self.count = paddle.zeros([1, 1], "int64")
            return super().initialize(inits)

        def step(self, time, inputs, states):
            _, states, inputs, finished = super().step(time, inputs, states)
            return fluid.layers.increment(self.count), tuple(states), inputs, finished

    def build():
        outputs, states = fluid.layers.dynamic_decode(Counting(), paddle.assign(np.int64([3])))
        assert isinstance(states, list)
        return [outputs.flatten()]

    assert evaluated(build, is_static) == [[1, 2, 3]]
