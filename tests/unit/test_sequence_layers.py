import itertools

import numpy as np
from scipy import special

import dualmode as paddle
from dualmode import nn
from dualmode.foundation.nests import leaves
from dualmode.static import InputSpec


def assert_close(got, wanted):
    for a, b in zip(leaves(got), leaves(wanted), strict=True):
        np.testing.assert_allclose(np.asarray(a), np.asarray(b), atol=1e-5)


def reloaded(layer, *specs):
    paddle.jit.save(layer, "model", specs)
    return paddle.jit.load("model")


def test_padding_changes_nothing_and_reads_zero():
    net, x = nn.LSTM(2, 3, 2, "bidirect"), paddle.randn([2, 4, 2])
    y, (h, c) = net(x, sequence_length=paddle.to_tensor([4, 2]))
    assert_close([y[1:, :2], h[:, 1:], c[:, 1:]], net(x[1:, :2]))
    assert not y[1, 2:].numpy().any()


def test_a_cell_of_ones_own_runs_step_by_step_to_the_same_result():
    class Wrapped(nn.GRUCell):
        def forward(self, inputs, states):
            return super().forward(inputs, states)

    stock, own, x, lengths = nn.GRUCell(2, 3), Wrapped(2, 3), paddle.randn([2, 4, 2]), paddle.to_tensor([4, 2])
    own.set_state_dict(stock.state_dict())
    assert_close(*(nn.RNN(cell, is_reverse=True)(x, None, lengths) for cell in (own, stock)))


def test_recurrent_weights_have_both_of_paddles_names():
    names = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
    assert list(nn.GRU(2, 3).state_dict()) == [f"{name}_l0" for name in names] + [f"0.cell.{name}" for name in names]


def test_a_recurrent_layer_is_saved_with_an_open_batch_and_length():
    net, x = nn.LSTM(2, 3, proj_size=2), paddle.randn([3, 5, 2])
    assert_close(reloaded(net, InputSpec([None, None, 2]))(x), net(x))


def test_attention_hides_what_the_mask_marks_false():
    net, x, keep = nn.MultiHeadAttention(4, 2), paddle.randn([3, 4]), np.tril(np.ones((3, 3), bool))
    q, k, v = (each(x).numpy().reshape(3, 2, 2) for each in (net.q_proj, net.k_proj, net.v_proj))
    weights = special.softmax(np.where(keep, np.einsum("qhd,khd->hqk", q, k) / 2**0.5, -np.inf), -1)
    wanted = net.out_proj(paddle.to_tensor(np.einsum("hqk,khd->qhd", weights, v).reshape(3, 4), "float32"))
    assert_close(net(x[None], attn_mask=paddle.to_tensor(keep))[0], wanted)


def test_decoding_with_a_cache_equals_a_causal_mask():
    net, source, target = nn.Transformer(4, 2, 1, 2, 6, 0.0), paddle.randn([2, 3, 4]), paddle.randn([2, 2, 4])
    memory = net.encoder(source)
    first, cache = net.decoder(target[:, :1], memory, cache=net.decoder.gen_cache(memory))
    second, _ = net.decoder(target[:, 1:], memory, cache=cache)
    assert_close(paddle.concat([first, second], 1), net(source, target, None, net.generate_square_subsequent_mask(2)))


#: The chances of the next token, given the last. Token 0 starts a sequence and token 2 ends it.
CHAIN = np.float32([[0.1, 0.55, 0.35], [0.25, 0.15, 0.6], [0.3, 0.3, 0.4]])


def search(states, beams, steps):
    def cell(ids, states):
        return paddle.to_tensor(np.log(CHAIN))[ids], states + 1

    return nn.dynamic_decode(nn.BeamSearchDecoder(cell, 0, 2, beams), states, steps, return_length=True)


def test_a_wide_beam_finds_the_likeliest_sequences():
    chances = {}
    for tokens in itertools.product(range(3), repeat=3):
        path = tokens[: tokens.index(2) + 1] if 2 in tokens else tokens
        chances[(*path, 2, 2)[:3]] = CHAIN[(0, *path[:-1]), path].prod()
    best = sorted(chances, key=chances.get, reverse=True)[:3]
    ids, state, lengths = search(paddle.zeros([1, 1]), 7, 2)
    assert_close(
        [ids[0].T[:3], state.log_probs[0, :3].exp()], [np.array(best), np.array([chances[each] for each in best])]
    )
    assert lengths[0, :3].tolist() == [1, 2, 3]


def test_a_saved_search_stops_where_the_eager_one_does():
    def decode(states):
        ids, state, lengths = search(states, 2, 3)
        return ids, state.cell_states, lengths

    states = paddle.randn([3, 1])
    assert decode(states)[0].shape == [3, 2, 2]
    assert_close(reloaded(decode, InputSpec([None, 1]))(states), decode(states))
    unbounded = reloaded(lambda states: search(states, 2, None)[0], InputSpec([None, 1]))
    assert_close(unbounded(states), decode(states)[0])


def test_fastemit_enlarges_only_the_gradient_of_labels():
    scores = paddle.to_tensor([[[[-1.0, -2.0], [-3.0, -4.0]]]], stop_gradient=False)
    one = paddle.to_tensor([1])
    loss = nn.RNNTLoss(fastemit_lambda=0.5)(scores, one[None], one, one)
    loss.backward()
    assert_close([loss, scores.grad.flatten()], [5, np.array([0, -1.5, -1, 0])])
