"""Names that exist only to be imported, and fail when they are used."""

from __future__ import annotations

import functools
from typing import Any, NoReturn


@functools.cache
def refused(name: str, reason: str) -> Any:
    """A class if the name is capitalised, or else a function, that raises NotImplementedError when it is called.

    The class has no metaclass or base of its own, so that it can be one of any class's bases.
    """

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"{name} is not supported: {reason}")

    refuse.__name__ = refuse.__qualname__ = name
    facts = {"__doc__": f"Not supported: {reason}", "_refusal": reason}
    if name.lstrip("_")[:1].isupper():
        return type(name, (), {**facts, **dict.fromkeys(("__new__", "apply"), staticmethod(refuse))})
    for fact, value in facts.items():
        setattr(refuse, fact, value)
    return refuse


def reason_for(value: object) -> str | None:
    """Why the value is refused, or None if it is not."""
    return getattr(value, "__dict__", {}).get("_refusal")
