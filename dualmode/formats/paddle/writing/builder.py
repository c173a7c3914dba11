"""The Builder for Paddle's format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dualmode.formats.export import basics as ops
from dualmode.formats.export.builder import Builder
from dualmode.formats.export.rules.table import Table
from dualmode.formats.export.values import Block, Shape, Value, building, constant

Spelling = Callable[..., Value]
_SPELLINGS: dict[str, Spelling] = {}
#: The basic ops whose result has the broadcast shape of their inputs.
ELEMENTWISE: set[str] = set()


def spells(kinds: str, is_elementwise: bool = False) -> Callable[[Spelling], Spelling]:
    """Enter a function of a basic op's name, its result, its inputs and its attributes."""

    def enter(function: Spelling) -> Spelling:
        _SPELLINGS.update(dict.fromkeys(kinds.split(), function))
        ELEMENTWISE.update(kinds.split() if is_elementwise else ())
        return function

    return enter


class PaddleBuilder(Builder):
    title = "Paddle's format"
    rules = Table()
    keeps_weights = True

    def __init__(self) -> None:
        super().__init__()
        #: An earlier Value of the same shape. Paddle's `where` does not broadcast, so it pays to know.
        self._twins: dict[Value, Value] = {}
        #: Whether some step so far has a result whose length depends on data.
        self.has_selected = False

    def add(self, kind: str, inputs: Sequence[Value | None], outputs: Sequence[Value], attrs: dict[str, Any]) -> None:
        self.has_selected |= kind in ("where_index", "multiclass_nms3", "matrix_nms")
        super().add(kind, inputs, outputs, attrs)

    def basic(self, kind: str, inputs: Sequence[Value], shape: Shape, dtype: DTypeLike, **attrs: object) -> Value:
        if any(each.name and each.is_float for each in inputs):  # folding would lose the weight
            return self.write(kind, inputs, Value(shape, dtype), attrs)
        return super().basic(kind, inputs, shape, dtype, **attrs)

    def write(self, kind: str, inputs: Sequence[Value], result: Value, attrs: dict[str, Any]) -> Value:
        if 0 in result.shape and None not in result.shape:  # many kernels of 2.6 reject an empty tensor
            return constant(np.zeros([size or 0 for size in result.shape], result.dtype))
        if kind == "Shape" and inputs[0] in self._twins:
            twin = self._twins[inputs[0]]
            return self.once(twin, lambda: ops.basic("Shape", [twin], [twin.ndim], np.int64))
        shape, result = result.shape, _SPELLINGS[kind](kind, result, *inputs, **attrs)
        opened = {self._twins.get(each, each) for each in inputs if None in each.shape}
        if kind in ELEMENTWISE and len(opened) == 1 and (twin := opened.pop()).shape == shape and twin is not result:
            self._twins[result] = twin
        return result

    def write_if(self, condition: Value, if_true: Block, if_false: Block, results: list[Value]) -> list[Value]:
        self.add("If", [condition], results, {"if_true": if_true, "if_false": if_false})
        return results

    def write_loop(self, condition: Value, carried: list[Value], body: Block, results: list[Value]) -> list[Value]:
        self.add("Loop", [condition, *carried], results, {"body": body})
        return results


def may_be_empty(x: Value) -> bool:
    """Whether `x` may come of a selection that chose nothing, which many kernels of 2.6 reject."""
    builder = building.get()
    assert isinstance(builder, PaddleBuilder)
    return builder.has_selected and None in x.shape
