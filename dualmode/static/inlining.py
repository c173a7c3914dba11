"""A captured Function as a Program."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.context import using
from dualmode.core.function import Function
from dualmode.core.spec import open_aval
from dualmode.core.tensor import Tensor
from dualmode.foundation import names
from dualmode.static.lod import is_hidden
from dualmode.static.program import Program


def record_function(program: Program, function: Function) -> tuple[list[str], list[Tensor]]:
    """Append the function's ops, with a feed for each argument. Returns the feeds' names and the results."""
    recorder = program._recorder
    arguments: Sequence[Tensor] = [
        recorder.add_feed(
            var.name,
            open_aval([size if type(size) is int else None for size in var.aval.shape], var.aval.dtype),
            var.is_hint,
        )
        for var in function.arguments
    ]
    with using(mode=recorder, grad_enabled=True, autocast=None), names.guard():
        results = function(arguments, inline=True)
        for result in results:
            recorder.variables.setdefault(result.name, result)
    return [argument.name for argument in arguments if not is_hidden(argument.name)], results
