"""Which functions and classes are public, and so must be called by a test."""

import enum
import inspect

from dualmode.compat.lookup import load
from dualmode.compat.paths import MIRRORS, NAMES
from dualmode.foundation.refusals import reason_for
from scripts.write_surface import public_paths

#: Public modules that the first release did not have.
LATER_MODULES = """
    amp.debugging audio audio.backends audio.features audio.functional compat.nn distributed.sharding
    incubate.autograd incubate.optimizer onnx random special
"""

#: name -> why `make test` cannot call it.
EXEMPT: dict[str, str] = {}


def _offered(path):
    """A module's `__all__`, and the names that the table of Paddle's deep paths gives it."""
    listed = [word.partition("=")[0] for words in NAMES.get(path, {}).values() for word in words.split()]
    return sorted({*getattr(load(path), "__all__", ()), *listed})


def _is_for_calling(value):
    is_label = inspect.isclass(value) and issubclass(value, (BaseException, enum.Enum))
    return callable(value) and not is_label and not reason_for(value)


def public_callables():
    """Each distinct object once, under its name in the module nearest the top."""
    paths, found = {*public_paths(), *LATER_MODULES.split(), *NAMES, *MIRRORS}, {}
    for path in sorted(paths, key=lambda path: (path.startswith("_"), path.count("."), len(path), path)):
        for name in _offered(path):
            if name[0] != "_" and _is_for_calling(value := getattr(load(path), name)):
                found.setdefault(id(value), (f"{path}.{name}".lstrip("."), value))
    return dict(found.values())
