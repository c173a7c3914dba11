"""JAX's loops, for kernels. Those are traced with `jit` disabled, under which JAX's own would unroll."""

from typing import Any

import jax
from jax import lax

#: Also for functions of JAX's that hold loops, and for users' code.
with_jit: Any = jax.disable_jit(False)

scan, fori_loop, while_loop, map_rows = map(with_jit, (lax.scan, lax.fori_loop, lax.while_loop, lax.map))
