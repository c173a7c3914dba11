"""Branches and loops over Python callables: run as Python where the condition is known, and captured otherwise.

Whatever a captured path changes in Python (variables, attributes, lists and dicts) is merged afterwards.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from dualmode.capture.annotations import Thunk, Truth
from dualmode.capture.locations import Location
from dualmode.capture.lod import batches
from dualmode.capture.merging import Form, Perhaps, Same, conflict_in, join, of_one_path, present
from dualmode.capture.python_state import Snapshot
from dualmode.core.blocks import BlockFrame, emit_cond, emit_while
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply
from dualmode.core.frame import Frame
from dualmode.core.operands import cast_to
from dualmode.core.symbolic import Symbolic, as_symbolic, scalar
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.foundation import dtypes, names, nests
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import Site, user_site
from dualmode.ops import framework_ops

_Items = TypeVar("_Items")
_States = TypeVar("_States")
_Outputs = TypeVar("_Outputs")
_MAX_TRIALS = 8
_RETURNED = Location(None)


def truth(value: object) -> Any:
    """`bool(value)`, or a Symbolic for it while it cannot be known."""
    if isinstance(value, Perhaps) and value.absent is None:
        held = value.value
        return branch(value.flag, lambda: truth(held), lambda: False)
    value = present(value)
    if not isinstance(state.mode, Frame):
        return bool(value)
    if isinstance(value, TensorList):
        value = value._length()
    if isinstance(value, Tensor):
        shape = state.mode.peek(value)._value.aval.shape
        if any(type(size) is int and size != 1 for size in shape):
            raise ValueError(f"A tensor of shape {value.shape} is not one truth value. Reduce it first, as with any().")
        return Symbolic._of(cast_to(value.reshape([]) if shape else apply(framework_ops.assign, value), dtypes.BOOL))
    if type(value) is Symbolic:
        return value if value._dtype == dtypes.BOOL else value != 0
    return bool(value)


def negation(value: object) -> Truth:
    holds = truth(value)
    return not holds if type(holds) is bool else holds == 0


def _decided(condition: object) -> Any:
    """The truth of a condition, as a bool if it follows from fixed sizes alone."""
    holds = truth(condition)
    if type(holds) is bool:
        return holds
    assert isinstance(state.mode, Frame)
    return bool(holds) if state.mode.knows(holds._tensor()) else holds


def require(condition: Truth | Tensor, message: str) -> None:
    """Make the Program fail with `message` on the inputs for which `condition` is false."""
    apply(framework_ops.expect, scalar(condition, dtypes.BOOL), message=message)


class Raised(NamedTuple):
    """Marks an exception that the user's own `raise` made, and that may be meant for some inputs only."""

    site: Site


class _Path(NamedTuple):
    frame: BlockFrame
    values: dict[Location, Any]
    #: The containers that the path has changed, by id, as it left them.
    changed: Mapping[int, object]

    def value(self, place: Location, before: Snapshot) -> object:
        return self.values[place] if place in self.values else before.before(place)

    def as_left(self, value: object) -> object:
        if id(value) in self.changed:
            return self.changed[id(value)]
        if type(value) in (list, tuple, dict) and self.changed:
            return nests.map_leaves(self.as_left, value, is_leaf=lambda each: each is not value)
        return value


def _explore(frame: BlockFrame, run: Thunk, before: Snapshot) -> _Path:
    """Record one path, and undo what it did in Python."""
    try:
        with using(mode=frame):
            returned = run()
    finally:
        changes = before.changes()
        holders = [place.holder for place in changes if isinstance(place.holder, (list, dict))]
        changed = {id(holder): copy.copy(holder) for holder in holders}
        before.restore(changes)
    return _Path(frame, {**changes, _RETURNED: returned}, changed)


def _parts(forms: Mapping[Location, Form], value_of: Callable[[Location], object]) -> list[Tensor]:
    with using(autocast=None):
        return [part for place, form in forms.items() for part in form.parts(value_of(place))]


def _install(forms: Mapping[Location, Form], tensors: Sequence[Tensor]) -> object:
    remaining, returned = iter(tensors), None
    for place, form in forms.items():
        value = form.build(remaining)
        if place is _RETURNED:
            returned = value
            continue
        # A variable's conflict waits until the variable is used, but any code may look into a container.
        if not place.label.startswith("the variable") and (conflict := conflict_in(value)):
            present(conflict)
        place.set(value)
    return returned


