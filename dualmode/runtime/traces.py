"""An op's result shapes and its NumPy function, from one trace for each pattern of sizes.

An op is first traced at the sizes that it is given. Sizes that are then seen to vary become symbols, equal ones
sharing a symbol, and that trace serves every later call of the pattern. 0 and 1 always stay numbers. Whatever fails
with symbols is traced at the real sizes, so errors never mention one.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import export
from jax.extend import core

from dualmode.foundation import memory
from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.sizes import assuming
from dualmode.ir.graph import Attrs, Aval
from dualmode.ir.lowering import FaultNote, Stage, evaluate, linearise
from dualmode.ops.exact import without_a_compiler
from dualmode.ops.registry import OPS, Op
from dualmode.runtime.interpreter import translation
from dualmode.runtime.interpreter.equations import flattened, late_input
from dualmode.runtime.interpreter.primitives import NoNumpyForm

PLATFORM = "numpy"
#: A smaller attribute may be an axis, which kernels compare with `==`. To JAX a symbol silently equals no number.
_LEAST_OPEN_ATTRIBUTE = 9
_scope = export.SymbolicScope()


class Traced(NamedTuple):
    """An op at particular shapes."""

    outputs: tuple[Aval, ...]
    #: From NumPy arrays to the results, and then the fault code if it `is_checked`. None if only XLA can run it.
    run: Callable[..., Sequence[np.ndarray]] | None
    is_checked: bool
    #: About how long `run` takes.
    seconds: float
    #: How many primitives XLA would have to compile.
    size: int


class _Template:
    """One trace, of which some sizes may be symbols."""

    def __init__(self, op: Op, inputs: Sequence[Aval], attrs: Attrs, symbols: Sequence[str] = ()) -> None:
        with assuming() as assumed:
            jaxpr, self.is_checked, _ = _trace(op, inputs, attrs, bool(symbols))
        results = jaxpr.out_avals[: len(jaxpr.out_avals) - self.is_checked]
        self.dtypes = [np.dtype(aval.dtype) for aval in results]
        try:
            block = flattened(jaxpr)
            self.size, self.translated = len(block.equations), translation.translate(block, symbols)
        except NoNumpyForm:
            if symbols:
                raise
            self.size, self.translated = len(jaxpr.eqns), None  # type: ignore[assignment]
        shapes = [aval.shape for aval in results]
        self.measure: Callable[..., Any] = lambda: (shapes, (), ())
        if symbols:
            bounded = *block.open_sizes, *(margin + 2 for margin in assumed)  # `at` wants each to be at least 2
            derived = {translation.size_source(size) for size in bounded}.difference(symbols)
            groups = shapes, [term.shape for term in block.inputs[len(inputs) - _seed_count(op, attrs) :]]
            sources = [f"[{', '.join(map(translation.shape_source, group))}]" for group in groups]
            self.measure = translation.function_of_sizes(symbols, f"({', '.join(sources)}, [{', '.join(derived)}])")

    def at(self, sizes: Sequence[int], seeds: Sequence[Aval] = ()) -> Traced | None:
        """None where the trace may not hold."""
        shapes, seed_shapes, derived = self.measure(*sizes)
        if min(derived, default=2) < 2 or (sizes and seed_shapes != [seed.shape for seed in seeds]):
            return None
        outputs = tuple(map(Aval, shapes, self.dtypes))
        if self.translated is None:
            return Traced(outputs, None, self.is_checked, 0.0, self.size)
        run, nanoseconds = self.translated
        run = functools.partial(run, *sizes) if sizes else run
        return Traced(outputs, run, self.is_checked, nanoseconds(*sizes) * 1e-9, self.size)


def _seed_count(op: Op, attrs: Attrs) -> int:
    return len(dict(attrs)["outs"]) if op.is_gradient else 0


def _trace(
    op: Op, inputs: Sequence[Aval], attrs: Attrs, has_symbols: bool
) -> tuple[core.ClosedJaxpr, bool, list[FaultNote]]:
    stage, faults = Stage(platform=PLATFORM), []

    def kernel(*arguments: jax.Array) -> Sequence[AnyArray]:
        outputs, fault = evaluate(op, arguments, attrs, stage)
        faults.extend([] if fault is None else [fault])
        return [*outputs, *faults]

    def gradient(*arguments: jax.Array) -> Sequence[AnyArray]:
        # A cotangent's sizes follow from the inputs', so they cannot be symbols of their own.
        given = dict(attrs)
        outputs, _, pullback = linearise(
            OPS[given["op"]], arguments, given["attrs"], stage, given["wrt"], given["outs"]
        )
        avals = [jax.core.ShapedArray(outputs[index].shape, outputs[index].dtype) for index in given["outs"]]
        return pullback([late_input.bind(aval=aval) for aval in avals])

    memory.keep_freed_memory()  # this is the first use of JAX in most programs
    seeds = _seed_count(op, attrs) if has_symbols else 0
    shapes = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in inputs[: len(inputs) - seeds]]
    with jax.enable_x64(True), without_a_compiler():
        return jax.make_jaxpr(gradient if seeds else kernel)(*shapes), bool(faults), stage.notes


#: For calls of one op that differ only in their sizes: those that have always been the same, and None for the others.
_fixed_sizes: BoundedCache[Hashable, Sequence[int | None]] = BoundedCache(4096)
#: False for a pattern that does not trace with symbols.
_templates: BoundedCache[Hashable, _Template | bool] = BoundedCache(4096)


def trace(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> Traced:
    """Raises what the kernel does, if the shapes do not fit."""
    outline, sizes = _outline(op, inputs, attrs)
    before = _fixed_sizes.get(outline) or sizes
    fixed = _fixed_sizes.put(outline, [new if new == old else None for new, old in zip(sizes, before, strict=True)])
    general = _by_pattern(op, inputs, attrs, outline, sizes, fixed) if None in fixed else None
    return general or without_symbols(op, inputs, attrs)


def _needs_real_sizes(op: Op, attrs: Attrs) -> bool:
    """Of an op, or of the one that it wraps."""
    given = dict(attrs)
    wraps = op.staged and "op" in given
    return op.is_foreign or op.needs_real_sizes or (wraps and _needs_real_sizes(OPS[given["op"]], given["attrs"]))


def without_symbols(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> Traced:
    traced = _Template(op, inputs, attrs).at(())
    assert traced is not None
    return traced


def with_symbols(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> Traced | None:
    """By the trace in which every size is a symbol. None if there is no such trace."""
    return _by_pattern(op, inputs, attrs, *_outline(op, inputs, attrs), ())


def _by_pattern(
    op: Op, inputs: Sequence[Aval], attrs: Attrs, outline: Hashable, sizes: list[int], fixed: Sequence[int | None]
) -> Traced | None:
    numbers: dict[int, int] = {}
    pattern = [kept or ~numbers.setdefault(size, len(numbers)) for size, kept in itertools.zip_longest(sizes, fixed)]
    count = len(inputs) - _seed_count(op, attrs)

    def make() -> _Template | bool:
        if _needs_real_sizes(op, attrs):
            return False
        filling = (size if size > 0 else _symbol(~size) for size in pattern)
        opened = [Aval(_with_sizes(aval.shape, 2, filling), aval.dtype) for aval in inputs[:count]]
        opened_attrs = _with_sizes(attrs, _LEAST_OPEN_ATTRIBUTE, filling)
        try:
            return _Template(op, [*opened, *inputs[count:]], opened_attrs, [f"n{at}" for at in range(len(numbers))])
        except Exception:  # kernels need only work on numbers, and may fail in any way on symbols
            return False

    template = _templates.obtain((outline, *pattern), make)
    return template.at(list(numbers), inputs[count:]) if isinstance(template, _Template) else None


def _outline(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> tuple[Hashable, list[int]]:
    """A call without its sizes, and those: the inputs' and then the attributes'."""
    sizes: list[int] = []
    shapes = [_without_sizes(aval.shape, 2, sizes) for aval in inputs[: len(inputs) - _seed_count(op, attrs)]]
    return (op, *shapes, *[aval.dtype for aval in inputs], _without_sizes(attrs, _LEAST_OPEN_ATTRIBUTE, sizes)), sizes


@functools.cache
def _symbol(number: int) -> Any:
    return export.symbolic_shape(f"n{number}", scope=_scope)[0]


def _without_sizes(values: tuple[object, ...], least: int, sizes: list[int]) -> tuple[object, ...]:
    """Move the integers from `least` up into `sizes`."""
    outline = []
    for value in values:
        if type(value) is tuple:
            value = _without_sizes(value, least, sizes)
        elif type(value) is int and value >= least:
            sizes.append(value)
            value = ...
        outline.append(value)
    return tuple(outline)


def _with_sizes(value: object, least: int, sizes: Iterator[object]) -> Any:
    if type(value) is tuple:
        return tuple([_with_sizes(each, least, sizes) for each in value])
    return next(sizes) if type(value) is int and value >= least else value


def fault_notes(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> list[FaultNote]:
    """The messages of the op's checks, which name its real sizes."""
    return _trace(op, inputs, attrs, has_symbols=False)[2]
