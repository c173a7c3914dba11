"""The interpreter against XLA, on the primitives whose parameters the op records cannot exhaust."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from dualmode.runtime.interpreter import convolution as convolutions
from dualmode.runtime.interpreter import products, threads, translation
from dualmode.runtime.interpreter.equations import flattened


def convolution(rng):
    rank, groups = rng.integers(1, 4), rng.choice([1, 2, 4])
    x = rng.normal(size=(rng.integers(1, 8), 4, *rng.integers(5, 9, rank)))
    weight = rng.normal(size=(groups * rng.integers(1, 3), 4 // groups, *rng.integers(1, 3, rank)))
    strides, spread, gaps = rng.integers(1, 3, (3, rank)).tolist()
    padding = rng.integers(-1, 3, (rank, 2)).tolist()
    options = {"lhs_dilation": spread, "rhs_dilation": gaps, "feature_group_count": int(groups)}
    return lambda x, weight: lax.conv_general_dilated(x, weight, strides, padding, **options), [x, weight]


def window(rng):
    start, combine = [(-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add)][rng.integers(3)]
    widths, strides = rng.integers(1, 4, (2, 3)).tolist()
    padding = [tuple(rng.integers(0, width, 2).tolist()) for width in widths]
    return lambda x: lax.reduce_window(x, start, combine, widths, strides, padding), [rng.normal(size=(4, 7, 6))]


def pad(rng):
    config = [(*rng.integers(-2, 3, 2).tolist(), int(rng.integers(3))) for _ in range(2)]
    return lambda x, fill: lax.pad(x, fill, config), [rng.normal(size=(5, 6)), rng.normal(size=())]


def _index(rng):
    """Some of its positions repeat, and some are out of range."""
    choices = [slice(None), slice(1, None, 2), rng.integers(-7, 7, (2, 1)), rng.integers(-2, 7, 3), np.int64(6)]
    return tuple(choices[at] for at in rng.integers(len(choices), size=3))


def gather(rng):
    index, mode = _index(rng), rng.choice(["clip", "fill"])
    return lambda x: x.at[index].get(mode=mode, fill_value=0.5), [rng.normal(size=(4, 5, 6))]


def scatter(rng):
    index, mode, kind = _index(rng), rng.choice(["clip", "drop"]), rng.choice(["add", "max", "min"])
    shape = jax.eval_shape(lambda: jnp.zeros((4, 5, 6))[index]).shape
    return lambda x, y: getattr(x.at[index], kind)(y, mode=mode), [rng.normal(size=(4, 5, 6)), rng.normal(size=shape)]


def product(rng):
    left, right, result = ("".join(rng.permutation(list(axes))) for axes in ("abik", "abkj", "aij"))
    sizes = dict(zip("abijk", rng.integers(1, 5, 5), strict=True))
    arrays = [rng.normal(size=[sizes[axis] for axis in axes]) for axes in (left, right)]
    return lambda x, y: jnp.einsum(f"{left},{right}->{result}", x, y), arrays


def with_gradients(function):
    def run(*inputs):
        result, pullback = jax.vjp(function, *inputs)
        return [result, *pullback(jnp.sin(result))]

    return run


def on_both_engines(function, arrays):
    with jax.enable_x64(True), np.errstate(all="ignore"):
        interpreted = translation.translate(flattened(jax.make_jaxpr(function)(*arrays)), []).run
        return zip(interpreted(*arrays), jax.jit(function)(*arrays), strict=True)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("case", [convolution, window, pad, gather, scatter, product])
def test_values_and_gradients(case, seed):
    function, arrays = case(np.random.default_rng(seed))
    for got, wanted in on_both_engines(with_gradients(function), list(map(np.asarray, arrays))):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got, wanted, atol=1e-9)


@pytest.mark.parametrize("case", [convolution, product])
def test_cutting_work_into_shares_and_patches_changes_nothing(case, monkeypatch):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        function, arrays = case(rng)
        with jax.enable_x64(True):
            run = translation.translate(flattened(jax.make_jaxpr(with_gradients(function))(*arrays)), []).run
        whole = run(*arrays)
        with monkeypatch.context() as patch:
            patch.setattr(threads, "count", functools.partial(int, rng.integers(1, 6)))
            patch.setattr(products, "LEAST_SHARE", 1)
            patch.setattr(convolutions, "LEAST_SHARE", 1)
            patch.setattr(convolutions, "_PATCH_ELEMENTS", int(2 ** rng.uniform(0, 14)))
            patch.setattr(convolutions, "_LEAST_COLUMNS", int(2 ** rng.uniform(0, 8)))
            for got, wanted in zip(run(*arrays), whole, strict=True):
                np.testing.assert_allclose(got, wanted, atol=1e-9, err_msg=f"seed {seed}")


def test_random_bits_are_the_same():
    def draws(words):
        first, second = jax.random.split(jax.random.fold_in(jax.random.wrap_key_data(words), 2**32 - 3))
        wide = [jax.random.bits(first, (3, 7001), dtype) for dtype in ("uint8", "uint16", "uint32", "uint64")]
        return [*wide, jax.random.uniform(second, (99,), "float32"), jax.random.permutation(second, 50)]

    for got, wanted in on_both_engines(draws, [np.array([2**32 - 1, 7], "uint32")]):
        np.testing.assert_array_equal(got, wanted, strict=True)
