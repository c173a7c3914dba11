"""The record of ops that the backward walk follows. It holds values, so a later write cannot change a gradient."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dualmode.foundation.annotations import NumpyDType
from dualmode.ir.graph import Attrs
from dualmode.ops.registry import Op

if TYPE_CHECKING:
    from dualmode.core.tensor import Tensor
    from dualmode.core.value import Contents

_order = itertools.count()


class Edge:
    """Where the gradient of one version of a tensor arrives."""

    #: The user set `stop_gradient`.
    is_cut = False
    keeps_gradient = False
    #: The dtype in which gradients add up, if it is not their own.
    gradient_dtype: NumpyDType | None = None
    gradient: Any = None
    #: A weak reference to the parameter whose edge this is.
    parameter: weakref.ref[Tensor] | None = None
    #: After a backward pass from here, such references to the parameters that it reached.
    reached: Sequence[weakref.ref[Tensor]] | None = None
    #: Called once after a backward pass that has reached any of the edges that share it.
    after_backward: Callable[[], None] | None = None
    hooks: dict[int, Callable[[Tensor], Tensor | None]] | None = None

    def __init__(self, record: Record | None = None, index: int = 0) -> None:
        self.record, self.index = record, index


class Record:
    """One op that has inputs with edges. `values` is None once a backward pass has released them."""

    __slots__ = ("attrs", "edges", "op", "order", "values")

    def __init__(self, op: Op, attrs: Attrs, values: Sequence[Contents], edges: Sequence[Edge | None]) -> None:
        self.op, self.attrs, self.edges = op, attrs, edges
        self.values: Sequence[Contents] | None = values
        self.order = next(_order)

    def release(self) -> None:
        self.values, self.edges = None, ()


class Recomputed:
    """Stands for a record's values, which are computed again once a cotangent has arrived."""

    def values(self, cotangent: Tensor) -> list[Contents]:
        raise NotImplementedError


class CustomRecord(Record):
    """A step whose gradient is Python code, from cotangents by output position to one gradient for each edge."""

    __slots__ = ("pullback",)

    def __init__(
        self, pullback: Callable[[dict[int, Tensor]], Sequence[Tensor | None]], edges: Sequence[Edge | None]
    ) -> None:
        self.edges, self.values, self.order = edges, (), next(_order)
        self.pullback: Any = pullback

    def release(self) -> None:
        super().release()
        self.pullback = None
