"""Initializers under their 1.8 names and arguments."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.fluid.seeding import own_stream
from dualmode.nn import initializer as modern
from dualmode.nn.initializer import Bilinear, Initializer, set_global_initializer

__all__ = [
    "MSRA",
    "Bilinear",
    "BilinearInitializer",
    "Constant",
    "ConstantInitializer",
    "Initializer",
    "MSRAInitializer",
    "Normal",
    "NormalInitializer",
    "NumpyArrayInitializer",
    "TruncatedNormal",
    "TruncatedNormalInitializer",
    "Uniform",
    "UniformInitializer",
    "Xavier",
    "XavierInitializer",
    "init_on_cpu",
    "set_global_initializer",
]


class _Seeded(Initializer):
    """A modern initializer. With a `seed` other than 0 it gives the same values every time."""

    def __init__(self, law: Initializer, seed: int) -> None:
        self._law, self._seed = law, seed

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return own_stream(self._seed, lambda: self._law._value(shape, dtype))


class ConstantInitializer(modern.Constant):
    """One value everywhere.

    Args:
        value: What every element starts as.
        force_cpu: Ignored.

    Examples:
        >>> from dualmode import fluid
        >>> layer = fluid.dygraph.Linear(2, 1, param_attr=fluid.initializer.Constant(0.5))
        >>> layer.weight.tolist()
        [[0.5], [0.5]]
    """

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        super().__init__(value)


class NumpyArrayInitializer(modern.Assign):
    """Given values."""

    def __init__(self, value: np.ndarray) -> None:
        super().__init__(value)


class UniformInitializer(_Seeded):
    """Uniform between `low` and `high`.

    Args:
        low: The lower bound.
        high: The upper bound.
        seed: Any number but 0 gives the same values every time.

    Examples:
        >>> from dualmode import fluid
        >>> layer = fluid.dygraph.Linear(4, 4, param_attr=fluid.initializer.Uniform(2.0, 3.0, seed=1))
        >>> 2 <= layer.weight.min().item() < layer.weight.max().item() <= 3
        True
    """

    def __init__(self, low: float = -1.0, high: float = 1.0, seed: int = 0) -> None:
        super().__init__(modern.Uniform(low, high), seed)


class NormalInitializer(_Seeded):
    """Normal with mean `loc` and standard deviation `scale`.

    Args:
        loc: The mean.
        scale: The standard deviation.
        seed: Any number but 0 gives the same values every time.

    Examples:
        >>> from dualmode import fluid
        >>> start = fluid.initializer.Normal(5.0, 0.1, seed=1)
        >>> weight = fluid.dygraph.Linear(50, 50, param_attr=start).weight
        >>> round(weight.mean().item(), 1), round(weight.std().item(), 1)
        (5.0, 0.1)
    """

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        super().__init__(modern.Normal(loc, scale), seed)


class TruncatedNormalInitializer(_Seeded):
    """Normal, kept within two standard deviations of the mean."""

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        reach = 2 * math.fabs(scale)
        super().__init__(modern.TruncatedNormal(loc, scale, loc - reach, loc + reach), seed)


class XavierInitializer(_Seeded):
    """Variance `2 / (fan_in + fan_out)`."""

    def __init__(
        self, uniform: bool = True, fan_in: float | None = None, fan_out: float | None = None, seed: int = 0
    ) -> None:
        super().__init__((modern.XavierUniform if uniform else modern.XavierNormal)(fan_in, fan_out), seed)


class MSRAInitializer(_Seeded):
    """Variance `2 / fan_in`."""

    def __init__(self, uniform: bool = True, fan_in: float | None = None, seed: int = 0) -> None:
        super().__init__((modern.KaimingUniform if uniform else modern.KaimingNormal)(fan_in), seed)


@contextlib.contextmanager
def init_on_cpu() -> Iterator[None]:
    """Initial values are always drawn on the host."""
    yield


Constant, Uniform, Normal = ConstantInitializer, UniformInitializer, NormalInitializer
TruncatedNormal, Xavier, MSRA = TruncatedNormalInitializer, XavierInitializer, MSRAInitializer
BilinearInitializer = Bilinear
