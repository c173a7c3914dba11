"""Models that meet a quirk of Paddle's kernels or passes. `make test-on-paddle` runs them on Paddle itself."""

from typing import Any, NamedTuple

import numpy as np

import dualmode as paddle
from dualmode import nn
from dualmode.jit.exporting import function_to_export
from dualmode.nn import functional as F

CASES = {}
_rng = np.random.default_rng(0)


class Case(NamedTuple):
    call: Any
    calls: list

    def function(self):
        """An axis is open if the calls differ on it."""
        specs = [
            paddle.static.InputSpec(
                [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*(x.shape for x in column), strict=True)],
                column[0].dtype,
            )
            for column in zip(*self.calls, strict=True)
        ]
        model = self.call() if isinstance(self.call, type) else lambda *xs: self.call(*xs)
        return function_to_export(model, specs, None, None, check=False)[0]


def case(name, call, *calls):
    CASES[name] = Case(call, [list(each) if isinstance(each, tuple) else [each] for each in calls])


def model(*calls):
    return lambda call: case(call.__name__, call, *calls)


def normal(*shape):
    return np.asarray(_rng.normal(size=shape), "float32")


def floats(*items):
    return np.array(items, "float32")


def longs(*items):
    return np.array(items, "int64")


ODD = floats(np.nan, np.inf, -np.inf, 0, -1.5, 2)

