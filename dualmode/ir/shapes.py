"""The shapes and dtypes of an op's results, found by tracing its kernel."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from dualmode.foundation import memory, sizes
from dualmode.foundation.annotations import AnyArray, NumpyDType
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.ir.graph import Attrs, Aval, attr_leaves, map_attrs
from dualmode.ir.lowering import KERNEL_ERRORS, NotStageable, Stage, evaluate, explain
from dualmode.ops.registry import Op

#: The sizes that the unknown ones were given, and the results then.
_Trials = list[tuple[list[int], tuple[Aval, ...]]]


class _Finding(NamedTuple):
    """An op's results at unknown sizes: the pattern of each one's shape with its dtype, or else trials."""

    patterns: Sequence[tuple[tuple[Any, ...], NumpyDType]]
    trials: _Trials


_traced: BoundedCache[Hashable, tuple[Aval, ...]] = BoundedCache(8192)
_findings: BoundedCache[Hashable, _Finding] = BoundedCache(8192)


def trace_shapes(op: Op, avals: Sequence[Aval], attrs: Attrs) -> tuple[Aval, ...]:
    """Raises `NotStageable` if the host must run or drive the op."""
    try:
        return _trace(op, avals, attrs)
    except KERNEL_ERRORS as error:
        raise explain(op, avals, error) from None


def declared_shapes(op: Op, avals: Sequence[Aval], attrs: Attrs) -> tuple[Aval, ...]:
    assert op.shapes is not None
    try:
        declared = op.shapes(*avals, **dict(attrs))
    except KERNEL_ERRORS as error:
        raise explain(op, avals, error) from None
    return tuple(
        Aval(tuple(sizes.unknown() if size is None else sizes.simplified(size) for size in shape), numpy_dtype(dtype))
        for shape, dtype in declared
    )


@sizes.assuming()
def forecast(op: Op, avals: Sequence[Aval], attrs: Attrs) -> tuple[Aval, ...]:
    """The results' shapes while capturing, when sizes in `avals` and `attrs` may be unknown."""
    unknowns = _unknowns(avals, attrs)
    if op.is_elementwise and (outputs := _like_scalars(op, avals, attrs)):
        return outputs
    if not unknowns and not op.on_host and not op.is_gradient:
        try:
            return trace_shapes(op, avals, attrs)
        except NotStageable:
            pass
    if op.shapes is not None:
        return declared_shapes(op, avals, attrs)
    renaming = sizes.Renaming()
    key = op, *map_attrs(renaming.pattern, (tuple((aval.shape, aval.dtype) for aval in avals), attrs))

    def investigate() -> _Finding:
        try:
            outputs = _evaluated(op, avals, attrs)
        except Exception:  # kernels need only work on concrete sizes, and may fail in any way on others
            return _Finding((), _probe(op, avals, attrs, unknowns))
        return _Finding([(tuple(map(renaming.pattern, each.shape)), each.dtype) for each in outputs], [])

    found = investigate() if op.drive else _findings.obtain(key, investigate)
    if found.trials:
        return _generalise(found.trials, unknowns)
    return tuple(Aval(tuple(map(renaming.size, shape)), dtype) for shape, dtype in found.patterns)


def _like_scalars(op: Op, avals: Sequence[Aval], attrs: Attrs) -> tuple[Aval, ...]:
    """One trace on scalars gives the dtypes for every shape. Empty if that fails, or the shapes do not broadcast."""
    shape = _broadcast([aval.shape for aval in avals])
    with contextlib.suppress(*KERNEL_ERRORS):
        if shape and not _unknowns((), attrs):
            scalars = _trace(op, [Aval((), aval.dtype) for aval in avals], attrs)
            return tuple(Aval(shape, each.dtype) for each in scalars)
    return ()


def _broadcast(shapes: Sequence[tuple[sizes.Size, ...]]) -> tuple[sizes.Size, ...] | None:
    """An unknown size is expected to equal the sizes that it meets."""
    found = []
    for met in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        fixed = {size for size in met if not sizes.is_unknown(size)} - {1}
        if len(fixed) > 1:
            return None
        found.append([1, *filter(sizes.is_unknown, met), *fixed][-1])
    return tuple(reversed(found))


