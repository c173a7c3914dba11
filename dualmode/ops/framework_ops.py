"""The ops that the framework itself emits: constants, casts, sizes, guards and writes through views."""

from __future__ import annotations

import hashlib
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.foundation.dtypes import is_integer, numpy_dtype
from dualmode.foundation.sizes import object_array
from dualmode.ops.registry import Fault, PaddedForm, ResultShapes, Shaped, always, register
from dualmode.ops.row_rules import all_have_rows


class FrozenArray:
    """An array as an op attribute: immutable, and equal to any other with the same contents."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = np.array(array, order="C")
        self.array.flags.writeable = False
        self.digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + self.array.tobytes()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenArray) and self.digest == other.digest

    def __repr__(self) -> str:
        return str(self.array.tolist()) if self.array.size <= 8 else f"<{self.array.size} values {self.digest[:8]}>"


@register("constant", differentiable=False, reads_shapes_only=True)
def constant(*, value: FrozenArray) -> np.ndarray:
    return value.array


constant.folds(lambda *, value: value.array.astype(object))


@register("shape", differentiable=False, reads_shapes_only=True)
def shape(x: Array) -> np.ndarray:
    return np.array(x.shape, np.int64)


@shape.infers
def _shape_shapes(x: Shaped) -> ResultShapes:
    return [((len(x.shape),), np.int64)]


shape.padded_form = PaddedForm(all_have_rows, lambda counts, x: jnp.array([counts[0], *x.shape[1:]]))
shape.folds(lambda x: object_array(x.shape, [len(x.shape)]))


@register("size", differentiable=False, reads_shapes_only=True)
def size(x: Array, *, axis: int) -> np.ndarray:
    return np.array(x.shape[axis], np.int64)


@size.infers
def _size_shapes(x: Shaped, *, axis: int) -> ResultShapes:
    return [((), np.int64)]


size.folds(lambda x, *, axis: object_array([x.shape[axis]], []))


@register("assign", precision="kept", is_elementwise=True, is_identity=True)
def assign(x: Array) -> Array:
    return x


assign.folds(lambda x: x)


@register("stop_gradient", differentiable=False, is_elementwise=True, is_identity=True)
def stop_gradient(x: Array) -> Array:
    return lax.stop_gradient(x)


@register("replace_value", precision="kept", rows_independent=always)
def replace_value(x: Array, value: Array) -> Array:
    """`value`, with its gradient sent to `x`: an in-place write that autograd does not see."""
    return _replace_value(x, value)


@jax.custom_jvp
def _replace_value(x: Array, value: Array) -> Array:
    return value


_replace_value.defjvp(lambda primals, tangents: (primals[1], tangents[0]))


@register("cast", precision="kept", is_elementwise=True, sets_dtype=True)
def cast(x: Array, *, dtype: str) -> Array:
    target = numpy_dtype(dtype)
    if x.dtype.kind == "c" and target.kind not in "cb":
        x = x.real
    if target.itemsize < 4 and is_integer(target) and not is_integer(x.dtype):
        x = x.astype(jnp.int32)  # XLA saturates floats where C, and so Paddle, wraps them
    return x.astype(target)


@cast.folds
def _cast_sizes(x: np.ndarray, *, dtype: str) -> np.ndarray | None:
    return x if dtype in ("int32", "int64") else None


@register("expect", differentiable=False)
def expect(condition: Array, *, message: str) -> Array:
    """Fails with `message` unless `condition` holds everywhere."""
    return jnp.all(condition)


@expect.checks
def _expect_holds(condition: Array, *, message: str) -> Fault:
    return Fault(~jnp.all(condition), 0, message)


@register("expect_shape", differentiable=False)
def expect_shape(x: Array, *, shape: tuple[int | None, ...], message: str) -> Array:
    """Fails with `message`, before anything runs, unless `x` has this shape. None stands for any size."""
    if len(shape) != x.ndim or any(want not in (None, size) for want, size in zip(shape, x.shape, strict=True)):
        raise ValueError(message)
    return jnp.array(True)


expect_shape.infers(lambda x, **attrs: [((), np.bool_)])
expect_shape.checks(lambda x, **attrs: Fault(False, 0, ""))  # having a check keeps it from being pruned


@register("positions", differentiable=False)
def positions(x: Array) -> Array:
    """The flat position of each element. A view of this tells where the view's elements came from."""
    return jnp.arange(math.prod(x.shape), dtype=jnp.int64).reshape(x.shape)


@register("put_positions", precision="kept")
def put_positions(x: Array, where: Array, values: Array) -> Array:
    return x.ravel().at[where.ravel()].set(values.ravel(), unique_indices=True).reshape(x.shape)


@register("fill_like", differentiable=False, rows_independent=always)
def fill_like(x: Array, value: Array) -> Array:
    """The shape of `x`, filled with `value` and in its dtype."""
    return jnp.broadcast_to(value.reshape(()), x.shape)


@register("dense_rows", precision="kept")
def dense_rows(rows: Array, values: Array, *, height: int) -> Array:
    """A table of zeros with `values` added to its `rows`, which may repeat. Rows out of range are dropped."""
    return jnp.zeros((height, *values.shape[1:]), values.dtype).at[rows].add(values, mode="drop")


@register("join_rows", precision="kept")
def join_rows(first: Array, second: Array) -> Array:
    return jnp.concatenate([first, second])
