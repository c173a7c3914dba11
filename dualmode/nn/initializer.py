"""How parameters start out."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dualmode.core import aliasing
from dualmode.core.annotations import TensorLike
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, host_array
from dualmode.core.tensor import Tensor
from dualmode.ops import initial_values

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]


class Initializer:
    """Call one on a tensor to fill it: at once in eager mode, and in the startup program for a static parameter.

    A subclass writes `forward(var, block)`, which changes `var` in place.
    """

    def __call__(self, param: Tensor, block: object = None) -> None:
        with state.mode.setup() if param.persistable else using(), using(grad_enabled=False, autocast=None):
            self.forward(param, block)

    def forward(self, var: Tensor, block: object = None) -> None:
        aliasing.store(var, self._value(tuple(var._value.aval.shape), dtype_of(var).name))

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a forward method.")


class Constant(Initializer):
    """One value everywhere.

    Args:
        value: The value.

    Examples:
        >>> import dualmode as paddle
        >>> layer = paddle.nn.Linear(1, 2, bias_attr=paddle.nn.initializer.Constant(0.5))
        >>> layer.bias.tolist()
        [0.5, 0.5]
    """

    def __init__(self, value: float = 0.0) -> None:
        self._fill = float(value)

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return apply(initial_values.init_constant, shape=shape, dtype=dtype, value=self._fill)


class Assign(Initializer):
    """Given values."""

    def __init__(self, value: TensorLike, name: str | None = None) -> None:
        self._array = np.array(value)

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        if self._array.size != math.prod(shape):
            raise ValueError(f"Assign has values of shape {list(self._array.shape)}, for a tensor of {list(shape)}.")
        return state.mode.constant(host_array(self._array, dtype).reshape(shape))


class Uniform(Initializer):
    """Uniform between `low` and `high`.

    Args:
        low: The lower bound.
        high: The upper bound.

    Examples:
        >>> import dualmode as paddle
        >>> weight = paddle.zeros([100, 100])
        >>> paddle.nn.initializer.Uniform(2.0, 3.0)(weight)
        >>> round(weight.min().item(), 1), round(weight.max().item(), 1)
        (2.0, 3.0)
    """

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = float(low), float(high)

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return apply(initial_values.init_uniform, shape=shape, dtype=dtype, low=self._low, high=self._high)


class Normal(Initializer):
    """Normal with the given mean and standard deviation.

    Args:
        mean: The centre of the draws.
        std: Their standard deviation.

    Examples:
        >>> import dualmode as paddle
        >>> weight = paddle.zeros([100, 100])
        >>> paddle.nn.initializer.Normal(mean=3.0, std=0.5)(weight)
        >>> round(weight.mean().item(), 1), round(weight.std().item(), 1)
        (3.0, 0.5)
    """

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = float(mean), float(std)

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return apply(initial_values.init_normal, shape=shape, dtype=dtype, mean=self._mean, std=self._std)


class TruncatedNormal(Initializer):
    """Normal, kept between the values `a` and `b`.

    Args:
        mean: The centre, before truncation.
        std: The standard deviation, before truncation.
        a: The lowest value. It is not a multiple of `std`.
        b: The highest value.

    Examples:
        >>> import dualmode as paddle
        >>> weight = paddle.zeros([100, 100])
        >>> paddle.nn.initializer.TruncatedNormal(std=0.02)(weight)  # the bounds are 100 deviations away
        >>> round(weight.std().item(), 2), bool(weight.max() > 0.04)
        (0.02, True)
    """

    def __init__(
        self, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, name: str | None = None
    ) -> None:
        if a >= b:
            raise ValueError(f"TruncatedNormal needs a < b, but got a={a} and b={b}.")
        self._law = {"mean": float(mean), "std": float(std), "low": float(a), "high": float(b)}

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return apply(initial_values.init_truncated_normal, shape=shape, dtype=dtype, **self._law)


def _fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """A matrix is [in, out]; a convolution's weight is [out, in, *window]."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _centred(std: float, is_uniform: bool) -> Initializer:
    return Uniform(-math.sqrt(3) * std, math.sqrt(3) * std) if is_uniform else Normal(0.0, std)


