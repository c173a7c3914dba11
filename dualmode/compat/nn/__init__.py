"""Layers with PyTorch's arguments and layouts."""

from dualmode.compat.nn import functional
from dualmode.compat.nn.layers import *
from dualmode.compat.nn.transformer import MultiheadAttention
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals(), "functional")
