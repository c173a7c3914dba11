"""Random tensors. With a `seed` other than 0, every run gives the same values."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.core.annotations import ShapeLike
from dualmode.core.context import state
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import written
from dualmode.fluid.layers.tensor import batch_shaped
from dualmode.fluid.seeding import own_stream
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F

__all__ = [
    "dropout",
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "randint",
    "randn",
    "random_crop",
    "randperm",
    "sampling_id",
    "uniform_random",
    "uniform_random_batch_size_like",
]


def uniform_random(
    shape: ShapeLike,
    dtype: DTypeLike = "float32",
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Numbers drawn evenly from [min, max)."""
    return T.uniform(shape, dtype, min, max, seed)


def gaussian_random(
    shape: ShapeLike,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """Normal numbers."""
    return own_stream(seed, lambda: T.randn(shape, dtype)) * std + mean


def uniform_random_batch_size_like(
    input: Tensor,
    shape: Sequence[int],
    dtype: DTypeLike = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Tensor:
    """`uniform_random`, with one size taken from `input`."""
    return uniform_random(batch_shaped(input, shape, input_dim_idx, output_dim_idx), dtype, min, max, seed)


def gaussian_random_batch_size_like(
    input: Tensor,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """`gaussian_random`, with one size taken from `input`."""
    return gaussian_random(batch_shaped(input, shape, input_dim_idx, output_dim_idx), mean, std, seed, dtype)


def _placed(drawn: Tensor, out: Tensor | None, stop_gradient: bool) -> Tensor:
    drawn.stop_gradient = stop_gradient or not drawn.is_floating_point()
    return written(drawn, out)


def randn(
    shape: ShapeLike,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """Standard normal numbers."""
    return _placed(T.randn(shape, dtype), out, stop_gradient)


def randint(
    low: int,
    high: int | None = None,
    shape: ShapeLike | None = None,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Integers drawn evenly from [low, high), or from [0, low)."""
    return _placed(
        own_stream(seed, lambda: T.randint(low, high, [1] if shape is None else shape, dtype)), out, stop_gradient
    )


def randperm(
    n: int,
    out: Tensor | None = None,
    dtype: DTypeLike = "int64",
    device: PlaceLike | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Tensor:
    """The numbers below `n` in a random order."""
    return _placed(own_stream(seed, lambda: T.randperm(n, dtype)), out, stop_gradient)


def sampling_id(x: Tensor, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: DTypeLike = "float32") -> Tensor:
    """For each row of probabilities, the index at which their running sum passes a draw from [min, max)."""
    threshold = uniform_random_batch_size_like(x, [-1, 1], x.dtype, min=min, max=max, seed=seed)
    return T.sum(T.cumsum(x, 1)[:, :-1] <= threshold, 1, "int64")


def dropout(
    x: Tensor,
    dropout_prob: float,
    is_test: bool = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Tensor:
    """Zero elements at random. It is in test mode too if the layer that calls it is.

    Args:
        x: The values.
        dropout_prob: The chance that an element is zeroed.
        is_test: Whether to keep every element, as for inference.
        seed: Any number but 0 makes the choice repeatable.
        name: Ignored.
        dropout_implementation: "downgrade_in_infer" multiplies by `1 - dropout_prob` in test mode, and
            "upscale_in_train" divides by it in training.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> fluid.layers.dropout(paddle.ones([2]), 0.25, is_test=True).tolist()
        [0.75, 0.75]
    """
    modes = {"downgrade_in_infer": "downscale_in_infer", "upscale_in_train": "upscale_in_train"}
    if dropout_implementation not in modes:
        raise ValueError(f"dropout_implementation must be one of {list(modes)}, not {dropout_implementation!r}.")
    training = not is_test and (state.layer is None or state.layer.training)
    mode = modes[dropout_implementation]
    result = own_stream(seed if training else 0, lambda: F.dropout(x, dropout_prob, training=training, mode=mode))
    return T.assign(x) if result is x else result


def random_crop(x: Tensor, shape: Sequence[int], seed: int | None = None) -> Tensor:
    """A box of `shape` from the last axes, at a place drawn anew for each sample. Nothing is differentiated."""
    first, samples = x.ndim - len(shape), x.shape[: x.ndim - len(shape)]
    draws = uniform_random([len(shape), *samples, *[1] * len(shape)], min=0.0, seed=seed or 0)
    x = x.detach()
    for at, size in enumerate(shape):
        start = T.floor(draws[at] * (x.shape[first + at] - size + 1)).astype("int64")
        steps = T.arange(size).reshape([size, *[1] * (len(shape) - at - 1)])
        x = T.take_along_axis(x, start + steps, first + at)
    return x
