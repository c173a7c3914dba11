"""Additions to the fluid API."""

from dualmode.fluid.contrib import layers, mixed_precision, optimizer
from dualmode.fluid.contrib.memory import memory_usage
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals(), "layers", "mixed_precision", "optimizer")
