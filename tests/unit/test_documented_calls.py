"""Calls that the examples in Paddle's docstrings showed to be lacking, and the script that runs those."""

from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dualmode as paddle
from dualmode.amp import debugging
from dualmode.ops import patches
from scripts.docstring_examples import collect, compare, explained


def descend(weight, *optimizers):
    weight.sum().backward()
    for each in optimizers:
        each.step()
    optimizers[0].clear_grad()
    return weight.item()


def falling_weight():
    weight = paddle.create_parameter([1], "float32", default_initializer=paddle.nn.initializer.Constant(0))
    return weight, paddle.optimizer.SGD(1.0, [weight])


def test_look_ahead_pulls_the_weights_back_every_k_steps():
    weight, inner = falling_weight()
    optimizer = paddle.incubate.LookAhead(inner, 0.25, 3)
    assert [descend(weight, optimizer) for _ in range(6)] == [-1, -2, -1.5, -2.5, -3.5, -2.25]


def test_model_average_spans_the_last_window_and_the_open_one():
    weight, optimizer = falling_weight()
    average = paddle.incubate.ModelAverage(0.5, [weight], 2, 2)
    assert [descend(weight, optimizer, average) for _ in range(5)] == [-1, -2, -3, -4, -5]
    with average.apply():
        assert weight.item() == -4
    assert weight.item() == -5


def test_lbfgs_counts_its_evaluations():
    (weight, _), calls = falling_weight(), []
    optimizer = paddle.optimizer.LBFGS(parameters=[weight])

    def closure():
        optimizer.clear_grad()
        calls.append((weight - 3).square().sum())
        calls[-1].backward()
        return calls[-1]

    optimizer.step(closure)
    assert optimizer.state_dict()["state"]["func_evals"] == len(calls) > 1


def test_a_parameter_takes_the_shape_of_too_few_assigned_values():
    with pytest.warns(UserWarning, match="takes the shape"):
        layer = paddle.nn.Linear(2, 2, paddle.nn.initializer.Assign([2, 3]), bias_attr=False)
    assert layer(paddle.ones([1, 2])).tolist() == [5]
    assert paddle.nn.Linear(2, 2, paddle.nn.initializer.Assign([1, 2, 3, 4])).weight.tolist() == [[1, 2], [3, 4]]


def test_unfold_needs_less_scratch_memory_than_its_result():
    attrs = {"window": (3, 3), "strides": (1, 1), "padding": ((0, 0), (0, 0)), "dilations": (1, 1)}
    unfold = jax.jit(lambda x: patches.image_to_columns.kernel(x, **attrs))
    memory = unfold.lower(np.ones((4, 3, 64, 64), "float32")).compile().memory_analysis()
    assert memory.temp_size_in_bytes < memory.output_size_in_bytes / 2


def test_sampled_neighbours_are_distinct_and_follow_the_weights():
    row, bounds = paddle.to_tensor([5, 6, 7, 8]), paddle.to_tensor([0, 3, 3, 4])
    found = paddle.geometric.sample_neighbors(row, bounds, paddle.to_tensor([2, 1, 0]), -1, row * 2, True)
    assert [each.tolist() for each in found] == [[8, 5, 6, 7], [1, 0, 3], [16, 10, 12, 14]]
    nodes = paddle.zeros([900], "int64")
    pairs = paddle.geometric.sample_neighbors(row, bounds, nodes, 2)[0].numpy().reshape(900, 2)
    assert set(map(tuple, pairs.tolist())) == {(5, 6), (5, 7), (6, 7)}
    drawn, _ = paddle.geometric.weighted_sample_neighbors(row, bounds, paddle.to_tensor([1.0, 2, 7, 1]), nodes, 1)
    assert_allclose(np.bincount(drawn.numpy())[5:] / 900, [0.1, 0.2, 0.7], atol=0.05)


