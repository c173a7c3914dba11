"""Write `dualmode/core/methods.pyi` from the table of Tensor's methods."""

import builtins
import importlib
import inspect
import re
import sys
from pathlib import Path

from dualmode.compat.deferred import TENSOR_MEMBERS
from dualmode.compat.lookup import load
from dualmode.tensor.binding import METHODS

STUB = Path(__file__).parent.parent / "dualmode" / "core" / "methods.pyi"

#: Where the names in annotations are looked for, in order.
_HOMES = (
    "collections.abc",
    "typing",
    "dualmode.core.tensor",
    "dualmode.foundation.dtypes",
    "dualmode.foundation.annotations",
    "dualmode.core.annotations",
    "dualmode.tensor.argument_types",
)


class _Text(str):
    """Source code, which `inspect.Signature` prints without quotes."""

    __repr__ = str.__str__


class _Stub:
    def __init__(self):
        self.imports = {"import builtins", "from typing import Any"}

    def spelled(self, annotation):
        """The annotation as the stub's class can read it, in which methods such as `int` hide the built-in types."""

        def qualified(match):
            name = match[0]
            if hasattr(builtins, name):
                return f"builtins.{name}" if name in METHODS else name
            if name == "np":
                self.imports.add("import numpy as np")
                return name
            for home in _HOMES:
                if hasattr(importlib.import_module(home), name):
                    self.imports.add(f"from {home} import {name}")
                    return name
            raise LookupError(f"A method's annotation names {name}. Add its module to _HOMES.")

        return _Text(re.sub(r"(?<![.\w])[A-Za-z_]\w*", qualified, annotation))

    def function(self, name, member):
        if "return" not in getattr(member, "__annotations__", ()):
            return f"def {name}(self, *args: Any, **kwargs: Any) -> Any: ..."
        signature = inspect.signature(member)
        first, *others = signature.parameters.values()
        result = self.spelled(signature.return_annotation)
        if name.startswith("__") and others and others[0].annotation == "TensorLike":
            # An operator. mypy joins a tensor and a number to `object`, as in a loop over both.
            return f"def {name}(self, other: object, /) -> {result}: ..."
        parameters = [first.replace(name="self", annotation=first.empty)]
        for each in others:
            default = each.empty if each.default is each.empty else _Text("...")
            parameters.append(each.replace(annotation=self.spelled(each.annotation), default=default))
        return f"def {name}{inspect.Signature(parameters)} -> {result}: ..."

    def member(self, name, member):
        if isinstance(member, property):
            gives_tensor = getattr(member.fget, "__annotations__", {}).get("return") == "Tensor"
            return f"{name}: {self.spelled('Tensor' if gives_tensor else 'Any')}"
        module = sys.modules.get(getattr(member, "__module__", None))
        if name.startswith("__") or getattr(module, member.__name__, None) is not member or member.__closure__:
            return self.function(name, member)
        alias = "_" + module.__name__.rpartition(".")[2]
        self.imports.add(f"import {module.__name__} as {alias}")
        return f"{name} = {alias}.{member.__name__}"


def render():
    """A module's function is referred to, and a factory's is spelled out. One with no annotations takes anything."""
    for path in TENSOR_MEMBERS:
        load(path)
    stub = _Stub()
    members = [f"    {stub.member(name, member)}" for name, member in sorted(METHODS.items())]
    return "\n".join(["# Written by `make stub`.", *sorted(stub.imports), "", "class TensorMethods:", *members, ""])


if __name__ == "__main__":
    STUB.write_text(render())
