"""Layers as functions that make their own parameters, and control flow."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.static.nn.common import *
from dualmode.static.nn.control_flow import case, cond, static_pylayer, switch_case, while_loop
from dualmode.static.nn.sequence_lod import *

_export_gathered(globals())
