"""Learning-rate schedules: a variable in a Program, and an object that counts steps in dygraph mode."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.tensor import Tensor
from dualmode.fluid.dygraph import learning_rate_scheduler as schedules

__all__ = [
    "autoincreased_step_counter",
    "cosine_decay",
    "exponential_decay",
    "inverse_time_decay",
    "linear_lr_warmup",
    "natural_exp_decay",
    "noam_decay",
    "piecewise_decay",
    "polynomial_decay",
]


def _in_this_mode(schedule: schedules.LearningRateDecay) -> Tensor | schedules.LearningRateDecay:
    return schedule if in_dynamic_mode() else schedule()


def autoincreased_step_counter(counter_name: str | None = None, begin: int = 1, step: int = 1) -> Tensor:
    """An int64 variable that holds `begin` in a Program's first run, and `step` more in each later one."""
    return schedules.step_counter(counter_name or "@STEP_COUNTER@", begin, step)


def _decay_step_counter(begin: int = 0) -> Tensor:
    """The step as a float32 variable, on which programs build schedules of their own."""
    return (schedules.step_counter(schedules._COUNTER, 0, 1) + begin).astype("float32")


def piecewise_decay(boundaries: Sequence[int], values: Sequence[float]) -> Tensor | schedules.LearningRateDecay:
    """`values[i]` before the step `boundaries[i]`, and the last value from the last boundary on.

    Args:
        boundaries: The steps at which the rate changes, in rising order.
        values: The rates, one more than there are boundaries.

    Returns:
        An optimizer's `learning_rate`: a schedule in eager mode, and a variable in a Program.

    Examples:
        >>> from dualmode import fluid
        >>> schedule = fluid.layers.piecewise_decay([1, 3], [1.0, 0.5, 0.25])
        >>> [schedule().item() for _ in range(4)]
        [1.0, 0.5, 0.5, 0.25]
    """
    return _in_this_mode(schedules.PiecewiseDecay(boundaries, values, 0))


def exponential_decay(
    learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Tensor | schedules.LearningRateDecay:
    """`learning_rate * decay_rate ** (step / decay_steps)`. `staircase` rounds the quotient down."""
    return _in_this_mode(schedules.ExponentialDecay(learning_rate, decay_steps, decay_rate, staircase))


def natural_exp_decay(
    learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Tensor | schedules.LearningRateDecay:
    """`learning_rate * exp(-decay_rate * step / decay_steps)`. `staircase` rounds the quotient down."""
    return _in_this_mode(schedules.NaturalExpDecay(learning_rate, decay_steps, decay_rate, staircase))


def inverse_time_decay(
    learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Tensor | schedules.LearningRateDecay:
    """`learning_rate / (1 + decay_rate * step / decay_steps)`. `staircase` rounds the quotient down."""
    return _in_this_mode(schedules.InverseTimeDecay(learning_rate, decay_steps, decay_rate, staircase))


def polynomial_decay(
    learning_rate: float, decay_steps: int, end_learning_rate: float = 0.0001, power: float = 1.0, cycle: bool = False
) -> Tensor | schedules.LearningRateDecay:
    """Falls to `end_learning_rate` in `decay_steps`. With `cycle`, the end then moves on by as many again."""
    return _in_this_mode(schedules.PolynomialDecay(learning_rate, decay_steps, end_learning_rate, power, cycle))


def cosine_decay(learning_rate: float, step_each_epoch: int, epochs: int) -> Tensor | schedules.LearningRateDecay:
    """Half a cosine wave from `learning_rate` to 0, in one stair for each epoch."""
    return _in_this_mode(schedules.CosineDecay(learning_rate, step_each_epoch, epochs))


def noam_decay(d_model: float, warmup_steps: int, learning_rate: float = 1.0) -> Tensor | schedules.LearningRateDecay:
    """Rises linearly for `warmup_steps`, and then falls with the root of the step."""
    return _in_this_mode(schedules.NoamDecay(d_model, warmup_steps, learning_rate=learning_rate))


def linear_lr_warmup(
    learning_rate: float | Tensor | schedules.LearningRateDecay, warmup_steps: int, start_lr: float, end_lr: float
) -> Tensor | schedules.LearningRateDecay:
    """From `start_lr` towards `end_lr` for `warmup_steps`, and then `learning_rate`, which may be a schedule."""
    return _in_this_mode(schedules.LinearLrWarmup(learning_rate, warmup_steps, start_lr, end_lr, begin=0))
