"""What is random, against SciPy's distributions or the set of results that could come. Every seed is fixed."""

import random

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import dualmode as paddle
from dualmode import fluid, nn
from dualmode.fluid import layers as L
from dualmode.incubate import nn as fused
from dualmode.nn import functional as F
from dualmode.vision import transforms
from tests.values.vision_calls import PIXELS

N = 4000


@pytest.fixture(autouse=True)
def seeded():
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    yield
    random.setstate(python)
    np.random.set_state(numpy)


def filled_by(function, *arguments, shape=(N,)):
    function(x := paddle.zeros(shape), *arguments)
    return x


CONTINUOUS = {
    "cauchy_": (lambda: filled_by(paddle.cauchy_, 1, 2), stats.cauchy(1, 2)),
    "log_normal": (lambda: paddle.log_normal(1.0, 0.5, [N]), stats.lognorm(0.5, scale=np.e)),
    "log_normal_": (lambda: filled_by(paddle.log_normal_, 1.0, 0.5), stats.lognorm(0.5, scale=np.e)),
    "normal": (lambda: paddle.normal(1.0, 2.0, [N]), stats.norm(1, 2)),
    "normal_": (lambda: filled_by(paddle.normal_, 1.0, 2.0), stats.norm(1, 2)),
    "standard_normal": (lambda: paddle.standard_normal([N]), stats.norm()),
    "rand_like": (lambda: paddle.rand_like(paddle.zeros([N])), stats.uniform()),
    # Paddle does not round the number of trials up.
    "geometric_": (lambda: filled_by(paddle.geometric_, 0.3), stats.expon(scale=-1 / np.log(0.7))),
    "init.uniform_": (lambda: filled_by(nn.init.uniform_, 1, 4), stats.uniform(1, 3)),
    "init.trunc_normal_": (lambda: filled_by(nn.init.trunc_normal_, 1, 2, 0, 5), stats.truncnorm(-0.5, 2, 1, 2)),
    "init.xavier_normal_": (lambda: filled_by(nn.init.xavier_normal_, shape=(40, 100)), stats.norm(0, 70**-0.5)),
    "fluid randn": (lambda: L.randn([N]), stats.norm()),
    "fluid gaussian": (lambda: L.gaussian_random_batch_size_like(paddle.zeros([N]), [1, 1], std=2.0), stats.norm(0, 2)),
    "fluid uniform": (lambda: L.uniform_random_batch_size_like(paddle.zeros([N]), [1, 1]), stats.uniform(-1, 2)),
    # In two dimensions the correlation is a stretched Beta(concentration, concentration).
    "LKJCholesky": (lambda: paddle.distribution.LKJCholesky(2, 3.0).sample([N])[:, 1, 0], stats.beta(3, 3, -1, 2)),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_draw(name):
    draw, law = CONTINUOUS[name]
    values = draw().numpy().ravel()
    assert len(values) == N and stats.kstest(values, law.cdf).pvalue > 1e-3


def rows_of(*shares):
    return paddle.to_tensor([shares]).tile([N, 1])


DISCRETE = {
    "bernoulli_": (lambda: filled_by(paddle.bernoulli_, 0.3), [0.7, 0.3]),
    "randint_like": (lambda: paddle.randint_like(paddle.zeros([N]), 1, 3), [0, 0.5, 0.5]),
    "fluid randint": (lambda: L.randint(1, 3, [N]), [0, 0.5, 0.5]),
    "sampling_id": (lambda: L.sampling_id(rows_of(0.2, 0, 0.8)), [0.2, 0, 0.8]),
    "create_random_int_lodtensor": (
        lambda: fluid.create_random_int_lodtensor([[1, N - 1]], [1], fluid.CPUPlace(), 1, 2),
        [0, 0.5, 0.5],
    ),
    "SampleEmbeddingHelper": (
        lambda: L.SampleEmbeddingHelper(None, paddle.zeros([N], "int64"), 1, 0.5).sample(
            0, rows_of(1.0, 2.0).log(), None
        ),
        [0.2, 0.8],
    ),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_draw(name):
    draw, shares = DISCRETE[name]
    np.testing.assert_allclose(np.bincount(np.array(draw()).astype(int).ravel()) / N, shares, atol=0.03)


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda: L.randperm(20).tolist(),
        lambda: [each - 5 for each in paddle.io.SubsetRandomSampler(range(5, 25))],
        lambda: list(paddle.reader.shuffle(lambda: range(20), 20)()),
    ],
)
def test_a_shuffle(shuffled):
    order = shuffled()
    assert sorted(order) == list(range(20)) != order


