"""What shares memory, against the table that `scripts/write_sharing.py` recorded from Paddle."""

import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from tests.memory import sharing_cases as cases
from tests.memory.sharing_cases import counting, parameter

PADDLE = json.loads(Path(__file__).with_name("sharing.json").read_text())
#: These copy a tensor that is not contiguous, as docs/memory.md says.
COPIES_FIRST = ["x.view([16])", "x.as_strided([2, 2], [4, 1])"]


@pytest.mark.parametrize("expression", cases.EXPRESSIONS)
def test_a_result_shares_memory_where_paddles_does(expression, on_the_cpu):
    wanted = PADDLE["x.flatten()" if expression in COPIES_FIRST else expression]
    assert [cases.sharing(paddle, expression, layout) for layout in PADDLE["layouts"]] == wanted


@pytest.mark.parametrize("name", cases.STORIES)
def test_writes_show_where_they_do_in_paddle(name, engine):
    for ours, theirs in zip(cases.told(paddle, name), PADDLE[name], strict=True):
        if theirs is None:
            assert ours is None
        else:
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


def test_a_reshape_copies_where_numpys_does():
    generator = np.random.default_rng(0)
    for _ in range(60):
        array, x = np.zeros((4, 2, 6), "float32"), paddle.zeros([4, 2, 6])
        order = generator.permutation(3).tolist()
        key = tuple([slice(None), slice(None), slice(None, None, 2), slice(0, 2)][at] for at in generator.choice(4, 3))
        shape = [(-1,), (2, -1), (-1, 2), (2, 1, -1)][generator.choice(4)]
        array[key].transpose(order).reshape(shape)[...] = 1
        x[key].transpose(order).reshape(shape).fill_(1)
        np.testing.assert_array_equal(x.numpy(), array)


def test_a_write_through_overlapping_windows_lands(engine):
    base = counting(paddle, 4)
    windows = base.unfold(0, 2, 1)
    windows[0, 1] = 9.0
    windows[2, 0] = 7.0
    assert base.tolist() == [0, 9, 7, 3] and windows.tolist() == [[0, 9], [9, 7], [7, 3]]


def copies_a_transpose(x):
    base = x * 1
    base.T.flatten().scale_(2.0)
    base[:, 0].unsqueeze(0).flatten().scale_(3.0)
    return base


def clips_a_column(x):
    base = x * 1
    base.unbind(1)[1].clip_(0, 2)
    return base


def flattens_a_base(x):
    base = x * 1
    column = base[:, 1]
    base.flatten_()
    column.fill_(9)
    base.scale_(2.0)
    return paddle.concat([base, column])


def swaps_data(x):
    base = x * 1
    backup = base.data
    base.data = x * 5
    return base - backup


@pytest.mark.parametrize("function", [copies_a_transpose, clips_a_column, flattens_a_base, swaps_data])
def test_a_saved_model_shares_as_eager_code_does(function):
    paddle.jit.save(function, "model", [paddle.static.InputSpec([None, 3])])
    x = counting(paddle, 4, 3)
    assert paddle.jit.load("model")(x).tolist() == function(x).tolist()


def test_a_swap_of_data_is_undone_under_to_static():
    weight = parameter(paddle, 2)

    def with_other_weights(x):
        backup = weight.data
        weight.data = x
        answer = weight * 2
        weight.data = backup
        return answer

    assert paddle.jit.to_static(with_other_weights, full_graph=True)(paddle.full([2], 5.0)).tolist() == [10, 10]
    assert weight.tolist() == [1, 2]


def test_a_long_chain_lets_go_of_its_links():
    rest = paddle.zeros([200])[1:]
    early = weakref.ref(rest)
    for _ in range(150):
        rest = rest[1:]
    gc.collect()
    assert early() is None


def test_a_parameter_lets_go_of_a_source_that_nothing_else_holds():
    weight = parameter(paddle, 2, 2)
    weight.data = counting(paddle, 2, 2).T
    cases.step(paddle.optimizer.SGD(0.25, parameters=[weight]), weight)
    assert weight.tolist() == [[0, 1], [0.5, 1.5]] and weight.is_contiguous()
