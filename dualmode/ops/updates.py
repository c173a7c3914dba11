"""One optimizer step for one parameter. Each takes the parameter, its gradient, the rate and then its slots.

`decay` is the coefficient of an L2 penalty, whose gradient joins the parameter's.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array

from dualmode.ops.registry import Kernel, register

if TYPE_CHECKING:
    from dualmode.ir.lowering import Stage


def _decayed(gradient: Array, parameter: Array, decay: float) -> Array:
    return gradient + decay * parameter.astype(gradient.dtype) if decay else gradient


def _blend(mean: Array, new: Array, kept: float) -> Array:
    return kept * mean + (1 - kept) * new


def _moved(parameter: Array, step: Array) -> Array:
    return (parameter - step).astype(parameter.dtype)


def storing(store: Kernel, rule: Kernel) -> Kernel:
    """The staged kernel of a rule that passes its slots through `store(stage, old, new)` before it uses them."""

    @functools.wraps(rule)
    def kernel(stage: Stage, *inputs: Array, **attrs: object) -> tuple[object, None]:
        return rule(functools.partial(store, stage), *inputs, **attrs), None

    return kernel


def _as_updated(stage: Stage, slots: tuple[Array, ...], updated: tuple[Array, ...]) -> tuple[Array, ...]:
    return updated


@register("sgd", differentiable=False, is_elementwise=True)
def sgd(parameter: Array, gradient: Array, rate: Array, *, decay: float = 0.0) -> Array:
    return _moved(parameter, rate * _decayed(gradient, parameter, decay))


def momentum_rule(
    store: Kernel,
    parameter: Array,
    gradient: Array,
    rate: Array,
    velocity: Array,
    *,
    momentum: float,
    nesterov: bool,
    rescale: float = 1.0,
    decay: float = 0.0,
) -> tuple[Array, Array]:
    gradient = _decayed(gradient * rescale, parameter, decay)
    (velocity,) = store((velocity,), (momentum * velocity + gradient,))
    return _moved(parameter, rate * (gradient + momentum * velocity if nesterov else velocity)), velocity


momentum = register("momentum", differentiable=False, staged=True)(storing(_as_updated, momentum_rule))


def adam_rule(
    store: Kernel,
    parameter: Array,
    gradient: Array,
    rate: Array,
    mean: Array,
    square: Array,
    beta1_power: Array,
    beta2_power: Array,
    *peak: Array,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float = 0.0,
    shrink: float = 0.0,
    plain_epsilon: bool = False,
) -> tuple[Array, ...]:
    """`shrink` is AdamW's decay. With `peak`, the largest `square` so far, this is AMSGrad.

    `plain_epsilon` adds epsilon before the correction for the start at zero, as Paddle 1.8 does.
    """
    gradient = _decayed(gradient, parameter, decay)
    mean, square = store((mean, square), (_blend(mean, gradient, beta1), _blend(square, gradient * gradient, beta2)))
    peak = tuple(jnp.maximum(each, square) for each in peak)
    correction = jnp.sqrt(1 - beta2_power[0])
    spread = jnp.sqrt(peak[0] if peak else square) + (epsilon if plain_epsilon else epsilon * correction)
    step = rate * correction / (1 - beta1_power[0]) * mean / spread
    if shrink:
        step += rate * shrink * parameter
    return _moved(parameter, step), mean, square, beta1_power * beta1, beta2_power * beta2, *peak


adam = register("adam", differentiable=False, staged=True)(storing(_as_updated, adam_rule))


@register("adamax", differentiable=False)
def adamax(
    parameter: Array,
    gradient: Array,
    rate: Array,
    mean: Array,
    peak: Array,
    beta1_power: Array,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float = 0.0,
) -> tuple[Array, ...]:
    gradient = _decayed(gradient, parameter, decay)
    mean, peak = _blend(mean, gradient, beta1), jnp.maximum(jnp.abs(gradient), beta2 * peak + epsilon)
    return _moved(parameter, rate / (1 - beta1_power[0]) * mean / peak), mean, peak, beta1_power * beta1


@register("lamb", differentiable=False)
def lamb(
    parameter: Array,
    gradient: Array,
    rate: Array,
    mean: Array,
    square: Array,
    beta1_power: Array,
    beta2_power: Array,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    shrink: float,
    adapt: bool,
    decay: float = 0.0,
) -> tuple[Array, ...]:
    gradient = _decayed(gradient, parameter, decay)
    mean, square = _blend(mean, gradient, beta1), _blend(square, gradient * gradient, beta2)
    step = mean / (1 - beta1_power[0]) / (jnp.sqrt(square / (1 - beta2_power[0])) + epsilon)
    step = _decayed(step, parameter, shrink)
    if adapt:
        size, length = (jnp.linalg.norm(each.astype(step.dtype).ravel()) for each in (parameter, step))
        rate = rate * jnp.where((size > 0) & (length > 0), size / length, 1)
    return _moved(parameter, rate * step), mean, square, beta1_power * beta1, beta2_power * beta2


@register("adagrad", differentiable=False)
def adagrad(
    parameter: Array, gradient: Array, rate: Array, total: Array, *, epsilon: float, decay: float = 0.0
) -> tuple[Array, Array]:
    gradient = _decayed(gradient, parameter, decay)
    total = total + gradient * gradient
    return _moved(parameter, rate * gradient / (jnp.sqrt(total) + epsilon)), total


@register("adadelta", differentiable=False)
def adadelta(
    parameter: Array,
    gradient: Array,
    rate: Array,
    square: Array,
    step_square: Array,
    *,
    rho: float,
    epsilon: float,
    decay: float = 0.0,
) -> tuple[Array, ...]:
    gradient = _decayed(gradient, parameter, decay)
    square = _blend(square, gradient * gradient, rho)
    step = jnp.sqrt((step_square + epsilon) / (square + epsilon)) * gradient
    return _moved(parameter, rate * step), square, _blend(step_square, step * step, rho)


@register("rmsprop", differentiable=False)
def rmsprop(
    parameter: Array,
    gradient: Array,
    rate: Array,
    velocity: Array,
    square: Array,
    mean: Array,
    *,
    rho: float,
    epsilon: float,
    momentum: float,
    centered: bool,
    decay: float = 0.0,
) -> tuple[Array, ...]:
    gradient = _decayed(gradient, parameter, decay)
    variance = square = _blend(square, gradient * gradient, rho)
    if centered:
        mean = _blend(mean, gradient, rho)
        variance = square - mean * mean
    velocity = momentum * velocity + rate * gradient / jnp.sqrt(variance + epsilon)
    return _moved(parameter, velocity), velocity, square, mean
