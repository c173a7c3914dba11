"""Primitives that own jaxprs. Each form takes those first, as functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jax.extend import core

from dualmode.foundation.annotations import NumpyDType
from dualmode.ops.loops import scan_counts
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Function

#: A guess at the turns of a loop of unknown length.
_LIKELY_TURNS = 8


class Nested(NamedTuple):
    function: Function
    jaxprs: Sequence[core.ClosedJaxpr]
    params: dict[str, object]
    #: How often each jaxpr runs.
    turns: int = 1


def _cond(branches: Sequence[Function], index: np.ndarray, *operands: np.ndarray) -> Sequence[np.ndarray]:
    return branches[min(max(int(index), 0), len(branches) - 1)](*operands)


def _while(blocks: Sequence[Function], *operands: np.ndarray, for_test: int, for_body: int) -> Sequence[np.ndarray]:
    (test, body), carried = blocks, operands[for_test + for_body :]
    while (going := test(*operands[:for_test], *carried)[0]).any():
        stepped = body(*operands[for_test : for_test + for_body], *carried)
        if going.ndim:  # under vmap, each row stops by itself
            pairs = zip(stepped, carried, strict=True)
            stepped = [np.where(going.reshape(going.shape + (1,) * (a.ndim - going.ndim)), a, b) for a, b in pairs]
        carried = stepped
    return carried


def _scan(
    blocks: Sequence[Function],
    *operands: np.ndarray,
    fixed: int,
    carries: int,
    order: tuple[int, bool],
    stacked: Sequence[tuple[Sequence[int], NumpyDType]],
) -> Sequence[np.ndarray]:
    (body,), (length, is_reversed) = blocks, order
    constants, carried, walked = operands[:fixed], operands[fixed : fixed + carries], operands[fixed + carries :]
    stacks = [np.empty(shape, dtype) for shape, dtype in stacked]
    for turn in range(length)[:: -1 if is_reversed else 1]:
        results = body(*constants, *carried, *[each[turn] for each in walked])
        carried = results[:carries]
        for stack, result in zip(stacks, results[carries:], strict=True):
            stack[turn] = result
    return *carried, *stacks


def _nested_scan(equation: Equation) -> Nested:
    given = equation.params
    fixed, carries = scan_counts(given)
    params = {
        "fixed": fixed,
        "carries": carries,
        "order": (given["length"], given["reverse"]),
        "stacked": [(term.shape, term.dtype) for term in equation.outputs[carries:]],
    }
    return Nested(_scan, [given["jaxpr"]], params, given["length"])


def _nested_while(equation: Equation) -> Nested:
    given = equation.params
    params = {"for_test": given["cond_nconsts"], "for_body": given["body_nconsts"]}
    return Nested(_while, [given["cond_jaxpr"], given["body_jaxpr"]], params, _LIKELY_TURNS)


def _solve(
    blocks: Sequence[Function], *operands: np.ndarray, start: int, stop: int, right: int
) -> Sequence[np.ndarray]:
    return blocks[0](*operands[start:stop], *operands[right:])


def _nested_solve(equation: Equation) -> Nested:
    counts = equation.params["const_lengths"]
    start = counts.matvec + counts.vecmat
    params = {"start": start, "stop": start + counts.solve, "right": sum(counts)}
    return Nested(_solve, [equation.params["jaxprs"].solve], params)


PRIMITIVES: dict[str, Callable[[Equation], Nested]] = {
    "cond": lambda equation: Nested(_cond, equation.params["branches"], {}),
    "while": _nested_while,
    "scan": _nested_scan,
    "custom_linear_solve": _nested_solve,
}
