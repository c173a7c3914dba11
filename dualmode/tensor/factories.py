"""The arguments that all functions that make a tensor share."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable

from dualmode.core import placing
from dualmode.core.aliasing import overwrite
from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import PlaceLike

Maker = Callable[..., Tensor]


def factory(make: Maker) -> Maker:
    """Add the keywords `out`, `device`, `requires_grad` and `pin_memory`. The last changes no result."""

    @functools.wraps(make)
    def made(
        *args: object,
        out: Tensor | None = None,
        device: PlaceLike | None = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
        **kwargs: object,
    ) -> Tensor:
        result = placing.moved(make(*args, **kwargs), device)
        if out is not None:
            result = overwrite(out, result)
        if requires_grad:
            result.stop_gradient = False
        return result

    return made


def loose_sizes(make: Maker) -> Maker:
    """Also take the shape as `size=`, or as one argument for each axis: `zeros(2, 3)`."""

    @functools.wraps(make)
    def made(*args: object, **kwargs: object) -> Tensor:
        if "size" in kwargs:
            args = (kwargs.pop("size"), *args)
        elif len(args) > 1 and isinstance(args[1], (numbers.Integral, Symbolic, Tensor)):
            args = (args,)
        return make(*args, **kwargs)

    return made
