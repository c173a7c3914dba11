"""A DynamicRNN's step sees only the sequences that have not ended. The numbers are Paddle 1.8.5's."""

import numpy as np
import pytest

from dualmode import fluid
from dualmode.fluid import layers as L
from dualmode.fluid.layers import recurrent_blocks

ROWS = np.array([[5, 1], [-1, 2], [-2, -3], [9, 4], [3, -6], [7, 0.5]], "float32")
SAMPLED = [0, 3, 4, 7, 9, 11]


def attention(rnn, word, x):
    source = rnn.static_input(x)
    weights = L.sequence_softmax(L.reduce_sum(source * L.sequence_expand(word, source), 1, True) * 0.1)
    return L.sequence_pool(L.elementwise_mul(source, L.reshape(weights, [-1]), 0), "sum")


def run(step):
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        x = fluid.data("x", [None, 2], lod_level=1)
        x.stop_gradient = False
        totals, turns, rnn = L.sequence_pool(x, "sum"), L.zeros([1], "int64"), L.DynamicRNN()
        with rnn.block():
            word, memory = rnn.step_input(x), rnn.memory(shape=[2], value=0.5)
            new = word * 0.1 + memory * 0.5 + step(rnn=rnn, word=word, x=x, totals=totals, turns=turns)
            rnn.update_memory(memory, new)
            rnn.output(new)
        fetches = [rnn(), *fluid.gradients(L.reduce_sum(rnn() * rnn()), x), turns]
        return fluid.Executor().run(feed={"x": fluid.create_lod_tensor(ROWS, [[1, 3, 2]], None)}, fetch_list=fetches)


STEPS = {
    "maximum": (
        lambda word, **_: L.reduce_max(word),
        [5.75, 5.45, 9.375, 14.112, 4.65, 9.375],
        [117.95, 2.738, 3.334, 2.822, 1.868, 1.875],
    ),
    "running sum, longest first": (
        lambda word, **_: L.cumsum(word, 0),
        [7.75, 2.45, -2.625, 3.362, -4.35, -4.625],
        [17.05, -13.668, 17.621, 7.398, -19.958, -10.175],
    ),
    "number of rows": (
        lambda word, **_: L.cast(L.shape(word)[0], "float32"),
        [3.75, 3.45, 3.375, 3.112, 2.65, 3.375],
        [0.75, 1.188, 1.034, 0.622, 0.868, 0.675],
    ),
    "a static input shrinks": (
        lambda rnn, totals, **_: L.reduce_min(rnn.static_input(totals)),
        [-4.75, -5.05, -8.375, -0.762, -5.85, -8.375],
        [-0.95, -3.981, -1.704, -2.252, -162.833, -162.5],
    ),
    "another variable does not": (
        lambda totals, **_: L.reduce_min(totals),
        [-4.75, -5.05, -8.375, -9.262, -5.85, -8.375],
        [-0.95, -2.306, -2.554, -1.852, -224.433, -224.1],
    ),
    "maximum after attention": (
        lambda rnn, word, x, **_: L.reduce_max(attention(rnn, word, x)),
        [5.75, 5.45, 9.207, 14.028, 4.65, 9.207],
        [117.192, 2.704, 3.29, 2.827, 1.008, 13.636],
    ),
}


@pytest.mark.parametrize(("step", "outputs", "gradient"), STEPS.values(), ids=STEPS)
def test_a_step_that_looks_across_rows(step, outputs, gradient):
    for got, recorded in zip(run(step), [outputs, gradient], strict=False):
        np.testing.assert_allclose(got.ravel()[SAMPLED], recorded, atol=1e-3)


def test_a_write_in_the_step_happens_once_for_each_real_step():
    assert run(lambda turns, **_: L.cast(L.increment(turns), "float32") * 0)[2].tolist() == [3]


def test_attention_with_dropout_keeps_every_row_and_so_one_shape(monkeypatch):
    monkeypatch.delattr(recurrent_blocks.DynamicRNN, "_emit_on_live_rows")
    outputs = run(lambda rnn, word, x, **_: L.dropout(attention(rnn, word, x), 1e-12))[0]
    np.testing.assert_allclose(outputs.ravel()[SAMPLED], [5.75, 1.972, -1.048, 3.664, -5.941, -2.694], atol=1e-3)