def _evaluated(op: Op, avals: Sequence[Aval], attrs: Attrs) -> Sequence[jax.ShapeDtypeStruct]:
    errors: list[Exception] = []

    def kernel(*arguments: jax.Array) -> Sequence[AnyArray]:
        try:
            return evaluate(op, arguments, attrs, Stage())[0]
        except Exception as error:  # JAX would tidy its traceback, which takes longer than the trace
            errors.append(error)
            return ()

    memory.keep_freed_memory()  # this is the first use of JAX in most programs
    with jax.enable_x64(True):
        outputs = jax.eval_shape(kernel, *(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals))
    if errors:
        raise errors.pop()
    return outputs


def _trace(op: Op, avals: Sequence[Aval], attrs: Attrs) -> tuple[Aval, ...]:
    def trace() -> tuple[Aval, ...]:
        return tuple(Aval(tuple(map(sizes.simplified, x.shape)), x.dtype) for x in _evaluated(op, avals, attrs))

    # An entry for an op that owns blocks would keep whole models alive.
    return trace() if op.drive else _traced.obtain((op, tuple(avals), attrs), trace)


def _unknowns(avals: Sequence[Aval], attrs: Attrs) -> list[sizes.Size]:
    everything = itertools.chain(*(aval.shape for aval in avals), attr_leaves(attrs, object))
    return list(dict.fromkeys(filter(sizes.is_unknown, everything)))


def _probe(op: Op, avals: Sequence[Aval], attrs: Attrs, unknowns: list[sizes.Size]) -> _Trials:
    """Trace at concrete sizes, to see which sizes of the results move.

    A wrong guess is safe: whatever Python reads of a forecast is checked when the graph runs.
    """
    errors: list[Exception] = []
    trials: _Trials = []

    def attempt(values: list[int]) -> bool:
        chosen = dict(zip(unknowns, values, strict=True))

        def fill(leaf: object) -> object:
            return chosen[leaf] if sizes.is_unknown(leaf) else leaf

        try:
            concrete = [Aval(map_attrs(fill, aval.shape), aval.dtype) for aval in avals]
            trials.append((values, _trace(op, concrete, map_attrs(fill, attrs))))
        except KERNEL_ERRORS as error:
            errors.append(error)
            return False
        return True

    count = len(unknowns)
    base = next((size for size in _likely_sizes(avals, attrs) if attempt([size] * count)), None)
    if base is None:
        raise explain(op, avals, errors[0]) from None

    def vary(positions: Sequence[int], size: int) -> bool:
        return attempt([size if at in positions else base for at in range(count)])

    tied = [at for at in range(count) if not vary([at], 2 * base)]
    if len(tied) > 1 and not vary(tied, 2 * base):
        for pair in itertools.combinations(tied, 2):
            vary(pair, 2 * base)
    vary(range(count), 2)
    return trials


def _likely_sizes(avals: Sequence[Aval], attrs: Attrs) -> Iterator[int]:
    numbers = itertools.chain(*(aval.shape for aval in avals), attr_leaves(attrs, int))
    fixed = sorted({number for number in numbers if type(number) is int and number > 1}, reverse=True)
    products = [a * b for a, b in itertools.combinations_with_replacement(fixed, 2)]
    yield from dict.fromkeys([48, *fixed, 840, 4, 2, 1, *products[:12], math.prod(fixed), sum(fixed) or 1])


def _generalise(trials: _Trials, unknowns: list[sizes.Size]) -> tuple[Aval, ...]:
    first = trials[0][1]
    ranks = [aval.ndim for aval in first]
    alike = [(values, outputs) for values, outputs in trials if [aval.ndim for aval in outputs] == ranks]
    histories = {tuple(values[at] for values, _ in alike): size for at, size in enumerate(unknowns)}

    def size_of(index: int, axis: int) -> sizes.Size:
        seen = tuple(outputs[index].shape[axis] for _, outputs in alike)
        if len(set(seen)) == 1:
            return seen[0]
        if seen not in histories:
            histories[seen] = sizes.unknown()
        return histories[seen]

    return tuple(
        Aval(tuple(size_of(index, axis) for axis in range(aval.ndim)), aval.dtype) for index, aval in enumerate(first)
    )
