"""Finding where two runs that should agree first part."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dualmode.capture.annotations import Thunk
from dualmode.core.context import Mode, state, using
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, nests
from dualmode.foundation.sites import Site, user_site
from dualmode.ops.registry import Op

_MAX_OPS = 200_000


class TooLong(BaseException):
    """Eager code has run for so long that it may be in a loop that never ends."""


class Step(NamedTuple):
    op: str
    site: Site
    results: list[np.ndarray]


class Trace(NamedTuple):
    steps: list[Step]
    result: object


def on_host(nest: object) -> object:
    """The nest with an array for each tensor."""
    return nests.map_leaves(lambda leaf: Mode.eager.read(leaf) if isinstance(leaf, Tensor) else leaf, nest)


def difference(expected: object, actual: object, tolerance: float = 1e-4, floor: float = 0.0) -> str | None:
    """How two nests of arrays and plain values differ, if by more than rounding, and floats by more than `floor`."""
    wanted, given = nests.leaves(expected), nests.leaves(actual)
    if len(wanted) != len(given):
        return f"{len(given)} results, not {len(wanted)}"
    for position, (a, b) in enumerate(zip(wanted, given, strict=True)):
        if (how := _differs(a, b, tolerance, floor)) is not None:
            return f"result {position} {how}"
    return None


def _differs(a: object, b: object, tolerance: float, floor: float) -> str | None:
    if a is None or b is None or isinstance(a, str) or isinstance(b, str):
        return None if type(a) is type(b) and a == b else f"as {b!r}, not {a!r}"
    is_number = not isinstance(a, np.ndarray)
    a, b = np.asarray(a), np.asarray(b)
    if a.shape != b.shape or (a.dtype != b.dtype and not is_number):
        return f"as {b.dtype}{list(b.shape)}, not {a.dtype}{list(a.shape)}"
    if not dtypes.is_inexact(a.dtype):
        return None if np.array_equal(a, b) else f"with {np.sum(a != b)} different elements"
    tolerance = max(tolerance, 2e-2) if a.dtype.itemsize < 4 else tolerance
    a, b = (each.astype(np.complex128 if a.dtype.kind == "c" else np.float64) for each in (a, b))
    scale = np.abs(a[np.isfinite(a)]).max(initial=0.0)
    with np.errstate(invalid="ignore"):
        is_close = np.allclose(b, a, rtol=0, atol=max(tolerance * scale, floor), equal_nan=True)
        return None if is_close else f"off by up to {np.abs(a - b).max():.3g}"


@contextlib.contextmanager
def bounded() -> Iterator[None]:
    """Raise TooLong in eager code that goes on for too long. By count, so that the outcome is repeatable."""
    counts = itertools.count()

    def count(op: Op, attrs: object, inputs: object, outputs: Sequence[Tensor]) -> None:
        if next(counts) > _MAX_OPS:
            raise TooLong("it ran for too long")

    with using(observer=count):
        yield


def trace(run: Thunk) -> Trace:
    """Run eager code op by op, inside captured graphs too, and keep every result."""
    steps: list[Step] = []

    def keep(op: Op, attrs: object, inputs: object, outputs: Sequence[Tensor]) -> None:
        if op.drive is None:
            with using(observer=None):
                steps.append(Step(op.name, state.site or user_site(), [Mode.eager.read(each) for each in outputs]))

    with using(observer=keep):
        result = run()
    return Trace(steps, on_host(result))


def first_parting(expected: Trace, actual: Trace, tolerance: float = 1e-4) -> str:
    """Name the first op of `actual` whose result the same op on the same line never gave in `expected`."""

    def key(step: Step) -> tuple[str, str, int]:
        return step.op, os.path.basename(step.site.file), step.site.line

    groups = collections.defaultdict(list)
    for step in expected.steps:
        groups[key(step)].append(step.results)
    seen = {result.tobytes() for step in expected.steps for result in step.results}
    for step in actual.steps:
        # A graph has extra ops that compute sizes, or only pass a value on.
        is_extra = all(
            not dtypes.is_inexact(each.dtype) or each.size < 2 or each.tobytes() in seen for each in step.results
        )
        others = groups.get(key(step), [])
        if (others or not is_extra) and all(difference(results, step.results, tolerance) for results in others):
            return f"The first op that differs is {step.op}, at {step.site}."
    reached = {key(step) for step in actual.steps}
    skipped = next((step for step in expected.steps if key(step) not in reached), None)
    return (
        "No single op differs."
        if skipped is None
        else f"The first op that differs is {skipped.op}, at {skipped.site}, which is left out."
    )
