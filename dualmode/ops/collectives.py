"""Communication between devices and processes. JAX's runtime does the work."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import PartitionSpec, Sharding

from dualmode.foundation.targets import AXIS, Target, on_processes
from dualmode.ops.registry import Op, ResultShapes, Shaped, register

_COMBINE: dict[str, Any] = {"sum": lax.psum, "max": lax.pmax, "min": lax.pmin, "gather": lax.all_gather}


@register("collective", differentiable=False, writes=(-1,), ranks_attr="ranks", precision="kept")
def collective(*operands: Array, ranks: tuple[int, ...], combine: str) -> list[Array]:
    """Combine tensors of one dtype over these processes, as one message. "gather" stacks them on a new first axis.

    The last operand is a zero that travels in every message. Processes may fuse their ops differently, and it keeps
    each from dropping a collective or changing their order.
    """
    *tensors, token = operands
    dtype = tensors[0].dtype
    wide = dtype if dtype.itemsize >= 4 else jnp.float32 if jnp.issubdtype(dtype, jnp.inexact) else jnp.int32

    def exchange(flat: Array, token: Array) -> Array:
        # The index tells XLA that the message differs between devices, so it cannot skip the exchange.
        return _COMBINE[combine](jnp.append(flat, (token * lax.axis_index(AXIS)).astype(wide)), AXIS)

    whole, mesh = PartitionSpec(), on_processes(ranks).mesh
    flat = jnp.concatenate([each.ravel().astype(wide) for each in tensors])
    message = jax.shard_map(exchange, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)(flat, token)
    *parts, tail = lax.split(message, [*(each.size for each in tensors), 1], message.ndim - 1)
    results = [
        part.reshape(*part.shape[:-1], *each.shape).astype(dtype) for part, each in zip(parts, tensors, strict=True)
    ]
    return [*results, tail.ravel()[0].real.astype(token.dtype)]


@collective.infers
def _collective_shapes(*operands: Shaped, ranks: tuple[int, ...], combine: str) -> ResultShapes:
    lead = (len(ranks),) * (combine == "gather")
    return [*(((*lead, *each.shape), each.dtype) for each in operands[:-1]), ((), operands[-1].dtype)]


def _share_rows(x: Array, *, target: Target) -> Array:
    return lax.with_sharding_constraint(x, target.by_rows)


def _constrain(x: Array, *, sharding: Sharding) -> Array:
    return lax.with_sharding_constraint(x, sharding)


#: Gives a value this sharding. Like the next, it is not in the registry, since no file may name it.
constrain = Op("constrain", _constrain, differentiable=False, needs_real_sizes=True)
#: Deals a batch's rows out to the devices, evenly or not.
share_rows = Op("share_rows", _share_rows, differentiable=False)
