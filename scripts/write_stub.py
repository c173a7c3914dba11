"""Write `dualmode/core/methods.pyi` from the table of Tensor's methods."""

import sys
from pathlib import Path

from dualmode.compat.deferred import TENSOR_MEMBERS
from dualmode.compat.lookup import load
from dualmode.tensor.binding import METHODS

STUB = Path(__file__).parent.parent / "dualmode" / "core" / "methods.pyi"


def render():
    """A method that is a module's function keeps that function's signature; any other takes anything."""
    for path in TENSOR_MEMBERS:
        load(path)
    imports, members = set(), []
    for name, member in sorted(METHODS.items()):
        module = sys.modules.get(getattr(member, "__module__", None))
        if isinstance(member, property):
            members.append(f"{name}: Any")
        elif name.startswith("__") or getattr(module, member.__name__, None) is not member or member.__closure__:
            members.append(
                f"def {name}(self, *args: Any, **kwargs: Any) -> {'None' if name == '__init__' else 'Any'}: ..."
            )
        else:
            alias = "_" + module.__name__.rpartition(".")[2]
            imports.add(f"import {module.__name__} as {alias}")
            members.append(f"{name} = {alias}.{member.__name__}")
    head = ["# Written by `make stub`.", "from typing import Any", "", *sorted(imports), "", "class TensorMethods:"]
    return "\n".join([*head, *(f"    {member}" for member in members), ""])


if __name__ == "__main__":
    STUB.write_text(render())
