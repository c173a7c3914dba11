"""Tables of rules. A rule has its op's parameters, with Values for arrays. An attribute may hold 0-d Values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Rule(NamedTuple):
    write: Callable[..., Any]
    #: What it writes fails wherever the op's check does, so the check need not be written too.
    checks: bool


class Table(dict[str, Rule]):
    def writes(self, *names: str, checks: bool = False) -> Callable[[_Function], _Function]:
        """Enter a rule for these ops. If it raises `Unwritable`, the next way of writing the op is tried."""

        def enter(function: _Function) -> _Function:
            assert self.keys().isdisjoint(names), names
            self.update(dict.fromkeys(names, Rule(function, checks)))
            return function

        return enter


#: The rules that serve every format, as they use only the basic ops.
PORTABLE = Table()
writes = PORTABLE.writes