case("ties_of_round", paddle.round, floats(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997, 8388609))
case(
    "nearly_equal", lambda x, y: (x == y, x != y), (floats(0, 1e-9, np.inf, np.nan), floats(1e-9, 1e-9, np.inf, np.nan))
)
case(
    "nan_in_extremes",
    lambda x, y: (paddle.maximum(x, y), paddle.minimum(x, y), x.max(), x.sign()),
    (ODD, ODD[::-1].copy()),
)
case("infinite_extremes", lambda x: (x.max(1), (-x).min(1), x.argmax(1)), floats([-np.inf, -np.inf], [1, 1]))
case("nan_in_argmax", lambda x: (x.argmax(), x.argmin()), floats(1, np.nan, 3, -1))
case(
    "stable_sort",
    lambda x: (x.argsort(), x.argsort(descending=True), *x.topk(30)),
    normal(2, 70).round() + 0,
    normal(3, 40).round() + 0,
)
case(
    "signed_division",
    lambda x, y: (x // y, x % y),
    (longs([7], [-7], [2**53 + 1]), longs(2, -2)),
    (longs([7], [-7], [1]), longs(2, 0)),
)
case("float_remainder", lambda x, y: (x // y, x % y), (floats(7.5, -7.5), floats([2], [-2])))
case(
    "large_integers",
    lambda x: (x + (2**53 + 1), x * 3, x.sum(), x.max(), paddle.full_like(x, 2**62 + 1)),
    longs(2**53 + 1, 1),
)
case(
    "cast_and_back",
    lambda x: ((x * 3).astype("int32").astype("float32") + 1, (x + 1).astype("float16").astype("float32") - x),
    normal(9),
)
case(
    "negative_index", lambda x, i: x[i], *((normal(n, 2), longs(i, 0)) for n, i in ((3, -1), (4, -4), (3, 3), (3, -4)))
)
case("index_along", lambda x, i: x.take_along_axis(i, 1), *((normal(1, 3), longs([i])) for i in (1, 3, -4)))
case("guard", lambda i: F.one_hot(i, 3), longs(0, 2), longs(0, 3), longs(-1, 0))
case("embedding_range", lambda w, i: F.embedding(i, w, 1), *((normal(3, 2), longs(i, 1)) for i in (2, 3, -1)))
case(
    "broadcast_where",
    lambda c, x: paddle.where(c > 0, x, x.sum()),
    (normal(2, 1), normal(3)),
    (normal(4, 1), normal(1)),
)
case("open_broadcast", lambda x, y: (x - y, y / x, x * y), (normal(2, 1), normal(1, 3)), (normal(1, 4), normal(5, 1)))
case("lower_rank_first", lambda x, y: (x - y, x / y, x + y, x.abs() ** y, x < y), (normal(3), normal(2, 2, 3)))
case(
    "no_axes",
    lambda x, y: (x + y, (x * y).exp(), x.unsqueeze(0), F.relu(x), x / y, x.reshape([1, 1])),
    (normal(), normal()),
)
case(
    "seven_axes",
    lambda x: (x.transpose([6, 5, 4, 3, 2, 1, 0])[1:].sum(2), x.unsqueeze(0).expand([2, *x.shape])),
    normal(2, 1, 2, 1, 2, 1, 3),
)
case("far_log_softmax", lambda x: (F.log_softmax(x), F.softmax(x)), floats([0, -200, -np.inf]))
case(
    "open_slices",
    lambda x: (x[1:-1], x[::2], x[-3:], x[::-1], x[: x.shape[0] // 2]),
    normal(7, 2),
    normal(4, 2),
    normal(3, 2),
)
case(
    "nothing_selected",
    lambda x: (x[x > 0], (x[x > 0] * 2).sum(), paddle.nonzero(x > 0)),
    floats(1, -1, 2),
    floats(-1, -1, -2),
)
case("same_result_twice", lambda x: (x, x, paddle.ones([2]), x + 1), normal(2))
case(
    "batched_products",
    lambda x, y: (x @ y, x[0, 0, 0] @ y, x @ y[0, 0, :, 0]),
    (normal(2, 1, 3, 4), normal(1, 2, 4, 5)),
)
case(
    "scaled_products",
    lambda x, y: ((x * 2 + 1) @ y, (x @ y) * 3 + 1, 1 - F.relu(x @ y.abs()), (x + x) * 2 + 1),
    (normal(2, 3, 4), normal(2, 4, 5)),
)
case(
    "nearest",
    lambda x: (F.interpolate(x, [7, 5]), F.interpolate(x, scale_factor=2), F.interpolate(x, scale_factor=0.5)),
    normal(1, 2, 4, 6),
    normal(2, 2, 5, 3),
)
case(
    "adaptive_pool",
    lambda x: (F.adaptive_avg_pool2d(x, [3, 2]), F.adaptive_avg_pool2d(x, 1)),
    normal(1, 2, 6, 4),
    normal(2, 2, 7, 5),
    normal(1, 2, 2, 3),
)
case(
    "ceil_pools",
    lambda x: (F.max_pool2d(x, 3, 2, ceil_mode=True), F.avg_pool2d(x, 3, 2, 1, True)),
    normal(1, 2, 6, 7),
    normal(1, 2, 9, 8),
)

for _dtype in ("float16", "float64", "int8", "uint8", "int32", "int64"):

    def _mixed(x, y):
        moved = paddle.concat([x, y]).flip(0).t()[1:].tile([2, 1]).reshape([-1])
        chosen = paddle.where(x > y, x, y)
        return x + y, x * y, x // y, x % y, chosen, moved, x.sum(1), x.max(0), x.argmax(1), x.sort(), x.cumsum(1), x @ y

    case(f"in_{_dtype}", _mixed, tuple(_rng.integers(1, 6, (2, 3, 3)).astype(_dtype)))
case(
    "in_bool",
    lambda x: (x.t()[1:], paddle.concat([x, ~x])[paddle.to_tensor([3, 0])], x.any(0), x.sum(), x == x[0]),
    normal(2, 3) > 0,
)


@model(normal(1, 2, 5, 5), normal(2, 2, 6, 5))
class SharedWeights(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.dense = nn.Conv2D(2, 2, 3, padding=1), nn.Linear(5, 5, bias_attr=False)
        self.norms = nn.LayerList(nn.BatchNorm2D(2, weight_attr=nn.initializer.Constant(scale)) for scale in (2, 3))

    def forward(self, x):
        return self.norms[0](self.conv(x)), self.norms[1](self.conv(-x)), self.dense(x) * 2, self.dense(-x) * 3


@model(normal(2, 4, 5, 5), normal(1, 4, 5, 5))
class AfterAConvolution(nn.Layer):
    def __init__(self):
        super().__init__()
        self.convs = nn.LayerList(nn.Conv2D(4, 4, 3, padding=1, bias_attr=at > 2 and None) for at in range(6))
        self.offsets = nn.ParameterList(self.create_parameter(shape) for shape in ([5], [4, 5, 5], [1]))
        self.norm = nn.BatchNorm2D(4, weight_attr=nn.initializer.Constant(2))

    def forward(self, x):
        a, b, c, d, e, f = (conv(x) for conv in self.convs)
        plain = a + self.offsets[0], self.norm(b + self.offsets[1]), c + self.offsets[2]
        return *plain, d + x.mean([2, 3], keepdim=True), F.relu(e + x) * 2 + 1, F.hardsigmoid(f), x


@model(normal(4, 4), normal(1, 4))
class AfterAProduct(nn.Layer):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList(self.create_parameter([4, 4]) for _ in range(6))
        self.offsets = nn.ParameterList(self.create_parameter(shape) for shape in ([1], [4, 1], [4, 4], [2, 1, 4], [4]))

    def forward(self, x):
        *products, last = (x @ each for each in self.weights)
        *sums, dense = (a + b for a, b in zip(products, self.offsets, strict=True))
        return *sums, F.relu(dense * 2 + 1), F.gelu(last, approximate=True)


@model((normal(2, 5, 3), longs(5, 2)), (normal(3, 4, 3), longs(1, 4, 0)))
class PaddedSequences(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(3, 4, 2, "bidirect"), nn.GRU(3, 4, direction="bidirect")

    def forward(self, x, lengths):
        return self.lstm(x, sequence_length=lengths), self.gru(x, sequence_length=lengths), self.gru(x)


@model(normal(2, 3, 8), normal(3, 5, 8))
class OpenAttention(nn.MultiHeadAttention):
    def __init__(self):
        super().__init__(8, 2)


@model(floats(1, 2), floats(-1, -2, 0), floats(9, 9))
def nested_branches(x):
    if x.sum() > 0:
        y = x * 2 if x.max() > 5 else x[:1]
        y = y - 1
    else:
        y = paddle.ones([2])
    return y + 1


@model(longs(3), longs(0), longs(6))
def swapping_loop(n):
    a, b, turn = paddle.zeros([2]), paddle.ones([2]), paddle.zeros([1], "int64")
    while turn < n:
        a, b = b, a
        if turn % 2 == 0:
            a = a + b * 2
        turn += 1
    return a, b


@model(normal(3, 2), normal(1, 2), normal(6, 2))
def growing_list(x):
    rows = []
    for at in range(x.shape[0]):
        total = x[at]
        for before in range(at):
            total = total + x[before]
        rows.append(total)
    return paddle.stack(rows)


@model(normal(2, 4), normal(3, 4) * 3, normal(1, 4))
class GreedyDecoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.cell, self.head = nn.Embedding(5, 4), nn.GRUCell(4, 4), nn.Linear(4, 5)

    def forward(self, state):
        token, tokens = paddle.zeros([state.shape[0]], "int64"), []
        for _ in range(paddle.to_tensor(6)):
            _, state = self.cell(self.embed(token), state)
            token = self.head(state).argmax(-1)
            tokens.append(token)
            if (token == 1).all():
                break
        return paddle.stack(tokens, 1), state
