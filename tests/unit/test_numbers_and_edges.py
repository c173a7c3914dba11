"""Numbers beside narrow tensors, empty shapes, and derivatives at the edges of a domain."""

import math
import operator

import numpy as np
import pytest
from PIL import Image

import dualmode as paddle
from dualmode.errors import KernelFault
from dualmode.nn import functional as F

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
NUMBERS = [3, -1, 256, 300, 32768, -70000, 2**40 + 1, np.int64(300), np.uint8(200)]
VALUES = [1, 44, 100]
EXACT = [
    *((each, each) for each in (operator.eq, operator.ne, operator.lt, operator.ge, operator.floordiv, operator.mod)),
    (paddle.maximum, max),
    (paddle.minimum, min),
]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_number_keeps_its_value_beside_integers(dtype):
    x = paddle.to_tensor(VALUES, dtype)
    for number in NUMBERS:
        plain = int(number)
        for ours, pythons in EXACT:
            assert ours(x, number).tolist() == [pythons(each, plain) for each in VALUES], (ours, number)
        assert (plain // x).tolist() == [plain // each for each in VALUES]
        assert paddle.where(x > 1, x, number).tolist() == [plain, 44, 100]
        for divisor in (number, paddle.to_tensor(plain)):
            np.testing.assert_allclose((x / divisor).numpy(), np.float32(VALUES) / plain, rtol=1e-6, strict=True)
            assert (x < divisor).tolist() == [each < plain for each in VALUES]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_sums_and_products_keep_the_dtype_and_overflow_in_it(dtype):
    x = paddle.to_tensor(VALUES, dtype)
    for number in map(int, NUMBERS):
        for combine in (operator.add, operator.sub, operator.mul, operator.and_, operator.xor):
            wanted = np.array([combine(each, number) for each in VALUES]).astype(dtype)
            np.testing.assert_array_equal(combine(x, number).numpy(), wanted, strict=True)


@pytest.mark.parametrize(
    ("write", "stored"),
    [
        (lambda x: x.fill_(300), 44),
        (lambda x: x.__setitem__(0, -1) or x, 255),
        (lambda x: x.masked_fill_(x >= 0, 300.0), 44),
        (lambda x: x.zero_().clip_(min=np.int64(300)), 44),
        (lambda x: paddle.full([1], 256, "uint8"), 0),
        (lambda x: F.pad(x, [1, 0], value=-1), 255),
    ],
)
def test_a_number_that_cannot_be_stored_wraps_with_a_warning(write, stored):
    with pytest.warns(UserWarning, match="does not fit uint8"):
        assert write(paddle.to_tensor(VALUES, "uint8"))[0].item() == stored


def test_a_bound_beyond_the_dtype_clips_nothing():
    x = paddle.to_tensor(VALUES, "uint8")
    for make in (int, np.int64, paddle.to_tensor):
        assert x.clip(make(-1), make(300)).tolist() == VALUES


def test_an_open_size_is_not_wrapped_in_a_saved_model():
    spec, x = [paddle.static.InputSpec([None], "uint8")], paddle.full([300], 150, "uint8")
    paddle.jit.save(lambda x: (x / x.shape[0], x < x.shape[0]), "exact", spec)
    assert [each[0].item() for each in paddle.jit.load("exact")(x)] == [0.5, True]
    paddle.jit.save(lambda x: x // x.shape[0], "checked", spec)
    assert paddle.jit.load("checked")(x[:50])[0].item() == 3
    with pytest.raises(KernelFault, match="does not fit uint8"):
        paddle.jit.load("checked")(x).numpy()


def test_a_number_beyond_float16_keeps_its_value():
    x = paddle.to_tensor([0, 1024], "float16")
    assert (x / 65536).tolist() == x.scale(2.0**-16).tolist() == [0, 2**-6]
    assert (x * 2.0**-30).tolist() == [0, 2**-20] and (x * -1e9).tolist() == [0, -math.inf]
    assert (x < 1e-9).tolist() == [True, False] and (x / 65536).dtype == paddle.float16


def test_sixteen_bit_pixels_keep_their_values():
    pixels = np.array([[0, 300, 65535]], "uint16")
    for image in (pixels, pixels.astype(">u2"), Image.fromarray(pixels)):
        assert paddle.vision.transforms.to_tensor(image).tolist() == [pixels.tolist()]
    assert paddle.to_tensor(pixels, "float32").tolist() == pixels.tolist()
    halves = paddle.to_tensor([1.5], "bfloat16").numpy()
    assert paddle.to_tensor(halves).tolist() == paddle.to_tensor(halves, "bfloat16").tolist() == [1.5]


@pytest.mark.parametrize(
    ("old", "asked", "paddles"),
    [
        ([0, 2, 2, 2], [0, -1], [0, 8]),
        ([0, 2, 2, 2], [-1, 8], [0, 8]),
        ([0, 2, 2, 2], [0, -1, 4], [0, 2, 4]),
        ([0, 8], [2, 0, -1], [2, 0, 4]),
        ([2, 0, 4], [2, -1], [2, 0]),
        ([2, 0, 4], [0, -1], [0, 8]),
        ([0, 0, 3], [0, 0, -1], [0, 0, 3]),
    ],
)
def test_minus_one_in_an_empty_shape(old, asked, paddles):
    assert paddle.zeros(old).reshape(asked).shape == paddles


def test_a_saved_head_takes_an_empty_batch():
    paddle.jit.save(lambda x: x.reshape([x.shape[0], -1]), "head", [paddle.static.InputSpec([None, 2, 4])])
    assert paddle.jit.load("head")(paddle.zeros([0, 2, 4])).shape == [0, 8]


@pytest.mark.parametrize(
    ("function", "at", "first", "second"),
    [
        (paddle.sinc, [0, 1e-30, 1e-6], [0, 0, -1e-6 * math.pi**2 / 3], [-(math.pi**2) / 3] * 3),
        (paddle.norm, [2, 0], [1, 0], [0, 0.5]),
        (paddle.std, [1, 1], [0, 0], [0, 0]),
        (lambda x: F.smooth_l1_loss(x, paddle.zeros([1])), [0], [0], [1]),
        (lambda x: F.lp_pool1d(x[None, None], 2, 2), [0, 0], [0, 0], [0, 0]),
        (lambda x: F.gelu(x, approximate=True), [1e20, -1e20], [1, 0], [0, 0]),
    ],
)
def test_derivatives_at_an_edge(function, at, first, second, engine):
    x = paddle.to_tensor(at, "float32", stop_gradient=False)
    (slope,) = paddle.grad(function(x).sum(), x, create_graph=True)
    np.testing.assert_allclose(slope.numpy(), first, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(paddle.grad(slope.sum(), x)[0].numpy(), second, rtol=1e-5, atol=1e-7)


def test_sinc_is_exact_on_both_sides_of_its_series():
    x = np.linspace(-0.1, 0.1, 41)
    np.testing.assert_allclose(paddle.sinc(paddle.to_tensor(x)).numpy(), np.sinc(x), rtol=1e-15)


@pytest.mark.parametrize("largest", [True, False])
def test_topk_takes_the_two_zeros_for_a_tie(engine, largest):
    x = paddle.to_tensor(np.array([-0.0, 0.0, -0.0, 0.0], "float32"))
    assert paddle.topk(x, 3, largest=largest)[1].tolist() == [0, 1, 2]
