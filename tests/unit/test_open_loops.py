"""Cells and decoders in a graph that does not know how many steps they take."""

import numpy as np
import onnxruntime
import pytest

import dualmode as paddle
from dualmode import nn, static
from dualmode.errors import CaptureError
from dualmode.static import InputSpec
from tests.unit.test_sequence_layers import assert_close, reloaded


class Leaky(nn.RNNCellBase):
    state_shape = (2,)

    def __init__(self):
        super().__init__()
        self.rate = self.create_parameter([1], default_initializer=nn.initializer.Constant(0.5))

    def forward(self, x, total):
        total = self.rate * total + x
        return 2 * total, total


@pytest.mark.parametrize("is_reverse", [False, True])
def test_a_cell_of_ones_own_is_saved_at_an_open_length(is_reverse):
    x, lengths = np.random.rand(2, 5, 2).astype("float32"), np.array([5, 3])
    total, wanted = np.zeros((2, 2)), np.zeros_like(x)
    for at in range(5)[:: -1 if is_reverse else 1]:
        wanted[:, at] = total + 2 * x[:, at]
        total = np.where(at < lengths[:, None], wanted[:, at] / 2, total)
    net = nn.RNN(Leaky(), is_reverse)
    specs = InputSpec([None, None, 2]), InputSpec([None], "int64")
    loaded = reloaded(lambda x, lengths: net(x, None, lengths % (x.shape[1] + 1)), *specs)
    assert_close(loaded(x, lengths), [wanted, total])


def test_a_cell_of_ones_own_has_gradients_in_a_program():
    paddle.enable_static()
    cell = Leaky()
    _, last = nn.RNN(cell)(static.data("x", [None, None, 2]))
    ((_, slope),) = static.append_backward(last.sum())
    static.Executor().run(static.default_startup_program())
    found = static.Executor().run(feed={"x": np.ones((1, 3, 2), "float32")}, fetch_list=[last, slope])
    assert_close(found, [1.75, 4.0])  # 1 + r + r * r, and twice its slope


def test_a_cell_that_counts_in_python_is_refused_at_an_open_length():
    class Counting(Leaky):
        turns = 0

        def forward(self, x, total):
            self.turns += 1
            return x * self.turns, total

    with pytest.raises(CaptureError, match="turns"):
        reloaded(nn.RNN(Counting()), InputSpec([None, None, 2]))


class Countdown(nn.decode.Decoder):
    def initialize(self, inits):
        return inits, paddle.zeros_like(inits), inits < 0

    def step(self, time, inputs, states):
        return inputs * 10 + time.astype("float32"), states + inputs, inputs - 1, inputs <= 1


def test_a_saved_decoder_runs_until_all_have_finished():
    def decode(starts):
        return nn.dynamic_decode(Countdown(), starts, return_length=True)

    loaded = reloaded(decode, InputSpec([None]))
    assert_close(
        loaded(np.float32([3, 1])), [np.array([[30, 21, 12], [10, 1, -8]]), np.array([6, 0]), np.array([2, 0])]
    )
    assert loaded(np.float32([1]))[0].shape == [1, 1]
    paddle.onnx.export(decode, "decode", [InputSpec([None])])
    starts = np.float32([2, 7, 4])
    session = onnxruntime.InferenceSession("decode.onnx")
    assert_close(session.run(None, {"starts": starts}), decode(paddle.to_tensor(starts)))
