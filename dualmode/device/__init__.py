"""Listing devices, and choosing one."""

from dualmode.device import cuda
from dualmode.device.selection import *
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.foundation.places import XPUPlace

_export_gathered(globals(), "cuda")
