"""Collecting the steps of an exported graph. A format subclasses Builder."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, ClassVar

from numpy.typing import DTypeLike

from dualmode.formats.export.folding import folded
from dualmode.formats.export.rules.table import Table
from dualmode.formats.export.values import Block, Shape, Step, Value, building, constant


@dataclasses.dataclass
class Scope:
    """A block while it is being written."""

    block: Block
    #: Conditions without which the model must fail, each with what it means if it does.
    guards: list[tuple[Value, str]] = dataclasses.field(default_factory=list)
    #: Values that need computing only once, such as sizes.
    memo: dict[Hashable, Value] = dataclasses.field(default_factory=dict)


class Builder(abc.ABC):
    #: The format, as errors name it.
    title: ClassVar[str]
    #: The ops for which the format has a better form than the portable one.
    rules: ClassVar[Table]
    #: Whether its files are trained further, so that no weight may be stored in another layout.
    keeps_weights: ClassVar[bool] = False

    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self.label = ""
        #: The Value of each tensor in the function's state.
        self.state: list[Value] = []

    @abc.abstractmethod
    def write(self, kind: str, inputs: Sequence[Value], result: Value, attrs: dict[str, Any]) -> Value:
        """Add the steps for one basic op (see `basics`). `result` has the shape and dtype that it must give."""

    @abc.abstractmethod
    def write_if(self, condition: Value, if_true: Block, if_false: Block, results: list[Value]) -> list[Value]:
        """`condition` is a 0-d bool. The blocks have no inputs."""

    @abc.abstractmethod
    def write_loop(self, condition: Value, carried: list[Value], body: Block, results: list[Value]) -> list[Value]:
        """`body` maps the carried values to the next condition, and then the next carried values."""

    def basic(self, kind: str, inputs: Sequence[Value], shape: Shape, dtype: DTypeLike, **attrs: object) -> Value:
        if (array := folded(kind, inputs, shape, attrs)) is not None:
            return constant(array, dtype)
        return self.write(kind, inputs, Value(shape, dtype), attrs)

    def add(self, kind: str, inputs: Sequence[Value | None], outputs: Sequence[Value], attrs: dict[str, Any]) -> None:
        """Append one of the format's own ops."""
        step = Step(kind, list(inputs), list(outputs), attrs, self.label)
        for each in outputs:
            each.maker = step
        self.scopes[-1].block.steps.append(step)

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        found = next((scope.memo[key] for scope in self.scopes if key in scope.memo), None)
        return self.scopes[-1].memo.setdefault(key, make()) if found is None else found

    @contextlib.contextmanager
    def scope(self, inputs: Sequence[Value]) -> Iterator[Scope]:
        token = building.set(self)
        self.scopes.append(Scope(Block(list(inputs))))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()
            building.reset(token)

    @contextlib.contextmanager
    def labelled(self, label: str) -> Iterator[None]:
        before, self.label = self.label, label or self.label
        try:
            yield
        finally:
            self.label = before
