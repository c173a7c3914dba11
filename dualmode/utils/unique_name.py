"""The numbered names that layers and parameters get."""

from __future__ import annotations

from dualmode.foundation import names
from dualmode.foundation.names import generate, guard

__all__ = ["generate", "guard", "switch"]


def switch(
    new_generator: names.UniqueNameGenerator | None = None, new_para_name_checker: None = None
) -> tuple[names.UniqueNameGenerator, None]:
    """Count with another generator, by default a new one. Returns the arguments that switch back."""
    return names.switch(new_generator), None
