"""A module named `paddle`, for the processes and the installers that `compat.install` cannot reach."""

from __future__ import annotations

import os
from pathlib import Path

VERSION_VARIABLE = "DUALMODE_PADDLE_VERSION"
#: The one module in its folder. It is not part of this package, and is imported as `paddle`.
SOURCE = Path(__file__).parent / "stand-in" / "paddle.py"


def offer_to_children(version: str | None) -> None:
    """Make `import paddle` give dualmode in each Python that this process starts."""
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE.parent), os.environ.get("PYTHONPATH")]))
    if version:
        os.environ[VERSION_VARIABLE] = version
