"""Stand-in inputs: the arguments of a frame, on which a callable runs while it is captured."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dualmode.core.function import FunctionFrame
from dualmode.core.spec import HintedSpec, InputSpec, open_aval
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.ir.graph import Aval


class StandIn(NamedTuple):
    """What an argument of a capture is to be."""

    aval: Aval
    stop_gradient: bool
    #: If None, it is called after its position.
    name: str | None = None
    is_hint: bool = False


def with_stand_ins(
    frame: FunctionFrame,
    nest: object,
    declare: Callable[[object], StandIn | None],
    *,
    prefix: str = "x",
    shares_repeats: bool = False,
    map_leaves: Callable[[Callable[[object], object], object], object] = nests.map_leaves,
) -> Any:
    """The nest with a new argument of `frame` for each leaf that `declare` describes. Other leaves stay.

    With `shares_repeats`, an object that is in the nest twice gets one argument.
    """
    made: dict[int, Tensor] = {}

    def replaced(leaf: object) -> object:
        if shares_repeats and id(leaf) in made:
            return made[id(leaf)]
        if (wanted := declare(leaf)) is None:
            return leaf
        name = wanted.name or f"{prefix}{len(frame.arguments)}"
        argument = made[id(leaf)] = frame.argument(wanted.aval, name, wanted.stop_gradient)
        argument._value.is_hint = wanted.is_hint
        return argument

    return map_leaves(replaced, nest)


def for_specs(frame: FunctionFrame, specs: Mapping[str, object]) -> dict[str, object]:
    """Each parameter's nest with an argument for each InputSpec. Unnamed ones are called after their parameter."""

    def for_parameter(parameter: str, nest: object) -> object:
        count = sum(isinstance(leaf, InputSpec) for leaf in nests.leaves(nest))
        numbers = itertools.count()

        def declare(leaf: object) -> StandIn | None:
            if not isinstance(leaf, InputSpec):
                return None
            name = leaf.name or (parameter if count == 1 else f"{parameter}_{next(numbers)}")
            if any(var.name == name for var, _ in frame.arguments):
                name = f"{name}_{len(frame.arguments)}"
            return StandIn(open_aval(leaf.shape, leaf.dtype), leaf.stop_gradient, name, isinstance(leaf, HintedSpec))

        return with_stand_ins(frame, nest, declare)

    return {parameter: for_parameter(parameter, nest) for parameter, nest in specs.items()}
