"""`FLAGS_check_nan_inf`: stopping at the first op that makes a NaN or an infinity."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from dualmode.core.context import ThreadState, state
from dualmode.core.tensor import Tensor
from dualmode.core.value import EagerValue
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.sites import Site, user_site
from dualmode.ir.graph import Attrs, Literal
from dualmode.ops.registry import Op

#: A gradient op has its forward op's inputs, and so finds that op's line.
_sites: BoundedCache[Hashable, Site] = BoundedCache(100_000)


def _any(test: Callable[[np.ndarray], np.ndarray], values: Sequence[EagerValue]) -> bool:
    arrays = (value.array if type(value) is Literal else value.resolved() for value in values if value.aval.inexact)
    return any(test(np.asarray(array)).any() for array in arrays)


def _check(op: Op, attrs: Attrs, inputs: Sequence[EagerValue], outputs: Sequence[Tensor]) -> None:
    what, site = op.name, state.site or user_site()
    if op.is_gradient:
        name, seeds = dict(attrs)["op"], len(dict(attrs)["outs"])
        what, site = f"The gradient of {name}", _sites.get((name, *map(id, inputs[:-seeds]))) or site
    else:
        _sites.put((op.name, *map(id, inputs)), site)
    results = [output._value for output in outputs]
    # An op that only passes one on, such as a mask of -inf, has not made it.
    for kind, test in (("a NaN", np.isnan), ("an infinity", lambda array: ~np.isfinite(array))):
        if inputs and _any(test, results) and not _any(test, inputs):
            raise FloatingPointError(f"{what} made {kind} from inputs that had none. The op was called at {site}.")


def switch(is_on: bool) -> None:
    ThreadState.observer = staticmethod(_check) if is_on else None
    state.observer = _check if is_on else None
