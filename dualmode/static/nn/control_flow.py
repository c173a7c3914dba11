"""Branches and loops given as functions. In eager mode they simply run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dualmode.autograd import PyLayer
from dualmode.capture import flow
from dualmode.capture.locations import Location
from dualmode.capture.merging import conflict_in, present
from dualmode.core.context import Mode, state, using
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.tensor import equal

__all__ = ["case", "cond", "static_pylayer", "switch_case", "while_loop"]

Branch = Callable[[], Any]


def _usable(merged: object) -> Any:
    return nests.map_leaves(present, conflict_in(merged) or merged)


def cond(
    pred: Tensor | bool,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: object = None,
) -> Any:
    """What `true_fn()` returns if `pred` holds, else what `false_fn()` does. Only the branch that is taken runs."""
    for function in (true_fn, false_fn):
        if function is not None and not callable(function):
            raise TypeError(f"A branch of cond must be a function of no arguments, not a {type(function).__name__}.")
    return _usable(flow.branch(pred, true_fn or _nothing, false_fn or _nothing))


def _nothing() -> None:
    return None


def case(pred_fn_pairs: Sequence[tuple[Tensor, Branch]], default: Branch | None = None, name: str | None = None) -> Any:
    """Run the function of the first true predicate. With none, run `default`, or else the last function."""
    pairs = list(pred_fn_pairs)
    if not pairs or any(not isinstance(pair, tuple) or len(pair) != 2 for pair in pairs):
        raise TypeError("case takes a list of at least one (predicate, function) tuple.")
    rest = pairs.pop()[1] if default is None else default
    for predicate, function in reversed(pairs):
        rest = functools.partial(cond, predicate, function, rest)
    return rest()


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Branch] | Sequence[Branch] | Sequence[tuple[int, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Run the function with this index. With none, run `default`, or else the one with the largest index."""
    items = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    pairs: list[Any] = sorted(enumerate(items) if all(map(callable, items)) else items, key=lambda pair: pair[0])
    if len(dict(pairs)) != len(pairs):
        raise ValueError("switch_case was given two functions for one index.")
    return case([(equal(branch_index, index), function) for index, function in pairs], default)


def while_loop(
    cond: Callable[..., Tensor | bool],
    body: Callable[..., object],
    loop_vars: Sequence[object],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """Replace `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and return them."""
    if not isinstance(loop_vars, (list, tuple)) or not loop_vars:
        raise TypeError("while_loop needs loop_vars: a list of at least one value.")
    carried = {"loop_vars": tuple(loop_vars)}

    def arguments() -> Any:  # the body may change the lists and dicts that it is given
        return _usable(carried["loop_vars"])

    def turn() -> None:
        results = nests.listed(body(*arguments()))
        if len(results) != len(loop_vars):
            raise ValueError(f"The loop's body returned {len(results)} values for {len(loop_vars)} loop_vars.")
        carried["loop_vars"] = tuple(results)

    def test() -> Tensor | bool:
        return cond(*arguments())

    if state.mode is Mode.eager:
        flow.loop(test, turn)
    else:
        flow.capture_loop(flow.truth(test()), test, turn, [Location(carried, "loop_vars", "a loop variable")])
    return list(arguments())


def static_pylayer(
    forward_fn: Callable[..., object],
    inputs: Sequence[Tensor],
    backward_fn: Callable[..., object] | None = None,
    name: str | None = None,
) -> Any:
    """`forward_fn(*inputs)`. `backward_fn` turns its results' gradients into the inputs'; without one they get none."""
    if backward_fn is None:
        with using(grad_enabled=False):
            results = forward_fn(*inputs)
        return nests.map_leaves(lambda each: each.detach() if isinstance(each, Tensor) else each, results)
    rule = backward_fn

    class StaticPyLayer(PyLayer):
        forward = staticmethod(lambda ctx, *args: forward_fn(*args))
        backward = staticmethod(lambda ctx, *gradients: rule(*gradients))

    return StaticPyLayer.apply(*inputs)
