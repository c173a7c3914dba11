"""Learning-rate schedules that move on with each of the optimizer's steps.

Each has one formula, which takes the step as a number in eager mode and as a float64 variable in a Program.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from dualmode import tensor as T
from dualmode.core.context import state, using
from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.tensor import Tensor
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import dtypes
from dualmode.ir.graph import Role
from dualmode.optimizer import lr
from dualmode.optimizer.lr.scheduler import LRScheduler, require
from dualmode.static.building import current_recorder
from dualmode.static.variables import create_global_var

__all__ = [
    "CosineDecay",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LambdaDecay",
    "LearningRateDecay",
    "LinearLrWarmup",
    "MultiStepDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceLROnPlateau",
    "StepDecay",
]

#: A step or a rate: a number in eager mode, and a variable in a Program.
_Value: TypeAlias = float | Tensor
_COUNTER = "@LR_DECAY_COUNTER@"


def step_counter(name: str, begin: int, step: int) -> Tensor:
    """A Program's int64 counter of this name, which holds `begin` in the first run. A test clone leaves it alone."""
    recorder = current_recorder("A step counter")
    if name not in recorder.variables:
        counter = create_global_var([1], begin - step, "int64", True, name=name)
        with using(role=Role.OPTIMIZE, grad_enabled=False):
            state.mode.commit([counter], [counter + step])
    return recorder.variables[name]


def _call(function: str, x: _Value) -> _Value:
    return getattr(T if isinstance(x, Tensor) else math, function)(x)


def _choose(condition: Tensor | bool, if_true: _Value, if_false: _Value) -> _Value:
    if not isinstance(condition, Tensor):
        return if_true if condition else if_false
    options = [
        each.astype("float64") if isinstance(each, Tensor) else T.full([1], each, "float64")
        for each in (if_true, if_false)
    ]
    return T.where(condition, options[0], options[1])


class LearningRateDecay(LRScheduler):
    """The base class. A subclass defines `step`, which gives the rate at `step_num`; each call moves that on."""

    def __init__(self, begin: int = 0, step: int = 1, dtype: str = "float32") -> None:
        self.step_num, self.step_size, self.dtype = begin, step, dtype

    def _at(self, step: _Value) -> _Value:
        raise NotImplementedError(f"{type(self).__name__} gives no rate here. Define step(), and use dygraph mode.")

    def step(self) -> _Value:  # type: ignore[override]
        """The rate at `step_num`."""
        return self._at(float(self.step_num))

    def create_lr_var(self, lr: float) -> Tensor:
        """A rate as a variable of shape [1]."""
        return state.mode.constant(np.array([lr], dtypes.numpy_dtype(self.dtype)))

    def __call__(self) -> Tensor:  # type: ignore[override]
        if not in_dynamic_mode():
            return self._recorded()
        rate = self.step()
        self.step_num += self.step_size
        return rate if isinstance(rate, Tensor) else self.create_lr_var(rate)

    def _recorded(self) -> Tensor:
        begin, step = self.step_num, self.step_size
        counter = step_counter(_COUNTER if (begin, step) == (0, 1) else f"{_COUNTER}{begin}+{step}", begin, step)
        with using(grad_enabled=False):
            rate = self._at(counter.astype("float64").clip(min=begin))
            return rate.astype(self.dtype) if isinstance(rate, Tensor) else self.create_lr_var(rate)

    def _take_rate(self) -> Tensor | None:
        return self()

    def _peek(self) -> float:
        return float(self.step())

    def state_keys(self) -> None:
        self.keys = ["step_num"]


