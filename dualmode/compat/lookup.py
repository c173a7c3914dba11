"""Answering for names and modules that are not there: from the tables, by a late import, or with a clear error."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import pkgutil
import sys
import threading
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from dualmode.compat import deferred
from dualmode.compat.paths import FORMER_HOMES, INTERNAL, MIRRORS, NAMES
from dualmode.compat.refused import REFUSED
from dualmode.foundation.refusals import reason_for, refused

#: The modules in the tables, and the packages that hold them.
_LISTED = {
    path.rsplit(".", up)[0] for path in (*MIRRORS, *NAMES, *FORMER_HOMES, *REFUSED) for up in range(path.count(".") + 1)
}
_LISTED_PACKAGES = {path.rpartition(".")[0] for path in _LISTED}
_importing = threading.RLock()


def _full(path: str) -> str:
    return f"dualmode.{path}".rstrip(".")


def _relative(name: str) -> str:
    return name.partition(".")[2]


def _spelled(*parts: str) -> str:
    return ".".join(filter(None, ("paddle", *parts)))


def is_internal(path: str) -> bool:
    """Whether the module at this path is machinery of ours, which Paddle's programs have no business with."""
    return path not in _LISTED and (path.partition(".")[0] in INTERNAL or path.startswith("compat."))


@contextlib.contextmanager
def _one_thread_at_a_time() -> Iterator[None]:
    """Threads that import overlapping packages at once can each see the other's modules half made."""
    # The holder may be waiting for a module that this thread is importing, so do not wait for ever.
    is_held = _importing.acquire(timeout=5)
    try:
        yield
    finally:
        if is_held:
            _importing.release()


def load(path: str) -> ModuleType | None:
    """The module at a path such as "nn.loss", or None if dualmode has none."""
    name = _full(path)
    if name in sys.modules:
        return importlib.import_module(name)  # waits, if another thread is still importing it
    package = load(path.rpartition(".")[0])
    if package is None or not hasattr(package, "__path__") or importlib.util.find_spec(name) is None:
        return None
    with _one_thread_at_a_time():
        return importlib.import_module(name)


@functools.cache
def _listed_names(path: str) -> dict[str, tuple[str, str]]:
    tables = [table.get(path, {}) for table in (NAMES, FORMER_HOMES, deferred.NAMES)]
    entries = [(source, word) for table in tables for source, words in table.items() for word in words.split()]
    return {word.partition("=")[0]: (source, word.rpartition("=")[2]) for source, word in entries}


def _exports(path: str) -> list[str]:
    return getattr(load(path), "__all__", [])


def _offered_names(path: str) -> list[str]:
    """The names that the tables give a module. They are the `__all__` of one that has no public names of its own."""
    sources = (*MIRRORS.get(path, ()), *deferred.GATHERED.get(path, ()))
    gathered = [name for source in sources for name in _exports(source)]
    return sorted({*_listed_names(path), *deferred.names_of(path), *gathered})


def _find(module: ModuleType, name: str) -> Any:
    path = _relative(module.__name__)
    if name in _listed_names(path):
        source, own_name = _listed_names(path)[name]
        if hasattr(holder := load(source), own_name):
            return vars(module).setdefault(name, getattr(holder, own_name))
    elif name == "paddle" and not path:
        return module
    elif name == "__all__" and ("__file__" not in vars(module) or path in (*deferred.GATHERED, *INTERNAL)):
        return _offered_names(path)
    elif name.isidentifier() and not name.startswith("__"):
        child_path = f"{path}.{name}".lstrip(".")
        if not is_internal(child_path) and (child := load(child_path)) is not None:
            return child
        for source in deferred.GATHERED.get(path, ()):
            if name in _exports(source):
                return vars(module).setdefault(name, getattr(load(source), name))
        for holder in map(load, MIRRORS.get(path, ())):
            if holder is not None and hasattr(holder, name):
                return getattr(holder, name)
        for reason, words in REFUSED.get(path, {}).items():
            if name in words.split() or (words == "*" and not name.startswith("_")):
                return refused(name, reason)
    raise AttributeError(f"dualmode lacks {_spelled(path, name)}.", name=name, obj=module)


def _names_in(module: ModuleType) -> list[str]:
    """For `dir`: what is there, and what the lookup would find."""
    path = _relative(module.__name__)
    children = [each.name for each in pkgutil.iter_modules(getattr(module, "__path__", []))]
    public_children = [name for name in children if not is_internal(f"{path}.{name}".lstrip("."))]
    return [*{*vars(module), *_offered_names(path), *public_children}]


def _equip(module: ModuleType) -> None:
    path = _relative(module.__name__)
    if not is_internal(path):
        vars(module).setdefault("__getattr__", functools.partial(_find, module))
        vars(module).setdefault("__dir__", functools.partial(_names_in, module))
        if path in _LISTED_PACKAGES:
            vars(module).setdefault("__path__", [])  # only a package can have submodules
            # Importing a submodule binds it in its package, so do that now for one that has a function's name.
            for name, value in list(vars(module).items()):
                if callable(value) and f"{path}.{name}" in _LISTED:
                    importlib.import_module(f"{module.__name__}.{name}")
                    setattr(module, name, value)


class _EquippingLoader:
    """Stands in for a module's own loader until the module runs. Without one, the module starts empty."""

    def __init__(self, loader: Any = None) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType | None:
        return self._loader and self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        if self._loader is not None:
            module.__loader__ = module.__spec__.loader = self._loader
            self._loader.exec_module(module)
        _equip(module)


class _Finder(importlib.abc.MetaPathFinder):
    """Gives each public module the lookup as it is imported, and makes the listed modules that have no file."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith("dualmode.") or is_internal(_relative(name)):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        # A folder with no `__init__.py`, such as a moved package leaves behind, has no loader.
        if spec is None or spec.loader is None:
            if _relative(name) not in _LISTED:
                return None
            spec = importlib.machinery.ModuleSpec(name, None)
        spec.loader = _EquippingLoader(spec.loader)
        return spec


def equip_modules() -> None:
    """Give the lookup to the public modules that are loaded, and to each that is imported later."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "dualmode":
            _equip(module)


def lacking_part(name: str) -> str | None:
    """The shortest start of a dotted Paddle name that dualmode lacks or refuses, or None if the whole name works."""
    return _first_gap(name)[0]


def refusal(name: str) -> str | None:
    """Why a dotted Paddle name raises when it is called, or None if it works or is not there at all."""
    return _first_gap(name)[1]


def _first_gap(name: str) -> tuple[str | None, str | None]:
    parts = name.split(".")
    found: Any = load("")
    for at, part in enumerate(parts[1:], 2):
        if not isinstance(found, (ModuleType, type)):
            break  # attributes of a value, such as a version string
        # Python makes each imported module an attribute of its package, the internal ones too.
        if not hasattr(found, part) or _is_machinery(found := getattr(found, part)):
            return ".".join(parts[:at]), None
        if reason := reason_for(found):
            return ".".join(parts[:at]), reason
    return None, None


def _is_machinery(value: object) -> bool:
    return (
        isinstance(value, ModuleType)
        and value.__name__.startswith("dualmode.")
        and is_internal(_relative(value.__name__))
    )
