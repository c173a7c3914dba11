"""What converted code calls in place of Python's own syntax. On Python values, each does just what Python would."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dualmode.capture import flow, freezing, merging
from dualmode.capture.annotations import Thunk, Truth
from dualmode.capture.dy2static import builtins
from dualmode.capture.flow import branch, negation, truth
from dualmode.capture.merging import Perhaps
from dualmode.core.context import state
from dualmode.core.frame import Frame
from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList, resolved
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import user_site
from dualmode.tensor import split

__all__ = ["branch", "negation", "present", "truth"]

#: A loop over a range that a tensor may end is unrolled only if it has at most this many turns left.
_MAX_UNROLLED = 8


def present(value: object) -> Any:
    return freezing.unless_iterator(merging.present(value))


def callee(function: Callable[..., object]) -> Callable[..., object]:
    if not isinstance(state.mode, Frame):
        return function
    if id(function) in builtins.REPLACEMENTS:
        return builtins.REPLACEMENTS[id(function)]
    owner = getattr(function, "__self__", None)
    if isinstance(owner, Tensor) and getattr(function, "__name__", "") == "item":
        return lambda *at: builtins.number(owner[at] if len(at) > 1 else owner.flatten()[at[0]] if at else owner)
    if inspect.isroutine(function) and inspect.unwrap(function) is inspect.unwrap(split):
        return _split if owner is None else functools.partial(_split, owner)
    function = freezing.unless_unseeded(function)
    return function if state.convert is None else state.convert(function)


def raised(error: object) -> object:
    error = error() if isinstance(error, type) else error
    if isinstance(error, Exception):
        vars(error)["_raised"] = flow.Raised(user_site())
    return error


def choose(condition: object, if_true: Thunk, if_false: Thunk) -> object:
    value = branch(condition, if_true, if_false)
    return value if isinstance(value, Perhaps) and value.absent is None else present(value)


def and_(first: object, *others: Thunk) -> object:
    return present(branch(first, lambda: and_(others[0](), *others[1:]), lambda: first)) if others else first


def or_(first: object, *others: Thunk) -> object:
    return present(branch(first, lambda: first, lambda: or_(others[0](), *others[1:]))) if others else first


def compare(left: object, comparison: Callable[[object, object], object], operand: Thunk, *links: Any) -> object:
    right = operand()
    result = comparison(left, right)
    return and_(result, lambda: compare(right, *links)) if links else result


def equal(left: Any, right: Any) -> Any:
    """`left == right`. Python would compare two shapes by asking for the truth of each pair of sizes."""
    is_pair = any(type(left) is kind and type(right) is kind for kind in (list, tuple))
    if not is_pair or len(left) != len(right) or not any(type(each) is Symbolic for each in (*left, *right)):
        return left == right
    answers = [truth(a is b or equal(a, b)) for a, b in zip(left, right, strict=True)]
    is_refuted = any(answer is False for answer in answers)
    return not is_refuted and functools.reduce(operator.and_, answers)


def unequal(left: object, right: object) -> object:
    is_pair = type(left) in (list, tuple) and type(right) is type(left)
    return negation(equal(left, right)) if is_pair else left != right


def is_in(value: object, container: Any) -> Truth:
    is_listed = isinstance(container, (list, tuple, set, frozenset, range))
    if not is_listed or not flow.is_dynamic(value) or any(each is value for each in container):
        return value in container
    return functools.reduce(operator.or_, [truth(value == each) for each in container], False)


def is_not_in(value: object, container: Iterable[object]) -> Truth:
    return negation(is_in(value, container))


def is_none(value: object) -> Truth:
    return negation(value.flag) if isinstance(value, Perhaps) and value.absent is None else present(value) is None


def item(container: Any, index: object) -> object:
    if type(container) in (list, tuple) and flow.is_dynamic(index):
        index = builtins.number(index)
        if flow.is_dynamic(index):
            container = builtins.as_tensor_list(container)
    return present(container[index])


def while_(test: Thunk, body: Thunk, is_stopped: Thunk) -> None:
    flow.loop(lambda: and_(negation(is_stopped()), test), body)


def for_(iterable: Any, body: Callable[[object], None], is_stopped: Thunk) -> None:
    if (items := builtins.counted(iterable)) is not None:
        return _capture_for(items, body, is_stopped)
    may_capture = isinstance(iterable, range)
    for turn, each in enumerate(iterable):
        if may_capture and is_stopped() is not False and len(rest := iterable[turn:]) > _MAX_UNROLLED:
            try:
                return _capture_for(builtins.indexable(rest), body, is_stopped)
            except CaptureError:
                may_capture = False  # the body needs its index as a Python integer
        branch(is_stopped(), _nothing, functools.partial(body, each))
        if is_stopped() is True:
            break
        if is_stopped() is not False and not hasattr(iterable, "__len__") and turn > 1024:
            raise CaptureError(f"{user_site()}: a tensor ends this loop over an iterator. Use `while`, or a range.")


def _nothing() -> None:
    return None


def _capture_for(items: builtins.Counted, body: Callable[[object], None], is_stopped: Thunk) -> None:
    index: Any = 0

    def test() -> Truth:
        return negation(is_stopped()) & (index < items.length)

    def turn() -> None:
        nonlocal index
        each, index = items.item(index), index + 1
        body(each)

    flow.capture_loop(test(), test, turn)


def comprehend(
    iterable: Iterable[object], parts: Callable[[Any], Sequence[Sequence[Thunk]]]
) -> list[object] | TensorList:
    """A list comprehension. `parts` gives, for an item, the functions for its conditions and then for its element."""
    results: list[object] = []

    def add(first: Thunk, *others: Thunk) -> None:
        branch(first(), lambda: add(*others), _nothing) if others else _append(results, first())

    for_(iterable, lambda each: add(*parts(each)[0]), lambda: False)
    return present(results)


def _split(*args: Any, **kwargs: Any) -> object:
    """`split`, whose list of sizes may have a length that is known only at run time."""
    if not any(isinstance(resolved(each), TensorList) for each in (*args, *kwargs.values())):
        return split(*args, **kwargs)
    return _split_by_list(*args, **kwargs)


def _split_by_list(x: Tensor, num_or_sections: object, axis: int = 0, name: str | None = None) -> object:
    sizes, stop, whole = resolved(num_or_sections), 0, x.shape[axis]
    rest = whole - builtins.number(builtins.total(sizes))

    def piece(size: Any) -> Tensor:
        nonlocal stop
        size = builtins.number(size)
        start, stop = stop, stop + size + (size == -1) * rest
        return x[(slice(None),) * (axis % x.ndim) + (slice(start, stop),)]

    pieces = comprehend(sizes, lambda size: [[lambda: piece(size)]])
    flow.require(stop == whole, "the sizes that split was given do not add up to the size of the axis.")
    return pieces


def _append(items: list[object], value: object) -> None:
    present(items).append(value)
