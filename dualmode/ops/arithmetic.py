"""Arithmetic, comparisons and logic on two operands of one dtype, with broadcasting."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.dtypes import is_integer
from dualmode.foundation.sizes import is_unknown
from dualmode.ops import exact, extremes
from dualmode.ops.loops import with_jit
from dualmode.ops.registry import Fault, Kernel, Op, always, register


def _binary(name: str, function: Callable[[Array, Array], Array], on_sizes: Kernel | None = None, **facts: Any) -> Op:
    op = register(name, is_elementwise=True, **facts)(lambda x, y: function(x, y))
    op.on_sizes = on_sizes
    return op


def _comparison(name: str, compare: Callable[[Any, Any], Any]) -> Op:
    def on_sizes(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        # JAX calls two different unknown sizes unequal, which they need not be.
        difference = np.array(x - y, object) if not is_unknown(x - y) else None
        if difference is None or any(map(is_unknown, difference.ravel())):
            return None
        return compare(difference, 0)

    return _binary(name, compare, on_sizes, differentiable=False)


def _integer_division(
    name: str, function: Callable[[Array, Array], Array], on_sizes: Kernel | None, **facts: Any
) -> Op:
    op = _binary(name, function, on_sizes, **facts)
    op.checks(lambda x, y: Fault((y == 0) & is_integer(y.dtype), 0, "integer division by zero."))
    return op


def _power(x: Array, y: Array) -> Array:
    if not is_integer(x.dtype):
        return exact.power(x, y)
    # A negative power of an integer truncates to 0, unless the base is 1 or -1.
    return jnp.where((y < 0) & (jnp.abs(x) != 1), 0, jnp.power(x, jnp.abs(y)))


def _shift_right_logically(x: Array, y: Array) -> Array:
    return lax.shift_right_logical(*jnp.broadcast_arrays(x, y))


add = _binary("add", jnp.add, operator.add)
subtract = _binary("subtract", jnp.subtract, operator.sub)
multiply = _binary("multiply", jnp.multiply, operator.mul)
divide = _binary("divide", exact.quotient)
floor_divide = _integer_division("floor_divide", jnp.floor_divide, operator.floordiv, differentiable=False)
remainder = _integer_division("remainder", jnp.remainder, operator.mod)
power = _binary("pow", _power, precision="full")
maximum = _binary("maximum", extremes.maximum)
minimum = _binary("minimum", extremes.minimum)

equal = _comparison("equal", operator.eq)
not_equal = _comparison("not_equal", operator.ne)
less_than = _comparison("less_than", operator.lt)
less_equal = _comparison("less_equal", operator.le)
greater_than = _comparison("greater_than", operator.gt)
greater_equal = _comparison("greater_equal", operator.ge)

logical_and = _binary("logical_and", jnp.logical_and, differentiable=False)
logical_or = _binary("logical_or", jnp.logical_or, differentiable=False)
bitwise_and = _binary("bitwise_and", jnp.bitwise_and, differentiable=False)
bitwise_or = _binary("bitwise_or", jnp.bitwise_or, differentiable=False)
bitwise_xor = _binary("bitwise_xor", jnp.bitwise_xor, differentiable=False)
shift_left = _binary("shift_left", jnp.left_shift, differentiable=False)
shift_right = _binary("shift_right", jnp.right_shift, differentiable=False)
shift_right_logical = _binary("shift_right_logical", _shift_right_logically, differentiable=False)

atan2 = _binary("atan2", jnp.arctan2)
hypot = _binary("hypot", jnp.hypot)
logaddexp = _binary("logaddexp", jnp.logaddexp, precision="full")
nextafter = _binary("nextafter", jnp.nextafter, differentiable=False)
# Not `is_elementwise`: its loop runs until every element is done, which a trace for one element does not show.
gcd = register("gcd", differentiable=False, rows_independent=always)(lambda x, y: with_jit(jnp.gcd)(x, y))
make_complex = _binary("complex", lambda x, y: lax.complex(*jnp.broadcast_arrays(x, y)))


@register("clip", is_elementwise=True)
def clip(x: Array, low: Array, high: Array) -> Array:
    # Not `jnp.clip`, which halves the gradient of an element that lies on a bound.
    raised = jnp.where(x < low, low, x)
    return jnp.where(raised > high, high, raised)


@register("where", is_elementwise=True)
def where(condition: Array, x: Array, y: Array) -> Array:
    return jnp.where(condition, x, y)


@register("gammainc", is_elementwise=True, precision="full")
def gammainc(a: Array, x: Array, *, upper: bool) -> Array:
    return (lax.igammac if upper else lax.igamma)(*jnp.broadcast_arrays(a, x))
