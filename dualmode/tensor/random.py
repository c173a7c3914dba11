"""Random tensors. All draw from the one stream that `seed` restarts."""

from __future__ import annotations

import math

import numpy as np

from dualmode.core.annotations import IntLike, TensorLike
from dualmode.core.dispatch import apply, dispatch
from dualmode.core.operands import cast_to, dtype_of, floating, number_attr, operand, promoted, sizes_attr
from dualmode.core.random import restore_stream, stream_position
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.dtypes import DTypeLike, dtype_name, numpy_dtype
from dualmode.foundation.limits import finfo, iinfo
from dualmode.ops import sampling
from dualmode.ops.registry import Op
from dualmode.tensor.argument_types import Sizes
from dualmode.tensor.binding import method
from dualmode.tensor.creation import full_like, refill
from dualmode.tensor.factories import factory, loose_sizes

__all__ = [
    "bernoulli",
    "bernoulli_",
    "binomial",
    "cauchy_",
    "geometric_",
    "get_cuda_rng_state",
    "get_rng_state",
    "log_normal",
    "log_normal_",
    "multinomial",
    "normal",
    "normal_",
    "poisson",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "set_cuda_rng_state",
    "set_rng_state",
    "standard_gamma",
    "standard_normal",
    "top_p_sampling",
    "uniform",
]


def _draw(op: Op, seed: int, *inputs: Tensor, **attrs: object) -> Tensor:
    """A seed other than 0 gives the same draw on every call, and leaves the stream alone."""
    if not seed:
        return apply(op, *inputs, **attrs)
    return dispatch(op, (*inputs, operand(np.array([seed, 0], np.int64))), attrs)[0]


