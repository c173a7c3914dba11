"""Making `import paddle` give dualmode."""

from __future__ import annotations

import contextlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType

from dualmode.compat.lookup import is_internal, load
from dualmode.foundation import legacy


class _PaddleAlias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers `paddle.x.y` with the module object `dualmode.x.y` itself."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name == "pip" and sys.version_info < (3, 12):
            # setuptools fails to import after pip. Paddle imports it first, and PaddleNLP relies on that.
            with contextlib.suppress(ImportError):
                importlib.import_module("setuptools")
        return importlib.machinery.ModuleSpec(name, self) if name.partition(".")[0] == "paddle" else None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.partition(".")[2]
        own = None if is_internal(path) else load(path)
        if own is None:
            raise ModuleNotFoundError(f"dualmode lacks the module {module.__name__}.", name=module.__name__)
        sys.modules[module.__name__] = own
        # Importing a submodule binds it in its package, which would replace a function of its name, such as `alexnet`.
        for name, value in list(vars(own).items()):
            if callable(value) and (submodule := sys.modules.get(f"{own.__name__}.{name}")):
                sys.modules[f"{module.__name__}.{name}"] = submodule


def install(version: str | None = None) -> None:
    """Make `paddle` and its submodules resolve to dualmode's, in this process.

    With a `version` of 1.x, such as "1.8", the program starts in static mode and each `backward()` replaces the
    gradients of the one before. Every API stays available.
    """
    major = str(version or 3).partition(".")[0]
    if major not in ("1", "2", "3"):
        raise ValueError(f"version must be a release of Paddle, such as '1.8' or '3.3', not {version!r}.")
    if sys.modules.get("paddle", load("")) is not load(""):
        raise RuntimeError("The real paddle is imported already. Call dualmode.compat.install() before importing it.")
    if not any(isinstance(finder, _PaddleAlias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _PaddleAlias())
    if major == "1":
        legacy.is_on = True
        from dualmode.static import building  # a program for Paddle 2 or 3 may never need it

        building.enable_static()
