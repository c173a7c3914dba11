"""What Python does anew on each call, and a graph would do once for ever. A capture refuses it, or warns."""

from __future__ import annotations

import ast
import contextlib
import contextvars
import dis
import linecache
import random
import types
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from dualmode.capture.locations import PLAIN, UNBOUND, GeneratorState, Location
from dualmode.capture.python_state import Snapshot
from dualmode.core import symbolic
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import Site, user_site

_Value = TypeVar("_Value")
#: The state from before the capture that is going on.
watched: contextvars.ContextVar[Snapshot | None] = contextvars.ContextVar("watched", default=None)
_SEEDED_BY_THE_SYSTEM = (np.random.default_rng, np.random.RandomState, random.Random, random.SystemRandom)


@contextlib.contextmanager
def watching(before: Snapshot, on_open_text: Callable[[Site, str], None]) -> Iterator[None]:
    """Raise if the block draws from a generator of the host's, and put that generator back."""
    before.generators += map(GeneratorState, (random, np.random))
    formatted: list[Site] = []
    tokens = watched.set(before), symbolic.formatted_at.set(formatted)
    try:
        yield
        if any(each.has_drawn() for each in before.generators):
            raise _draws()
        for site in dict.fromkeys(formatted):
            if not _is_only_a_message(site):
                on_open_text(site, "a size or a number that varies is formatted into a string, which holds '?' for it")
    except BaseException:
        for each in before.generators:
            each.restore()
        raise
    finally:
        watched.reset(tokens[0])
        symbolic.formatted_at.reset(tokens[1])


def _draws() -> CaptureError:
    return CaptureError(
        f"{user_site()}: the captured code draws from `random` or `numpy.random`, and a Program would repeat "
        "that one draw for ever. Draw with dualmode's own functions, such as rand, or outside this code."
    )


def unless_iterator(value: _Value) -> _Value:
    """Raise before captured code can advance an iterator that was made outside it."""
    before = watched.get()
    if before is not None and id(getattr(value, "__self__", None) if callable(value) else value) in before.iterators:
        raise CaptureError(
            f"{user_site()}: the captured code uses an iterator from outside, and a Program would repeat one of its "
            "values for ever. Take the value outside this code, and pass it in as a tensor."
        )
    return value


def unless_unseeded(function: Callable[..., object]) -> Callable[..., object]:
    def seeded(*arguments: object, **options: object) -> object:
        if all(each is None for each in (*arguments, *options.values())):
            raise _draws()
        return function(*arguments, **options)

    return seeded if any(function is each for each in _SEEDED_BY_THE_SYSTEM) else function


def _is_only_a_message(site: Site) -> bool:
    """Whether the line is part of a `raise`, an `assert`, or a call whose result is dropped, such as `print`."""
    with contextlib.suppress(SyntaxError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(site.file)))):
            if isinstance(node, (ast.Raise, ast.Assert, ast.Expr)) and node.lineno <= site.line <= (
                node.end_lineno or 0
            ):
                return True
    return False


def refuse(site: Site, what: str) -> None:
    raise CaptureError(f"{site}: {what}. Compare and look up the number itself, or declare the size.")


def warn(site: Site, what: str) -> None:
    message = f"Here {what}. The captured model may then answer differently from eager code."
    warnings.warn_explicit(message, UserWarning, site.file, site.line)


def warn_of_counters(before: Snapshot, changes: Mapping[Location, object]) -> None:
    """Warn at the line that changes a plain value which the code has first read, such as a count of steps."""
    instructions = list(_instructions(before.codes)) if changes else []
    for place, new in changes.items():
        old = before.before(place)
        if not (old is UNBOUND or isinstance(old, PLAIN)) or not isinstance(new, PLAIN) or place.name is None:
            continue
        uses = [(each.opname, site) for each, site in instructions if each.argval == place.name]
        if uses and uses[0][0].startswith("LOAD"):
            site = next((site for opname, site in uses if opname.startswith("STORE")), uses[0][1])
            what = f"{place.label} becomes {new!r} in a call, which later calls will not see"
            warn(site, f"{what} (state that a saved model should carry belongs in a buffer)")


def _instructions(codes: Iterable[types.CodeType]) -> Iterator[tuple[dis.Instruction, Site]]:
    for code in codes:
        for each in dis.get_instructions(code):
            yield each, Site(code.co_filename, (each.positions and each.positions.lineno) or code.co_firstlineno)
        yield from _instructions(each for each in code.co_consts if isinstance(each, types.CodeType))