@factory
def uniform(
    shape: Sizes,
    dtype: DTypeLike | None = None,
    min: TensorLike = -1.0,
    max: TensorLike = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Numbers drawn evenly from [min, max)."""
    bounds = [operand(bound, numpy_dtype(dtype)) for bound in (min, max)]
    return _draw(sampling.uniform, seed, *bounds, shape=sizes_attr(shape))


@factory
@loose_sizes
def rand(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Numbers drawn evenly from [0, 1).

    Args:
        shape: The sizes, as a list, as a tensor, or one by one.
        dtype: None is the default float type.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.rand([2, 3])
        >>> x.shape, bool(((x >= 0) & (x < 1)).all())
        ([2, 3], True)
    """
    return uniform(shape, dtype, 0.0, 1.0)


@factory
@loose_sizes
def randn(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Normal numbers with mean 0 and standard deviation 1."""
    return apply(sampling.standard_normal, shape=sizes_attr(shape), dtype=dtype_name(dtype))


standard_normal = randn


def gaussian(
    shape: Sizes,
    mean: TensorLike = 0.0,
    std: TensorLike = 1.0,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Normal numbers, with a choice of seed and dtype."""
    return _draw(sampling.standard_normal, seed, shape=sizes_attr(shape), dtype=dtype_name(dtype)) * std + mean


def normal(
    mean: TensorLike = 0.0, std: TensorLike = 1.0, shape: Sizes | None = None, name: str | None = None
) -> Tensor:
    """Normal numbers. If `mean` or `std` is a tensor, it gives the shape and receives gradients.

    Args:
        mean: The centre, as a number or a tensor.
        std: The standard deviation, likewise.
        shape: The sizes of the result. Needed, and used, only if both of those are numbers.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> _ = paddle.seed(0)
        >>> x = paddle.normal(5.0, 0.1, [1000])
        >>> round(x.mean().item(), 1), round(x.std().item(), 1)
        (5.0, 0.1)
    """
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        mean, std = map(floating, promoted(mean, std))
        return randn_like(mean + std) * std + mean
    if shape is None:
        raise ValueError("normal needs a shape when neither mean nor std is a tensor.")
    return gaussian(shape, mean, std)


@factory
def rand_like(input: Tensor, name: str | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """`rand` in the shape of `input`, and by default its dtype."""
    return rand(input.shape, input.dtype if dtype is None else dtype)


@factory
def randn_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`randn` in the shape of `x`, and by default its dtype."""
    return randn(x.shape, x.dtype if dtype is None else dtype)


def randint(
    low: IntLike = 0,
    high: IntLike | None = None,
    shape: Sizes = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Integers drawn evenly from [low, high), or from [0, low) if there is no `high`."""
    low, high = (0, low) if high is None else (low, high)
    if isinstance(low, int) and type(high) is int and low >= high:
        raise ValueError(f"randint needs low < high, but got {low} and {high}.")
    drawn = apply(sampling.randint, operand(low, dtypes.INT64), operand(high, dtypes.INT64), shape=sizes_attr(shape))
    return drawn if dtype is None else cast_to(drawn, numpy_dtype(dtype))


def randint_like(
    x: Tensor, low: int = 0, high: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`randint` in the shape of `x`, and by default its dtype."""
    return randint(low, high, x.shape, x.dtype if dtype is None else dtype)


@factory
def randperm(n: IntLike, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """The numbers below `n`, shuffled."""
    return cast_to(apply(sampling.randperm, count=number_attr(n)), numpy_dtype(dtype))


@method
def bernoulli(x: Tensor, p: float | Tensor | None = None, name: str | None = None) -> Tensor:
    """Ones with the probabilities in `x`, or with probability `p`, and otherwise zeros."""
    return apply(sampling.bernoulli, x if p is None else full_like(x, 0) + p)


def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Poisson counts with the rates in `x`, and in its dtype."""
    return apply(sampling.poisson, x)


@method
def multinomial(x: Tensor, num_samples: int = 1, replacement: bool = False, name: str | None = None) -> Tensor:
    """Positions along the last axis, drawn in proportion to the weights in `x`."""
    return apply(sampling.multinomial, x, count=number_attr(num_samples), replacement=bool(replacement))


def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Gamma numbers of rate 1 with the concentrations in `x`, which receives gradients."""
    return apply(sampling.standard_gamma, x)


def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """The successes in `count` trials of probability `prob`, as int64."""
    return apply(sampling.binomial, operand(count), operand(prob))


def log_normal(
    mean: TensorLike = 1.0, std: TensorLike = 2.0, shape: Sizes | None = None, name: str | None = None
) -> Tensor:
    """The exponential of `normal`."""
    return normal(mean, std, shape).exp()


@method
def top_p_sampling(
    x: Tensor, ps: Tensor, threshold: Tensor | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """From each row of probabilities, draw among the likeliest that add up to `ps`, and that reach `threshold`.

    Gives the probability and the position, as columns. The likeliest can always be drawn.
    """
    ordered, positions = x.topk(x.shape[-1])
    before = ordered.cumsum(-1) - ordered
    kept = before < ps.reshape([-1, 1])
    if threshold is not None:
        kept = kept & (ordered >= threshold.reshape([-1, 1]))
    choice = multinomial((kept | (before == 0)).where(ordered, 0))
    return ordered.take_along_axis(choice, -1), positions.take_along_axis(choice, -1)


def _refill(x: Tensor, drawn: Tensor) -> Tensor:
    return refill(x, cast_to(drawn, dtype_of(x)))


@method
def uniform_(x: Tensor, min: float = -1.0, max: float = 1.0, seed: int = 0, name: str | None = None) -> Tensor:
    """Fill with numbers drawn evenly from [min, max)."""
    return _refill(x, uniform(x.shape, x.dtype, min, max, seed))


@method
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill with normal numbers."""
    return _refill(x, gaussian(x.shape, mean, std, dtype=x.dtype))


@method
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill with exponential numbers of rate `lam`."""
    return _refill(x, (1 - rand_like(x)).log() / -lam)


@method
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill with the exponentials of normal numbers."""
    return _refill(x, gaussian(x.shape, mean, std, dtype=x.dtype).exp())


@method
def cauchy_(x: Tensor, loc: TensorLike = 0, scale: TensorLike = 1, name: str | None = None) -> Tensor:
    """Fill with Cauchy numbers."""
    return _refill(x, ((rand_like(x) - 0.5) * math.pi).tan() * scale + loc)


@method
def geometric_(x: Tensor, probs: TensorLike, name: str | None = None) -> Tensor:
    """Fill with waiting times for an event of probability `probs`. As in Paddle, they are not rounded."""
    return _refill(x, (1 - rand_like(x)).log() / (-operand(probs, dtype_of(x))).log1p())


@method
def bernoulli_(x: Tensor, p: float | Tensor = 0.5, name: str | None = None) -> Tensor:
    """Fill with ones with probability `p`, and otherwise zeros."""
    return _refill(x, bernoulli(floating(x), p.clip(0, 1) if isinstance(p, Tensor) else p))


@method
def random_(x: Tensor, from_: int = 0, to: int | None = None) -> Tensor:
    """Fill with whole numbers from [from_, to), from [0, from_), or from all that the dtype holds from 0 on."""
    if to is None:
        most = round(2 / finfo(x.dtype).eps) if x.is_floating_point() else iinfo(x.dtype).max
        from_, to = 0, from_ or most
    return _refill(x, randint(from_, to, x.shape))


def get_rng_state(device: object = None) -> list[np.ndarray]:
    """The position of the random stream, which all devices share."""
    return [stream_position()]


def set_rng_state(state_list: list[np.ndarray], device: object = None) -> None:
    """Go back to a position from `get_rng_state`."""
    if len(state_list) != 1 or np.asarray(state_list[0]).shape != (2,):
        raise ValueError("set_rng_state takes what get_rng_state returned. Paddle's own states cannot be used.")
    restore_stream(np.asarray(state_list[0]))


def get_cuda_rng_state() -> list[np.ndarray]:
    """`get_rng_state`: the GPU has no stream of its own."""
    return get_rng_state()


def set_cuda_rng_state(state_list: list[np.ndarray]) -> None:
    """`set_rng_state`. An empty list, the state of no GPUs, changes nothing."""
    if len(state_list):
        set_rng_state(state_list)