class PiecewiseDecay(LearningRateDecay):
    """`values[i]` before the step `boundaries[i]`, and the last value from the last boundary on."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], begin: int, step: int = 1, dtype: str = "float32"
    ) -> None:
        super().__init__(begin, step, dtype)
        require(
            len(values) == len(boundaries) + 1,
            f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}.",
        )
        self.boundaries, self.values = boundaries, values

    def _at(self, step: _Value) -> _Value:
        rate: _Value = float(self.values[-1])
        for boundary, value in reversed(list(zip(self.boundaries, self.values, strict=False))):
            rate = _choose(step < float(boundary), float(value), rate)
        return rate


class _ByPeriods(LearningRateDecay):
    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps = learning_rate, decay_steps
        self.decay_rate, self.staircase = decay_rate, staircase

    def _periods(self, step: _Value) -> _Value:
        return step // self.decay_steps if self.staircase else step / self.decay_steps


class ExponentialDecay(_ByPeriods):
    """`learning_rate * decay_rate ** (step / decay_steps)`. `staircase` rounds the quotient down."""

    def _at(self, step: _Value) -> _Value:
        return self.learning_rate * self.decay_rate ** self._periods(step)


class NaturalExpDecay(_ByPeriods):
    """`learning_rate * exp(-decay_rate * step / decay_steps)`. `staircase` rounds the quotient down."""

    def _at(self, step: _Value) -> _Value:
        return self.learning_rate * _call("exp", -self.decay_rate * self._periods(step))


class InverseTimeDecay(_ByPeriods):
    """`learning_rate / (1 + decay_rate * step / decay_steps)`. `staircase` rounds the quotient down."""

    def _at(self, step: _Value) -> _Value:
        return self.learning_rate / (1 + self.decay_rate * self._periods(step))


class PolynomialDecay(LearningRateDecay):
    """Falls to `end_learning_rate` in `decay_steps`. With `cycle`, the end then moves on by as many again."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps, self.end_learning_rate = learning_rate, decay_steps, end_learning_rate
        self.power, self.cycle = power, cycle

    def _at(self, step: _Value) -> _Value:
        span: _Value = float(self.decay_steps)
        if self.cycle:
            span = span * _choose(step == 0, 1.0, -(-step // span))
        left = _choose(step < span, 1 - step / span, 0.0)
        return (self.learning_rate - self.end_learning_rate) * left**self.power + self.end_learning_rate


class CosineDecay(LearningRateDecay):
    """Half a cosine wave from `learning_rate` to 0, in one stair for each epoch."""

    def __init__(
        self,
        learning_rate: float,
        step_each_epoch: int,
        epochs: int,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.step_each_epoch, self.epochs = learning_rate, step_each_epoch, epochs

    def _at(self, step: _Value) -> _Value:
        return self.learning_rate * 0.5 * (_call("cos", step // self.step_each_epoch * math.pi / self.epochs) + 1)


class NoamDecay(LearningRateDecay):
    """Rises linearly for `warmup_steps`, and then falls with the root of the step."""

    def __init__(
        self,
        d_model: float,
        warmup_steps: int,
        begin: int = 1,
        step: int = 1,
        dtype: str = "float32",
        learning_rate: float = 1.0,
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.d_model, self.warmup_steps = learning_rate, d_model, warmup_steps

    def _at(self, step: _Value) -> _Value:
        later = _choose(step < self.warmup_steps, self.warmup_steps, step)
        return self.learning_rate * self.d_model**-0.5 * step * later**-1.5


class LinearLrWarmup(LearningRateDecay):
    """From `start_lr` towards `end_lr` for `warmup_steps`, and then `learning_rate`, which may be a schedule."""

    def __init__(
        self,
        learning_rate: float | Tensor | LearningRateDecay,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        begin: int = 1,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        if start_lr and in_dynamic_mode() and as_in_1_8("LinearLrWarmup rises from 0 towards end_lr - start_lr"):
            start_lr, end_lr = 0.0, end_lr - start_lr
        self.start_lr, self.end_lr = start_lr, end_lr
        self._begin = begin

    def _at(self, step: _Value) -> _Value:
        after = self.learning_rate
        if isinstance(after, LearningRateDecay):
            # The inner schedule's position follows from this one's, so one number resumes both.
            start = after.step_num
            after.step_num += (self.step_num - self._begin) // self.step_size * after.step_size
            try:
                inner = after._recorded() if isinstance(step, Tensor) else after.step()
            finally:
                after.step_num = start
            after = inner
        rising = self.start_lr + (self.end_lr - self.start_lr) * step / (self.warmup_steps or 1)
        return _choose(step < self.warmup_steps, rising, after)


class StepDecay(lr.StepDecay):
    """Multiplies the rate by `decay_rate` after every `step_size` calls of `epoch`."""

    def __init__(self, learning_rate: float, step_size: int, decay_rate: float = 0.1) -> None:
        super().__init__(learning_rate, step_size, decay_rate)

    epoch = LRScheduler.step


class MultiStepDecay(lr.MultiStepDecay):
    """Multiplies the rate by `decay_rate` when the calls of `epoch` reach each milestone."""

    def __init__(self, learning_rate: float, milestones: Sequence[int], decay_rate: float = 0.1) -> None:
        super().__init__(learning_rate, list(milestones), decay_rate)

    epoch = LRScheduler.step


class LambdaDecay(lr.LambdaDecay):
    """`learning_rate * lr_lambda(n)` after n calls of `epoch`."""

    def __init__(self, learning_rate: float, lr_lambda: Callable[[int], float]) -> None:
        super().__init__(learning_rate, lr_lambda)

    epoch = LRScheduler.step


class ReduceLROnPlateau(lr.ReduceOnPlateau):
    """Multiplies the rate by `decay_rate` when the loss given to `step` stops improving."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        decay_rate: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
        dtype: str = "float32",
    ) -> None:
        super().__init__(
            learning_rate, mode, decay_rate, patience, threshold, threshold_mode, cooldown, min_lr, eps, verbose
        )
