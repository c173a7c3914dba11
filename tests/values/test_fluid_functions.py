"""Functions of `fluid.layers`, `fluid.nets` and `static.nn` in a Program, against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import signal
from scipy.special import expit, log_softmax, logsumexp

import dualmode as paddle
from dualmode import fluid
from dualmode.fluid import layers as L
from dualmode.foundation.nests import leaves
from dualmode.static import nn as S
from tests.values.recording import ARRAYS, floats

X, Y, TIED, SHARES, MASK, OTHER_MASK = (ARRAYS[name] for name in ("x", "y", "tied", "shares", "mask", "other_mask"))
SQUARE, CUBE, IMAGE, VOLUME = (ARRAYS[name] for name in ("square", "cube", "image", "volume"))
ROWS, LENGTHS = floats(5, 4), [2, 3]
SEQUENCES = np.split(ROWS, [2])


class Feeds(dict):
    """Calling it declares an input, which is fed with the array, as sequences if `lengths` is given."""

    def __call__(self, array, lengths=None):
        array, name = np.asarray(array, "float32" if np.asarray(array).dtype.kind == "f" else None), f"in{len(self)}"
        self[name] = fluid.create_lod_tensor(array, [lengths], fluid.CPUPlace()) if lengths else array
        shape = [None, *array.shape[1:]] if lengths else array.shape
        return fluid.data(name, shape, array.dtype, lod_level=int(bool(lengths)))


def run(build):
    """The results, and the arbitrary values that the parameters were given."""
    paddle.enable_static()
    results, executor = leaves(build(feeds := Feeds())), fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    parameters = [each for each in fluid.default_main_program().all_parameters() if each.trainable]
    weights = [floats(*each.shape, key=str(at)) for at, each in enumerate(parameters)]
    for parameter, weight in zip(parameters, weights, strict=True):
        fluid.global_scope().find_var(parameter.name).get_tensor().set(weight, fluid.CPUPlace())
    return [np.array(each) for each in executor.run(feed=dict(feeds), fetch_list=results, return_numpy=False)], weights


def convolved(x, weight, bias, pad=0):
    padded = np.pad(x[0], [(0, 0)] + [(pad, pad)] * (x.ndim - 2))
    return np.array([[signal.correlate(padded, w, "valid")[0] + b for w, b in zip(weight, bias, strict=True)]])


def spread(x, weight, bias):
    """A transposed convolution to one channel."""
    return sum(signal.convolve(plane, w[0]) for plane, w in zip(x[0], weight, strict=True))[None, None] + bias


def windows(x, *shape):
    return np.lib.stride_tricks.sliding_window_view(x, shape, range(-len(shape), 0))


def along_sequences(weight, bias):
    return [windows(np.pad(each, [(1, 1), (0, 0)]), 3, 4).reshape(-1, 12) @ weight + bias for each in SEQUENCES]


def peephole_lstm(weight, bias, projection=None):
    (bias, (see_in, see_forget, see_out)), found = np.split(bias[0], [4]), []
    for sequence in SEQUENCES:
        hidden, cell = np.zeros(len(weight)), np.zeros(1)
        for row in sequence:
            candidate, entry, forget, out = row + hidden @ weight + bias
            cell = expit(forget + see_forget * cell) * cell + expit(entry + see_in * cell) * np.tanh(candidate)
            hidden = expit(out + see_out * cell) * np.tanh(cell)
            hidden = hidden if projection is None else np.tanh(hidden @ projection)
            found.append((hidden, cell))
    return [np.array(each) for each in zip(*found, strict=True)]


def gru(gate_weight, candidate_weight, gate_bias, candidate_bias):
    """The outputs [batch, step, 2] for CUBE."""
    states = [np.zeros((2, 2))]
    for x in CUBE.swapaxes(0, 1):
        reset, kept = np.hsplit(expit(np.hstack([x, states[-1]]) @ gate_weight + gate_bias), 2)
        candidate = np.tanh(np.hstack([x, reset * states[-1]]) @ candidate_weight + candidate_bias)
        states.append(kept * states[-1] + (1 - kept) * candidate)
    return np.stack(states[1:], 1)


def lstm(weight, bias):
    states, cell = [np.zeros((2, 2))], 0
    for x in CUBE.swapaxes(0, 1):
        entry, candidate, forget, out = np.hsplit(np.hstack([x, states[-1]]) @ weight + bias, 4)
        cell = cell * expit(forget + 1) + expit(entry) * np.tanh(candidate)
        states.append(np.tanh(cell) * expit(out))
    return np.stack(states[1:], 1)


def teacher_forced(v):
    helper = L.TrainingHelper(v(CUBE), v([3, 3]))
    outputs, _ = L.dynamic_decode(L.BasicDecoder(L.GRUCell(2), helper), v(np.zeros((2, 2))))
    return outputs.cell_outputs


def ctc_loss(logits, label):
    """By summing over every path."""
    scores, paths = log_softmax(logits, 1), itertools.product(range(logits.shape[1]), repeat=len(logits))
    spelling = [path for path in paths if [each for each, _ in itertools.groupby(path) if each] == label]
    return -logsumexp([scores[range(len(path)), path].sum() for path in spelling])


def normalized(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


def shifted_in_time():
    frames, moved = floats(2, 4, 1, 1), np.zeros((2, 4, 1, 1))
    moved[1, 0], moved[0, 1], moved[:, 2:] = frames[0, 0], frames[1, 1], frames[:, 2:]
    return moved


def branches():
    return [lambda number=number: L.fill_constant([1], "int64", number) for number in (10, 20, 30)]


#: name -> (a function of the feeds, the expected results or a function of the parameters that gives them)
ARITHMETIC = {
    "addmm": (lambda v: L.addmm(v(X), v(Y), v(SQUARE), 2.0, 0.5), 0.5 * X + 2 * Y @ SQUARE),
    "matmul": (lambda v: L.matmul(v(X), v(Y), transpose_y=True, alpha=2.0), 2 * X @ Y.T),
    "kron": (lambda v: L.kron(v(X), v(Y)), np.kron(X, Y)),
    "cross": (lambda v: L.cross(v(X), v(Y)), np.cross(X, Y)),
    "clamp": (lambda v: [L.clamp(v(X), max=0.2), L.clip(v(X), -0.3, 0.2)], [X.clip(None, 0.2), X.clip(-0.3, 0.2)]),
    "pow": (lambda v: [L.pow(v(SHARES), 1.5), L.log1p(v(SHARES))], [SHARES**1.5, np.log1p(SHARES)]),
    "sum": (lambda v: L.sum([v(X), v(Y), v(X)]), 2 * X + Y),
    "elementwise": (
        lambda v: [f(v(X), v(Y[:, 0]), axis=0) for f in (L.elementwise_max, L.elementwise_min, L.elementwise_sub)],
        [f(X, Y[:, :1]) for f in (np.maximum, np.minimum, np.subtract)],
    ),
    "comparisons": (
        lambda v: [f(v(X), v(TIED)) for f in (L.greater_equal, L.greater_than, L.less_equal, L.not_equal)],
        [X >= TIED, X > TIED, X <= TIED, X != TIED],
    ),
    "logical": (
        lambda v: [f(v(MASK), v(OTHER_MASK)) for f in (L.logical_or, L.logical_xor)],
        [MASK | OTHER_MASK, MASK ^ OTHER_MASK],
    ),
    "allclose": (lambda v: [L.allclose(v(X), v(X + 0.1), atol=gap) for gap in (0.2, 0.05)], [[True], [False]]),
    "has_inf": (lambda v: [L.has_inf(v(ARRAYS[name])) for name in ("odd", "gaps")], [[True], [False]]),
    "argmax": (lambda v: [L.argmax(v(X)), L.argsort(v(X))], [X.argmax(0), np.sort(X), X.argsort()]),
    "l2_normalize": (lambda v: L.l2_normalize(v(X), 0), X / np.linalg.norm(X, axis=0)),
    "cos_sim": (
        lambda v: L.cos_sim(v(X), v(Y[:1])),
        X @ Y[:1].T / np.linalg.norm(X, axis=1, keepdims=True) / np.linalg.norm(Y[0]),
    ),
}

ARRANGING = {
    "crop": (lambda v: L.crop(v(X), [1, 2], [1, 1]), X[1:, 1:]),
    "diag": (lambda v: [L.diag(v(X[0])), L.triu(v(X), 1)], [np.diag(X[0]), np.triu(X, 1)]),
    "flip": (lambda v: [L.flip(v(X), [1]), L.roll(v(X), 1, 1)], [X[:, ::-1], np.roll(X, 1, 1)]),
    "full_like": (lambda v: [L.full_like(v(X), 7.0), L.zeros_like(v(X))], [X * 0 + 7, X * 0]),
    "gather_nd": (lambda v: L.gather_nd(v(X), v([[1, 2], [0, 1]])), X[[1, 0], [2, 1]]),
    "index_select": (lambda v: L.index_select(v(X), v([2, 0]), 1), X[:, [2, 0]]),
    "meshgrid": (lambda v: L.meshgrid([v(X[0]), v(Y[:, 0])]), np.meshgrid(X[0], Y[:, 0], indexing="ij")),
    "nonzero": (lambda v: [L.nonzero(v(MASK)), L.where(v(MASK))], [np.argwhere(MASK)] * 2),
    "rank": (lambda v: L.rank(v(CUBE)), [[3]]),
    "unstack": (lambda v: L.unstack(v(X), 1), list(X.T)),
    "sequence_mask": (lambda v: L.sequence_mask(v([2, 0, 3])), np.array([[1, 1, 0], [0, 0, 0], [1, 1, 1]])),
    "pad2d": (
        lambda v: L.pad2d(v(IMAGE), [1, 0, 0, 2], "edge"),
        np.pad(IMAGE, [(0, 0), (0, 0), (1, 0), (0, 2)], "edge"),
    ),
    "temporal_shift": (lambda v: L.temporal_shift(v(floats(2, 4, 1, 1)), 2), shifted_in_time()),
    "im2sequence": (
        lambda v: L.im2sequence(v(IMAGE), 2),
        windows(IMAGE[0], 2, 2).transpose(1, 2, 0, 3, 4).reshape(6, 8),
    ),
    "cond": (lambda v: [L.cond(v([flag]), *branches()[:2]) for flag in (True, False)], [[10], [20]]),
    "case": (lambda v: S.case([*zip([v([False]), v([True]), v([True])], branches(), strict=True)]), [[20]]),
    "switch_case": (lambda v: [S.switch_case(v([at]), branches()) for at in (1, 7)], [[20], [30]]),
    "array_length": (lambda v: L.array_length(L.array_write(v(X), v([1]), L.array_write(v(Y), v([0])))), [[2]]),
}

LOSSES = {
    "mse_loss": (
        lambda v: [L.square_error_cost(v(X), v(Y)), L.mse_loss(v(X), v(Y))],
        [(X - Y) ** 2, [np.mean((X - Y) ** 2)]],
    ),
    "sigmoid_cross_entropy": (
        lambda v: L.sigmoid_cross_entropy_with_logits(v(X), v(SHARES)),
        -SHARES * np.log(expit(X)) - (1 - SHARES) * np.log(expit(-X)),
    ),
    "label_smooth": (lambda v: L.label_smooth(v(SHARES), epsilon=0.3), 0.7 * SHARES + 0.1),
    "npair_loss": (
        lambda v: L.npair_loss(v(X), v(Y), v([0.0, 1.0]), 0.4),
        [[-log_softmax(X @ Y.T, 1).diagonal().mean() + 0.1 * (X**2 + Y**2).sum(1).mean()]],
    ),
    "warpctc": (
        lambda v: L.warpctc(v(ROWS, LENGTHS), v(np.array([[2], [1], [3]], "int32"), [1, 2])),
        np.array([[ctc_loss(SEQUENCES[0], [2])], [ctc_loss(SEQUENCES[1], [1, 3])]]),
    ),
    # Three of the four pairs of a positive and a negative are in the right order.
    "auc": (
        lambda v: L.auc(v([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.2, 0.8]]), v([[0], [0], [1], [1]]))[:2],
        [[0.75], [0.75]],
    ),
    "continuous_value_model": (
        lambda v: L.continuous_value_model(v([[3.0, 1.0, 7.0]]), v([[1.0, 1.0]])),
        np.array([[np.log(4), np.log(2 / 4), 7]]),
    ),
}

IMAGES = {
    "adaptive_pool2d": (lambda v: L.adaptive_pool2d(v(IMAGE), [1, 2]), IMAGE.reshape(1, 2, 1, 3, 2, 2).max((3, 5))),
    "adaptive_pool3d": (lambda v: L.adaptive_pool3d(v(VOLUME), [2, 1, 4], "avg"), VOLUME.mean(3, keepdims=True)),
    "pool3d": (lambda v: L.pool3d(v(VOLUME), 2), windows(VOLUME, 2, 2, 2).max((5, 6, 7))),
    "affine_channel": (
        lambda v: L.affine_channel(v(IMAGE), v(X[:, 0]), v(Y[:, 0])),
        IMAGE * X[:, :1, None] + Y[:, :1, None],
    ),
    "layer_norm": (
        lambda v: L.layer_norm(v(CUBE)),
        lambda scale, shift: (normalized(CUBE.reshape(2, 6), 1) * scale + shift).reshape(CUBE.shape),
    ),
    "simple_img_conv_pool": (
        lambda v: fluid.nets.simple_img_conv_pool(v(IMAGE), 2, 2, 2, 1, act="tanh"),
        lambda *weights: windows(np.tanh(convolved(IMAGE, *weights)), 2, 2).max((4, 5)),
    ),
    "img_conv_group": (
        lambda v: fluid.nets.img_conv_group(v(IMAGE), [3, 1], 2, conv_act="tanh"),
        lambda *w: windows(np.tanh(convolved(np.tanh(convolved(IMAGE, *w[:2], 1)), *w[2:], 1)), 2, 2).max((4, 5)),
    ),
    "spectral_norm": (lambda v: S.spectral_norm(v(X), power_iters=30), X / np.linalg.norm(X, 2)),
}
for label, M in ("fluid", L), ("static", S):
    IMAGES |= {
        f"{label} conv3d": (lambda v, M=M: M.conv3d(v(VOLUME), 2, 2), lambda *w: convolved(VOLUME, *w)),
        f"{label} conv2d_transpose": (
            lambda v, M=M: M.conv2d_transpose(v(IMAGE), 1, [4, 5]),
            lambda *w: spread(IMAGE, *w),
        ),
        f"{label} conv3d_transpose": (
            lambda v, M=M: M.conv3d_transpose(v(VOLUME), 1, filter_size=2),
            lambda *w: spread(VOLUME, *w),
        ),
        f"{label} bilinear_tensor_product": (
            lambda v, M=M: M.bilinear_tensor_product(v(X), v(Y), 2),
            lambda weight, bias: np.einsum("ni,kij,nj->nk", X, weight, Y) + bias,
        ),
    }

SEQUENCE_LAYERS = {
    "ends": (
        lambda v: [f(v(ROWS, LENGTHS)) for f in (S.sequence_first_step, S.sequence_last_step)],
        [ROWS[[0, 2]], ROWS[[1, 4]]],
    ),
    "sequence_slice": (lambda v: S.sequence_slice(v(ROWS, LENGTHS), v([[0], [1]]), v([[1], [2]])), ROWS[[0, 3, 4]]),
    "sequence_enumerate": (
        lambda v: S.sequence_enumerate(v([[1], [2], [3]], [2, 1]), 2, 9),
        np.array([[1, 2], [2, 9], [3, 9]]),
    ),
    "sequence_scatter": (
        lambda v: S.sequence_scatter(v(X), v([[2], [0], [0]], [1, 2]), v([[1.0], [2.0], [3.0]], [1, 2])),
        np.add(X, [[0, 0, 1], [5, 0, 0]]),
    ),
    "sequence_conv": (lambda v: S.sequence_conv(v(ROWS, LENGTHS), 2), lambda *w: np.vstack(along_sequences(*w))),
    "sequence_conv_pool": (
        lambda v: fluid.nets.sequence_conv_pool(v(ROWS, LENGTHS), 2, 3),
        lambda *w: np.array([expit(each).max(0) for each in along_sequences(*w)]),
    ),
    "row_conv": (
        lambda v: S.row_conv(v(CUBE), 1),
        lambda w: CUBE * w[0] + np.pad(CUBE[:, 1:], [(0, 0), (0, 1), (0, 0)]) * w[1],
    ),
    "dynamic_lstm": (lambda v: L.dynamic_lstm(v(ROWS, LENGTHS), 4), peephole_lstm),
    "dynamic_lstmp": (
        lambda v: L.dynamic_lstmp(v(ROWS, LENGTHS), 4, 2),
        lambda weight, projection, bias: peephole_lstm(weight, bias, projection),
    ),
    "GRUCell": (lambda v: L.rnn(L.GRUCell(2), v(CUBE))[0], gru),
    "LSTMCell": (lambda v: L.rnn(L.LSTMCell(2), v(CUBE))[0], lstm),
    "basic_gru": (lambda v: fluid.contrib.layers.basic_gru(v(CUBE), None, 2)[0], gru),
    "basic_lstm": (lambda v: fluid.contrib.layers.basic_lstm(v(CUBE), None, None, 2)[0], lstm),
    "TrainingHelper": (teacher_forced, gru),
}

PRIORS = np.array([[0, 0, 2, 2], [4, 4, 6, 6]], "float32")
DETECTION = {
    # Zeros stand for a box of the anchor's size in the middle of the cell, and scores of a half.
    "yolo_box": (
        lambda v: L.yolo_box(v(np.zeros((1, 6, 1, 1))), v(np.array([[20, 40]], "int32")), [4, 2], 1, 0.1, 8),
        [[[[10, 7.5, 30, 12.5]]], [[[0.25]]]],
    ),
    # The first prior is the true box, so its offsets should be 0. The second is the one negative.
    "ssd_loss": (
        lambda v: L.ssd_loss(v(ROWS[None, :2]), v(X[None]), v(PRIORS[:1], [1]), v([[2]], [1]), v(PRIORS)),
        np.array([[(ROWS[0] ** 2).sum() / 2 - log_softmax(X[0])[2] - log_softmax(X[1])[0]]]),
    ),
    "multi_box_head": (
        lambda v: L.multi_box_head(
            [v(IMAGE[..., :1, :1])], v(np.zeros((1, 3, 10, 10))), 10, 3, [[1.0]], min_sizes=[2.0], max_sizes=[8.0]
        ),
        lambda *w: [
            convolved(IMAGE[..., :1, :1], *w[:2]).reshape(1, 2, 4),
            convolved(IMAGE[..., :1, :1], *w[2:]).reshape(1, 2, 3),
            [[0.4, 0.4, 0.6, 0.6], [0.3, 0.3, 0.7, 0.7]],
            [[0.1, 0.1, 0.2, 0.2]] * 2,
        ],
    ),
    # The true box, a proposal one pixel in ten to its right, and one that misses it.
    "generate_proposal_labels": (
        lambda v: L.generate_proposal_labels(
            v([[1.0, 0, 10, 9], [20, 20, 29, 29]], [2]),
            *(v(np.array([[each]], "int32"), [1]) for each in (1, 0)),
            v([[0.0, 0, 9, 9]], [1]),
            v([[32.0, 32, 1]]),
            class_nums=2,
            use_random=False,
        )[:4],
        [
            [[0, 0, 9, 9], [1, 0, 10, 9], [20, 20, 29, 29]],
            [[1], [1], [0]],
            np.outer([0, -1, 0], np.arange(8) == 4),
            np.outer([1, 1, 0], np.arange(8) >= 4),
        ],
    ),
    # The one sample is at (0.5, 0.5), and is moved by a quarter of the region's width of 2.
    "deformable_roi_pooling": (
        lambda v: L.deformable_roi_pooling(v(IMAGE), v([[1.0, 1, 2, 2]], [1]), v([[[[2.5]], [[0]]]])),
        IMAGE[..., :2, 1:2].mean(2, keepdims=True),
    ),
}

CASES = ARITHMETIC | ARRANGING | LOSSES | IMAGES | SEQUENCE_LAYERS | DETECTION


@pytest.mark.parametrize("name", CASES)
def test_value(name):
    build, expected = CASES[name]
    results, weights = run(build)
    expected = expected(*weights) if callable(expected) else expected
    for found, wanted in zip(results, [expected] if isinstance(expected, np.ndarray) else expected, strict=True):
        assert found.shape == np.shape(wanted)
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("call", [lambda: S.sparse_embedding(X, [3, 2]), lambda: S.continuous_value_model(X, Y)])
def test_what_needs_a_parameter_server_is_refused(call):
    with pytest.raises(NotImplementedError, match="server"):
        call()
