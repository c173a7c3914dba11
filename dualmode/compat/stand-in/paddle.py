"""Stands in for PaddlePaddle: importing this gives dualmode, in a Python that has it."""

import importlib.util
import os
import sys

if importlib.util.find_spec("dualmode"):
    import dualmode.compat

    sys.modules["paddle"] = dualmode
    dualmode.compat.install(os.environ.get("DUALMODE_PADDLE_VERSION"))
else:
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    del sys.modules["paddle"]
    importlib.import_module("paddle")