class _Xavier(Initializer):
    _is_uniform: bool

    def __init__(
        self, fan_in: float | None = None, fan_out: float | None = None, gain: float = 1.0, name: str | None = None
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        fan_in, fan_out = _fans(shape)
        fans = (fan_in if self._fan_in is None else self._fan_in) + (
            fan_out if self._fan_out is None else self._fan_out
        )
        return _centred(self._gain * math.sqrt(2 / (fans or 1)), self._is_uniform)._value(shape, dtype)


class XavierUniform(_Xavier):
    """Uniform with variance `2 * gain**2 / (fan_in + fan_out)`."""

    _is_uniform = True


class XavierNormal(_Xavier):
    """Normal with variance `2 * gain**2 / (fan_in + fan_out)`."""

    _is_uniform = False


class _Kaiming(Initializer):
    _is_uniform: bool

    def __init__(
        self, fan_in: float | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu", mode: str = "fan_in"
    ) -> None:
        if mode not in ("fan_in", "fan_out") or (mode == "fan_out" and fan_in is not None):
            raise ValueError(f"mode must be 'fan_in', or 'fan_out' with no fan_in given, not {mode!r}.")
        self._fan_in, self._mode, self._gain = fan_in, mode, calculate_gain(nonlinearity, negative_slope)

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        fan = self._fan_in or _fans(shape)[self._mode == "fan_out"]
        return _centred(self._gain / math.sqrt(fan or 1), self._is_uniform)._value(shape, dtype)


class KaimingUniform(_Kaiming):
    """Uniform with variance `gain**2 / fan`, where the gain is that of the nonlinearity."""

    _is_uniform = True


class KaimingNormal(_Kaiming):
    """Normal with variance `gain**2 / fan`, where the gain is that of the nonlinearity.

    Args:
        fan_in: The fan. By default it comes from the shape: [in, out] for a matrix, else [out, in, *window].
        negative_slope: The slope, if the nonlinearity is "leaky_relu".
        nonlinearity: A name that `calculate_gain` knows.
        mode: Which fan to take from the shape: "fan_in" or "fan_out".

    Examples:
        >>> import dualmode as paddle
        >>> layer = paddle.nn.Linear(50, 400, weight_attr=paddle.nn.initializer.KaimingNormal())
        >>> round(layer.weight.var().item(), 2)  # 2 / 50
        0.04
    """

    _is_uniform = False


class Orthogonal(Initializer):
    """`gain` times a random matrix with orthonormal rows or columns. The axes after the first count as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = float(gain)

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal needs at least 2 axes, but the shape is {list(shape)}.")
        return apply(initial_values.init_orthogonal, shape=shape, dtype=dtype, gain=self._gain)


class Dirac(Initializer):
    """The weight of a convolution that copies its input channels, within each of `groups`."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._groups = groups

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        if len(shape) not in (3, 4, 5) or shape[0] % self._groups:
            raise ValueError(f"Dirac needs 3 to 5 axes, the first a multiple of {self._groups}, not {list(shape)}.")
        weight: Any = np.zeros(shape, np.float32)
        centre = [size // 2 for size in shape[2:]]
        weight[:, :, *centre] = np.tile(np.eye(shape[0] // self._groups, shape[1]), (self._groups, 1))
        return Assign(weight)._value(shape, dtype)


class Bilinear(Initializer):
    """The weight of a transposed 2-D convolution that enlarges by bilinear interpolation."""

    def _value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"Bilinear needs a shape [in, out, size, size], not {list(shape)}.")
        size = shape[3]
        ramp = 1 - np.abs(np.arange(size) - (size - 1) / 2) / math.ceil(size / 2)
        return Assign(np.broadcast_to(np.outer(ramp, ramp), shape))._value(shape, dtype)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's deviation that suits a nonlinearity. `param` is the slope of `leaky_relu`."""
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "selu": 0.75}
    convolutions = [f"conv{rank}d{kind}" for rank in (1, 2, 3) for kind in ("", "_transpose")]
    gains |= dict.fromkeys(["sigmoid", "linear", *convolutions], 1)
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity must be one of {', '.join(gains)}, not {nonlinearity!r}.")
    return gains[nonlinearity]


#: By whether the parameter is a bias.
global_initializers: dict[bool, Initializer | None] = {False: None, True: None}


def set_global_initializer(weight_init: Initializer | None, bias_init: Initializer | None = None) -> None:
    """Replace the layers' own defaults for parameters made from now on. A ParamAttr still wins. None undoes it."""
    for each in (weight_init, bias_init):
        if each is not None and not isinstance(each, Initializer):
            raise TypeError(f"Expected an initializer or None, not a {type(each).__name__}.")
    global_initializers.update({False: weight_init, True: bias_init})
