"""The `__all__` of a package that gathers its names with `import *`."""

from __future__ import annotations

from types import ModuleType


def export_gathered(namespace: dict[str, object], *others: str) -> None:
    """Set `__all__` to the public names in these globals, less modules, and the `others`.

    An assignment would not do: type checkers take an `__all__` that they cannot read for an empty one.
    """
    gathered = [name for name, value in namespace.items() if name[0] != "_" and not isinstance(value, ModuleType)]
    namespace["__all__"] = sorted({*gathered, *others})
