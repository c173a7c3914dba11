"""Tracing a kernel with a symbol for each open size, and writing what comes of it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax import export

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control
from dualmode.formats.export.primitives import arithmetic, indexing, layout, loops, products
from dualmode.formats.export.primitives.table import dim, symbols, write_jaxpr
from dualmode.formats.export.values import Dim, Unwritable, Value
from dualmode.foundation.sizes import assuming
from dualmode.ir.graph import Attrs, attr_leaves, map_attrs
from dualmode.ir.lowering import Stage, evaluate, usual_jax_settings
from dualmode.ops.exact import without_a_compiler
from dualmode.ops.registry import Op

__all__ = ["arithmetic", "indexing", "layout", "loops", "products", "write_check", "write_kernel"]

#: A symbol stands for a positive size, which only these attributes are.
_SIZE_ATTRS = frozenset(("shape", "sizes", "count", "rows", "columns", "width", "steps", "classes", "height", "length"))
_NEEDS_SIZES = "it needs fixed sizes. Give the input spec a number for each axis"
_scope = export.SymbolicScope()
#: For each open size, the position of the first that is taken for equal to it.
Grouping = tuple[int, ...]


def write_kernel(op: Op, operands: Sequence[Value], attrs: Attrs) -> list[Value]:
    if op.on_host or op.staged:
        raise Unwritable("it runs as Python" if op.on_host else "it is a part of training, or of a running program")
    if op.random:
        raise Unwritable("it draws random numbers")
    results = _traced(op, operands, attrs, lambda arrays, given: evaluate(op, arrays, given, Stage())[0])
    if op.check is not None:
        write_check(op, operands, attrs)
    return results


def write_check(op: Op, operands: Sequence[Value], attrs: Attrs) -> None:
    @jax.disable_jit()
    @usual_jax_settings()
    def faults(arrays: Sequence[Any], given: Attrs) -> list[Any]:
        assert op.check is not None
        return [jax.numpy.asarray(op.check(*arrays, **dict(given)).bad)]

    control.require(~_traced(op, operands, attrs, faults)[0], f"{op.name} was given a value that it cannot take")


def _loosest(places: Sequence[tuple[int, int]], trace: Callable[[Grouping], Any]) -> tuple[Grouping, Any]:
    """The trace that takes the fewest open sizes for equal. A place is an axis and its array's rank."""
    traces: dict[Grouping, Any] = {}

    def attempt(labels: Sequence[Hashable]) -> Grouping | None:
        if (grouping := tuple(map(labels.index, labels))) not in traces:
            try:
                traces[grouping] = trace(grouping)
            except Exception as error:  # kernels need only work on numbers, and may fail in any way on symbols
                if not places:
                    raise Unwritable(str(error)) from error
                traces[grouping] = None
        return None if traces[grouping] is None else grouping

    guesses = (
        range(len(places)),
        [axis for axis, _ in places],
        [axis - ndim for axis, ndim in places],
        [0] * len(places),
    )
    best = next((found for found in map(attempt, guesses) if found is not None), None)
    if best is None:
        raise Unwritable(_NEEDS_SIZES)
    for count in (1, 2):
        for apart in itertools.combinations(range(len(places)), count):
            if len({best[at] for at in apart}) == 1 and best.count(best[apart[0]]) >= 2 * count:
                best = attempt([-1 if at in apart else first for at, first in enumerate(best)]) or best
    return best, traces[best]


def _traced(op: Op, operands: Sequence[Value], attrs: Attrs, kernel: Callable[..., object]) -> list[Value]:
    opened = [(x, axis) for x in operands for axis, size in enumerate(x.shape) if size is None]
    computed = [(name, leaf) for name, value in attrs for leaf in attr_leaves((value,), Value)]
    if any(name not in _SIZE_ATTRS or leaf.is_float for name, leaf in computed):
        raise Unwritable("one of its attributes is computed while the model runs")
    dims: list[Dim] = [*(ops.size(x, axis) for x, axis in opened), *(leaf for _, leaf in computed)]
    if dims and (op.needs_real_sizes or op.is_foreign):
        raise Unwritable(_NEEDS_SIZES)
    places = [*((axis, x.ndim) for x, axis in opened), *[(0, 1)] * len(computed)]
    grouping, (jaxpr, assumed) = _loosest(places, functools.partial(_jaxpr, operands, attrs, kernel))
    meaning = f"{op.name} was exported for other sizes than these"
    with symbols({f"n{first}": dims[first] for first in grouping}):
        for each, first in zip(dims, grouping, strict=True):
            control.require_equal(each, dims[first], meaning)
        for margin in assumed:
            control.require(ops.as_value(dim(margin)) >= 0, meaning)
        return write_jaxpr(jaxpr, operands)


def _jaxpr(operands: Sequence[Value], attrs: Attrs, kernel: Callable[..., object], grouping: Sequence[int]) -> Any:
    filling = map(_symbol, grouping)
    shapes = [[next(filling) if size is None else size for size in x.shape] for x in operands]
    given = map_attrs(lambda leaf: next(filling) if isinstance(leaf, Value) else leaf, attrs)
    arrays = [jax.ShapeDtypeStruct(shape, np.dtype(x.dtype)) for shape, x in zip(shapes, operands, strict=True)]
    with jax.enable_x64(True), without_a_compiler(), assuming() as assumed:
        return jax.make_jaxpr(lambda *arguments: kernel(arguments, given))(*arrays), assumed


@functools.cache
def _symbol(number: int) -> Any:
    return export.symbolic_shape(f"n{number}", scope=_scope)[0]
