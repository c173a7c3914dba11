"""Fused layers."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.incubate.nn import functional
from dualmode.incubate.nn.layers import FusedDropoutAdd, FusedLinear

_export_gathered(globals(), "functional")
