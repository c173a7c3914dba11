"""Split batches and ragged ones: they give what the real rows give, and compile a bounded number of times."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid
from dualmode.fluid import layers as L
from dualmode.ir.row_independence import rows_are_independent
from dualmode.runtime.compiler import compile_count
from dualmode.static import padded_run
from dualmode.static.plan import find_plan

CPU = fluid.CPUPlace()


def started(build):
    """A function that runs a new Program on a feed, with parameters of its own."""
    main, startup, scope = fluid.Program(), fluid.Program(), fluid.Scope()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        fetches = build()
    paddle.seed(3)
    fluid.Executor().run(startup, scope=scope)
    state = [each for each in main.list_vars() if each.persistable]
    return lambda feed: fluid.Executor().run(main, feed, [*fetches, *state], scope=scope)


def assert_padding_is_exact(build, feeds, monkeypatch, compared=None):
    """After the first feed nothing compiles, and all results and state are those of the unpadded graph."""
    paddle.set_flags({"FLAGS_engine": "xla"})
    run = started(build)
    got, before = [run(feeds[0])], compile_count()
    got += map(run, feeds[1:])
    assert compile_count() == before
    monkeypatch.setattr(padded_run, "pad_rows", lambda *arguments: None)
    for results, wanted in zip(got[:compared], map(started(build), feeds[:compared]), strict=True):
        for a, b in zip(results, wanted, strict=True):
            assert a.shape == b.shape
            assert np.isfinite(a).all()
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def trained(loss):
    fluid.optimizer.Momentum(0.1, 0.9).minimize(loss)
    return loss


def split_feed(signs):
    x = np.random.default_rng(len(signs) + sum(signs)).uniform(0.5, 2, (len(signs), 3)) * np.array(signs)[:, None]
    return {"x": x.astype("float32"), "ids": np.where(np.array(signs) > 0, 2, 99).reshape(-1, 1)}


def in_if_else(x, ids, mask, positive, negative):
    choice = L.IfElse(mask)
    with choice.true_block():
        choice.output(positive(choice.input(x), choice.input(ids)))
    with choice.false_block():
        choice.output(negative(choice.input(x)))
    return choice()[0]


def in_conditional_blocks(x, ids, mask, positive, negative):
    (high, low), outs = L.split_lod_tensor(x, mask), [L.create_tensor("float32") for _ in range(2)]
    high_ids = L.split_lod_tensor(ids, mask)[0]
    with L.ConditionalBlock([high]).block():
        L.assign(positive(high, high_ids), outs[0])
    with L.ConditionalBlock([low]).block():
        L.assign(negative(low), outs[1])
    return L.merge_lod_tensor(*outs, x, mask)


@pytest.mark.parametrize("route", [in_if_else, in_conditional_blocks])
def test_the_other_branchs_rows_reach_no_gradient_and_no_check(route, monkeypatch):
    def positive(rows, ids):  # on the other rows, the logarithm is NaN and the id is out of range
        return L.fc(L.log(rows), 2) + L.embedding(ids, [4, 2], is_sparse=route is in_if_else)

    def negative(rows):
        return L.fc(L.sqrt(-rows), 2) + L.fill_constant_batch_size_like(rows, [-1, 2], "float32", 1.0)

    def build():
        x, ids = L.data("x", [3], stop_gradient=False), L.data("ids", [1], dtype="int64")
        out = route(x, ids, x[:, :1] > 0, positive, negative)
        return [out, trained(L.mean(L.square(out))), "x@GRAD"]

    signs = [[1, -1, -1, 1], [-1, -1, -1, -1], [1, 1, 1, 1]]
    assert_padding_is_exact(build, list(map(split_feed, signs)), monkeypatch)


def test_statistics_in_nested_branches_see_only_their_rows(monkeypatch):
    def positive(rows, ids):
        inner = in_if_else(rows, ids, rows[:, 1:2] > 1.2, lambda x, _: x - L.reduce_mean(x, 0), L.tanh)
        return L.fc(inner, 2)

    def build():
        x, ids = L.data("x", [3]), L.data("ids", [1], dtype="int64")
        out = in_if_else(x, ids, x[:, :1] > 0, positive, lambda rows: L.batch_norm(L.fc(rows, 2)))
        return [out, trained(L.mean(L.sin(out)))]

    signs = [[1, -1, -1, 1, 1, -1], [1] * 6]
    assert_padding_is_exact(build, list(map(split_feed, signs)), monkeypatch)


def test_a_branch_that_looks_across_rows_is_really_split():
    def build():
        x, ids = L.data("x", [3]), L.data("ids", [1], dtype="int64")
        return [in_if_else(x, ids, x[:, :1] > 0, lambda rows, _: L.reverse(rows, 0), lambda rows: rows)]

    feed = split_feed([1, -1, 1, -1])
    np.testing.assert_array_equal(started(build)(feed)[0], feed["x"][[2, 1, 0, 3]])


def test_a_conditional_block_without_rows_is_skipped():
    def build():
        x, ids = L.data("x", [3]), L.data("ids", [1], dtype="int64")
        return [in_conditional_blocks(x, ids, x[:, :1] > 0, lambda rows, _: rows / L.reduce_max(rows), L.abs)]

    feed = split_feed([-1, -1])
    np.testing.assert_array_equal(started(build)(feed)[0], -feed["x"])


def test_a_bad_id_in_a_branchs_own_rows_is_reported():
    def build():
        x, ids = L.data("x", [3]), L.data("ids", [1], dtype="int64")
        return [in_if_else(x, ids, x[:, :1] < 0, lambda _, ids: L.embedding(ids, [4, 3]), L.tanh)]

    with pytest.raises(Exception, match="id 99"):
        started(build)(split_feed([1, -1]))


def ragged_feed(lengths):
    rng = np.random.default_rng(lengths)
    words, tags = (rng.integers(0, high, (sum(lengths), 1)) for high in (7, 3))
    sequences = {name: fluid.create_lod_tensor(each, [lengths], CPU) for name, each in (("w", words), ("t", tags))}
    return sequences | {"label": rng.integers(0, 2, (len(lengths), 1))}


def tagger(words, tags, label):
    hidden = L.batch_norm(L.dropout(L.fc(L.embedding(words, [7, 4], is_sparse=True), 6), 0.3))
    probs = L.fc(L.dynamic_gru(hidden, 2, is_reverse=True), 3, act="softmax")
    return [probs, L.accuracy(probs, tags), trained(L.mean(L.cross_entropy(probs, tags)))]


def classifier(words, tags, label):
    embedded = L.embedding(words, [7, 4])
    pooled = fluid.nets.sequence_conv_pool(L.sequence_concat([embedded, embedded * 2]), 3, 3, act="tanh")
    return [trained(L.mean(L.softmax_with_cross_entropy(L.fc(pooled, 2), label)))]


def crf(words, tags, label):
    scores = L.fc(L.embedding(words, [7, 4]), 3)
    loss = L.mean(L.linear_chain_crf(scores, tags, "crf"))
    path = L.crf_decoding(scores, "crf")
    return [path, L.chunk_eval(path, tags, "IOB", 1)[2], trained(loss)]


def attention(words, tags, label):
    encoded, targets, rnn = L.embedding(words, [7, 2]), L.embedding(tags, [3, 2]), L.DynamicRNN()
    with rnn.block():
        step, source, state = rnn.step_input(targets), rnn.static_input(encoded), rnn.memory(shape=[2], value=0.5)
        weights = L.sequence_softmax(L.reduce_sum(source * L.sequence_expand(state, source), 1, keep_dim=True))
        new = L.fc([step, L.sequence_pool(source * weights, "sum")], 2, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    return [trained(L.mean(L.square(rnn())))]


@pytest.mark.slow
@pytest.mark.parametrize("model", [tagger, classifier, crf, attention])
def test_ragged_batches_share_one_executable(model, monkeypatch):
    def build():
        words, tags = (L.data(name, [1], dtype="int64", lod_level=1) for name in "wt")
        return model(words, tags, L.data("label", [1], dtype="int64"))

    assert_padding_is_exact(build, [ragged_feed([2, 5, 3]), ragged_feed([7, 1, 6])], monkeypatch, compared=1)


F = paddle.nn.functional
INDEPENDENT = {
    "network": lambda x: F.softmax(paddle.nn.Linear(8, 3)(F.max_pool2d(paddle.nn.Conv2D(2, 2, 1)(x), 2).flatten(1))),
    "eval norm": lambda x: paddle.nn.BatchNorm2D(2).eval()(x),
    "reshape": lambda x: x.reshape([x.shape[0], -1]) + x.reshape([-1, 32]),
    "rearranged": lambda x: paddle.concat([x, x], -1).transpose([0, 2, 1, 3])[:, 1:, 0].sum(-1),
    "batched product": lambda x: x @ x + paddle.ones([x.shape[0], 1, 1, 1]),
}
MIXING = {
    "training norm": lambda x: paddle.nn.BatchNorm2D(2)(x),
    "mean": lambda x: x - x.mean(0),
    "softmax": lambda x: F.softmax(x, -4),
    "count": lambda x: x / x.shape[0],
    "count as a width": lambda x: x.sum([1, 2, 3]).unsqueeze(1).expand([-1, x.shape[0]]),
    "outer sum": lambda x: x.sum([1, 2, 3]) + x.sum([1, 2, 3]).unsqueeze(1),
    "gram": lambda x: paddle.matmul(x.flatten(1), x.flatten(1), transpose_y=True),
    "refolded": lambda x: x.reshape([-1, 16]),
    "first rows": lambda x: x[:2],
    "squeeze": lambda x: x.squeeze(),
}


@pytest.mark.parametrize("name", [*INDEPENDENT, *MIXING])
def test_row_analysis(name):
    program = fluid.Program()
    with fluid.program_guard(program, fluid.Program()):
        out = (INDEPENDENT | MIXING)[name](fluid.data("x", [None, 2, 4, 4]))
    graph = find_plan(program._recorder, ["x"], [out]).graph
    assert rows_are_independent(graph, graph.inputs[:1], graph.outputs[:1]) == (name in INDEPENDENT)
