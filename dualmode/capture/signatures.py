"""Matching input specs, and later the real arguments, to a function's parameters."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.capture.variants import Slot
from dualmode.core.context import state
from dualmode.core.spec import ExampleSpec, InputSpec
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.foundation.dtypes import DType
from dualmode.foundation.errors import SpecError


@dataclasses.dataclass(frozen=True)
class Export:
    """A callable that is to be saved, and its arguments by name, with an InputSpec for each tensor."""

    function: Callable[..., object]
    specs: dict[str, object]
    #: Those that are passed by keyword.
    keywords: frozenset[str] = frozenset()
    #: The positions of the results to keep, if not all.
    kept: tuple[int, ...] | None = None
    #: From an argument's name and value, what the callable is given.
    adapt: Callable[[str, object], object] | None = None

    @classmethod
    def positional(
        cls, function: Callable[..., object], declaration: Callable[..., object], specs: Sequence[object]
    ) -> Export:
        return cls(function, dict(zip(positional_names(declaration, len(specs)), as_specs(list(specs)), strict=True)))

    def keeping(self, positions: Sequence[int]) -> Export:
        if not all(isinstance(position, int) for position in positions):
            raise TypeError("output_spec takes the positions of the results to keep, such as [0].")
        return dataclasses.replace(self, kept=tuple(positions))

    def with_open_batch(self) -> Export:
        """Open the first axis of the first example, and of the others that are as long. Itself if it has none."""
        examples = [leaf for leaf in nests.leaves(self.specs) if isinstance(leaf, ExampleSpec) and leaf.shape]

        def opened(leaf: object) -> object:
            if not isinstance(leaf, ExampleSpec) or leaf.shape[:1] != examples[0].shape[:1]:
                return leaf
            return InputSpec([None, *leaf.shape[1:]], leaf.dtype, leaf.name, leaf.stop_gradient)

        return dataclasses.replace(self, specs=nests.map_leaves(opened, self.specs)) if examples else self

    def run(self, arguments: Mapping[str, object]) -> object:
        function = self.function if state.convert is None else state.convert(self.function)
        if self.adapt is not None:
            arguments = {name: self.adapt(name, value) for name, value in arguments.items()}
        positional = [value for name, value in arguments.items() if name not in self.keywords]
        returned = function(*positional, **{name: arguments[name] for name in self.keywords})
        if self.kept is None:
            return returned
        kept = [nests.leaves(returned)[position] for position in self.kept]
        return kept[0] if len(kept) == 1 else kept


def as_specs(nest: object) -> Any:
    """Tensors and arrays given as examples become specs of their shape."""

    def convert(leaf: object) -> object:
        if isinstance(leaf, Tensor):
            return ExampleSpec.from_tensor(leaf)
        return ExampleSpec.from_numpy(leaf) if isinstance(leaf, np.ndarray) else leaf

    return nests.map_leaves(convert, nest)


def is_plain(value: object) -> bool:
    """Whether a value is data that its `repr` describes wholly."""
    return isinstance(value, (bool, int, float, complex, str, bytes, type(None), np.generic, np.dtype, DType, range))


def paired(pattern: object, value: object) -> Iterator[tuple[object, object]]:
    """The leaves of `pattern`, each with what stands at its place in `value`, as far as both have one structure."""
    if isinstance(pattern, dict) and isinstance(value, dict):
        for key in pattern.keys() & value.keys():
            yield from paired(pattern[key], value[key])
    elif isinstance(pattern, (list, tuple)) and isinstance(value, (list, tuple)):
        for pair in zip(pattern, value, strict=False):
            yield from paired(*pair)
    else:
        yield pattern, value


def positional_names(function: Callable[..., object], count: int) -> list[str]:
    """The names of the parameters that `count` positional arguments would fill."""
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), None)
    if count > len(names) and rest is None:
        raise ValueError(f"There are {count} input specs, but the function takes only {len(names)} arguments: {names}.")
    return (names + [f"{rest}_{index}" for index in range(count - len(names))])[:count]


def with_slots(parameters: Mapping[str, object]) -> dict[str, object]:
    numbers = itertools.count()
    return nests.map_leaves(lambda leaf: Slot(next(numbers)) if isinstance(leaf, InputSpec) else leaf, parameters)


def _slots(nest: object) -> list[Slot]:
    return [leaf for leaf in nests.leaves(nest) if isinstance(leaf, Slot)]


def bind(parameters: Mapping[str, object], args: Sequence[object], kwargs: Mapping[str, object]) -> list[Any]:
    """The value for each Slot, in order. Arguments that were fixed when saving may be left out."""
    count = len(_slots(parameters))
    if not kwargs and len(args) == count and all(isinstance(arg, (Tensor, np.ndarray)) for arg in args):
        return list(args)  # flat, which is all that Paddle's loaded layers take
    if len(args) > len(parameters):
        raise TypeError(f"This model takes the arguments {list(parameters)}, but it was given {len(args)}.")
    given = dict(zip(parameters, args, strict=False))
    if wrong := [name for name in kwargs if name not in parameters or name in given]:
        raise TypeError(f"This model takes the arguments {list(parameters)}; {wrong} is unknown or given twice.")
    given.update(kwargs)
    values: list[object] = [None] * count
    for name, pattern in parameters.items():
        if name in given:
            _match(pattern, given[name], name, values)
        elif _slots(pattern):
            raise TypeError(f"This model takes the arguments {list(parameters)}, and {name!r} is missing.")
    return values


def _match(pattern: object, value: object, path: str, values: list[object]) -> None:
    if isinstance(pattern, Slot):
        values[pattern.index] = value
    elif isinstance(pattern, dict):
        if not isinstance(value, dict) or value.keys() != pattern.keys():
            raise SpecError(f"Input {path!r} must be a dict with the keys {list(pattern)}.")
        for key, item in pattern.items():
            _match(item, value[key], f"{path}[{key!r}]", values)
    elif isinstance(pattern, (list, tuple)):
        if not isinstance(value, (list, tuple)) or len(value) != len(pattern):
            raise SpecError(f"Input {path!r} must be a list of {len(pattern)} items.")
        for index, item in enumerate(pattern):
            _match(item, value[index], f"{path}[{index}]", values)
    elif isinstance(value, (Tensor, np.ndarray)) or value != pattern:
        raise SpecError(
            f"Input {path!r} was fixed as {pattern!r} when the model was saved. Save it again to change it."
        )
