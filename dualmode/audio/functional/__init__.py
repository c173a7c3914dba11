"""Frequency scales, filter banks and windows."""

from dualmode.audio.functional.functional import *
from dualmode.audio.functional.window import get_window
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals())