def test_numerics_are_counted_and_checked(capsys):
    counts, summary = debugging.check_numerics(paddle.to_tensor([0.0, 1, 5]), "op", "x")
    assert (counts.tolist(), summary.tolist()) == ([0, 0, 1], [5, 0, 2])
    with pytest.raises(FloatingPointError, match="A result of int has 1 NaNs"):
        debugging.check_layer_numerics(lambda layer, x: x.sqrt())(0, -paddle.ones([1]))
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True, debugging.DebugMode.CHECK_NAN_INF))
    with debugging.collect_operator_stats():
        paddle.to_tensor([-1.0]).log().log()
    printed = " ".join(capsys.readouterr().out.split())
    assert "log made a NaN" in printed
    assert "log float32 2" in printed
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True))
    with pytest.raises(FloatingPointError):
        paddle.to_tensor([-1.0]).log()
    debugging.disable_tensor_checker()
    assert paddle.to_tensor([-1.0]).log().isnan().item()


def test_a_program_takes_a_gradient_rule_and_is_cut_down_for_inference():
    paddle.enable_static()
    x, unused = paddle.static.data("x", [2]), paddle.static.data("unused", [2])
    x.stop_gradient = False
    y = paddle.static.nn.static_pylayer(paddle.square, [x], lambda dy: 7 * dy)
    slope, dropped = paddle.static.gradients([y], x)[0], paddle.nn.functional.dropout(y)
    executor, feed = paddle.static.Executor(), {"x": np.float32([2, 3])}
    assert_allclose(executor.run(feed={**feed, unused.name: feed["x"]}, fetch_list=[y, slope]), [[4, 9], [7, 7]])
    program = paddle.static.normalize_program(paddle.static.default_main_program(), [x], [dropped])
    assert_allclose(executor.run(program, feed, [dropped.name]), [[4, 9]])


def test_a_tensor_of_a_scope_can_be_saved():
    (held := paddle.static.global_scope().var("w").get_tensor()).set(np.float32([1, 2]))
    paddle.save(held, "w.pdtensor")
    assert paddle.load("w.pdtensor").tolist() == [1, 2]


def test_probabilities_and_cutoffs_are_taken_as_loosely_as_in_paddle():
    assert paddle.ones([2]).bernoulli_(paddle.to_tensor([-1.0, 2.0])).tolist() == [0, 1]
    arguments = (
        paddle.ones([1, 2]),
        paddle.to_tensor([1]),
        paddle.ones([2, 3]),
        [[paddle.ones([2, 1]), paddle.ones([1, 1])]],
    )
    assert paddle.nn.functional.adaptive_log_softmax_with_loss(*arguments, [2])[1].item() == pytest.approx(np.log(3))


def test_examples_are_read_from_a_docstring_and_downloads_are_skipped():
    docstring = ".. code-block:: python\n  >>> for x in y:\n  ...     f(x)\n  [1,\n  ...\n  >>> g(pretrained=True)"
    (source,) = collect.blocks(docstring)
    assert source == "for x in y:\n    f(x)\ng(pretrained=True)\n"
    assert (collect.reason_to_skip(source), collect.reason_to_skip("g()  # pretrained=True")) == ("downloads", None)


def test_an_example_differs_by_value_dtype_or_shape_unless_that_is_random():
    def kind(note, varying=None):
        theirs = {"notes": {"x": ("float32", [1], [1.0])}, "varying": {"x": varying} if varying else {}}
        return compare.verdict(theirs, {"error": None, "notes": {"x": note}})[0]

    wrong = ("float32", [1], [1.001]), ("float64", [1], [1.0]), ("float32", [], [1.0]), None
    assert [kind(note) for note in wrong] == ["differs"] * 4
    assert (kind(("float32", [1], [1.00001])), kind(wrong[0], "values")) == ("values", "shapes")


def test_each_explained_example_has_its_row():
    page = (Path(__file__).parents[2] / "docs/differences.md").read_text()
    assert [name for name, row in explained.EXPLAINED.items() if f"\n| {row}" not in page] == []
