"""Carrying a dataset, with the code that it needs, to a fresh interpreter."""

from __future__ import annotations

import dataclasses
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import threading
from collections.abc import Sequence
from types import ModuleType

from dualmode.foundation import dtypes, flags

_registry_lock = threading.Lock()


def _modules() -> dict[str, ModuleType]:
    return {name: module for name, module in sys.modules.copy().items() if type(module) is ModuleType}


def _is_running_script(name: str, module: ModuleType) -> bool:
    """Whether importing the module again would repeat the very code that is using the loader."""
    contents = vars(module)
    if contents.get("__name__") != name or name == "__main__":
        return False
    spec = contents.get("__spec__")
    return "__file__" in contents if spec is None else getattr(spec, "_initializing", False)


def pack(item: object) -> bytes:
    """A pickle that includes local classes, lambdas, and whatever the running script defines."""
    import cloudpickle

    with _registry_lock:
        known = cloudpickle.list_registry_pickle_by_value()
        scripts = [each for name, each in _modules().items() if name not in known and _is_running_script(name, each)]
        for script in scripts:
            cloudpickle.register_pickle_by_value(script)
        try:
            return cloudpickle.dumps(item)
        finally:
            for script in scripts:
                cloudpickle.unregister_pickle_by_value(script)


@dataclasses.dataclass
class Surroundings(importlib.abc.MetaPathFinder):
    """What a forked process would have inherited. It also finds modules that were loaded by their file name."""

    search_path: list[str]
    folder: str
    environment: dict[str, str]
    sources: dict[str, str]
    is_aliased: bool
    default_dtype: str
    flag_values: dict[str, object]

    @classmethod
    def here(cls) -> Surroundings:
        files = {name: vars(module).get("__file__") for name, module in _modules().items()}
        sources = {name: file for name, file in files.items() if isinstance(file, str) and file.endswith(".py")}
        is_aliased = sys.modules.get("paddle") is sys.modules["dualmode"]
        return cls(
            list(sys.path),
            os.getcwd(),
            worker_environment(),
            sources,
            is_aliased,
            dtypes.get_default_dtype(),
            dict(flags.values),
        )

    def adopt(self) -> None:
        sys.path[:] = self.search_path
        os.chdir(self.folder)
        os.environ.update(self.environment)
        sys.meta_path[:] = [*(finder for finder in sys.meta_path if not isinstance(finder, Surroundings)), self]
        if self.is_aliased:
            importlib.import_module("dualmode.compat").install()
        dtypes.set_default_dtype(self.default_dtype)
        flags.values.update(self.flag_values)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self.sources[name]) if name in self.sources else None


def worker_environment() -> dict[str, str]:
    """Workers leave the accelerator, and all but a core each, to the training process."""
    return {"OMP_NUM_THREADS": "1", **os.environ, "JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
