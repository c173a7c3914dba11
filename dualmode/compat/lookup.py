"""Answering for names and modules that are not there: from `paths`, by a late import, or with a clear error."""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

from dualmode.compat.paths import FORMER_HOMES, MIRRORS, NAMES

_LISTED = MIRRORS.keys() | NAMES.keys() | FORMER_HOMES.keys()
_INTERNAL = ("capture", "cli", "compat", "core", "eager", "formats", "foundation", "ir", "ops", "runtime")


def _full(path: str) -> str:
    return f"dualmode.{path}".rstrip(".")


def _relative(name: str) -> str:
    return name.partition(".")[2]


def _spelled(*parts: str) -> str:
    return ".".join(filter(None, ("paddle", *parts)))


def load(path: str) -> ModuleType | None:
    """The module at a path such as "nn.loss", or None if dualmode has none."""
    name, parent = _full(path), path.rpartition(".")[0]
    if name not in sys.modules:
        package = load(parent)
        if package is None or not hasattr(package, "__path__") or importlib.util.find_spec(name) is None:
            return None
    module = importlib.import_module(name)
    _equip(module)
    return module


def _listed_names(path: str) -> dict[str, tuple[str, str]]:
    entries = [
        (source, word) for source, words in (NAMES | FORMER_HOMES).get(path, {}).items() for word in words.split()
    ]
    return {word.partition("=")[0]: (source, word.rpartition("=")[2]) for source, word in entries}


def _public_names(module: ModuleType | None) -> list[str]:
    if module is None:
        return []
    return [name for name, value in vars(module).items() if name[0] != "_" and not isinstance(value, ModuleType)]


def _find(module: ModuleType, name: str) -> Any:
    path = _relative(module.__name__)
    listed = _listed_names(path)
    if name in listed:
        source, own_name = listed[name]
        if hasattr(holder := load(source), own_name):
            return getattr(holder, own_name)
    elif name == "paddle" and not path:
        return module
    elif name == "__all__" and "__file__" not in vars(module):
        mirrored = [each for source in MIRRORS.get(path, ()) for each in _public_names(load(source))]
        return [each for each in (*listed, *mirrored) if hasattr(module, each)]
    elif name.isidentifier() and not name.startswith("__"):
        if (child := load(f"{path}.{name}".lstrip("."))) is not None:
            return child
        for holder in map(load, MIRRORS.get(path, ())):
            if holder is not None and hasattr(holder, name):
                return getattr(holder, name)
    raise AttributeError(f"dualmode lacks {_spelled(path, name)}.", name=name, obj=module)


def _equip(module: ModuleType) -> None:
    path = _relative(module.__name__)
    if "__getattr__" not in vars(module) and (path in _LISTED or path.partition(".")[0] not in _INTERNAL):
        vars(module)["__getattr__"] = functools.partial(_find, module)
        if any(each.rpartition(".")[0] == path for each in _LISTED):
            vars(module).setdefault("__path__", [])  # only a package can have submodules


class _ListedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes the modules of `paths` that have no file."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        is_listed = name.startswith("dualmode.") and _relative(name) in _LISTED
        return importlib.machinery.ModuleSpec(name, self) if is_listed else None

    def exec_module(self, module: ModuleType) -> None:
        _equip(module)


def equip_modules() -> None:
    """Give the lookup to every module of dualmode that is loaded."""
    if not any(isinstance(finder, _ListedModules) for finder in sys.meta_path):
        sys.meta_path.append(_ListedModules())
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "dualmode":
            _equip(module)


def lacking_part(name: str) -> str | None:
    """The shortest start of a dotted Paddle name that dualmode lacks, or None if it has the whole name."""
    parts = name.split(".")
    found: Any = load("")
    for at, part in enumerate(parts[1:], 2):
        if not isinstance(found, (ModuleType, type)):
            break  # attributes of a value, such as a version string
        if not hasattr(found, part):
            return ".".join(parts[:at])
        found = getattr(found, part)
    return None