def branch(condition: object, if_true: Thunk, if_false: Thunk) -> Any:
    """Run one of two functions, and return what it returns."""
    if type(condition) is bool:
        return if_true() if condition else if_false()
    holds = _decided(condition)
    if type(holds) is bool:
        return if_true() if holds else if_false()
    before, paths, guard = Snapshot(if_true, if_false), [], holds._tensor()
    for run, other, is_safe in ((if_true, if_false, holds == 0), (if_false, if_true, holds)):
        try:
            paths.append(_explore(BlockFrame(), run, before))
        except Exception as error:
            mark = vars(error).get("_raised")
            if mark is None:
                raise
            # This path only raises, so the Program fails when it would be taken, and otherwise takes the other.
            with using(site=mark.site):
                require(is_safe, f"{type(error).__name__}: {error}")
            return other()
    forms: dict[Location, Form] = {}
    for place in dict.fromkeys([*paths[0].values, *paths[1].values]):
        first, second = (path.value(place, before) for path in paths)
        forms[place] = Same(first) if first is second else _merge(paths, [first, second])
    results = []
    for path in paths:
        with using(mode=path.frame):
            results.append(_parts(forms, lambda place, path=path: path.as_left(path.value(place, before))))  # type: ignore[misc]
    return _install(forms, emit_cond(guard, (paths[0].frame, paths[1].frame), (results[0], results[1])))


def _merge(paths: Sequence[_Path], values: Sequence[object]) -> Form:
    return join(*(Same(path.as_left(value)) for path, value in zip(paths, values, strict=True)))


def loop(test: Thunk, body: Thunk) -> None:
    """Run `body` while `test` holds. Turns run as Python for as long as the test is a Python value."""
    while (holds := truth(test())) is True:
        body()
    if holds is not False:
        capture_loop(holds, test, body)


def capture_loop(holds: Truth, test: Thunk, body: Thunk, carried: Sequence[Location] = ()) -> None:
    """Emit one `while` op. The body is recorded again until what it carries from turn to turn is settled."""
    before, counts = Snapshot(test, body), names.counts()
    forms = {place: of_one_path(Same(before.before(place))) for place in carried}
    for _ in range(_MAX_TRIALS):
        names.rewind(counts)  # layers made in the body keep their names, and so their parameters
        frame = BlockFrame(repeats=True)
        path = _explore(frame, lambda: _turn(forms, test, body), before)
        going = path.values.pop(_RETURNED)
        settled = dict(forms)
        for place in dict.fromkeys([*forms, *path.values]):
            known = forms[place] if place in forms else Same(before.before(place))
            settled[place] = join(known, Same(path.as_left(path.value(place, before))))
        if settled == forms:
            break
        forms.update(settled)
    else:
        raise CaptureError(f"{user_site()}: the values that this loop carries change their structure on every turn.")
    initial = _parts(forms, before.before)
    with using(mode=frame):
        results = _parts(forms, lambda place: path.as_left(path.value(place, before)))
    _install(forms, emit_while(scalar(holds, dtypes.BOOL), initial, frame, going, results))


def _turn(forms: Mapping[Location, Form], test: Thunk, body: Thunk) -> Tensor:
    frame = state.mode
    assert isinstance(frame, BlockFrame)
    avals = itertools.chain.from_iterable(form.avals() for form in forms.values())
    arguments = [frame.argument(aval, frame.name_op("carried"), not aval.inexact) for aval in avals]
    for argument in arguments:
        argument._value.is_hint = frame.shows_minus_one  # a Program's loops may be fed other sizes than it declares
    _install(forms, arguments)
    body()
    return scalar(truth(test()), dtypes.BOOL)


def is_dynamic(value: object) -> bool:
    """Whether a number, or a tensor used as one, is known only when the Program runs."""
    return isinstance(state.mode, Frame) and (isinstance(value, Tensor) or as_symbolic(value) is not None)


def scan(
    step: Callable[[_Items, _States], tuple[_Outputs, _States]], inputs: _Items, states: _States
) -> tuple[_Outputs, _States]:
    """Emit one `scan` op, for a step that leaves Python's state as it found it."""
    before = Snapshot(step)
    results = batches.scan(step, inputs, states)
    if changes := before.changes():
        before.restore(changes)
        raise CaptureError(
            f"{user_site()}: a step over an open length is recorded once, but this one changes "
            f"{next(iter(changes)).label}. Pass that on in the states, or fix the length."
        )
    return results


Frame.loop, Frame.scan = staticmethod(loop), staticmethod(scan)
