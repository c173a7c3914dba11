"""Trading time for memory, which model code asks for whether or not it is distributed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from dualmode.core.context import state

_Result = TypeVar("_Result")


def recompute(
    function: Callable[..., _Result],
    *args: object,
    use_reentrant: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: object,
) -> _Result:
    """`function(*args, **kwargs)`, whose intermediate results are computed again for the backward pass, and not kept.

    Python runs once. The ops run twice, with the same random draws.

    Args:
        function: A layer, or any function of tensors.
        *args: Passed on to it.
        use_reentrant: Ignored.
        preserve_rng_state: Must be True.
        **kwargs: Passed on to it.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode.distributed.fleet.utils import recompute
        >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> recompute(lambda t: (t * t * t).sum(), x).backward()
        >>> x.grad.tolist()
        [3.0, 12.0]
    """
    if not preserve_rng_state:
        raise NotImplementedError("The gradient always uses the forward pass's random draws. Drop preserve_rng_state.")
    with state.mode.recomputing():
        return (function if state.convert is None else state.convert(function))(*args, **kwargs)


def chained(functions: Iterable[Callable[..., object]], value: object) -> object:
    for function in functions:
        value = function(value)
    return value


def recompute_sequential(ctx: Mapping[str, Any], functions: Iterable[Callable[..., object]], *args: object) -> Any:
    """Apply layers in order, in `ctx["segments"]` equal parts, all but the last of which are recomputed."""
    layers, count = list(functions), ctx.get("segments", 1)
    size, (value,) = max(len(layers) // count, 1), args

    for start in range(0, size * (count - 1), size):
        value = recompute(
            chained, layers[start : start + size], value, preserve_rng_state=ctx.get("preserve_rng_state", True)
        )
    return chained(layers[size * (count - 1) :], value)