_SELU_FLOOR = -1.7580993408473766
_SCALE = (0.75 + _SELU_FLOOR**2 * 0.25 * 0.75) ** -0.5
_ALPHA = _SCALE * _SELU_FLOOR * 0.75, _SCALE * (1 - 0.25 * _SELU_FLOOR)

#: name -> (the call, what a dropped and a kept 1 become, whether whole channels go together)
DROPOUTS = {
    "AlphaDropout": (nn.AlphaDropout(0.25), _ALPHA, False),
    "FeatureAlphaDropout": (nn.FeatureAlphaDropout(0.25), _ALPHA, True),
    "feature_alpha_dropout": (lambda x: F.feature_alpha_dropout(x, 0.25), _ALPHA, True),
    "Dropout3D": (nn.Dropout3D(0.25), (0, 4 / 3), True),
    "dropout3d": (lambda x: F.dropout3d(x, 0.25), (0, 4 / 3), True),
    "dropout1d": (lambda x: F.dropout1d(x.flatten(2), 0.25), (0, 4 / 3), True),
    "FusedDropoutAdd": (lambda x: fused.FusedDropoutAdd(0.25)(x, x), (1, 7 / 3), False),
}


@pytest.mark.parametrize("name", DROPOUTS)
def test_a_dropout(name):
    call, (dropped, kept), by_channel = DROPOUTS[name]
    values = call(paddle.ones([40, 100, 1, 1, 2])).numpy().reshape(N, 2)
    np.testing.assert_allclose(np.unique(values), [dropped, kept], rtol=1e-5)
    assert np.mean(values == values.min()) == pytest.approx(0.25, abs=0.03)
    assert (values[:, 0] == values[:, 1]).all() == by_channel


def test_orthogonal_weights():
    made = paddle.create_parameter([2, 5], "float32", default_initializer=nn.initializer.Orthogonal(3))
    for weight in made.numpy(), filled_by(nn.init.orthogonal_, 3, shape=(2, 5)).numpy():
        np.testing.assert_allclose(weight @ weight.T, 9 * np.eye(2), atol=1e-5)


@pytest.mark.parametrize(
    ("get", "put"),
    [
        (paddle.get_cuda_rng_state, paddle.set_cuda_rng_state),
        (
            lambda: paddle.base.core.default_cpu_generator().get_state(),
            lambda state: paddle.base.core.default_cuda_generator(0).set_state(state),
        ),
    ],
)
def test_a_restored_state_repeats_the_draws(get, put):
    state, first, second = get(), paddle.rand([3]).tolist(), paddle.rand([3]).tolist()
    put(state)
    assert paddle.rand([3]).tolist() == first != second


def test_the_tracker_draws_from_a_stream_of_its_own():
    tracker = paddle.distributed.fleet.meta_parallel.get_rng_state_tracker()
    tracker.add("own", 7)
    with tracker.rng_state("own"):
        drawn = paddle.rand([3]).tolist()
    tracker.reset()
    paddle.seed(7)
    assert paddle.rand([3]).tolist() == drawn


def outcomes(transform, image=PIXELS):
    return {np.asarray(transform(image)).tobytes() for _ in range(100)}


CORNERS = [(row, column) for row in range(2) for column in range(3)]
CROPS = {PIXELS[row : row + 2, column : column + 2].tobytes() for row, column in CORNERS}


def test_a_random_crop_is_any_window():
    assert outcomes(transforms.RandomCrop(2)) == CROPS
    assert outcomes(transforms.RandomResizedCrop(2, (1 / 3, 1 / 3), (1, 1))) == CROPS


def test_random_erasing_blanks_any_window():
    masks = [np.pad(np.zeros((2, 2)), [(row, 1 - row), (at, 2 - at)], constant_values=1) for row, at in CORNERS]
    expected = {(PIXELS * mask[..., None].astype("uint8")).tobytes() for mask in masks}
    assert outcomes(transforms.RandomErasing(1, (1 / 3, 1 / 3), (1, 1))) == expected


def test_random_contrast_stays_in_its_range():
    image = Image.fromarray(np.array([[78, 178]], "uint8"))
    spreads = [np.ptp(transforms.ContrastTransform(0.5)(image)) for _ in range(200)]
    assert 50 <= min(spreads) < 55 < 145 < max(spreads) <= 150


def test_a_random_perspective_pulls_the_corners_in():
    warped = transforms.RandomPerspective(1, 0.5)(np.full((40, 40, 3), 255, "uint8"))
    assert (warped[11:29, 11:29] == 255).all() and 0.25 < (warped == 255).mean() < 0.95
