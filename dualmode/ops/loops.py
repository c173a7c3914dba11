"""JAX's loops, for kernels. Those are traced with `jit` disabled, under which JAX's own would unroll."""

from typing import Any

import jax
from jax import lax

#: Also for functions of JAX's that hold loops, and for users' code.
with_jit: Any = jax.disable_jit(False)

scan, fori_loop, while_loop, map_rows = map(with_jit, (lax.scan, lax.fori_loop, lax.while_loop, lax.map))


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    """How many operands of a `scan` equation are constants, and how many are carried."""
    if "ft_in" not in params:  # before JAX 0.11
        return params["num_consts"], params["num_carry"]
    constants, carried, _ = params["ft_in"].unpack()
    return len(constants), len(carried)
